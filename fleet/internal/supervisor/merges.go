package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/merge"
	"github.com/overstory-swarm/overstory/fleet/internal/reasons"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// QueueMerge pins a branch's tip and puts it at the back of the queue.
func (s *Supervisor) QueueMerge(ctx context.Context, by swarm.Caller, req swarm.MergeRequest) (swarm.Merge, error) {
	if err := req.Check(); err != nil {
		return swarm.Merge{}, err
	}
	m := swarm.Merge{ID: newID("merge"), Branch: req.Branch, Into: req.Into}
	allowed := func() error {
		if by.AgentID == "" {
			return nil
		}
		return s.checkMerger(s.agents.rows[by.AgentID], req)
	}
	if err := s.read(allowed); err != nil {
		return swarm.Merge{}, err
	}
	if err := s.Hold(ctx, func(ctx context.Context) error { return s.pin(ctx, &m) }); err != nil {
		return swarm.Merge{}, err
	}
	return s.queue(ctx, by, m, allowed)
}

// queue enqueues a pinned merge that is still allowed, unless its commit is already on its way.
func (s *Supervisor) queue(ctx context.Context, by swarm.Caller, m swarm.Merge, allowed func() error) (swarm.Merge, error) {
	if err := s.change(func() error {
		if err := cmp.Or(allowed(), s.permitMerge(by, m), s.admitMerge(by, m)); err != nil {
			return err
		}
		for _, other := range s.merges.liveRows() {
			if (other.Head == m.Head || (other.Branch == m.Branch && !other.inQueue())) && other.Into == m.Into && other.Cancelled == "" {
				return swarm.Errorf(swarm.Conflict, "that commit is already %s as %s", other.Status, other.ID).
					WithHint("ov merge list shows where it stands")
			}
		}
		return s.enqueue(by, m)
	}); err != nil {
		return swarm.Merge{}, err
	}
	return s.Merge(ctx, m.ID, 0)
}

// pin fills in a merge's commit and target.
func (s *Supervisor) pin(ctx context.Context, m *swarm.Merge) error {
	view, err := s.opts.Project.Look(ctx, time.Now())
	if err != nil {
		return err
	}
	var author agent
	var target string
	if err := s.read(func() error { author = s.authorOf(m.Branch); target = s.targetOf(author); return nil }); err != nil {
		return err
	}
	m.Into = cmp.Or(m.Into, target, view.Canonical)
	if _, err := view.Tip(m.Into); err != nil && (m.Into != target || target == author.Base) {
		return err
	}
	if m.Branch == m.Into {
		return swarm.Errorf(swarm.Invalid, "%s cannot be merged into itself", m.Branch).WithHint("name another branch")
	}
	// Once a branch is on the remote, people may have added to it there.
	if m.Head, err = view.Tip(m.Branch); err == nil || author.ID == "" {
		return err
	}
	head, ok, err := s.opts.Repo.Resolve(ctx, author.branchRef())
	if err == nil && (!ok || head == author.BaseCommit) {
		return swarm.Errorf(swarm.Conflict, "%s has pushed nothing to %s", author.Name, m.Branch).
			WithHint("wait until it has completed; if it failed or was stopped, its work is on its save ref")
	}
	m.Head = head
	return err
}

func (s *Supervisor) authorOf(branch string) agent {
	if a := s.agents.rows[s.byBranch[strings.ToLower(branch)]]; a.Branch == branch {
		return a
	}
	return agent{}
}

func (s *Supervisor) enqueue(by swarm.Caller, m swarm.Merge) error {
	for _, older := range s.merges.liveRows() {
		if older.Status == swarm.MergeHeld && older.Branch == m.Branch && older.Into == m.Into {
			if err := s.cancelMerge(older, "a newer commit of the branch replaced it, as "+m.ID, by.Name); err != nil {
				return err
			}
		}
	}
	author := s.authorOf(m.Branch)
	m.Agent, m.Task, m.QueuedBy, m.Status, m.CreatedAt = author.Name, author.Task, by.Name, swarm.MergeQueued, now()
	var state merge.State
	if r, ok := s.runs.rows[author.RunID]; ok && r.live() {
		m.RunID, m.ApprovedBy, state.Restored = r.ID, r.ApprovedBy, r.Restored
	}
	m.Title = cmp.Or(m.Title, author.Title)
	return s.putMerge("merge.queued", by.Name, queueEntry{Merge: m, State: state, QueuerID: by.AgentID, Place: s.nextSeq(), Receipt: receiptOf(by, m.ID)})
}

func (s *Supervisor) findMerge(id string) (queueEntry, error) {
	m, ok := s.merges.rows[id]
	if !ok {
		return m, swarm.Errorf(swarm.NotFound, "the swarm %s has no merge %.80q", s.opts.ID, id).WithHint("ov merge list shows its merges")
	}
	return m, nil
}

