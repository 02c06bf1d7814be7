package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// freshFor lets an agent that starts at once use the look at the remote
	// that its request made. One that has queued for longer gets a new look.
	freshFor = 2 * time.Second
	// stopGrace is how long a runner has to end its CLI and save. After that a
	// fresh sandbox makes the save.
	stopGrace = 20 * time.Second
	// lastGrace is that time where no other sandbox can: as long as a runner tries.
	lastGrace = time.Minute
)

// boot records the intent to give an agent a sandbox, and starts it.
func (s *Supervisor) boot(event string, a agent) error {
	last, _ := s.opts.Project.Last()
	fresh := !a.Workspace && a.Judges == ""
	l, secret := newLease(s.opts.ID, "sandbox")
	var b *box
	if fresh {
		if b = s.findSpare(last); b != nil {
			l, a.Folder = b.lease, b.ID
		}
	}
	a.Sandbox, a.Workspace = &l, true
	a.settleAt(s.siteOf(l), s.mislaid(a))
	switch err := s.putAgent(event, swarm.Fleet, a); {
	case err != nil && b != nil:
		b.halt() // the record may name it all the same
		return err
	case err != nil:
		return err
	case b != nil:
		secret = s.claim(b)
	default:
		b = s.addBox(s.ctx, l)
	}
	s.tend(a, b, func() error {
		view, err := s.prepare(b.ctx, a)
		if err == nil && a.Moved {
			err = s.arrive(b.ctx, a)
		}
		if err != nil {
			return err
		}
		if a.Ending != nil || a.Judges != "" {
			view.Config.Sandbox = forSaving(view.Config.Sandbox)
		}
		err = s.start(b, secret, s.workspace(a.folder()), view, true, source{a.RunID, a.Name})
		if fresh && (err == nil || b.halted()) { // a quick agent can end before a slow engine has answered
			s.noteUse()
		}
		if err != nil {
			return fmt.Errorf("its sandbox did not start: %w", err)
		}
		return nil
	})
	return nil
}

// forSaving leaves out what could keep a sandbox from saving an ended agent's
// work, or change that work.
func forSaving(cfg config.Sandbox) config.Sandbox {
	cfg.Setup, cfg.Services, cfg.Secrets, cfg.CacheSize = "", nil, nil, 0
	return cfg
}

// adopt looks after a sandbox that the agent's record names, but that this
// process did not start.
func (s *Supervisor) adopt(a agent) {
	b := s.addBox(s.ctx, *a.Sandbox)
	b.adopted = time.Now()
	s.tend(a, b, func() error {
		if a.Site != s.siteOf(b.lease) {
			return errors.New("its sandbox was left with the fleet that was active before")
		}
		if a.BaseCommit == "" {
			return errors.New("the last fleet stopped before it had a commit to start on")
		}
		if a.Status == swarm.AgentBooting { // the last fleet may not have got that far
			s.noteImage(b, source{a.RunID, a.Name})
		}
		return nil
	})
}

// prepare pins the commit that a new agent starts from, and makes its branch.
func (s *Supervisor) prepare(ctx context.Context, a agent) (project.View, error) {
	if a.BaseCommit != "" {
		view, _ := s.opts.Project.Last()
		return view, nil
	}
	view, err := s.opts.Project.Look(ctx, time.Now().Add(-freshFor))
	if err != nil {
		return view, err
	}
	commit, err := view.Tip(a.Base)
	if err != nil {
		return view, err
	}
	var gathered string // the work that its run has for a pull request so far
	if err := s.read(func() error { gathered, _ = view.Tip(s.targetOf(a)); return nil }); err != nil {
		return view, err
	}
	commit = cmp.Or(a.Start, gathered, commit)
	if err := s.opts.Repo.SetRef(ctx, a.branchRef(), commit); err != nil {
		return view, err
	}
	return view, s.change(func() error {
		a := s.agents.rows[a.ID]
		a.BaseCommit = commit
		return s.putAgent("", swarm.Fleet, a)
	})
}

// tend follows an agent's sandbox from start until it has been removed.
func (s *Supervisor) tend(a agent, b *box, start func() error) {
	b.agentID = a.ID
	s.tasks.Go(func() {
		end := demise{cause: start()}
		if end.cause == nil {
			quota := s.quotaFor(a, b)
			defer quota.Close()
			s.record(func() error { b.started, b.quota = time.Now(), quota; return nil })
			if end = s.demiseOf(s.wait(b.ctx, b.ID)); b.halted() {
				end.exit = s.stopGently(b)
			}
		}
		s.seeOff(b, end)
	})
}

// seeOff removes an agent's sandbox. A run whose agent has delivered and saved its work goes
// on meanwhile, so only the workspace is held until it is done.
func (s *Supervisor) seeOff(b *box, end demise) {
	var folder string
	s.record(func() error {
		a := s.agents.rows[b.agentID]
		if folder == "" && (a.RunID == "" || a.Ending == nil || a.doomed() || a.Unsaved || a.Order != nil) {
			return nil
		}
		folder = a.folder()
		s.leaving[folder] = true
		return s.boxGone(b, end)
	})
	s.remove(b.ID)
	s.record(func() error {
		if folder == "" {
			return s.boxGone(b, end)
		}
		delete(s.leaving, folder)
		return nil
	})
}

// stopGently gives a halted runner the time to save a turn that it is in. It
// also stops that of an agent in trouble, to learn whether a mishap was the cause.
func (s *Supervisor) stopGently(b *box) (exit sandbox.Exit) {
	var a agent
	if s.read(func() error { a = s.agents.rows[b.agentID]; return nil }) != nil {
		return exit
	}
	if cause := a.trouble().Cause; cause == swarm.CauseFrozen || (a.Order == nil && !a.doomed() && cause == "") {
		return exit
	}
	grace := stopGrace
	if s.remote {
		grace = lastGrace
	}
	ctx, cancel := context.WithTimeout(s.ctx, grace)
	defer cancel()
	if s.opts.Backend.Stop(ctx, b.ID) == nil {
		exit, _ = s.opts.Backend.Wait(ctx, b.ID) // its report, not its exit, says whether it saved
	}
	return exit
}
