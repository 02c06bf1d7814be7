package supervisor

import (
	"cmp"
	"context"
	"slices"

	"github.com/overstory-swarm/overstory/fleet/internal/merge"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// queueTask stands for the batch in hand among the records that tasks are at work on.
const queueTask = "queue"

// inQueue reports whether a live merge waits for no agent.
func (m queueEntry) inQueue() bool { return m.Errand == nil }

func (m queueEntry) ready() bool { return m.inQueue() && m.Status != swarm.MergeHeld }

// settleQueue takes up the merges whose agents are done, and sees to it that a batch is being made.
func (s *Supervisor) settleQueue() error {
	interrupt := s.busy[queueTask]
	for _, m := range s.merges.liveRows() {
		var err error
		switch {
		case !m.inQueue():
			err = s.settleErrand(m)
		case m.Cancelled == "" || m.Pushed != nil: // a push that has begun is never interrupted, or nobody would know whether it landed
		case interrupt != nil:
			if !s.pushing() {
				interrupt()
			}
		default:
			err = s.fail(m, m.Cancelled)
		}
		if err != nil {
			return err
		}
	}
	if interrupt != nil || (s.paused() && !s.pushing()) {
		return nil
	}
	var batch []merge.Entry
	var ids []string
	var past merge.Past
	for i, m := range s.nextBatch() {
		if i == 0 {
			past = s.pastOf(m.Into)
		}
		if m.Status == swarm.MergeQueued {
			m.Status = swarm.MergeMerging
			if err := s.putMerge("merge.merging", swarm.Fleet, m); err != nil {
				return err
			}
		}
		batch, ids = append(batch, merge.Entry{Merge: m.Merge, State: m.State, Onto: s.onto(m.Merge), Past: past}), append(ids, m.ID)
	}
	if len(batch) > 0 {
		s.spawn(queueTask, func(ctx context.Context) func() error {
			queue := &landing{Supervisor: s, ctx: ctx, ids: ids}
			s.lander.Land(ctx, queue, batch)
			queue.clearing.Wait()
			return func() error {
				if queue.outgrown {
					s.refillCache()
				}
				return nil
			}
		})
	}
	return nil
}

func (s *Supervisor) pushing() bool {
	return slices.ContainsFunc(s.merges.liveRows(), func(m queueEntry) bool { return m.Pushed != nil && m.Status == swarm.MergeMerging })
}

// nextBatch returns the merges at the front of the queue that share its target. Those
// of a push that was begun go first, and alone. So does a slow one, in its turn.
func (s *Supervisor) nextBatch() []queueEntry {
	ready := slices.DeleteFunc(s.merges.liveRows(), func(m queueEntry) bool { return !m.ready() })
	if len(ready) == 0 {
		return nil
	}
	slices.SortFunc(ready, func(a, b queueEntry) int { return cmp.Compare(a.Place, b.Place) })
	if i := slices.IndexFunc(ready, func(m queueEntry) bool { return m.Pushed != nil }); i >= 0 {
		return slices.DeleteFunc(slices.Clone(ready), func(m queueEntry) bool { return !m.pushedWith(ready[i]) })
	}
	into := ready[0].Into
	ready = slices.DeleteFunc(ready, func(m queueEntry) bool { return m.Into != into })
	if i := slices.IndexFunc(ready, func(m queueEntry) bool { return m.Slow }); i >= 0 {
		ready = ready[:max(i, 1)]
	}
	return ready[:min(len(ready), s.config().Merge.BatchSize)]
}

func (m queueEntry) pushedWith(other queueEntry) bool {
	return m.Pushed != nil && other.Pushed != nil && m.Into == other.Into && m.Pushed.To == other.Pushed.To
}

// onto returns the branch that a merge's target starts from, if that is a pull request's.
func (s *Supervisor) onto(m swarm.Merge) string {
	if r := s.runs.rows[s.authorOf(m.Branch).RunID]; r.PullID != "" && m.Into == r.target() {
		return r.Base
	}
	return ""
}

func (s *Supervisor) recordOutcome(m queueEntry, o merge.Outcome) (err error) {
	m.Merge, m.Pushed = o.Merge, o.InDoubt
	if o.Need != 0 && s.baseOf(m) == m.Into {
		m.TriedOn = o.Target
	}
	if last := len(m.Gates) - 1; last < 0 {
		m.OutputText = 0
	} else if m.BrokenAt != o.Target || o.Target == "" { // else they are the results that it had
		m.Gates = slices.Clone(m.Gates)
		if m.OutputText, err = s.putText(m.ID, m.Gates[last].Output); err != nil {
			return err
		}
		m.Gates[last].Output = ""
	}
	switch {
	case m.Cancelled != "" && m.Status != swarm.MergeMerged:
		return s.fail(m, m.whyCancelled())
	case o.Need == merge.NeedsApproval:
		m.NeedsApproval = true
	case o.Need == merge.NeedsComparing:
		m.Restored = false // a person is asked once
	case o.Need == merge.NeedsReview:
		return s.askReview(m)
	case o.Need == merge.NeedsTime:
		m.Slow = true
		return s.rejoin(swarm.Fleet, "merge.queued", m)
	case o.Need == merge.NeedsResolving && s.rivalOf(m).ID != "":
		return s.leave(m, errand{Kind: yielding}, s.rivalOf(m).ID)
	case o.Need == merge.NeedsResolving:
		m.Resolutions++
		return s.resolve(m, o.Draft, "")
	case o.Need == merge.NeedsHealing:
		return s.heal(m, "Merge the target into your branch (git pull --no-rebase origin "+s.baseOf(m)+"), run the gate, and mend what it finds.")
	case o.Need == merge.NeedsTarget && s.mayMend(m, o.Target):
		m.BrokenAt = o.Target
		return s.rejoin(swarm.Fleet, "merge.queued", m)
	}
	return s.conclude(swarm.Fleet, m)
}

// baseOf returns the branch that a merge is made on: its target, or what that is yet to be made from.
func (s *Supervisor) baseOf(m queueEntry) string {
	view, _ := s.opts.Project.Last()
	if _, missing := view.Tip(m.Into); missing != nil {
		return cmp.Or(s.onto(m.Merge), m.Into)
	}
	return m.Into
}

// mayMend reports whether another merge in the queue has yet to be tried on a tip that fails the gates.
func (s *Supervisor) mayMend(m queueEntry, tip string) bool {
	return slices.ContainsFunc(s.merges.liveRows(), func(other queueEntry) bool {
		return other.ID != m.ID && other.ready() && other.Into == m.Into && other.BrokenAt != tip
	})
}

// rejoin puts a merge at the back of the queue.
func (s *Supervisor) rejoin(actor, event string, m queueEntry) error {
	m.Status, m.Place, m.Errand, m.WaitsFor, m.NeedsApproval = swarm.MergeQueued, s.nextSeq(), nil, "", false
	return s.putMerge(event, actor, m)
}
