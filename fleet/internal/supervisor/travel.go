package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A workspace is at one site: a fleet's data folder, or the sandbox of a remote back end.
// An agent that boots at another has moved. Its worktree is made again from the
// refs, and its home folder from the session that its last runner sent.

const (
	// storeTries, retryAfter apart, outlast the loss of a NATS server.
	storeTries = 10
	// maxPacked leaves room for a session that does not shrink.
	maxPacked = 2 * link.MaxSession
)

// travels reports whether an agent may have to go on at another site.
func (s *Supervisor) travels() bool { return s.remote || s.opts.Site != "" }

// siteOf returns where a sandbox that this fleet starts has its workspace.
func (s *Supervisor) siteOf(l lease) string {
	if s.remote {
		return l.ID
	}
	return s.opts.Site
}

// onDisk reports whether the agent's workspace is in this fleet's data folder.
func (s *Supervisor) onDisk(a agent) bool { return !s.remote && a.Site == s.opts.Site }

// mislaid reports whether the agent's workspace is gone from a data folder that is only a copy, which an operator may empty.
func (s *Supervisor) mislaid(a agent) bool {
	if s.opts.Site == "" || !s.onDisk(a) {
		return false
	}
	_, err := os.Stat(s.workspace(a.folder()))
	return errors.Is(err, os.ErrNotExist)
}

// settleAt notes where the agent's workspace is from now on.
func (a *agent) settleAt(site string, mislaid bool) {
	if (a.Site != site || mislaid) && a.Turns > 0 && !a.Bare {
		a.Bare, a.Moved = true, true
	}
	a.Site = site
}

func (a agent) sessionFile() string { return "sessions/" + a.folder() }

// arrive finds what an agent that has moved goes on from.
func (s *Supervisor) arrive(ctx context.Context, a agent) error {
	if a.Behind && a.Rights.Pushes { // it would deliver less than it has said it did
		return errors.New("its workspace is out of reach, with work of an earlier turn that could not be saved")
	}
	s.removeFolder(a.folder(), source{a.RunID, a.Name}) // of an earlier stay here
	var work string
	var stored []string
	if err := persist(ctx, func() (err error) {
		if work, err = a.latestWork(ctx, s.opts.Repo); err == nil {
			stored, err = s.opts.Bus.Files(s.opts.ID).List(ctx, a.sessionFile())
		}
		return err
	}); err != nil {
		return fmt.Errorf("its work and session could not be found: %w", err)
	}
	return s.change(func() error {
		a := s.agents.rows[a.ID]
		a.Restore, a.Unsent = work, a.Unsent || !slices.Contains(stored, a.sessionFile())
		if a.Unsent && a.usesModel() {
			a.Session, a.Handoff = "", cmp.Or(a.Handoff, "your last sandbox is gone, and the fleet has your last save but not your session")
		}
		return s.putAgent("", swarm.Fleet, a)
	})
}

// travelOf returns that part of an agent's job.
func (s *Supervisor) travelOf(a agent) *link.Travel {
	if !s.travels() && !a.Moved {
		return nil
	}
	return &link.Travel{Moved: a.Moved, Session: a.Moved && !a.Unsent, Saved: a.Save != "" || cmp.Or(a.Restore, a.BaseCommit) != a.BaseCommit}
}

