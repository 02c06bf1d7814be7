package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/watchdog"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A gateRun is the job of a sandbox for gates.
type gateRun struct {
	job     link.Job
	runID   string
	from    headStart
	results []swarm.GateResult // guarded by the supervisor's mutex
	listen  func(link.Output)  // if set, it gets the output in the feed's place, with that mutex held
	chore   link.ChoreResult   // guarded likewise
	waiting func(string)       // if set, it is told what Spec.Waiting is, with that mutex held
}

// A headStart is what a sandbox for gates may begin with.
type headStart int

const (
	fromNothing headStart = iota
	fromCache
	fromSpare // or else from the cache
)

// gateBox returns a box for running the gates on a commit. The caller clears it away.
func (s *Supervisor) gateBox(ctx context.Context, view project.View, commit, runID string, from headStart) (b *box, secret string, err error) {
	job := link.Job{Commit: commit, Gates: view.Config.Project.QualityGates, GateTimeout: time.Duration(view.Config.Merge.GateTimeout)}
	err = s.read(func() error {
		if from == fromSpare {
			b = s.findSpare(view)
		}
		if b != nil {
			secret = s.claim(b)
			stop := context.AfterFunc(ctx, b.halt)
			context.AfterFunc(b.ctx, func() { stop() })
		} else {
			var l lease
			l, secret = newLease(s.opts.ID, gatePrefix)
			b = s.addBox(ctx, l)
		}
		b.gates = &gateRun{job: job, runID: runID, from: from}
		return nil
	})
	return b, secret, err
}

// runGates is awaitGates, and leaves only the workspace.
func (s *Supervisor) runGates(b *box, secret string, view project.View) ([]swarm.GateResult, error) {
	defer s.remove(b.ID)
	return s.awaitGates(b, secret, view)
}

// awaitGates runs a box's set-up and then its gates, up to the first that fails.
// An error means that they could not be run, and that the sandbox may be running.
func (s *Supervisor) awaitGates(b *box, secret string, view project.View) ([]swarm.GateResult, error) {
	run := b.gates
	if err := s.start(b, secret, s.workspace(b.ID), view, run.from != fromNothing, source{runID: run.runID}); err != nil {
		return nil, fmt.Errorf("the gates' sandbox did not start: %w", err)
	}
	if run.from == fromSpare {
		s.noteUse()
	}
	// The runner times each gate. This is for a runner that hangs.
	limit := b.bootLimit()
	for _, gate := range run.job.Gates {
		limit += time.Duration(1+gate.Retries) * run.job.GateTimeout
	}
	ctx, cancel := context.WithTimeout(b.ctx, limit)
	defer cancel()
	overgrown := make(chan error, 1)
	quota := s.opts.Disk.Quota(s.workspace(b.ID), s.workspaceLimit(), func(cause error) { overgrown <- cause; cancel() })
	defer quota.Close()
	quota.SetInUse(true)
	exit, err := s.waitUnlessFrozen(ctx, b, view.Config.Watchdog)
	if err != nil && len(overgrown) > 0 {
		if err = <-overgrown; len(run.job.Gates) > 0 { // as a failed gate, it costs no other branch of its batch
			return []swarm.GateResult{{Name: "limits.workspace", Output: err.Error()}}, nil
		}
	}
	if errors.Is(err, errFrozen) {
		return nil, lostGates{watchdog.Trouble{Cause: swarm.CauseFrozen, Detail: err.Error()}}
	}
	if end := s.demiseOf(exit, err); end.sudden && !exit.OutOfMemory {
		return nil, lostGates{watchdog.Trouble{Cause: swarm.CauseDied, Detail: end.cause.Error()}}
	}
	s.mu.Lock()
	results := run.results
	s.mu.Unlock()
	// The code under test can call the link, but it cannot choose the runner's exit status.
	failed := anyFailed(results)
	if err != nil || (exit.Code != 0 && !failed) {
		return nil, fmt.Errorf("the gates did not finish: %w", s.death(exit, err))
	}
	if mishap := s.mishap(exit); failed && mishap != nil {
		results[len(results)-1].Output += "\n" + mishap.Error()
	}
	return results, nil
}

// lostGates are gates whose sandbox was ended from outside, which says nothing of their commit.
type lostGates struct{ watchdog.Trouble }

func (l lostGates) Error() string { return "the gates did not finish: " + l.Detail }

var errFrozen = errors.New("its sandbox was frozen")

// waitUnlessFrozen is wait for gates, which may be silent for as long as they like.
func (s *Supervisor) waitUnlessFrozen(ctx context.Context, b *box, settings watchdog.Settings) (sandbox.Exit, error) {
	for {
		patient, cancel := context.WithTimeout(ctx, settings.Stale)
		exit, err := s.wait(patient, b.ID)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return exit, err
		}
		if vitals := s.vitals(ctx, b); settings.Tier0 && vitals != nil && vitals.Frozen {
			return exit, errFrozen
		}
	}
}

func anyFailed(results []swarm.GateResult) bool {
	return slices.ContainsFunc(results, func(r swarm.GateResult) bool { return !r.Passed })
}

func (s *Supervisor) clearAway(b *box) {
	if s.ctx.Err() == nil {
		s.removeFolder(b.ID, source{runID: b.gates.runID})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropBox(b)
}
