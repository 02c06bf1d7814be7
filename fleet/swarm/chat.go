package swarm

import (
	"cmp"
	"strings"
	"time"
)

// A ChatOutcome says how a reply ended.
type ChatOutcome string

// The outcomes of a reply. The conversation goes on after each.
const (
	ChatAnswered    ChatOutcome = "answered"
	ChatInterrupted ChatOutcome = "interrupted"
	ChatFailed      ChatOutcome = "failed"
)

// A ChatMessage is one thing said in a swarm's conversation: by a person, by the
// chat agent, or by the fleet, which answers commands.
type ChatMessage struct {
	ID      string      `json:"id" doc:"That of its mail; empty for a command's answer that is not kept."`
	Seq     uint64      `json:"seq"`
	From    string      `json:"from" doc:"chat, fleet, or the person as an event's actor."`
	Text    string      `json:"text" doc:"Of a reply that was interrupted or has failed, why."`
	Outcome ChatOutcome `json:"outcome,omitempty" enum:"answered,interrupted,failed" doc:"Only a person's message has none."`
	ReplyTo string      `json:"replyTo,omitempty" doc:"The person's message that it answers; empty for news and for a command's answer."`
	RunID   string      `json:"runId,omitempty" doc:"The run that a command started, or whose end it tells of."`
	Cost
	BudgetLeftUSD *float64  `json:"budgetLeftUsd,omitempty" doc:"What was left of its message's budget when a reply ended."`
	CreatedAt     time.Time `json:"createdAt"`
}

// A ChatRequest says something to the chat agent, or gives a command.
type ChatRequest struct {
	Text      string   `json:"text" doc:"It is a command if it starts with / and a name."`
	BudgetUSD *float64 `json:"budgetUsd,omitempty" doc:"The most that the reply and the runs that it leads to may cost together. It raises no other budget."`
	BudgetID  string   `json:"budgetId,omitempty" doc:"A name of your choosing. Your messages that have the same share their budgetUsd."`
}

// Check reports what is wrong with the request, as far as that can be told
// without the swarm.
func (r ChatRequest) Check(limits Limits) error {
	if strings.TrimSpace(r.Text) == "" {
		return Errorf(Invalid, "the message is empty").WithHint("say something, or /help for the commands")
	}
	if r.BudgetID != "" {
		if err := CheckName("budgetId", r.BudgetID); err != nil {
			return err
		}
	}
	return cmp.Or(checkSize("message", len(r.Text), limits.MailBody, "mailBody"), BudgetRequest{BudgetUSD: r.BudgetUSD}.check())
}

// A ChatUpdate is part of a reply as it comes. One of its fields is set.
type ChatUpdate struct {
	Step  *Activity    `json:"step,omitempty" doc:"What the agent has just said or done."`
	Reply *ChatMessage `json:"reply,omitempty" doc:"The whole reply, which comes last."`
}

// A ChatCommand is something that a message can start with, after a slash.
type ChatCommand struct {
	Name        string `json:"name" doc:"Without the slash."`
	Argument    string `json:"argument,omitempty" doc:"What follows the name; in brackets if it may be left out."`
	Description string `json:"description"`
	Kind        string `json:"kind" enum:"builtin,workflow,skill"`
}
