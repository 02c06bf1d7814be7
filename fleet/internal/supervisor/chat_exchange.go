package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// An exchange is the chat agent's work on one message. It gets one turn to itself, so that
// each message has its own reply, cost and budget, and its end does not end the agent.
type exchange struct {
	MessageID string    `json:"messageId"`
	Since     time.Time `json:"since,omitzero"` // zero if it never had the agent's attention

	Before swarm.Usage `json:"before,omitzero"` // what the agent had spent by then

	// Outcome is the intent to reply, which follows once the turn's last request is paid for.
	Outcome swarm.ChatOutcome `json:"outcome,omitempty"`
	Reason  string            `json:"reason,omitempty"`
}

// settleChat ends an exchange that has its outcome, and opens the next. It reports whether the agent is to do nothing else.
func (s *Supervisor) settleChat(a agent) (acted bool, _ error) {
	if a.Role != swarm.RoleChat || a.Order != nil {
		return false, nil
	}
	if x := a.Exchange; x.Outcome != "" {
		if m := s.meters[a.ID]; m != nil && len(m.open) > 0 {
			return true, nil
		}
		if err := s.replyTo(a, x); err != nil {
			return true, err
		}
		a.Exchange, a.Unfinished = exchange{}, false
		return true, s.putAgent("", swarm.Fleet, a)
	}
	waiting := s.unanswered(a)
	if a.Exchange.MessageID != "" || len(waiting) == 0 {
		return false, nil
	}
	next := waiting[0]
	if s.replied(next.ID) { // just before a crash
		return true, s.markRead(next)
	}
	a.Exchange, a.Allowance = exchange{MessageID: next.ID, Since: now(), Before: s.spentBy(a.ID)}, next.Remark.Allowance
	if next.Remark.Plugin && a.Sandbox != nil { // which has the plugins of when it started
		return true, s.retire(a, a.trouble())
	}
	return true, s.putAgent("", swarm.Fleet, a)
}

// unanswered returns the messages that wait for an agent's reply, oldest first.
func (s *Supervisor) unanswered(a agent) []mail {
	return slices.DeleteFunc(s.mail.of(s.unread[a.ID]), func(m mail) bool { return !m.asks() })
}

// mailForTurn returns an agent's oldest unread mail, less the messages that wait for turns of their own.
func (s *Supervisor) mailForTurn(a agent) (carried index) {
	for _, e := range s.unread[a.ID] {
		if e.id == a.Exchange.MessageID || (len(carried) < maxTurnMail && !s.mail.rows[e.id].asks()) {
			carried = append(carried, e)
		}
	}
	return carried
}

// hearChat takes the answer of a turn that has ended well. Unasked, it is news, as of a run's end. The caller records the agent.
func (s *Supervisor) hearChat(a *agent, answer string) error {
	switch {
	case a.Exchange.Outcome == swarm.ChatFailed: // a budget has cut it short, whatever the CLI makes of that
	case a.Exchange.MessageID != "":
		a.Exchange.Outcome, a.Exchange.Reason = swarm.ChatAnswered, ""
	case a.Role == swarm.RoleChat && answer != "":
		return s.remarkOn(fleetMailID(a.ID, fmt.Sprintf("news%d", a.Orders)), *a, answer, remark{Outcome: swarm.ChatAnswered}, nil)
	}
	return nil
}

// cutReply ends an exchange early. The agent keeps its session. The first reason stands.
func (s *Supervisor) cutReply(a agent, outcome swarm.ChatOutcome, reason string) error {
	if a.Exchange.Outcome != "" {
		return nil
	}
	if a.Exchange.Outcome, a.Exchange.Reason = outcome, s.mask(reason); a.inTurn() && a.Ending == nil {
		return s.retire(a, a.trouble())
	}
	return s.putAgent("", swarm.Fleet, a)
}

// replyTo adds the reply to a message, unless it has one.
func (s *Supervisor) replyTo(a agent, x exchange) (err error) {
	text, r := x.Reason, remark{Outcome: x.Outcome, Of: exchange{MessageID: x.MessageID, Since: x.Since}}
	if !x.Since.IsZero() {
		r.Spent, r.Allowance = s.spentOn(a), a.Allowance
	}
	if r.Allowance.ID != "" {
		r.LeftUSD = new(max(0, r.Allowance.USD-s.spentOf(r.Allowance).PricedUSD))
	}
	if x.Outcome == swarm.ChatAnswered {
		if text, err = s.view(s.ctx).text(a.AnswerText); err != nil {
			return err
		}
	}
	if err := s.remarkOn(replyID(x.MessageID), a, text, r, nil); err != nil {
		return err
	}
	return s.markRead(s.mail.rows[x.MessageID])
}

// leaveChat replies to all that an agent which has ended leaves unanswered.
func (s *Supervisor) leaveChat(a agent) error {
	outcome := swarm.ChatFailed
	if a.Status == swarm.AgentStopped {
		outcome = swarm.ChatInterrupted
	}
	for _, m := range s.unanswered(a) {
		x := exchange{MessageID: m.ID}
		if a.Exchange.MessageID == m.ID {
			x = a.Exchange
		}
		x.Outcome, x.Reason = outcome, cmp.Or(a.Reason, "the agent has ended")+"\nThe next message starts a new session."
		if err := s.replyTo(a, x); err != nil {
			return err
		}
	}
	return nil
}

// spentOn returns what an agent's exchange has cost so far.
func (s *Supervisor) spentOn(a agent) swarm.Usage {
	b := a.Exchange.Before
	return s.spentBy(a.ID).Plus(swarm.Usage{
		Requests: -b.Requests, PricedUSD: -b.PricedUSD, UnpricedTokens: -b.UnpricedTokens, IncludedTokens: -b.IncludedTokens,
		IncludedUSD: -b.IncludedUSD, Estimated: -b.Estimated, UnmeteredTurns: -b.UnmeteredTurns,
		Tokens: swarm.Tokens{Input: -b.Tokens.Input, Output: -b.Tokens.Output, CacheRead: -b.Tokens.CacheRead, CacheWrite: -b.Tokens.CacheWrite},
	})
}
