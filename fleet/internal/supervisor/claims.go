package supervisor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/tracker"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A task is claimed by the very entry that records its run or its agent, whose seat
// says so. The claim's own record follows from that, and outlasts it: retention
// leaves claims alone, or an old task that failed would be picked again.

// A claim is all that the journal has of a tracker's task. With no status it is only a receipt.
type claim struct {
	swarm.Claim
	Born    uint64 `json:"born"`
	AgentID string `json:"agentId,omitempty"`
	Since   uint64 `json:"since,omitempty"`   // the birth of the run, agent or merge by which it is held
	MergeID string `json:"mergeId,omitempty"` // that closes the task

	Receipt *receipt `json:"receipt,omitempty"` // of the task's creation
}

func (c claim) key() (string, uint64) { return c.Task, c.Born }
func (c claim) live() bool            { return c.Status != "" && c.Status != swarm.ClaimClosed }

func (l *ledger) claimOf(task string) claim {
	c := l.claimed.rows[task]
	c.Task = task
	return c
}

func (l *ledger) indexClaim(c claim) {
	if l.indexReceipt(c.Receipt); c.Status == swarm.ClaimClosed {
		l.lastClosed = max(l.lastClosed, c.Since)
	}
}

func (l *ledger) putClaim(event string, c claim) error {
	c.Born, c.Reason, c.UpdatedAt = cmp.Or(c.Born, l.nextSeq()), clip(l.hide(c.Reason), maxFailure), now()
	name := sha256.Sum256([]byte(c.Task)) // an id is free text, and so no part of a subject
	return l.put(fmt.Sprintf("claim.%x", name[:12]), entry{Event: event, Actor: swarm.Fleet, Claim: &c})
}

// moveClaim records a claim's new status, after which there may be another task to pick.
func (s *Supervisor) moveClaim(c claim, status swarm.ClaimStatus, reason string) error {
	event := "task." + string(status)
	if status == swarm.ClaimWorking {
		event = "task.claimed"
	}
	c.Status, c.Reason, s.picker.stale = status, reason, true
	return s.putClaim(event, c)
}

// mayClaim reports whether an agent who was given a tracker's task is the one by whose work that is closed.
func (s *Supervisor) mayClaim(a agent) bool {
	view, _ := s.opts.Project.Last()
	leadsRun := s.agents.rows[a.ParentID].Rights.Standing && len(a.Rights.Starts) > 0
	return (a.Rights.Pushes || leadsRun) && a.Base == view.Canonical && !s.atWork(s.claimOf(a.Task))
}

// atWork reports whether a claim's run or agent has yet to end.
func (s *Supervisor) atWork(c claim) bool {
	if r, ok := s.runs.rows[c.RunID]; ok && r.rootID() == c.AgentID {
		return r.live()
	}
	a, ok := s.agents.rows[c.AgentID]
	return ok && s.active(a)
}

// bindClaims gives each task's claim to the newest run or agent that is for it, or
// back to an earlier agent whose branch someone has queued after all.
func (s *Supervisor) bindClaims() error {
	bind := func(a agent, born uint64) error {
		c := s.claimOf(a.Task)
		done := c.Status == swarm.ClaimLanded || c.Status == swarm.ClaimClosed
		if c.Since >= born || (done && s.runs.rows[a.RunID].ResumedFrom != "") {
			return nil
		}
		c.RunID, c.Agent, c.AgentID, c.Since, c.Commit, c.MergeID = a.RunID, a.Name, a.ID, born, "", ""
		return s.moveClaim(c, swarm.ClaimWorking, "")
	}
	var err error
	for _, e := range s.runs.awake {
		if r := s.runs.rows[e.id]; r.Root.Claims {
			err = cmp.Or(err, bind(r.root(), r.Born))
		}
	}
	for _, e := range s.agents.awake {
		if a := s.agents.rows[e.id]; a.Claims && a.ID != s.runs.rows[a.RunID].rootID() {
			err = cmp.Or(err, bind(a, a.Born))
		}
	}
	for _, m := range s.merges.liveRows() {
		a := s.authorOf(m.Branch)
		if c := s.claimOf(a.Task); a.Claims && c.AgentID != a.ID && m.Into == a.Base && (c.Status == swarm.ClaimWorking || c.Status == swarm.ClaimFailed) {
			err = cmp.Or(err, bind(a, m.Born))
		}
	}
	return err
}

