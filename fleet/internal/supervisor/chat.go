package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A swarm's conversation is one thread of mail between people and the standing
// agent in the role chat. A person's message stays unread until it has its reply.

const (
	chatThread = "chat"
	// chatLabel marks the runs that a command has started, whose end is said in the conversation.
	chatLabel = "chat"
)

// A remark is what mail in the conversation has beyond other mail.
type remark struct {
	By        string    `json:"by,omitempty"` // the person, whom mail knows only as the operator
	Allowance allowance `json:"allowance,omitzero"`
	Plugin    bool      `json:"plugin,omitempty"` // it asks for a plugin's skill

	Outcome swarm.ChatOutcome `json:"outcome,omitempty"` // set on all but a person's
	RunID   string            `json:"runId,omitempty"`
	Spent   swarm.Usage       `json:"spent,omitzero"`
	LeftUSD *float64          `json:"leftUsd,omitempty"` // of the allowance
	Of      exchange          `json:"of,omitzero"`       // that a reply has ended
}

// asks reports whether mail is a person's message in the conversation.
func (m mail) asks() bool { return m.Remark != nil && m.Remark.Outcome == "" }

func replyID(messageID string) string { return messageID + "-re" }

// Say adds a person's message to the conversation, or carries out a command and returns its answer.
func (s Idempotent) Say(ctx context.Context, by swarm.Caller, req swarm.ChatRequest) (swarm.ChatMessage, error) {
	if err := cmp.Or(req.Check(s.opts.Limits), by.CheckUnlimited("talk to the chat agent")); err != nil {
		return swarm.ChatMessage{}, err
	}
	return once(ctx, s.Supervisor, by, s.said, func() (swarm.ChatMessage, error) {
		if line, ok := parseCommand(by, req); ok {
			return s.obey(ctx, line)
		}
		return s.ask(ctx, by, req.Text, remark{Allowance: allowanceOf(by, req)})
	})
}

// said shows what Say has made, which is a run or mail.
func (s *Supervisor) said(ctx context.Context, ids []string) (swarm.ChatMessage, error) {
	var m mail
	var r run
	if err := s.read(func() error { m, r = s.mail.rows[ids[0]], s.runs.rows[ids[0]]; return nil }); err != nil {
		return swarm.ChatMessage{}, err
	}
	if r.ID != "" {
		return startedRun(r.Run), nil
	}
	return s.view(ctx).ofRemark(m)
}

func (s *Supervisor) ask(ctx context.Context, by swarm.Caller, text string, r remark) (swarm.ChatMessage, error) {
	r.By = by.Name
	m := mail{Actor: by.Name, Sender: swarm.Operator, Remark: &r, Mail: swarm.Mail{
		ID: newID("msg"), ThreadID: chatThread, Type: swarm.MailChat, From: swarm.Operator, To: swarm.RoleChat, Subject: "From " + by.Name, Body: text,
	}}
	if err := s.withChatAgent(ctx, by, nil, func(a agent) error {
		if a.Unmetered && r.Allowance.ID != "" {
			return swarm.Errorf(swarm.Invalid, "the runtime %s is unmetered, so the fleet cannot hold it to a budget", a.Runtime).
				WithHint("leave the budget out, or set roles.chat.runtime")
		}
		if err := s.admitMail(by, a); err != nil {
			return err
		}
		m.Mailbox, m.Receipt = a.ID, receiptOf(by, m.ID)
		return s.post(m)
	}); err != nil {
		return swarm.ChatMessage{}, err
	}
	return s.said(ctx, []string{m.ID})
}

