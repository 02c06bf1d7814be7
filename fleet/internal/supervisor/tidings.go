package supervisor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// This file has the mail that the fleet writes. Each is sent just before the
// record that it tells of, under an id derived from that, so a crash between the
// two neither loses nor repeats it.

// fleetMailID derives from an agent and the occasion, so that sending twice is harmless.
func fleetMailID(agentID, occasion string) string {
	return "msg" + strings.TrimPrefix(agentID, "agent") + "-" + occasion
}

// tell sends an agent mail from the fleet, once for each occasion.
func (s *Supervisor) tell(a agent, occasion string, m swarm.Mail) error {
	if a.Status != "" && !s.takesMail(a) {
		return nil
	}
	id := fleetMailID(a.ID, occasion)
	m.ID, m.ThreadID, m.From, m.To, m.Body = id, id, swarm.Fleet, a.Name, clip(m.Body, int(s.opts.Limits.MailBody))
	return s.post(mail{Sender: swarm.Fleet, Mailbox: a.ID, RunID: a.RunID, Mail: m})
}

// told reports whether the fleet has written to an agent on that occasion.
func (s *Supervisor) told(a agent, occasion string) bool {
	_, sent := s.mail.rows[fleetMailID(a.ID, occasion)]
	return sent
}

func payload[T any](fields T) json.RawMessage {
	data, _ := json.Marshal(fields) // plain structs always can be
	return data
}

// tellOfAgent tells a parent that its child has ended.
func (s *Supervisor) tellOfAgent(a agent, actor string) error {
	if a.Rights.Standing && a.Status == swarm.AgentFailed {
		return s.tellOutsiders(a)
	}
	// The merge that it has healed is what its parent waits to hear of.
	if a.RootID == a.ID || (!a.doomed() && s.lastMergeOf(a).WaitsFor == a.Name) {
		return nil
	}
	summary := a.Reason
	switch {
	case a.doomed() && a.Save != "":
		summary += "\n\nWhat it had done is saved as " + a.Save + ", which a person can fetch."
	case a.doomed():
	case a.Commit != "":
		summary = "Its work is on " + a.Branch + "."
	case a.Rights.Pushes:
		summary = "It changed nothing."
	}
	return s.tellParent(a, actor, a.Status == swarm.AgentCompleted, fmt.Sprintf("%s has %s", a.Name, a.Status), summary)
}

// tellOutsiders tells the operator, and each other swarm that has written to it, that
// a standing agent has failed. It has no parent or run that would say so.
func (s *Supervisor) tellOutsiders(a agent) error {
	mailboxes := []string{swarm.Operator}
	for _, e := range s.mail.all {
		if m := s.mail.rows[e.id]; m.Mailbox == a.ID && isForeign(m.Sender) && !slices.Contains(mailboxes, m.Sender) {
			mailboxes = append(mailboxes, m.Sender)
		}
	}
	for i, mailbox := range mailboxes {
		id := fleetMailID(a.ID, fmt.Sprintf("failed%d", i))
		if err := s.post(mail{Sender: a.ID, Mailbox: mailbox, Mail: swarm.Mail{
			ID: id, ThreadID: id, From: a.Name, To: mailbox, Type: swarm.MailError, Priority: swarm.PriorityHigh,
			Subject: fmt.Sprintf("The %s of %s has failed", a.Name, s.opts.ID), Body: a.Reason,
		}}); err != nil {
			return err
		}
	}
	return nil
}

// tellOfRun tells a coordinator that one of its runs has ended.
func (s *Supervisor) tellOfRun(r run, root agent, actor string) error {
	if err := s.tellChatOfRun(r); err != nil {
		return err
	}
	root.Reason = r.Reason
	return s.tellParent(root, actor, r.Status == swarm.RunSucceeded, fmt.Sprintf("%s of %s has ended: %s", r.ID, root.Name, r.Status), s.summaryOf(r))
}