// KeepSession stores what the guest's agent would go on from at another site.
func (g Guest) KeepSession(ctx context.Context, packed io.Reader) error {
	s := g.s
	if g.agent.ID == "" {
		return swarm.Errorf(swarm.Invalid, "only an agent has a session")
	}
	spool, err := os.CreateTemp(s.opts.Dir, ".session-")
	if err != nil {
		return s.sessionRefused(g.agent, err)
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil { // so that not even a crash leaves it
		return s.sessionRefused(g.agent, err)
	}
	size, err := io.Copy(spool, io.LimitReader(packed, maxPacked+1))
	if err != nil {
		return s.sessionRefused(g.agent, err)
	} else if size > maxPacked {
		return swarm.Errorf(swarm.TooLarge, "a session may have %d bytes", link.MaxSession)
	}
	return s.Hold(ctx, func(ctx context.Context) error {
		if err := persist(ctx, func() error {
			return s.opts.Bus.Files(s.opts.ID).Put(ctx, g.agent.sessionFile(), io.NewSectionReader(spool, 0, size))
		}); err != nil {
			return s.sessionRefused(g.agent, err)
		}
		return s.change(func() error {
			a := s.agents.rows[g.agent.ID]
			if !g.holds(a) || !a.Unsent {
				return nil
			}
			a.Unsent = false
			return s.putAgent("", swarm.Fleet, a)
		})
	})
}

// sessionRefused is an answer that the runner takes as final, since an agent can do without a session but not without its report.
func (s *Supervisor) sessionRefused(a agent, err error) error {
	s.logOf(source{a.RunID, a.Name}).Warn("cannot keep a session", "error", err)
	return swarm.Errorf(swarm.Conflict, "the fleet cannot store it; its log says why")
}

// RecallSession returns the last that was kept. The caller closes it.
func (g Guest) RecallSession(ctx context.Context) (packed io.ReadCloser, err error) {
	if g.agent.ID == "" {
		return nil, swarm.Errorf(swarm.Invalid, "only an agent has a session")
	}
	return g.s.opts.Bus.Files(g.s.opts.ID).Get(ctx, g.agent.sessionFile())
}

// forgetSession goes with the removal of a workspace. One that stays takes only room.
func (s *Supervisor) forgetSession(ctx context.Context, a agent) {
	if a.Site == "" {
		return
	}
	if err := persist(ctx, func() error { return s.opts.Bus.Files(s.opts.ID).Delete(ctx, a.sessionFile()) }); err != nil && ctx.Err() == nil {
		s.logOf(source{a.RunID, a.Name}).Warn("cannot remove a session", "error", err)
	}
}

func persist(ctx context.Context, try func() error) error {
	for tries := 1; ; tries++ {
		if err := try(); err == nil || tries == storeTries || ctx.Err() != nil {
			return err
		}
		pause(ctx, retryAfter)
	}
}

// lastChance reports whether the agent's sandbox would take unsaved work with it, and is free to save that.
func (s *Supervisor) lastChance(a agent) bool {
	b := s.boxes[a.Sandbox.ID]
	return s.remote && a.Unsaved && a.Order == nil && b.ready && !b.halted()
}

// whatIsKept ends the reason of an agent that ends with work unsaved.
func (s *Supervisor) whatIsKept(a agent) string {
	why := cmp.Or(a.SaveFailure, "no report")
	if s.onDisk(a) {
		return fmt.Sprintf("not all of its work could be saved (%s), so its worktree is kept in %s", why, s.workspace(a.folder()))
	}
	kept := "only what it pushed is kept"
	if a.Save != "" {
		kept = "its work is kept as of its last save, " + a.Save
	}
	if !s.remote {
		return fmt.Sprintf("its worktree %s is in the data folder of the fleet that was active before; here %s", a.folder(), kept)
	}
	return fmt.Sprintf("its sandbox went before all was saved (%s), so %s", why, kept)
}

// noteWaiting shows why a sandbox has not started, or with "" that it has.
func (s *Supervisor) noteWaiting(b *box, from source, reason string) {
	if reason = clip(s.mask(reason), maxFailure); reason != "" {
		s.progress(b.ctx, from, reason)
	}
	s.record(func() error {
		if b.gates != nil && b.gates.waiting != nil {
			b.gates.waiting(reason)
		}
		a := s.agents.rows[b.agentID]
		if a.Status != swarm.AgentBooting || a.Reason == reason {
			return nil
		}
		a.Reason = reason
		return s.putAgent("agent.booting", swarm.Fleet, a)
	})
}