// withChatAgent calls f with the state held and a live chat agent. If it has to start one, that has
// the model given, or else the one last chosen.
func (s *Supervisor) withChatAgent(ctx context.Context, by swarm.Caller, model *string, f func(agent) error) error {
	for {
		var last agent
		if err := s.await(ctx, func() bool { last, _ = s.agentNamed(swarm.RoleChat); return last.Ending == nil }); err != nil {
			return err
		}
		if last.ID == "" || last.Status.Ended() {
			chosen := *cmp.Or(model, &last.Chosen)
			if err := s.consider(ctx, by, swarm.AgentRequest{Role: swarm.RoleChat, Model: chosen}, func(h hiring) error {
				if h.Chosen = chosen; s.nameTaken(h.Name) { // by someone who spoke at the same time
					return nil
				}
				return s.employ(by.Name, h)
			}); err != nil {
				return err
			}
		}
		var live bool
		if err := s.change(func() error {
			a, _ := s.agentNamed(swarm.RoleChat)
			if live = s.takesMail(a); !live {
				return nil
			}
			return f(a)
		}); live || err != nil {
			return err
		}
	}
}

// remarkOn adds to the conversation what an agent says, or with the zero agent the fleet, once for
// each id. It counts as read, or a conversation would fill the operator's mailbox.
func (s *Supervisor) remarkOn(id string, a agent, text string, r remark, receipt *receipt) error {
	return s.post(mail{Sender: cmp.Or(a.ID, swarm.Fleet), Mailbox: swarm.Operator, Remark: &r, Receipt: receipt, Mail: swarm.Mail{
		ID: id, ThreadID: chatThread, Type: swarm.MailChat, From: cmp.Or(a.Name, swarm.Fleet), To: swarm.Operator,
		Subject: title(s.mask(text)), Body: clip(text, int(s.opts.Limits.MailBody)), Read: true,
	}})
}

// tellChatOfRun says how a run has ended that a command started, or a chat agent that is no longer there to say so.
func (s *Supervisor) tellChatOfRun(r run) error {
	parent := s.agents.rows[r.Root.ParentID]
	if orphan := parent.Role == swarm.RoleChat && !s.takesMail(parent); !orphan && r.Labels[chatLabel] == "" {
		return nil
	}
	answer, err := s.view(s.ctx).text(r.AnswerText)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("The run %s of %s has ended: %s. %s\n\n%s", r.ID, r.Workflow, r.Status, s.summaryOf(r), answer)
	return s.remarkOn("msg"+strings.TrimPrefix(r.ID, "run")+"-ended", agent{}, strings.TrimSpace(text), remark{Outcome: swarm.ChatAnswered, RunID: r.ID}, nil)
}

// InterruptChat ends the reply to a message, begun or not, and returns it. It is safe to repeat.
func (s *Supervisor) InterruptChat(ctx context.Context, by swarm.Caller, id string) (swarm.ChatMessage, error) {
	if err := s.change(func() error {
		m, err := s.findMessage(id)
		if err := cmp.Or(by.CheckUnlimited("interrupt the chat agent"), err); err != nil {
			return err
		}
		return s.interruptReply(by, m)
	}); err != nil {
		return swarm.ChatMessage{}, err
	}
	return s.awaitReply(ctx, id)
}

func (s *Supervisor) interruptReply(by swarm.Caller, m mail) error {
	a, reason := s.agents.rows[m.Mailbox], "interrupted by "+by.Name
	if a.Exchange.MessageID == m.ID {
		return s.cutReply(a, swarm.ChatInterrupted, reason)
	}
	return s.replyTo(a, exchange{MessageID: m.ID, Outcome: swarm.ChatInterrupted, Reason: reason})
}

func (s *Supervisor) findMessage(id string) (mail, error) {
	m := s.mail.rows[id]
	if !m.asks() || m.Purged {
		return m, swarm.Errorf(swarm.NotFound, "nobody has said %.80q in the conversation of %s", id, s.opts.ID).WithHint("give the id of a person's message")
	}
	return m, nil
}

func (s *Supervisor) awaitReply(ctx context.Context, id string) (swarm.ChatMessage, error) {
	if err := s.await(ctx, func() bool { return s.replied(id) }); err != nil {
		return swarm.ChatMessage{}, err
	}
	return s.said(ctx, []string{replyID(id)})
}

func (l *ledger) replied(messageID string) bool {
	_, there := l.mail.rows[replyID(messageID)]
	return there
}
