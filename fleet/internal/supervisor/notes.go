package supervisor

import (
	"cmp"
	"context"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// An agent that cannot push hands its notes to the fleet, which commits them on its branch. That
// then has nothing else, and goes through the merge queue under the same policy as any other.

// maxNotes is how many the fleet takes from one agent.
const maxNotes = 10

// noted is what the fleet has committed for an agent.
type noted struct {
	Commit string `json:"commit"`
	Count  int    `json:"count"`
}

// recording returns how an agent records notes, if they could land. One on an errand may change
// only what that is about, and a standing one never completes.
func (s *Supervisor) recording(a agent) swarm.Recording {
	switch {
	case !s.config().Expertise.Enabled, a.onErrand(), a.Rights.Standing, s.deliverOf(a) == swarm.DeliverNone:
	case a.Rights.Pushes:
		return swarm.RecordsInWorktree
	case s.gated(a):
		return swarm.RecordsByFleet
	}
	return ""
}

// checkNoter reports whether the fleet takes another note from an agent.
func (s *Supervisor) checkNoter(a agent) error {
	const hint = "say what you learnt in your last message"
	switch way := s.recording(a); {
	case !s.config().Expertise.Enabled:
		return swarm.Errorf(swarm.Forbidden, "the swarm keeps no notes, as mulch.enabled is not set").WithHint(hint)
	case way == "":
		return swarm.Errorf(swarm.Forbidden, "%s cannot record, as its notes would never be merged", a.Name).WithHint(hint)
	case way == swarm.RecordsInWorktree:
		return swarm.Errorf(swarm.Conflict, "the notes of %s go with its work", a.Name).WithHint("use ov expertise record")
	case a.Noted.Count >= maxNotes:
		return swarm.Errorf(swarm.TooLarge, "%s has reached the limit of %d notes", a.Name, maxNotes).WithHint(hint)
	}
	return nil
}

// RecordNote commits a note on the caller's branch, unless that has it.
func (s *Supervisor) RecordNote(ctx context.Context, by swarm.Caller, n swarm.Note) (swarm.Note, error) {
	s.noting.Lock()
	defer s.noting.Unlock()
	var a agent
	if err := s.read(func() error { a = s.agents.rows[by.AgentID]; return s.checkNoter(a) }); err != nil {
		return n, err
	}
	n.Title, n.Text = s.mask(n.Title), s.mask(n.Text)
	for i, tag := range n.Tags {
		n.Tags[i] = s.mask(tag)
	}
	err := s.Hold(ctx, func(ctx context.Context) error {
		// Not where the agent began, which may be another's work that is not to land.
		view, _ := s.opts.Project.Last()
		parent, err := view.Tip(a.Base)
		if err != nil {
			return err
		}
		var commit string
		if n, commit, err = s.opts.Project.CommitNote(ctx, cmp.Or(a.Noted.Commit, parent), a.BaseCommit, n); err != nil || commit == "" {
			return err
		}
		if err := s.opts.Repo.SetRef(ctx, a.branchRef(), commit); err != nil {
			return err
		}
		return s.change(func() error {
			a := s.agents.rows[a.ID]
			a.Noted = noted{commit, a.Noted.Count + 1}
			return s.putAgent("agent.noted", a.Name, a)
		})
	})
	return n, err
}

// queueNotes sends on their way those of an agent that is about to complete. With no run they wait for someone to ask, as work does.
// Those of a workflow's earlier steps wait for its end, since a later one may fail or not be approved.
func (s *Supervisor) queueNotes(a agent) error {
	if a.Noted.Commit == "" || a.RunID == "" || !s.gated(a) || s.runs.rows[a.RunID].early(a) {
		return nil
	}
	if last := s.lastMergeOf(a); last.Head == a.Noted.Commit && (last.RunID == a.RunID || last.Status == swarm.MergeMerged) {
		return nil
	}
	return s.enqueueNotes(a)
}

// deliverNotes queues those of one earlier step of a run whose last is done, and reports whether any were left.
func (s *Supervisor) deliverNotes(r run) (bool, error) {
	for _, a := range s.workersOf(r) {
		// The pull request of a run that resumes another would not wait for a merge of that one's.
		if a.Noted.Commit != "" && s.runs.rows[a.RunID].early(a) && (a.RunID == r.ID || r.PullID == "") && s.gated(a) && s.lastMergeOf(a).ID == "" {
			return true, s.enqueueNotes(a)
		}
	}
	return false, nil
}

func (s *Supervisor) enqueueNotes(a agent) error {
	return s.enqueue(swarm.Caller{Name: swarm.Fleet}, swarm.Merge{
		ID: newID("merge"), Branch: a.Branch, Head: a.Noted.Commit, Into: s.targetOf(a), Title: "Record what " + a.Name + " learnt",
	})
}

// ofNotes reports whether a merge has only such notes. They are not their run's work, which succeeds or fails without them.
func (s *Supervisor) ofNotes(m queueEntry) bool { return s.authorOf(m.Branch).Noted.Commit != "" }