// Merge returns a merge, once it has ended or wait has passed.
func (s *Supervisor) Merge(ctx context.Context, id string, wait time.Duration) (swarm.Merge, error) {
	m, err := awaitEnd(ctx, s, s.findMerge, id, wait)
	if err != nil {
		return swarm.Merge{}, err
	}
	view, _, err := s.view(ctx).ofMerge(m)
	return view, err
}

// Merges lists merges.
func (s *Supervisor) Merges(ctx context.Context, q swarm.MergeQuery) (swarm.Page[swarm.Merge], error) {
	among := func() index { return s.merges.narrowed(s.mergesOf, q.Run, q.Live) }
	return listAmong(s, &s.merges, among, q.Paging, func(m queueEntry) bool {
		return matches(q.Run, m.RunID) && (!q.Live || m.live())
	}, s.view(ctx).ofMerge)
}

// ApproveMerge puts a held merge at the back of the queue.
func (s *Supervisor) ApproveMerge(ctx context.Context, by swarm.Caller, id string) (swarm.Merge, error) {
	if err := s.change(func() error {
		m, err := s.findMerge(id)
		if err := cmp.Or(err, s.permitMerge(by, m.Merge)); err != nil {
			return err
		}
		if m.Status != swarm.MergeHeld {
			return swarm.Errorf(swarm.Conflict, "the merge %s is %s, not held", id, m.Status).WithHint("only a held merge needs approval")
		}
		// One who only cleared their checkout has approved no change to the gates.
		if m.NeedsApproval {
			m.ApprovedBy, m.Reviewed = by.Name, m.subject()
		}
		// Those of one push in doubt are settled together.
		for _, other := range s.merges.liveRows() {
			if other.ID == m.ID {
				other = m
			} else if other.Status != swarm.MergeHeld || !other.pushedWith(m) {
				continue
			}
			other.Reason = ""
			if err := s.rejoin(by.Name, "merge.approved", other); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return swarm.Merge{}, err
	}
	return s.Merge(ctx, id, 0)
}

// CancelMerge fails a merge, unless its push has begun and goes through.
func (s *Supervisor) CancelMerge(ctx context.Context, by swarm.Caller, id string) (swarm.Merge, error) {
	if err := s.change(func() error {
		m, err := s.findMerge(id)
		if err := cmp.Or(err, s.permitMerge(by, m.Merge)); err != nil {
			return err
		}
		if m.Status == swarm.MergeMerged {
			return swarm.Errorf(swarm.Conflict, "the merge %s has already landed", id).WithHint("undo it with ov run revert, or with git revert on %s", m.Commit)
		}
		// Else the fleet would queue what the healing brings.
		if r := s.runs.rows[m.RunID]; !m.inQueue() && m.Errand.Kind == healing && m.QueuerID == "" && m.Errand.AgentID == r.rootID() && r.live() && r.Ending == nil {
			if err := s.endRun(r, swarm.RunFailed, fmt.Sprintf(reasons.MergeCancelled, by.Name), by.Name); err != nil {
				return err
			}
		}
		return s.cancelMerge(m, fmt.Sprintf(reasons.Cancelled, by.Name), by.Name)
	}); err != nil {
		return swarm.Merge{}, err
	}
	return s.Merge(ctx, id, endPatience)
}

// cancelMerge records the intent not to land a merge.
func (s *Supervisor) cancelMerge(m queueEntry, reason, actor string) error {
	if !m.live() || m.Cancelled != "" {
		return nil
	}
	m.Cancelled = reason
	if m.Status == swarm.MergeMerging && m.inQueue() {
		return s.putMerge("", actor, m)
	}
	m.Status, m.Reason = swarm.MergeFailed, m.whyCancelled()
	return s.conclude(actor, m)
}

func (s *Supervisor) fail(m queueEntry, reason string) error {
	m.Status, m.Reason = swarm.MergeFailed, reason
	return s.conclude(swarm.Fleet, m)
}

// conclude records a merge that has landed, failed or been held.
func (s *Supervisor) conclude(actor string, m queueEntry) error {
	if m.Errand, m.WaitsFor = nil, ""; m.Status.Ended() {
		m.EndedAt = now()
	}
	if m.changesTask() {
		s.picker.stale, s.picker.fetched = true, time.Time{}
	}
	if err := s.tellOfMerge(m); err != nil {
		return err
	}
	return s.putMerge("merge."+string(m.Status), actor, m)
}

func (m queueEntry) whyCancelled() string {
	if m.Pushed != nil {
		return m.Cancelled + "; it may have landed before that, as " + m.Pushed.Landed.Commit
	}
	return m.Cancelled
}
