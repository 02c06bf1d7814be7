package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/reasons"
	"github.com/overstory-swarm/overstory/fleet/internal/rules"
	"github.com/overstory-swarm/overstory/fleet/internal/watchdog"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// gitLimit bounds the orders that are only git: finishing and saving.
	gitLimit = 15 * time.Minute
	// reportGrace lets a runner hand in what it finished while the fleet was away.
	reportGrace = 10 * time.Second
	// maxTurnMail bounds a turn's input. The rest comes with the next turn.
	maxTurnMail = 50
)

// settleAgent takes an agent one step on.
func (s *Supervisor) settleAgent(a agent, w waits) error {
	if a.Status.Ended() && a.Ending == nil {
		return s.settleEnded(a)
	}
	if a.Sandbox != nil && s.boxes[a.Sandbox.ID] == nil {
		s.adopt(a)
	}
	s.noteWork(a)
	if a.Retiring != nil {
		s.boxes[a.Sandbox.ID].halt()
	}
	if err := s.recordOpen(a); err != nil {
		return err
	}
	if s.cooled(a) {
		return s.endCooling(a)
	}
	if failure := s.overdue(a); failure != "" {
		return s.abandon(a, failure)
	}
	if acted, err := s.settleChat(a); acted || err != nil {
		return err
	}
	if acted, err := s.reroute(a); acted || err != nil {
		return err
	}
	if acted, err := s.watch(a); acted || err != nil {
		return err
	}
	switch reason := s.whyNeedless(a); {
	case reason != "" && !a.doomed():
		return s.endAgent(a, swarm.AgentStopped, reason, swarm.Fleet)
	case a.Ending != nil:
		return s.windDown(a)
	case a.Order != nil, a.Retiring != nil:
		return nil
	}
	return s.advance(a, w)
}

// whyNeedless says why nobody has a use for an agent any more, if that is so.
func (s *Supervisor) whyNeedless(a agent) string {
	if a.Judges != "" {
		return s.whyNoVerdict(a)
	}
	if m := s.merges.rows[a.MergeID]; a.MergeID != "" && (a.Status.Ended() || m.Errand == nil || m.Errand.AgentID != a.ID) {
		return "its merge has no more use for it"
	}
	// The runs that a coordinator hands out are ended as runs.
	if parent := s.agents.rows[a.ParentID]; parent.doomed() && !parent.Rights.Standing {
		return fmt.Sprintf("its parent %s has %s", parent.Name, parent.fate())
	}
	return ""
}

// advance gives an agent that is between orders its next.
func (s *Supervisor) advance(a agent, w waits) error {
	limit := s.config().Agents.TurnLimit
	step := rules.Next(rules.Agent{
		OwesTurn: a.Unfinished, Mail: len(s.unread[a.ID]) > 0, Person: s.fromPerson(s.unread[a.ID]),
		Asking: len(w.questions[a.ID]) > 0, Children: len(w.children[a.ID]) > 0, Merging: len(w.merges[a.ID]) > 0,
		Stays: s.stays(a, w), Misfit: a.Misfit != "", Streak: a.Streak, TurnLimit: limit,
	})
	switch {
	case step == rules.Wait:
		// Only working agents hold a slot, so those who wait starve nobody.
		s.slots.Release(a.ID)
		return s.rest(a, swarm.AgentIdle)
	case step == rules.Correct:
		return s.correct(a)
	case step == rules.Exhaust:
		return s.endAgent(a, swarm.AgentFailed, fmt.Sprintf("it had %d turns with no word from a person, so its mail may go in a circle; "+
			"see ov mail list --to %s, and raise agents.turnLimit if it does not", limit, a.Name), swarm.Fleet)
	case step == rules.Finish && !a.Rights.Pushes: // it has no work to deliver
		if err := s.queueNotes(a); err != nil {
			return err
		}
		return s.endAgent(a, swarm.AgentCompleted, "", swarm.Fleet)
	case step == rules.Turn && s.paused() && a.Judges == "": // a judge is part of a turn in hand
		s.slots.Release(a.ID)
		return s.rest(a, swarm.AgentQueued)
	case !s.mayWork(a):
		return s.rest(a, swarm.AgentQueued)
	}
	if shortageIn(a.Reason) != "" { // so that the next event does not have it
		a.Reason = ""
	}
	switch {
	case s.leaving[a.folder()]:
		return nil
	case a.Sandbox == nil:
		a.Status = swarm.AgentBooting
		return s.boot("agent.booting", a)
	case !s.boxes[a.Sandbox.ID].ready:
		return nil
	case step == rules.Turn:
		return s.give(a, link.Turn)
	}
	return s.give(a, link.Finish)
}

