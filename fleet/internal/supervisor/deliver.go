package supervisor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// deliver sends on its way some work that has not yet gone, and reports whether
// it did. The fleet merges only the first agent's branch; a lead queues the others.
func (s *Supervisor) deliver(r run, root agent) (bool, error) {
	if r.Deliver == swarm.DeliverBranch {
		for _, a := range s.agents.of(s.byTeam[r.ID]) {
			if a.RootID == root.ID && a.Commit != r.Published[a.Branch] && a.Commit != "" {
				s.publish(r, a)
				return true, nil
			}
		}
	}
	last := s.lastMergeOf(root)
	if !r.Deliver.Gated() || root.Commit == "" || (last.Head == root.Commit && (last.RunID == r.ID || last.Status == swarm.MergeMerged)) {
		return false, nil
	}
	id := r.mergeID(root.Turns)
	if _, queued := s.merges.rows[id]; queued {
		return false, nil
	}
	return true, s.enqueue(swarm.Caller{Name: swarm.Fleet}, swarm.Merge{ID: id, Branch: root.Branch, Head: root.Commit, Into: r.target()})
}

func (s *Supervisor) publish(r run, a agent) {
	s.spawn(r.ID, func(ctx context.Context) func() error {
		view, _ := s.opts.Project.Last()
		signed, err := s.lander.Sign(ctx, view.Config, a.Commit)
		if err == nil {
			err = s.opts.Repo.Publish(ctx, view.Remote, a.Branch, signed)
		}
		return func() error {
			r := s.runs.rows[r.ID]
			switch {
			case err == nil:
				r.Published, r.Signed = with(r.Published, a.Branch, a.Commit), with(r.Signed, a.Commit, signed)
				return s.putRun("", swarm.Fleet, r)
			case r.delivers():
				return s.endRun(r, swarm.RunFailed, "its branch could not be pushed: "+err.Error(), swarm.Fleet)
			}
			return nil
		}
	})
}

// with returns a copy, since a record's maps are shared with the one that is stored.
func with(m map[string]string, key, value string) map[string]string {
	copied := map[string]string{}
	maps.Copy(copied, m)
	copied[key] = value
	return copied
}

// hasLanded reports whether a commit of an agent's branch has landed: by itself, or
// under the work of an agent who started on it, as a merger or a later step does.
func (s *Supervisor) hasLanded(a agent, commit string) bool {
	if s.landedItself(a, commit) {
		return true
	}
	team := s.agents.of(s.byTeam[a.team()])
	for id := s.sequels[a.RunID]; id != "" && a.Step != ""; id = s.sequels[id] { // a later try's steps go on from its work
		team = append(team, s.agents.of(s.byTeam[id])...)
	}
	type work struct{ branch, commit string }
	takers := map[work][]int{}
	for i, next := range team {
		takers[work{next.From, next.Start}] = append(takers[work{next.From, next.Start}], i)
		for branch, commit := range next.Sources {
			takers[work{branch, commit}] = append(takers[work{branch, commit}], i)
		}
	}
	for open := []work{{a.Branch, commit}}; len(open) > 0; open = open[1:] {
		for _, i := range takers[open[0]] {
			if next := team[i]; next.Commit != "" && s.landedItself(next, next.Commit) {
				return true
			} else if next.Commit != "" {
				open = append(open, work{next.Branch, next.Commit})
			}
		}
		delete(takers, open[0])
	}
	return false
}

func (s *Supervisor) landedItself(a agent, commit string) bool {
	m := s.lastMergeOf(a)
	return m.Status == swarm.MergeMerged && m.Head == commit
}

// A harvest is what came of a run's branches.
type harvest struct {
	landed   queueEntry // the last merge that did
	failed   queueEntry // the last merge of some branch, if that did not
	unmerged []string
	saves    []string // of the other agents that did not complete
}

func (s *Supervisor) harvestOf(r run) (h harvest) {
	for _, m := range s.merges.of(s.mergesOf[r.ID]) {
		if m.Status == swarm.MergeMerged && m.Into == r.target() && m.Place > h.landed.Place && !s.ofNotes(m) {
			h.landed = m
		}
	}
	for _, a := range s.workersOf(r) {
		if m := s.lastMergeOf(a); m.ID != "" && !s.ofNotes(m) && !s.hasLanded(a, m.Head) && !m.EndedAt.Before(h.failed.EndedAt) {
			h.failed = m
		}
		if a.Commit != "" && !s.hasLanded(a, a.Commit) {
			h.unmerged = append(h.unmerged, a.Branch)
		}
		if a.ID != r.rootID() && a.Rights.Pushes && a.doomed() && a.Save != "" {
			h.saves = append(h.saves, a.Save)
		}
	}
	return h
}

// finishRun gives a run of which nothing is live its last status.
func (s *Supervisor) finishRun(r run, root agent) error {
	h := s.harvestOf(r)
	end := ending[swarm.RunStatus]{Status: swarm.RunSucceeded, Actor: swarm.Fleet}
	r.Commit = h.landed.Commit
	switch {
	case root.Status == swarm.AgentCompleted && h.landed.Branch == root.Branch && h.landed.Head == root.Commit && h.failed.ID == "" && (r.PullID == "" || r.Proposed):
		// Work that has landed is a success, even if a cancel came just too late.
	case r.Ending != nil && (!r.delivers() || h.failed.CutShort || h.failed.EndedAt.Before(r.CompletedAt)):
		// Whoever declares a run done gives up on what had failed, but counts on what was queued.
		end = *r.Ending
		if h.failed.Pushed != nil {
			end.Reason += "; its merge was " + h.failed.Reason
		}
		if root.Unsaved && !strings.Contains(end.Reason, root.Reason) {
			end.Reason += "; see the agent " + root.Name + ", whose work could not be saved"
		}
	case h.failed.Branch == root.Branch:
		end.Status, end.Reason = swarm.RunFailed, "its merge failed: "+h.failed.Reason
	case h.failed.ID != "":
		end.Status, end.Reason = swarm.RunFailed, "the merge of "+h.failed.Branch+" failed: "+h.failed.Reason
	}
	if end.Status == swarm.RunSucceeded && !r.Deliver.Gated() {
		r.Commit = cmp.Or(r.Signed[root.Commit], root.Commit)
	}
	if end.Status != swarm.RunSucceeded && h.landed.ID != "" {
		why, hint, _ := strings.Cut(end.Reason, resumeHint)
		if end.Reason = why + "; earlier work had landed on " + r.target() + ", as " + h.landed.Commit; hint != "" {
			end.Reason += resumeHint + hint
		}
	}

	r.Status, r.Reason, r.Ending, r.WaitingFor, r.EndedAt = end.Status, end.Reason, nil, "", now()
	r.Changed, r.Save, r.AnswerText, r.OutputText = r.Commit != "" || len(h.unmerged) > 0, root.Save, root.AnswerText, root.OutputText
	r.Saves, r.Unmerged = h.saves, slices.DeleteFunc(h.unmerged, func(branch string) bool { return branch == root.Branch })
	if err := s.tellOfRun(r, root, end.Actor); err != nil {
		return err
	}
	delete(s.accounts, r.ID)
	delete(s.graphs, r.ID)
	delete(s.nextLook, r.PullID) // feedback may have come meanwhile
	return s.putRun("run."+string(r.Status), end.Actor, r)
}
