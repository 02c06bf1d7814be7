package supervisor

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/overstory-swarm/overstory/fleet/internal/merge"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A landing is the queue as one batch sees it.
type landing struct {
	*Supervisor
	ctx      context.Context // the batch's
	ids      []string
	outgrown bool // its gates had to fetch or build much that the cache lacks

	clearing sync.WaitGroup // of the gates' sandbox, which goes on beside the push
}

var _ merge.Queue = (*landing)(nil)

// Decided implements merge.Queue. Once a batch is interrupted only a landing is sure to be true.
func (l *landing) Decided(o merge.Outcome) {
	l.clearing.Wait()
	l.record(func() error {
		m := l.merges.rows[o.ID]
		if m.Status != swarm.MergeMerging || !m.inQueue() || (l.ctx.Err() != nil && o.Status != swarm.MergeMerged) {
			return nil
		}
		return l.recordOutcome(m, o)
	})
}

// Pushing implements merge.Queue.
func (l *landing) Pushing(pushes []merge.Push) error {
	return l.change(func() error {
		if slices.ContainsFunc(pushes, func(p merge.Push) bool { return l.merges.rows[p.Landed.ID].Cancelled != "" }) {
			return errors.Join(errors.New("a merge has been cancelled"), l.forgetPushes())
		}
		for _, push := range pushes {
			m := l.merges.rows[push.Landed.ID]
			m.Pushed = &push
			if err := l.putMerge("", swarm.Fleet, m); err != nil {
				return err
			}
		}
		return nil
	})
}

// forgetPushes records that none is under way, as a batch that goes on to make another has found.
func (l *landing) forgetPushes() error {
	for _, m := range l.merges.liveRows() {
		if m.Pushed != nil && slices.Contains(l.ids, m.ID) {
			m.Pushed = nil
			if err := l.putMerge("", swarm.Fleet, m); err != nil {
				return err
			}
		}
	}
	return nil
}

// Gate implements merge.Queue.
func (l *landing) Gate(ctx context.Context, view project.View, commit string, merges []merge.Entry) ([]swarm.GateResult, error) {
	if err := l.change(l.forgetPushes); err != nil {
		return nil, err
	}
	var runID string // whose feed the output goes to, if it is all one run's
	if len(merges) > 0 && !slices.ContainsFunc(merges, func(e merge.Entry) bool { return e.RunID != merges[0].RunID }) {
		runID = merges[0].RunID
	}
	for restarts := 0; ; restarts++ {
		results, err := l.tryGates(ctx, view, commit, runID)
		lost, ok := errors.AsType[lostGates](err)
		wait, again := view.Config.Watchdog.Backoff(restarts)
		if !ok || !again {
			return results, err
		}
		if err := l.change(func() error {
			return l.announce(agent{Agent: swarm.Agent{RunID: runID}}, lost.Trouble, swarm.RemedyRestarted)
		}); err != nil {
			return nil, err
		}
		pause(ctx, wait)
	}
}

func (l *landing) tryGates(ctx context.Context, view project.View, commit, runID string) ([]swarm.GateResult, error) {
	l.clearing.Wait()
	b, secret, err := l.gateBox(ctx, view, commit, runID, fromSpare)
	if err != nil {
		return nil, err
	}
	results, err := l.awaitGates(b, secret, view)
	l.clearing.Go(func() {
		defer l.clearAway(b)
		l.remove(b.ID)
		// That the cache falls short is all that the fleet takes from a branch's workspace.
		l.outgrown = l.outgrown || (err == nil && l.opts.Cache.Outgrown(cacheTerms(view), l.workspace(b.ID)))
	})
	return results, err
}

// Crowded implements merge.Queue.
func (l *landing) Crowded(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.merges.liveRows(), func(m queueEntry) bool { return m.ID != id && m.ready() })
}