// mayWork asks for a slot, and reports whether the agent may use it now.
func (s *Supervisor) mayWork(a agent) bool {
	switch {
	case !s.passed(a.RestartAt):
		s.slots.Release(a.ID)
		return false
	case a.Judges != "": // the agent that it judges may hold the only slot
		s.slots.Take(a.ID)
		return true
	case !s.slots.Ask(a.ID, a.need()):
		return false
	case a.Workspace:
		return true
	case !s.passed(s.lastStart.Add(s.config().Agents.Stagger)):
		return false
	}
	s.lastStart = time.Now()
	return true
}

// rest gives a waiting agent its status, and in time parks it, unless someone has a shell in it
// or its sandbox has the only copy of some work.
func (s *Supervisor) rest(a agent, status swarm.AgentStatus) error {
	if a.Status == status && a.Sandbox != nil && s.boxes[a.Sandbox.ID].shells == 0 &&
		s.passed(a.UpdatedAt.Add(time.Duration(s.config().Agents.ParkAfter))) {
		switch {
		case !s.remote || !a.Unsaved:
			return s.retire(a, watchdog.Trouble{})
		case s.lastChance(a) && a.SaveFailure == "":
			return s.give(a, link.Save)
		}
	}
	return s.setStatus(a, status)
}

func (s *Supervisor) setStatus(a agent, status swarm.AgentStatus) error {
	if a.Status == status {
		return nil
	}
	a.Status = status
	return s.putAgent("agent."+string(status), swarm.Fleet, a)
}

// fromPerson reports whether any of that mail is a person's, or an orchestrator's on behalf of one.
func (s *Supervisor) fromPerson(mail index) bool {
	return slices.ContainsFunc(mail, func(e indexed) bool {
		sender := s.mail.rows[e.id].Sender
		return sender == swarm.Operator || isForeignOrchestrator(sender)
	})
}

// give records an order, which the waiting runner then reads.
func (s *Supervisor) give(a agent, kind link.OrderKind) error {
	a.Orders++
	a.Order, a.Bare, a.Moved, a.Restore = &order{Kind: kind, Limit: swarm.Duration(gitLimit), Given: now()}, false, false, ""
	if s.remote && a.Status == swarm.AgentBooting {
		a.Reason = "" // an earlier fleet may have left why it waited
	}
	if kind != link.Save {
		a.Status = swarm.AgentWorking
	}
	if kind != link.Turn {
		return s.putAgent("", swarm.Fleet, a)
	}

	carried := s.mailForTurn(a)
	for _, m := range carried {
		a.Order.Mail = append(a.Order.Mail, m.id)
	}
	// A turn that was cut short is taken again under its own number.
	if a.Turns == 0 || !a.Unfinished || a.Redirected {
		a.Turns, a.Streak = a.Turns+1, a.Streak+1
	}
	fromAgent := slices.ContainsFunc(s.mail.of(carried), func(m mail) bool { return m.Sender != swarm.Fleet })
	if s.fromPerson(carried) || (a.Rights.Watches && !fromAgent) { // the watchdog writes to a monitor without end
		a.Streak = 0
	}
	a.Order.Limit, a.Unfinished, a.Redirected = s.config().Agents.TurnTimeout, true, false
	a.Unsaved, a.Rescued, a.SaveFailure = true, false, ""
	if a.Unmetered {
		key := billKey{a.ID, budget.Day(time.Now()), a.Runtime, cmp.Or(a.Model, a.Runtime)}
		if err := s.writeBill(a, key, swarm.Usage{UnmeteredTurns: 1}); err != nil {
			return err
		}
	}
	return s.putAgent("agent.working", swarm.Fleet, a)
}

// overdue says which deadline the agent's sandbox has missed, if any.
func (s *Supervisor) overdue(a agent) string {
	if a.Sandbox == nil {
		return ""
	}
	b := s.boxes[a.Sandbox.ID]
	switch {
	case b.halted():
	case a.Order == nil:
		if !b.ready && !b.started.IsZero() && s.passed(b.started.Add(b.bootLimit())) {
			return fmt.Sprintf("its sandbox was not ready within %v", b.bootLimit())
		}
	case !s.passed(a.deadline()), !s.passed(b.adopted.Add(reportGrace)):
	case a.inTurn():
		return fmt.Sprintf(reasons.TurnTimedOut+"; raise agents.turnTimeout if it needs longer", a.Order.Limit)
	default:
		return fmt.Sprintf("its work was not pushed within %v", a.Order.Limit)
	}
	return ""
}

// abandon gives up on the agent's sandbox, and fails the agent unless it is already ending.
func (s *Supervisor) abandon(a agent, reason string) error {
	if err := s.endAgent(a, swarm.AgentFailed, reason, swarm.Fleet); err != nil {
		return err
	}
	s.boxes[a.Sandbox.ID].halt()
	return nil
}