// settleClaims keeps each claim's status true, and closes the tasks whose work has landed.
func (s *Supervisor) settleClaims() error {
	if err := s.bindClaims(); err != nil {
		return err
	}
	for _, c := range s.claimed.liveRows() {
		var err error
		if c.Status == swarm.ClaimLanded {
			err = s.settleClosing(c)
		} else if status, commit, reason := s.outcomeOf(c); status != c.Status {
			c.Commit = commit
			err = s.moveClaim(c, status, reason)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// outcomeOf says what has come of a claim's work. One that failed can yet land, as when its merge is tried again.
func (s *Supervisor) outcomeOf(c claim) (_ swarm.ClaimStatus, commit, reason string) {
	r, a := s.runs.rows[c.RunID], s.agents.rows[c.AgentID]
	root, merge, p := r.rootID() == c.AgentID, s.lastMergeOf(a), s.pulls.rows[r.PullID]
	switch {
	case s.atWork(c), r.ID != "" && r.live(), merge.ID != "" && merge.live():
		return swarm.ClaimWorking, "", ""
	case root && p.ID != "": // whatever came of the last round of feedback
	case root && r.Status == swarm.RunSucceeded && r.Deliver.Gated() && len(r.Unmerged) == 0 && r.Commit != "":
		commit = r.Commit
	case a.Commit != "" && !a.doomed() && s.hasLanded(a, a.Commit) && (!root || len(r.Unmerged) == 0):
		commit = cmp.Or(merge.Commit, r.Commit)
	case root && r.Status != swarm.RunSucceeded:
		return swarm.ClaimFailed, "", fmt.Sprintf("its run has %s: %s", r.Status, r.Reason)
	case a.ID == "":
		return swarm.ClaimFailed, "", "its work did not land, and was removed for its age"
	case a.doomed():
		return swarm.ClaimFailed, "", fmt.Sprintf("%s has %s: %s", a.Name, a.Status, a.Reason)
	case a.Commit == "" && (!root || !r.Changed):
		return swarm.ClaimFailed, "", a.Name + " changed nothing"
	case merge.Status == swarm.MergeFailed:
		return swarm.ClaimFailed, "", "its merge failed: " + merge.Reason
	case r.ID == "" || !r.Deliver.Gated(): // such a branch lands when someone asks
		return swarm.ClaimWorking, "", ""
	default:
		return swarm.ClaimFailed, "", "its run has ended with work that did not land"
	}
	switch {
	case r.PullID == "":
		return swarm.ClaimLanded, commit, ""
	case p.State == swarm.PullOpen:
		return swarm.ClaimWorking, "", ""
	case p.State == swarm.PullMerged:
		return swarm.ClaimLanded, p.Commit, ""
	}
	return swarm.ClaimFailed, "", "its pull request was closed, or could not be opened"
}

// settleClosing has the tracker close a task. A call that fails is made again
// after a while, but a merge that fails waits for a person, like any other.
func (s *Supervisor) settleClosing(c claim) error {
	switch m := s.merges.rows[c.MergeID]; {
	case m.Status == swarm.MergeMerged:
		return s.moveClaim(c, swarm.ClaimClosed, "")
	case m.Status == swarm.MergeFailed && c.Reason == "":
		c.Reason = "the merge that closes it, " + m.ID + ", failed: " + m.Reason
		return s.putClaim("task.problem", c)
	case c.MergeID != "", s.paused(), c.Reason != "" && !s.passed(c.UpdatedAt.Add(time.Duration(s.config().Tracker.PollInterval))):
		return nil
	}
	s.spawn("close-"+c.Task, func(ctx context.Context) func() error {
		done := swarm.TaskChange{Status: swarm.TrackedClosed, Reason: fmt.Sprintf("Landed as %s, by %s.", c.Commit, cmp.Or(c.RunID, c.Agent))}
		_, err := s.writeTask(ctx, swarm.Caller{Name: swarm.Fleet}, "", func(ctx context.Context, tasks tracker.Tracker) (t swarm.TrackedTask, err error) {
			t, err = tasks.Update(ctx, c.Task, done)
			c.MergeID = t.MergeID // now, since that merge may have ended when this returns
			return t, err
		})
		return func() error { return s.recordClosing(c, err) }
	})
	return nil
}

func (s *Supervisor) recordClosing(tried claim, failure error) error {
	c, event := s.claimOf(tried.Task), ""
	switch {
	case c.Status != swarm.ClaimLanded || c.Since != tried.Since:
		return nil
	case failure == nil && tried.MergeID == "":
		return s.moveClaim(c, swarm.ClaimClosed, "")
	case failure == nil:
		c.MergeID, c.Reason = tried.MergeID, ""
	case c.Reason == "":
		event = "task.problem"
		fallthrough
	default:
		c.Reason = failure.Error()
	}
	return s.putClaim(event, c)
}

// releaseClaims ends those that wait for a person, if someone has closed the task. open was listed after began.
func (s *Supervisor) releaseClaims(open []swarm.TrackedTask, began time.Time) error {
	for _, c := range s.claimed.liveRows() {
		listed := slices.ContainsFunc(open, func(t swarm.TrackedTask) bool { return t.ID == c.Task })
		if c.Reason != "" && !listed && !c.UpdatedAt.After(began) && s.pendingChanges().to(c.Task).ID == "" {
			if err := s.moveClaim(c, swarm.ClaimClosed, "it is no longer open in the tracker"); err != nil {
				return err
			}
		}
	}
	return nil
}

// claimNeeds are the tasks that wait for a person, less those whose run's failure says so.
func (s *Supervisor) claimNeeds() (needs []swarm.Need) {
	for _, c := range s.claimed.liveRows() {
		title := "The work on the task " + c.Task + " has not landed"
		if c.Status == swarm.ClaimLanded {
			title = "The task " + c.Task + " has landed, and cannot be closed"
		}
		if c.Reason != "" && time.Since(c.UpdatedAt) <= dismissedFor && (c.Status == swarm.ClaimLanded || s.runs.rows[c.RunID].Status != swarm.RunFailed) {
			needs = append(needs, swarm.Need{
				ID: fmt.Sprintf("task-%d-%s", c.Since, c.Status), Kind: swarm.NeedTask, Title: title, Detail: c.Reason, Agent: c.Agent, Dismissible: true, Since: c.UpdatedAt,
			})
		}
	}
	return needs
}
