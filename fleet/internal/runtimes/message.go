package runtimes

import (
	"fmt"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// message is what a model is told at the start of a turn. It always starts with
// our own words, since a CLI takes a leading "/" for one of its commands.
func message(t Turn) string {
	var parts []string
	switch {
	case t.Session == "":
		parts = append(parts, "Your task:\n\n"+t.Prompt)
	case t.Number == 1 || t.shaken || len(t.Mail) == 0:
		parts = append(parts, "Carry on with your task:\n\n"+t.Prompt)
	}
	if sofar := t.Handoff + t.history; sofar != "" {
		parts = append(parts, "You have begun it, and your work is in the working directory. So far:\n\n"+sofar+"Carry on from there.")
	}
	if t.Moved { // here, since a CLI may keep the instructions with which its session began
		parts = append(parts, "You have moved to a new sandbox, whose worktree was made from your last save. "+
			"Files that git ignores, and programs that were running, did not come along.")
	}
	for _, m := range t.Mail {
		parts = append(parts, renderMail(m))
	}
	return strings.Join(parts, "\n\n")
}

// renderMail quotes all that the sender wrote, so that a body cannot pass for
// a further mail from someone else.
func renderMail(m swarm.Mail) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Mail from %s (id %s, type %s, priority %s)\n", m.From, m.ID, m.Type, m.Priority)
	text := "Subject: " + m.Subject + "\n"
	if payload := string(m.Payload); payload != "" && payload != "null" {
		text += "Payload: " + payload + "\n"
	}
	b.WriteString(Quote(text + "\n" + m.Body))
	if m.Type == swarm.MailChat {
		b.WriteString("That person is waiting. Your last message in this turn is the reply: send no mail for it.\n")
	} else if m.From != swarm.Fleet {
		fmt.Fprintf(&b, "If it needs a reply, run: ov mail reply %s --body '...'\n", m.ID)
	}
	return b.String()
}

// Quote marks each line of text as quoted.
func Quote(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString("> " + strings.TrimSuffix(line, "\n") + "\n")
	}
	return b.String()
}
