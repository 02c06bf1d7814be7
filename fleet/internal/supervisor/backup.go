package supervisor

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// Preserve keeps retention from removing any record, or any ref or object of the
// repository that it returns, until release is called. Call that whatever the error.
func (s *Supervisor) Preserve(ctx context.Context) (_ *repo.Repo, release func(), err error) {
	count := func(n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.backups += n
		s.Wake()
	}
	count(1)
	return s.opts.Repo, func() { count(-1) }, s.await(ctx, func() bool { return s.busy[retentionTask] == nil && s.busy[pruneTask] == nil })
}

// Transplant fits the records of a swarm that has come out of a backup to a
// folder with no workspaces, and a fleet with no sandboxes. The swarm must not be open.
func Transplant(ctx context.Context, journal *natsbus.Journal, bare *repo.Repo, taken time.Time) error {
	l := ledger{hide: strings.Clone} // what it writes again was masked when first written
	if err := l.load(ctx, journal); err != nil {
		return err
	}
	for _, a := range l.agents.of(l.agents.all) {
		if !a.Workspace {
			continue
		}
		if err := a.uproot(ctx, bare); err != nil {
			return err
		}
		if err := l.putAgent("", swarm.Fleet, a); err != nil {
			return err
		}
	}
	for _, r := range l.runs.liveRows() {
		// Its clock has stood still since the backup, and settle starts it again.
		if r.Restored = true; r.timed() {
			r.StoppedAt = taken
		}
		if err := l.putRun("", swarm.Fleet, r); err != nil {
			return err
		}
	}
	for _, m := range l.merges.liveRows() {
		m.Restored = true
		if err := l.putMerge("", swarm.Fleet, m); err != nil {
			return err
		}
	}
	return l.lapseMarks()
}

// uproot leaves an agent as if it were parked, with a worktree that is to be
// made again from its refs. A turn that it was in is taken again.
func (a *agent) uproot(ctx context.Context, bare *repo.Repo) (err error) {
	a.Sandbox, a.Order, a.Retiring, a.Session = nil, nil, nil, ""
	a.Unsaved, a.Behind, a.Rescued, a.SaveFailure = false, false, false, ""
	if !a.Status.Ended() && a.Status != swarm.AgentIdle {
		a.Status = swarm.AgentQueued
	}
	if a.Turns > 0 && !a.Bare && !a.Dropped {
		a.Bare, a.Handoff = true, "the fleet was restored from a backup, which has your last save but not your session"
		a.Restore, err = a.latestWork(ctx, bare)
	}
	return err
}

// latestWork returns the commit that has the most of an agent's work. It asks
// git, which in a backup may be ahead of the records.
func (a agent) latestWork(ctx context.Context, bare *repo.Repo) (string, error) {
	tip, _, tipErr := bare.Resolve(ctx, a.branchRef())
	save, saved, err := bare.Resolve(ctx, a.saveRef())
	if !saved && a.Save != "" { // that of the agent it carries on for
		save, saved, err = bare.Resolve(ctx, a.Save)
	}
	if err := cmp.Or(tipErr, err); err != nil || !saved || tip == "" {
		return cmp.Or(save, tip), err
	}
	if later, err := bare.IsAncestor(ctx, tip, save); later || err != nil {
		return save, err
	}
	// Finishing commits and pushes what the last save held, and makes no other.
	changed, err := bare.Changed(ctx, tip, save)
	if len(changed) == 0 && tip != a.BaseCommit {
		return tip, err
	}
	return save, err
}