// summaryOf says what came of a run that has ended.
func (s *Supervisor) summaryOf(r run) string {
	summary, _, _ := strings.Cut(r.Reason, resumeHint)
	switch {
	case r.Status != swarm.RunSucceeded:
	case r.Proposed:
		summary = "Its pull request is open: " + s.pulls.rows[r.PullID].URL
	case r.Deliver == swarm.DeliverMerge && r.Commit != "":
		summary = "Its work landed on " + r.Base + ", as " + r.Commit + "."
	default:
		summary = "Nothing landed on " + r.Base + "."
	}
	if len(r.Unmerged) > 0 {
		summary += "\nNot merged: " + strings.Join(r.Unmerged, ", ")
	}
	return summary
}

func (s *Supervisor) tellParent(a agent, actor string, well bool, subject, summary string) error {
	parent, ok := s.agents.rows[a.ParentID]
	if !ok || actor == parent.Name || (!well && !s.config().Watchdog.NotifyParent) {
		return nil
	}
	answer, err := s.view(s.ctx).text(a.AnswerText)
	if err != nil {
		return err
	}
	m := swarm.Mail{Subject: subject, Body: summary}
	if answer != "" {
		m.Body = strings.TrimSpace(summary + "\n\nIts last message:\n\n" + answer)
	}
	if m.Type, m.Payload = swarm.MailWorkerDone, a.donePayload(); !well {
		m.Type, m.Priority, m.Payload = swarm.MailWorkerDied, swarm.PriorityHigh, a.diedPayload()
	}
	return s.tell(parent, fmt.Sprintf("%s%d-%d", m.Type, a.Born, a.Orders), m)
}

func (a agent) donePayload() json.RawMessage {
	return payload(struct {
		TaskID        string   `json:"taskId"`
		AgentName     string   `json:"agentName"`
		Branch        string   `json:"branch"`
		ExitCode      int      `json:"exitCode"`
		FilesModified []string `json:"filesModified"`
	}{a.Task, a.Name, a.Branch, 0, append([]string{}, a.Changed...)})
}

func (a agent) diedPayload() json.RawMessage {
	return payload(struct {
		AgentName    string    `json:"agentName"`
		Capability   string    `json:"capability"`
		TaskID       string    `json:"taskId"`
		Reason       string    `json:"reason"`
		LastActivity time.Time `json:"lastActivity"`
		TerminatedBy string    `json:"terminatedBy"`
	}{a.Name, a.Role, a.Task, a.Reason, a.UpdatedAt, cmp.Or(a.EndedBy, "runner")})
}

// tellOfMerge tells the agent that queued a merge how it has ended.
func (s *Supervisor) tellOfMerge(m queueEntry) error {
	queuer, ok := s.agents.rows[m.QueuerID]
	if !ok || !m.Status.Ended() {
		return nil
	}
	news := m.failure()
	if m.Status == swarm.MergeMerged {
		news = swarm.Mail{Type: swarm.MailMerged, Subject: m.Branch + " has landed", Body: strings.Join(append([]string{"It is on " + m.Into + ", as " + m.Commit + "."}, m.Notes...), "\n")}
		news.Payload = payload(struct {
			Branch string `json:"branch"`
			TaskID string `json:"taskId"`
			Tier   string `json:"tier"`
		}{m.Branch, m.Task, m.Tier})
	}
	return s.tell(queuer, fmt.Sprintf("%s%d", news.Type, m.Born), news)
}

func (m queueEntry) failure() swarm.Mail {
	why, _, _ := strings.Cut(m.Reason, "\n")
	return swarm.Mail{Type: swarm.MailMergeFailed, Priority: swarm.PriorityHigh, Subject: m.Branch + " did not land", Body: m.Reason, Payload: payload(struct {
		Branch        string   `json:"branch"`
		TaskID        string   `json:"taskId"`
		ConflictFiles []string `json:"conflictFiles"`
		ErrorMessage  string   `json:"errorMessage"`
	}{m.Branch, m.Task, append([]string{}, m.Conflicts...), why})}
}
