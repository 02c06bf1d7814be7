package swarm

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// A MailType says what a mail is for, and so what its payload holds.
type MailType string

// The types of mail. The first four take any JSON object as a payload.
const (
	MailStatus       MailType = "status"
	MailQuestion     MailType = "question" // its sender waits for the reply
	MailResult       MailType = "result"
	MailError        MailType = "error"
	MailWorkerDone   MailType = "worker_done"
	MailWorkerDied   MailType = "worker_died"
	MailMergeReady   MailType = "merge_ready"
	MailMerged       MailType = "merged"
	MailMergeFailed  MailType = "merge_failed"
	MailEscalation   MailType = "escalation"
	MailHealthCheck  MailType = "health_check"
	MailDispatch     MailType = "dispatch"
	MailAssign       MailType = "assign"
	MailDecisionGate MailType = "decision_gate"
	MailChat         MailType = "chat" // part of the conversation, to which only its own route adds
)

// A Priority is shown to the recipient. It never reorders a mailbox.
type Priority string

// The priorities of mail.
const (
	PriorityLow    Priority = "low"
	PriorityNormal Priority = "normal"
	PriorityHigh   Priority = "high"
	PriorityUrgent Priority = "urgent"
)

// Mail is one message to one recipient.
type Mail struct {
	ID        string          `json:"id"`
	From      string          `json:"from"`
	To        string          `json:"to"`
	Subject   string          `json:"subject"`
	Body      string          `json:"body"`
	Type      MailType        `json:"type"`
	Priority  Priority        `json:"priority"`
	ThreadID  string          `json:"threadId" doc:"The id of the thread's first mail, or the name that it gave the thread."`
	Payload   json.RawMessage `json:"payload"`
	Read      bool            `json:"read"`
	CreatedAt time.Time       `json:"createdAt"`
}

// Sent is the answer to sending: the mail, or the first copy of a group's.
type Sent struct {
	Mail
	IDs []string `json:"ids" doc:"The id of every copy, one for each recipient."`
}

// A MailRequest sends mail. Its sender is whoever holds the token.
type MailRequest struct {
	To       string          `json:"to,omitempty" doc:"An agent's name, operator, a group such as @all or @builders, or from an orchestrator SWARM/coordinator. A reply needs none."`
	Subject  string          `json:"subject,omitempty"`
	Body     string          `json:"body,omitempty"`
	Type     MailType        `json:"type,omitempty" doc:"status by default."`
	Priority Priority        `json:"priority,omitempty" doc:"low, normal (the default), high or urgent."`
	ThreadID string          `json:"threadId,omitempty" doc:"The id of any mail in the thread, or a name for a thread."`
	Payload  json.RawMessage `json:"payload,omitempty" doc:"A JSON object, checked against the type."`
	From     string          `json:"from,omitempty" doc:"If given, it must be the token's holder."`
}

const maxSubject = 1000

// Check reports what is wrong with the request, as far as that can be told
// without the swarm.
func (r MailRequest) Check(limits Limits) error {
	priorities := []Priority{"", PriorityLow, PriorityNormal, PriorityHigh, PriorityUrgent}
	switch {
	case r.To == "":
		return Errorf(Invalid, "the mail has no recipient").WithHint("set 'to' to an agent's name, operator or a group such as @all")
	case strings.TrimSpace(r.Subject) == "" && strings.TrimSpace(r.Body) == "" && isNull(r.Payload):
		return Errorf(Invalid, "the mail is empty").WithHint("give it a subject or a body")
	case !slices.Contains(priorities, r.Priority):
		return Errorf(Invalid, "%.40q is not a priority", r.Priority).WithHint("use low, normal, high or urgent")
	}
	if err := cmp.Or(
		checkSize("mail's body with its payload", len(r.Body)+len(r.Payload), limits.MailBody, "mailBody"),
		checkLine("subject", r.Subject, maxSubject),
		checkLine("thread id", r.ThreadID, maxLine),
	); err != nil {
		return err
	}
	return checkPayload(cmp.Or(r.Type, MailStatus), r.Payload)
}

// A MailQuery selects mail. An agent sees only what it sent or received.
type MailQuery struct {
	Paging
	To     string   `query:"to"`
	From   string   `query:"from"`
	Thread string   `query:"thread"`
	Type   MailType `query:"type"`
	Unread bool     `query:"unread"`
}
