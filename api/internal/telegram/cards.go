package telegram

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// cardOpening starts each message about a need, so that a late reply to one is known for what it is.
const cardOpening = "Needs you"

// maxTitle leaves room for a need's detail. It is the length of the longest rule.
const maxTitle = 1000

// A card is the message that tells of a need.
type card struct {
	Pin     string         `json:"pin"`
	Kind    swarm.NeedKind `json:"kind"`
	Message int64          `json:"message"`
	Prompts []int64        `json:"prompts,omitempty"` // the messages that ask for a written answer
	Verdict string         `json:"verdict,omitzero"`  // what the user has done, until the message says so
}

// pin identifies a need with all that an answer to it would agree to. If that changes, it is another need.
func pin(n swarm.Need) string {
	agreed := []any{n.SwarmID, n.Kind, n.ID}
	switch n.Kind {
	case swarm.NeedMerge:
		agreed = append(agreed, n.Commit, n.Detail)
	case swarm.NeedStep:
		agreed = append(agreed, n.Since.UnixNano())
	case swarm.NeedRule:
		agreed = append(agreed, n.Title)
	case swarm.NeedSchedule: // its id is new at each time, which may be each minute of the night
		agreed = []any{n.SwarmID, n.Kind, n.Title, n.Detail}
	}
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendln(nil, agreed...)))
}

func describe(n swarm.Need) string {
	what := cmp.Or(map[swarm.NeedKind]string{
		swarm.NeedQuestion: "a question from " + n.Agent,
		swarm.NeedStep:     "a step to approve",
		swarm.NeedMerge:    fmt.Sprintf("a held merge of %.8s", n.Commit),
		swarm.NeedRun:      "a failed run",
		swarm.NeedRule:     "a new rule",
	}[n.Kind], string(n.Kind))
	text := fmt.Sprintf("%s in %s: %s\n\n%s", cardOpening, cmp.Or(n.SwarmID, "the fleet"), what, clip(n.Title, maxTitle))
	if n.Detail != n.Title {
		text += "\n\n" + n.Detail
	}
	return text
}

// A choice is a button of a card. Its callback data is the need's pin and its label.
type choice struct {
	label string
	role  swarm.TokenRole // the least that is offered it; the API has the last word
	done  string          // what the card says afterwards
	do    deed            // nil if it only leads to a message
}

// A deed answers a need. The words are what the user wrote, or else the button's label.
type deed func(ctx context.Context, s *client.Swarm, n swarm.Need, words string) error

var (
	writing = choice{label: "Write an answer", role: swarm.TokenRun}
	showing = choice{label: "See the diff", role: swarm.TokenRead}
	yes     = choice{"Yes", swarm.TokenRun, "Answered: Yes", reply}
	no      = choice{"No", swarm.TokenRun, "Answered: No", reply}

	approveStep = choice{"Approve", swarm.TokenAdmin, "Approved", func(ctx context.Context, s *client.Swarm, n swarm.Need, _ string) error {
		return outcome(s.ApproveStep(ctx, n.RunID, n.Step))
	}}
	approveMerge = choice{"Approve", swarm.TokenAdmin, "Approved", func(ctx context.Context, s *client.Swarm, n swarm.Need, _ string) error {
		return outcome(s.ApproveMerge(ctx, n.ID))
	}}
	cancelMerge = choice{"Cancel the merge", swarm.TokenRun, "Cancelled", func(ctx context.Context, s *client.Swarm, n swarm.Need, _ string) error {
		return outcome(s.CancelMerge(ctx, n.ID))
	}}
	cancelRun = choice{"Cancel the run", swarm.TokenRun, "Cancelled", func(ctx context.Context, s *client.Swarm, n swarm.Need, _ string) error {
		return outcome(s.CancelRun(ctx, n.RunID))
	}}
	resumeRun = choice{"Resume", swarm.TokenRun, "Resumed", func(ctx context.Context, s *client.Swarm, n swarm.Need, _ string) error {
		return resume(ctx, s, n, "")
	}}
	acceptRule = choice{"Open a pull request", swarm.TokenAdmin, "Accepted", func(ctx context.Context, s *client.Swarm, n swarm.Need, _ string) error {
		return outcome(s.AcceptRule(ctx, n.ID, swarm.RuleRequest{}))
	}}
	dismiss = choice{"Dismiss", swarm.TokenRun, "Dismissed", func(ctx context.Context, s *client.Swarm, n swarm.Need, _ string) error {
		return s.Dismiss(ctx, n.ID)
	}}
)

// written is what a reply in words does, for the kinds that take one.
var written = map[swarm.NeedKind]choice{
	swarm.NeedQuestion: {done: "Answered", do: reply},
	swarm.NeedRun:      {done: "Resumed", do: resume},
}

func outcome[T any](_ T, err error) error { return err }

func reply(ctx context.Context, s *client.Swarm, n swarm.Need, words string) error {
	if _, err := s.Reply(ctx, n.ID, swarm.MailRequest{Body: words}); err != nil {
		return err
	}
	_, _ = s.MarkRead(ctx, n.ID) // the agent has its answer all the same
	return nil
}

func resume(ctx context.Context, s *client.Swarm, n swarm.Need, words string) error {
	return outcome(s.ResumeRun(ctx, n.ID, swarm.ResumeRequest{Message: words}))
}

func choicesFor(n swarm.Need) (all []choice) {
	switch n.Kind {
	case swarm.NeedQuestion:
		all = []choice{yes, no, writing}
	case swarm.NeedStep:
		all = []choice{approveStep, cancelRun}
	case swarm.NeedMerge:
		all = []choice{showing, approveMerge, cancelMerge}
	case swarm.NeedRun:
		all = []choice{resumeRun}
	case swarm.NeedRule:
		all = []choice{acceptRule}
	case swarm.NeedBudget:
		if n.RunID != "" {
			all = []choice{cancelRun}
		}
	}
	if n.Dismissible {
		all = append(all, dismiss)
	}
	return all
}

// buttonsFor returns nil if the role has none.
func buttonsFor(n swarm.Need, role swarm.TokenRole) [][]button {
	ranks := []swarm.TokenRole{swarm.TokenRead, swarm.TokenRun, swarm.TokenAdmin}
	var offered []button
	for _, c := range choicesFor(n) {
		if slices.Index(ranks, role) >= slices.Index(ranks, c.role) {
			offered = append(offered, button{c.label, pin(n) + " " + c.label})
		}
	}
	return slices.Collect(slices.Chunk(offered, 2)) // more would be cut short on a phone
}

func describeDiff(d swarm.Diff) string {
	var list, lines strings.Builder
	fmt.Fprintf(&list, "%s changes:\n", d.Branch)
	for _, f := range d.Files {
		fmt.Fprintf(&list, "%s %q +%d -%d", f.Change, f.Path, f.Added, f.Removed)
		if f.OldPath != "" {
			fmt.Fprintf(&list, ", from %q", f.OldPath)
		}
		if f.Mode != "" {
			fmt.Fprintf(&list, ", mode %s", f.Mode)
		}
		if f.Omitted {
			list.WriteString(", not shown")
		}
		list.WriteString("\n")
		for _, h := range f.Hunks {
			fmt.Fprintf(&lines, "\n%q, line %d\n%s\n", f.Path, h.NewStart, strings.Join(h.Lines, "\n"))
		}
	}
	if d.Cut {
		list.WriteString("and more files than can be listed\n")
	}
	return list.String() + lines.String()
}
