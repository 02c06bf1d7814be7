package supervisor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/cache"
	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
)

// A spare is a sandbox that has been started and checked out before it has a job. Nothing
// of the repository's has run in it. No record names it, so a restart sweeps it away.

const (
	// sparePrefix starts a spare's id, and so the name of its workspace, whoever comes to have that.
	sparePrefix = "spare"
	// spareLife is how long after its last new sandbox a swarm keeps spares.
	spareLife = 5 * time.Minute
	// restockDelay keeps the start of a spare out of the way of the work that it follows.
	restockDelay = 500 * time.Millisecond
)

// A stock is a swarm's spares.
type stock struct {
	spares  []*box    // oldest first, until they are claimed or gone
	lastUse time.Time // when a new agent or gates last got a sandbox; zero once that is long ago
	owed    bool      // that has not been made up for, which is tried once
}

// standby is what a box has while it waits for its job.
type standby struct {
	secret   string
	cache    cache.Terms        // of its copy, and so its image too
	sandbox  config.Sandbox     // as it was when it started
	handOver context.CancelFunc // ends the stock's watch over it
}

// fits reports whether the project still has the settings that a started sandbox and its checkout are bound to.
func (sb *standby) fits(view project.View) bool {
	was, now := sb.sandbox, view.Config.Sandbox
	return sb.cache == cacheTerms(view) && was.Memory == now.Memory && was.CPUs == now.CPUs &&
		maps.Equal(was.Env, now.Env) && was.Placement.Equal(now.Placement) && len(now.Services) == 0
}

// noteUse has the swarm keep spares, since a new sandbox has started.
func (s *Supervisor) noteUse() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stock.lastUse, s.stock.owed = time.Now(), true
	s.Wake()
}

// renewSpares replaces them all, since each has a copy of a cache that is no more.
func (s *Supervisor) renewSpares() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.stock.spares {
		b.halt()
		s.stock.owed = true
	}
}

// settleSpares removes the spares that are of no use, and starts those that are missing.
func (s *Supervisor) settleSpares() {
	if s.stock.lastUse.IsZero() {
		return
	}
	view, _ := s.opts.Project.Last()
	missing := view.Config.Sandbox.Spares
	// A service that waits costs more than it saves, and a prune needs every worktree gone.
	if s.passed(s.stock.lastUse.Add(spareLife)) || len(view.Config.Sandbox.Services) > 0 ||
		s.hold() != "" || s.opts.Disk.Low() || (s.opts.Repo.Littered() && s.quiet()) {
		missing, s.stock.lastUse = 0, time.Time{}
	}
	for _, b := range s.stock.spares {
		if missing == 0 || !b.standby.fits(view) {
			b.halt()
		} else if !b.halted() {
			missing--
		}
	}
	if missing > 0 && s.stock.owed && s.passed(s.stock.lastUse.Add(restockDelay)) {
		for s.stock.owed = false; missing > 0 && s.opts.Slots.Roomy() && s.opts.Spares.TryAcquire(1); missing-- {
			s.startSpare(view)
		}
	}
}

// startSpare looks after one until it is claimed or gone.
func (s *Supervisor) startSpare(view project.View) {
	l, secret := newLease(s.opts.ID, sparePrefix)
	b := s.addBox(s.ctx, l)
	unclaimed, handOver := context.WithCancel(b.ctx)
	b.standby = &standby{secret, cacheTerms(view), view.Config.Sandbox, handOver}
	s.stock.spares = append(s.stock.spares, b)
	s.tasks.Go(func() {
		defer s.opts.Spares.Release(1)
		s.lendCache(b.ctx, view, s.workspace(b.ID))
		err := s.launch(b, secret, s.workspace(b.ID), forSaving(view.Config.Sandbox), source{})
		if err == nil {
			s.mu.Lock()
			b.started = time.Now()
			s.mu.Unlock()
			err = s.death(s.wait(unclaimed, b.ID))
		}
		if unclaimed.Err() == nil {
			s.opts.Log.Warn("a spare sandbox has failed; going on without", "error", err)
		}
		s.mu.Lock()
		ours := slices.Contains(s.stock.spares, b)
		if ours {
			b.halt() // so that nobody claims it now
		}
		s.mu.Unlock()
		if ours {
			s.discard(b)
		}
	})
}

// discard removes a spare. Unlike other sandboxes it also goes when the supervisor closes.
func (s *Supervisor) discard(b *box) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), lateSandbox)
	defer cancel()
	if s.opts.Backend.Remove(ctx, b.ID) != nil {
		s.remove(b.ID)
	}
	s.removeFolder(b.ID, source{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unstock(b)
	s.dropBox(b)
	s.Wake()
}

func (s *Supervisor) unstock(b *box) {
	s.stock.spares = slices.DeleteFunc(s.stock.spares, func(other *box) bool { return other == b })
}

// findSpare returns one that is running and fits the project, or nil.
func (s *Supervisor) findSpare(view project.View) *box {
	for _, b := range s.stock.spares {
		if !b.started.IsZero() && !b.halted() && b.standby.fits(view) {
			return b
		}
	}
	return nil
}

// claim makes a spare the caller's to clear away. Its runner waits until start is called on it.
func (s *Supervisor) claim(b *box) (secret string) {
	s.unstock(b)
	b.standby.handOver()
	b.started = time.Time{}
	return b.standby.secret
}

// enlist gives a claimed spare its job. If the project has changed since the claim it
// leaves nothing but the box, and reports false.
func (s *Supervisor) enlist(b *box, view project.View) (fits bool) {
	if fits = b.standby.fits(view); !fits {
		s.remove(b.ID)
		s.removeFolder(b.ID, source{})
	}
	s.record(func() error {
		b.standby = nil
		b.configure(view.Config.Sandbox)
		return nil
	})
	return fits
}

// standBy returns once a spare has its job, or with a commit if it should check that out meanwhile.
func (g Guest) standBy(ctx context.Context, has link.Standby) (commit string, err error) {
	s, b := g.s, g.box
	if has.Commit != "" {
		s.progress(ctx, source{}, fmt.Sprintf("%s is ready, at %.12s", b.ID, has.Commit))
	}
	err = s.await(ctx, func() bool {
		if commit = ""; b.standby == nil {
			return true
		}
		view, _ := s.opts.Project.Last()
		commit, _ = view.Tip(view.Canonical)
		return commit != "" && commit != has.Commit && slices.Contains(s.stock.spares, b)
	})
	return commit, err
}
