package supervisor

import (
	"cmp"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// endAgent records the intent to end an agent. The first reason stands.
func (s *Supervisor) endAgent(a agent, status swarm.AgentStatus, reason, actor string) error {
	if a.doomed() {
		return nil
	}
	r := s.runs.rows[a.RunID]
	a.Ending = &ending[swarm.AgentStatus]{status, reason, actor}
	a.Interrupted = r.Ending != nil || s.agents.rows[r.rootID()].doomed()
	return s.putAgent("", actor, a)
}

// fate is the status that the agent has, or is about to end with.
func (a agent) fate() swarm.AgentStatus {
	if a.Ending != nil {
		return a.Ending.Status
	}
	return a.Status
}

// doomed reports whether the agent has failed or been stopped, or is about to.
func (a agent) doomed() bool { return a.fate() == swarm.AgentFailed || a.fate() == swarm.AgentStopped }

// windDown removes an ending agent's sandbox, saves its work if that sandbox
// did not, and only then gives the agent its last status.
func (s *Supervisor) windDown(a agent) error {
	if a.Sandbox != nil {
		b := s.boxes[a.Sandbox.ID]
		switch {
		case !a.Rescued && s.lastChance(a):
			a.Rescued, a.SaveFailure = true, ""
			return s.give(a, link.Save)
		case !a.rescuing():
			b.halt()
		case a.Order == nil && b.ready && !b.halted():
			return s.give(a, link.Save)
		}
		return nil
	}
	if a.Unsaved && !a.Rescued && s.onDisk(a) {
		a.Rescued, a.SaveFailure = true, ""
		return s.boot("", a)
	}

	// What it cost is known only once its last request is settled.
	if m := s.meters[a.ID]; m != nil && len(m.open) > 0 {
		return nil
	}

	delete(s.meters, a.ID)
	delete(s.accounts, a.ID)
	s.slots.Release(a.ID)
	end := *a.Ending
	a.Ending = nil
	if end.Status == swarm.AgentCompleted && len(s.unread[a.ID]) > 0 {
		a.Status = swarm.AgentQueued
		return s.putAgent("agent.queued", swarm.Fleet, a)
	}
	a.Status, a.Reason, a.EndedAt = end.Status, end.Reason, now()
	if a.Unsaved {
		a.Reason = strings.TrimPrefix(a.Reason+"; "+s.whatIsKept(a), "; ")
		a.Unsaved = !s.remote // or no worktree is left to keep
	}
	if err := cmp.Or(s.leaveChat(a), s.tellOfAgent(a, end.Actor)); err != nil {
		return err
	}
	return s.putAgent("agent."+string(a.Status), end.Actor, a)
}

// rescuing reports whether the agent's sandbox is there to save what an earlier one left.
func (a agent) rescuing() bool { return a.Rescued && a.Unsaved && a.SaveFailure == "" }

// settleEnded brings back an agent that has mail, and removes a workspace whose time has come.
func (s *Supervisor) settleEnded(a agent) error {
	switch resumable := s.resumable(a); {
	case resumable && len(s.unread[a.ID]) > 0:
		a.EndedAt = time.Time{}
		return s.setStatus(a, swarm.AgentQueued)
	case s.leaving[a.folder()]:
	case s.inherited(a):
		a.Workspace = false
		return s.putAgent("", swarm.Fleet, a)
	case a.Dropped:
		s.removeWorkspace(a)
	case !resumable && !s.kept(a):
		return s.drop(a)
	}
	return nil
}

// resumable reports whether mail would bring an ended agent back.
func (s *Supervisor) resumable(a agent) bool {
	if a.doomed() || !a.hasWorktree() || a.Unsaved || a.Rights.Standing || s.whyNeedless(a) != "" {
		return false
	}
	if a.RunID != "" {
		r := s.runs.rows[a.RunID]
		return r.live() && r.Ending == nil && !r.early(a)
	}
	holder, _ := s.agentNamed(a.Name)
	return holder.ID == a.ID && !s.passed(a.EndedAt.Add(time.Duration(s.config().Retention.Worktrees)))
}

// takesMail reports whether mail to an agent would be read.
func (s *Supervisor) takesMail(a agent) bool {
	return a.ID != "" && !a.doomed() && (!a.Status.Ended() || s.resumable(a))
}

// active reports whether an agent has more to do.
func (s *Supervisor) active(a agent) bool {
	return !a.Status.Ended() || a.Ending != nil || (len(s.unread[a.ID]) > 0 && s.resumable(a))
}
