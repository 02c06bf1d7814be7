package supervisor

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/reasons"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// settleRun takes a run one step on.
func (s *Supervisor) settleRun(r run, c crew) error {
	root, hired := s.agents.rows[r.rootID()]
	if !hired && s.inSteps(r) {
		return s.settleSteps(r, c)
	} else if !hired {
		return s.begin(r)
	}
	before := s.seq
	var err error
	if r.Ending == nil {
		err = s.steer(r, root.begun(), c)
	} else {
		err = s.disband(r, c)
	}
	// After a change, c is out of date.
	if err != nil || s.seq != before || len(c.agents) > 0 || s.busy[r.ID] != nil {
		return err
	}
	if r.delivers() {
		if begun, err := s.deliverNotes(r); begun || err != nil {
			return err
		}
		if begun, err := s.deliver(r, root); begun || err != nil {
			return err
		}
	}
	if len(c.merges) > 0 || s.leaving[root.folder()] {
		return nil
	}
	if s.toPropose(r) {
		return s.propose(r, root)
	}
	return s.finishRun(r, root)
}

// begin hires a run's first agents, once it is its turn.
func (s *Supervisor) begin(r run) error {
	if waits, err := s.waitInLine(r); waits || err != nil {
		return err
	}
	if r.ResumedFrom != "" {
		return s.takeOver(r)
	}
	return s.hire(swarm.Fleet, r.root())
}

// delivers reports whether the work that a run's agents have completed is still to go out.
func (r run) delivers() bool { return r.Ending == nil || r.Ending.Status == swarm.RunSucceeded }

// steer keeps a live run's status true, and ends one that cannot go on.
func (s *Supervisor) steer(r run, begun bool, c crew) error {
	if r.Status == swarm.RunQueued && begun {
		r.Status, r.StartedAt = swarm.RunRunning, now()
		return s.putRun("run.running", swarm.Fleet, r)
	}
	if status, reason := s.verdict(r, s.agents.rows[r.rootID()]); status != "" {
		return s.endRun(r, status, reason, swarm.Fleet)
	}
	if question, due := s.dueQuestion(r, c); due {
		return s.expire(r, question)
	}
	if c.deadlocked {
		return s.breakDeadlock(r, c)
	}
	if merges := s.mergesOf[r.ID]; len(merges) > 0 && merges[len(merges)-1].id != r.MergeID && !s.ofNotes(s.merges.rows[merges[len(merges)-1].id]) {
		r.MergeID = merges[len(merges)-1].id
		return s.putRun("", swarm.Fleet, r)
	}
	if waitingFor := cmp.Or(c.waitingFor(), s.approvalNote(r), s.pauseNote()); waitingFor != r.WaitingFor {
		if r.WaitingFor = waitingFor; waitingFor == "" {
			return s.putRun("run."+string(r.Status), swarm.Fleet, r)
		}
		return s.putRun("run.waiting", swarm.Fleet, r)
	}
	return nil
}

// verdict says whether a run cannot succeed any more, and why.
func (s *Supervisor) verdict(r run, root agent) (swarm.RunStatus, string) {
	switch parent := s.agents.rows[r.Root.ParentID]; {
	case root.Status == swarm.AgentFailed:
		return swarm.RunFailed, fmt.Sprintf(reasons.AgentFailed, root.Name) + root.Reason
	case root.Status == swarm.AgentStopped:
		return swarm.RunCancelled, root.Name + " was " + root.Reason
	case parent.fate() == swarm.AgentStopped && parent.Role != swarm.RoleChat: // one that fails, or is reset, leaves its runs to finish
		return swarm.RunCancelled, "the " + parent.Name + " that started it was stopped"
	case r.timed() && s.passed(r.deadline()):
		return swarm.RunFailed, fmt.Sprintf(reasons.RunTimedOut+"; give it a longer timeout, or a smaller task", r.Timeout)
	}
	return "", ""
}

// endRun records the intent to end a run.
func (s *Supervisor) endRun(r run, status swarm.RunStatus, reason, actor string) error {
	r.Ending, r.WaitingFor = &ending[swarm.RunStatus]{status, reason, actor}, ""
	return s.putRun("", actor, r)
}

// disband ends all that is live of a run that is ending.
func (s *Supervisor) disband(r run, c crew) error {
	reason, _, _ := strings.Cut("its run ended: "+r.Ending.Reason, resumeHint)
	completed := r.Ending.Status == swarm.RunSucceeded
	if interrupt := s.busy[r.ID]; interrupt != nil && !completed {
		interrupt()
	}
	for _, a := range c.agents {
		if err := s.endAgent(a, swarm.AgentStopped, reason, r.Ending.Actor); err != nil {
			return err
		}
	}
	for _, m := range c.merges {
		if completed && m.Status != swarm.MergeHeld {
			continue
		}
		m.CutShort = true
		if err := s.cancelMerge(m, reason, r.Ending.Actor); err != nil {
			return err
		}
	}
	return nil
}
