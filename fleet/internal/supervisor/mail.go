package supervisor

import (
	"cmp"
	"context"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A recipient is a mailbox, and the name that it goes by.
type recipient struct{ mailbox, name, runID string }

func mailboxOf(c swarm.Caller) string { return cmp.Or(c.AgentID, swarm.Operator) }

// meansOperator reports whether a name stands for the operator. Overstory calls
// them orchestrator, and so may anyone while no agent of that name takes mail.
func (s *Supervisor) meansOperator(name string) bool {
	if !strings.EqualFold(name, swarm.RoleOrchestrator) {
		return strings.EqualFold(name, swarm.Operator)
	}
	a, _ := s.agentNamed(name)
	return !s.takesMail(a)
}

// matchesParty reports whether a filter lets a mail's sender or recipient through.
func (s *Supervisor) matchesParty(filter, party string) bool {
	return matches(filter, party) || (party == swarm.Operator && s.meansOperator(filter))
}

// SendMail sends one copy of a mail to each recipient.
func (s *Supervisor) SendMail(_ context.Context, by swarm.Caller, req swarm.MailRequest) (sent swarm.Sent, err error) {
	if fitsPostbag(req) {
		return s.sendByPostbag(by, req)
	}
	err = s.change(func() (err error) {
		thread, err := s.thread(s.mask(req.ThreadID))
		if err == nil {
			sent, err = s.send(by, req, req.To, thread)
		}
		return err
	})
	return sent, err
}

// Reply sends mail in another's thread, to the other party of that one.
func (s *Supervisor) Reply(_ context.Context, by swarm.Caller, id string, req swarm.MailRequest) (sent swarm.Sent, err error) {
	err = s.change(func() error {
		original, err := s.findMail(by, id)
		if err != nil {
			return err
		}
		if req.To != "" || req.ThreadID != "" {
			return swarm.Errorf(swarm.Invalid, "a reply takes its recipient and thread from the mail that it answers").
				WithHint("leave out 'to' and 'threadId'")
		}
		// By mailbox, since the name may have a newer holder.
		mailbox := original.Sender
		if req.To = original.From; mailbox == mailboxOf(by) {
			req.To, mailbox = original.To, original.Mailbox
		}
		if req.Subject == "" && req.Body != "" {
			req.Subject = replySubject(original.Subject)
		}
		sent, err = s.send(by, req, s.successor(mailbox), original.ThreadID)
		return err
	})
	return sent, err
}

func replySubject(subject string) string {
	return clip("Re: "+strings.TrimPrefix(subject, "Re: "), 200)
}

func (s *Supervisor) send(by swarm.Caller, req swarm.MailRequest, address, thread string) (swarm.Sent, error) {
	copies, err := s.compose(by, req, address, thread)
	if err != nil {
		return swarm.Sent{}, err
	}
	for _, m := range copies {
		if err := s.putMail("mail.sent", cmp.Or(m.Actor, m.From), m); err != nil {
			return swarm.Sent{}, err
		}
	}
	return sentOf(copies), nil
}

func sentOf(copies []mail) swarm.Sent {
	return swarm.Sent{Mail: copies[0].Mail, IDs: idsOfMail(copies)}
}

func idsOfMail(all []mail) (ids []string) {
	for _, m := range all {
		ids = append(ids, m.ID)
	}
	return ids
}

// compose checks a request, and returns a mail for each recipient, ready to be written.
func (s *Supervisor) compose(by swarm.Caller, req swarm.MailRequest, address, thread string) (copies []mail, _ error) {
	from := swarm.Operator // to agents, every person and pipeline is
	if by.AgentID != "" {
		from = by.Name
	}
	// Overstory's tools sign as orchestrator whenever they are told no name.
	if !matches(req.From, from) && !strings.EqualFold(req.From, swarm.RoleOrchestrator) {
		return nil, swarm.Errorf(swarm.Forbidden, "this token is %s's, and cannot send as %.80q", from, req.From).
			WithHint("leave 'from' out")
	}
	if err := req.Check(s.opts.Limits); err != nil {
		return nil, err
	}
	recipients, err := s.recipients(by, address)
	if err != nil {
		return nil, err
	}
	for _, to := range recipients {
		if a, isAgent := s.agents.rows[to.mailbox]; isAgent {
			if err := s.permitAgent(by, a); err != nil {
				return nil, err
			}
		}
	}
	if err := s.stemMail(by, req, len(recipients)); err != nil {
		return nil, err
	}
	for _, to := range recipients {
		if err := s.meddle(by, to.runID); err != nil {
			return nil, err
		}
		m := mail{Actor: by.Name, Sender: mailboxOf(by), Mailbox: to.mailbox, RunID: cmp.Or(s.agents.rows[by.AgentID].RunID, to.runID), Mail: swarm.Mail{
			ID: newID("msg"), From: from, To: to.name, Subject: req.Subject, Body: req.Body, Payload: req.Payload, Type: req.Type, Priority: req.Priority,
		}}
		thread = cmp.Or(thread, m.ID)
		m.ThreadID = thread
		copies = append(copies, s.stamp(m))
	}
	// On the last, so that a broadcast which a crash has cut is sent again.
	copies[len(copies)-1].Receipt = receiptOf(by, idsOfMail(copies)...)
	return copies, nil
}

// post records a new mail, unless one with its id is there.
func (s *Supervisor) post(m mail) error {
	if _, sent := s.mail.rows[m.ID]; sent {
		return nil
	}
	return s.putMail("mail.sent", cmp.Or(m.Actor, m.From), s.stamp(m))
}

// stamp masks a new mail, and fills in what its sender does not say.
func (s *Supervisor) stamp(m mail) mail {
	m.Subject, m.Body, m.Payload = s.mask(m.Subject), s.mask(m.Body), s.maskJSON(m.Payload)
	m.Type, m.Priority, m.CreatedAt = cmp.Or(m.Type, swarm.MailStatus), cmp.Or(m.Priority, swarm.PriorityNormal), now()
	m.Awaited = m.awaited() && m.Sender != m.Mailbox
	among := s.mail.live
	if thread := s.threads[m.ThreadID]; len(thread) < len(among) {
		among = thread
	}
	for _, question := range s.mail.of(among) {
		if question.live() && m.answers(question) {
			m.Answered = append(m.Answered, question.ID)
		}
	}
	return m
}

// thread returns the thread that a mail's id or a thread's name stands for.
func (s *Supervisor) thread(id string) (string, error) {
	if m, ok := s.mail.rows[id]; ok {
		return m.ThreadID, nil
	}
	if strings.HasPrefix(id, "msg-") {
		return "", swarm.Errorf(swarm.Invalid, "there is no thread %q", id).WithHint("give the id of a mail in it")
	}
	return id, nil
}

func (s *Supervisor) recipients(by swarm.Caller, address string) ([]recipient, error) {
	if s.meansOperator(address) {
		return []recipient{{mailbox: swarm.Operator, name: swarm.Operator}}, nil
	}
	if swarm.IsGroup(address) {
		return s.members(by, address)
	}
	if isForeign(address) {
		return s.abroad(s.agents.rows[by.AgentID], strings.ToLower(address))
	}
	a, err := s.findAgent(address)
	if err != nil {
		return nil, err
	}
	if !s.takesMail(a) {
		return nil, swarm.Errorf(swarm.Conflict, "%s has ended and cannot take mail", a.Name).WithHint("start a new agent or run")
	}
	return []recipient{{a.ID, a.Name, a.RunID}}, s.admitMail(by, a)
}

func (s *Supervisor) members(by swarm.Caller, address string) ([]recipient, error) {
	group, err := swarm.ParseGroup(address, s.config().Roles.Names())
	if err != nil {
		return nil, err
	}
	var members []recipient
	for _, a := range s.agents.liveRows() {
		if group.Includes(a.Agent) && !a.doomed() && a.ID != by.AgentID && !a.onErrand() {
			members = append(members, recipient{a.ID, a.Name, a.RunID})
		}
	}
	if len(members) == 0 {
		return nil, swarm.Errorf(swarm.Conflict, "no other live agent is in %s", address).WithHint("ov status lists the live agents")
	}
	return members, nil
}
