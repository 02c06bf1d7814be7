package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// awaited reports whether mail is of a kind whose sender waits for the reply.
func (m mail) awaited() bool {
	return m.Type == swarm.MailQuestion || m.Type == swarm.MailDecisionGate || (m.Type == swarm.MailEscalation && m.Mailbox == swarm.Operator)
}

// answers reports whether m is the reply to a question. The operator may answer for anyone.
func (m mail) answers(question mail) bool {
	return m.ThreadID == question.ThreadID && m.Mailbox == question.Sender &&
		(m.Sender == question.Mailbox || m.Sender == swarm.Operator)
}

// closeDeadQuestions closes those to which no reply can come, or be of use.
func (s *Supervisor) closeDeadQuestions() error {
	ended := func(mailbox string) bool {
		a, ok := s.agents.rows[mailbox]
		return ok && !s.active(a)
	}
	for _, q := range s.mail.awakeRows() {
		var err error
		switch asker := s.agents.rows[q.Sender]; {
		case !ended(q.Sender) && !ended(q.Mailbox):
		case q.fromOutside() || (asker.usesModel() && s.active(asker) && !asker.doomed()):
			// Else a model that had stopped for the reply would be taken for done.
			err = s.replyForEnded(s.agents.rows[q.Mailbox], q)
		default:
			q.Awaited = false
			err = s.putMail("", swarm.Fleet, q)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Supervisor) replyForEnded(a agent, q mail) error {
	answer, err := s.view(s.ctx).text(a.AnswerText)
	if err != nil {
		return err
	}
	return s.replyFor(a, q, swarm.MailError, fmt.Sprintf("%s has %s, and sent no reply.\n\n%s", a.Name, a.Status, cmp.Or(a.Reason, answer)))
}

// replyFor replies to a question in the name of the agent who was asked.
func (s *Supervisor) replyFor(a agent, q mail, typ swarm.MailType, body string) error {
	return s.post(mail{Sender: a.ID, Mailbox: q.Sender, RunID: a.RunID, Mail: swarm.Mail{
		ID: q.ID + "-re", ThreadID: q.ThreadID, From: a.Name, To: q.From, Type: typ,
		Subject: replySubject(q.Subject), Body: clip(body, int(s.opts.Limits.MailBody)),
	}})
}

// answerOutsiders makes a turn's answer the reply to each question from outside
// the swarm that the agent has read and left open, so that nobody asks in vain.
func (s *Supervisor) answerOutsiders(a agent, answer string) error {
	for _, q := range s.mail.awakeRows() {
		if q.Mailbox == a.ID && q.Read && q.fromOutside() {
			if err := s.replyFor(a, q, swarm.MailResult, answer); err != nil {
				return err
			}
		}
	}
	return nil
}

// questionTerms says what becomes of a run's unanswered questions, and when.
func questionTerms(cfg config.Agents, req swarm.RunRequest) (swarm.Questions, swarm.Duration) {
	policy, timeout := cmp.Or(req.Questions, cfg.Questions), cmp.Or(req.QuestionTimeout, cfg.QuestionTimeout)
	switch {
	case req.Questions == swarm.QuestionsWait:
		return policy, 0
	case policy == swarm.QuestionsWait && timeout > 0:
		return swarm.QuestionsProceed, timeout
	}
	return policy, timeout
}

// dueQuestion returns a question for which no person is waited any longer: the run's
// own, or that of a coordinator who has passed one on.
func (s *Supervisor) dueQuestion(r run, c crew) (_ mail, due bool) {
	if r.Questions == swarm.QuestionsWait {
		return mail{}, false
	}
	for _, q := range slices.Concat(c.asked, c.questions) {
		if q.toOutside() && (q.RunID == r.ID || q.RunID == "") && s.passed(q.CreatedAt.Add(time.Duration(r.QuestionTimeout))) {
			return q, true
		}
	}
	return mail{}, false
}

func (s *Supervisor) expire(r run, q mail) error {
	if r.Questions == swarm.QuestionsFail {
		reason := fmt.Sprintf("no person answered %s, who asks %q in %s", q.From, q.Subject, q.ID)
		return s.endRun(r, swarm.RunFailed, reason+s.howToResume(r)+" --message ANSWER", swarm.Fleet)
	}
	return s.post(mail{Sender: swarm.Fleet, Mailbox: q.Sender, RunID: r.ID, Answered: []string{q.ID}, Mail: swarm.Mail{
		ID: q.ID + "-re", ThreadID: q.ThreadID, From: swarm.Fleet, To: q.From, Subject: replySubject(q.Subject),
		Body: "No person has answered, and none will. Decide for yourself, choose what is easiest to undo, and say in your last message what you assumed.",
	}})
}

// breakDeadlock reminds agents, once, of the questions that they leave open. If
// that has not helped, it fails the run.
func (s *Supervisor) breakDeadlock(r run, c crew) error {
	occasion := func(q mail) string { return fmt.Sprintf("owed%d", q.Born) }
	for _, q := range c.questions {
		if _, nudged := s.mail.rows[fleetMailID(q.Mailbox, occasion(q))]; nudged {
			reason := fmt.Sprintf("it is deadlocked: all its agents wait, and %s does not reply to %s, who asks %q in %s", q.To, q.From, q.Subject, q.ID)
			return s.endRun(r, swarm.RunFailed, reason+s.howToResume(r), swarm.Fleet)
		}
	}
	for _, q := range c.questions {
		if err := s.tell(s.agents.rows[q.Mailbox], occasion(q), swarm.Mail{
			Priority: swarm.PriorityUrgent, Subject: q.From + " waits for your reply",
			Body: fmt.Sprintf("Every agent of its run is waiting, and the run fails unless you answer %q in this turn: ov mail reply %s --body '...'", q.Subject, q.ID),
		}); err != nil {
			return err
		}
	}
	return nil
}
