package supervisor

import (
	"cmp"
	"context"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/watchdog"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxChanged bounds the list of files in an agent's record.
const maxChanged = 100

// An outcome is a runner's report, and what the fleet has found out for itself.
type outcome struct {
	link.Report
	reading
	commit  string // the tip of the agent's branch, or "" if that changes nothing
	changed []string
}

// Report records how an order went. One that is already recorded is ignored.
func (g Guest) Report(ctx context.Context, report link.Report) (err error) {
	s, o := g.s, outcome{Report: report}
	if open := g.agent.Order; open != nil && open.Kind == link.Finish && report.Failure == "" {
		if err := s.Hold(ctx, func(ctx context.Context) error { return s.readBranch(ctx, g.agent, &o) }); err != nil {
			return err
		}
	}
	o.Answer, o.Failure = clip(s.mask(o.Answer), int(s.opts.Limits.Prompt)+maxLabel), clip(s.mask(o.Failure), maxFailure)
	if o.reading, err = s.readAnswer(ctx, g.agent, o.Answer); err != nil {
		return err
	}
	return s.change(func() (err error) {
		a := s.agents.rows[g.agent.ID]
		if !g.holds(a) || a.Order == nil || a.Orders != report.Number || g.agent.Orders != report.Number {
			return nil
		}
		switch a.Order.Kind {
		case link.Finish:
			err = s.noteFinish(&a, o)
		case link.Turn:
			err = s.noteTurn(&a, g.box, o)
			fallthrough
		case link.Save:
			a.SaveFailure, a.Unsent = clip(o.SaveFailure, maxFailure), o.Unsent
			a.Behind = a.SaveFailure != "" && (a.Behind || !a.Unfinished)
			visited := a.inTurn() && g.box.shells > 0 // and so may change again with no turn
			if a.Unsaved = a.SaveFailure != "" || visited; o.Saved {
				a.Save = a.saveRef()
			}
		}
		if a.Order = nil; err != nil {
			return err
		}
		return s.putAgent("", swarm.Fleet, a)
	})
}

// Saved records that a checkpoint is on the agent's save ref.
func (g Guest) Saved() error {
	return g.s.change(func() error {
		a := g.s.agents.rows[g.agent.ID]
		if !g.holds(a) || a.Save == a.saveRef() {
			return nil
		}
		a.Save = a.saveRef()
		return g.s.putAgent("agent.saved", swarm.Fleet, a)
	})
}

// readBranch finds out what an agent has pushed. The repository says so, not the agent.
func (s *Supervisor) readBranch(ctx context.Context, a agent, o *outcome) error {
	tip, ok, err := s.opts.Repo.Resolve(ctx, a.branchRef())
	if err != nil || !ok || tip == a.BaseCommit {
		return err
	}
	files, err := s.opts.Repo.Changed(ctx, a.BaseCommit, tip)
	// A merger may change no file, and yet make another's branch fit to land.
	if len(files) > 0 || a.From != "" || a.Start != "" {
		o.commit, o.changed = tip, files[:min(len(files), maxChanged)]
	}
	return err
}

func (s *Supervisor) noteTurn(a *agent, b *box, o outcome) (err error) {
	trouble := turnTrouble(*a, b, o.Report)
	if o.Session != "" {
		a.Session, a.Handoff = clip(o.Session, maxLabel), ""
	}
	switch {
	case o.Failure == "":
	case a.Retiring != nil: // the fleet cut it short
		return nil
	case trouble.Cause != "" && a.Ending == nil:
		a.Retiring = &trouble
		return nil
	case s.leaveDud(a, o.Failure):
		return nil
	case a.Exchange.MessageID != "" && a.Ending == nil: // a conversation outlasts a failed reply
		a.Exchange.Outcome, a.Exchange.Reason = swarm.ChatFailed, o.Failure
		return nil
	}

	if a.AnswerText, err = s.putText(a.ID, o.Answer); err != nil {
		return err
	}
	if a.OutputText, err = s.putText(a.ID, o.output); err != nil {
		return err
	}
	if a.Misfit = o.misfit; o.output != "" {
		a.Fitted = a.Turns
	}
	if o.Failure != "" || a.Ending != nil {
		a.Ending = cmp.Or(a.Ending, &ending[swarm.AgentStatus]{swarm.AgentFailed, o.Failure, swarm.Fleet})
		return nil
	}

	a.Unfinished, a.Nudged, a.Setbacks, a.Handoff = false, false, 0, ""
	if a.Retiring != nil { // it was well after all
		a.Retiring = &watchdog.Trouble{}
	}
	for _, id := range a.Order.Mail {
		if id == a.Exchange.MessageID { // its reply does that
			continue
		}
		if err := s.markRead(s.mail.rows[id]); err != nil {
			return err
		}
	}
	if err := cmp.Or(s.hearAnswer(*a, o.Answer), s.hearChat(a, o.Answer)); err != nil {
		return err
	}
	return s.answerOutsiders(*a, o.Answer)
}

// turnTrouble says whether a turn failed in a way that another try may not.
func turnTrouble(a agent, b *box, report link.Report) watchdog.Trouble {
	t := watchdog.Trouble{Detail: report.Failure}
	switch {
	case report.Killed:
		t.Cause = swarm.CauseDied
	case !a.usesModel():
	case watchdog.ContextFull(report.Failure):
		t.Cause = swarm.CauseContextFull
	case b.falteredIn == a.Orders, b.adopted.After(a.Order.Given): // a restart of the fleet cuts the reply under way
		t.Cause = swarm.CauseModelCut
	case !a.Unmetered && b.askedIn != a.Orders && a.Handoff == "" && (a.Session != "" || a.Setbacks > 0):
		// It had a session to resume, and did not get as far as the model.
		t.Cause = swarm.CauseSessionLost
	}
	return t
}

func (s *Supervisor) noteFinish(a *agent, o outcome) error {
	occasion := "undelivered" + a.Commit[:min(len(a.Commit), 12)]
	switch {
	case a.Ending != nil:
	case o.Failure == "":
		if a.Commit, a.Changed = o.commit, o.changed; a.Step != "" {
			a.Commit = cmp.Or(a.Commit, a.Start) // a step hands on the work that it started with
		}
		if len(s.unread[a.ID]) == 0 {
			a.Ending = &ending[swarm.AgentStatus]{Status: swarm.AgentCompleted, Actor: swarm.Fleet}
		}
	case a.usesModel() && !s.mail.rows[fleetMailID(a.ID, occasion)].Read: // a script would only do the same again
		return s.tell(*a, occasion, swarm.Mail{Type: swarm.MailError, Subject: "Your work was not delivered",
			Body: o.Failure + "\n\nMend that, and stop. This is the only retry. If the task cannot be done within your limits, undo what is past them and say so."})
	default:
		a.Ending = &ending[swarm.AgentStatus]{swarm.AgentFailed, o.Failure, swarm.Fleet}
	}
	return nil
}
