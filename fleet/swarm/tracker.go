package swarm

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// The statuses that a tracker gives its tasks. It may have others, which count as in progress.
const (
	TrackedOpen       = "open"
	TrackedInProgress = "in_progress"
	TrackedClosed     = "closed"
)

// ProposedLabel marks the tasks that agents make, which a swarm does not pick by default.
const ProposedLabel = "proposed"

// A TrackedTask is a task in a swarm's tracker: seeds, beads or its forge's issues.
type TrackedTask struct {
	ID          string   `json:"id"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Status      string   `json:"status" doc:"The tracker's own: open, in_progress, closed, or another that it has."`
	Type        string   `json:"type,omitempty"`
	Priority    *int     `json:"priority,omitempty" doc:"From 0, the most urgent, to 4. An issue on a forge has none."`
	Labels      []string `json:"labels,omitempty"`
	URL         string   `json:"url,omitempty"`
	Ready       bool     `json:"ready" doc:"Whether a swarm that picks tasks would take it."`
	Hold        string   `json:"hold,omitempty" doc:"Why it would not."`
	MergeID     string   `json:"mergeId,omitempty" doc:"The merge with which a change to it has yet to land."`
	Claim       *Claim   `json:"claim,omitempty"`
}

// HasLabel ignores case, as the trackers do.
func (t TrackedTask) HasLabel(label string) bool { return hasLabel(t.Labels, label) }

func hasLabel(labels []string, label string) bool {
	return slices.ContainsFunc(labels, func(l string) bool { return strings.EqualFold(l, label) })
}

// A ClaimStatus is how far the work on a claimed task has come.
type ClaimStatus string

// The statuses of a claim.
const (
	ClaimWorking ClaimStatus = "working" // its work is under way, or waits to be merged
	ClaimLanded  ClaimStatus = "landed"  // and the tracker has yet to say so
	ClaimClosed  ClaimStatus = "closed"
	ClaimFailed  ClaimStatus = "failed" // its work ended and did not land; it waits for a person
)

// A Claim says that a swarm has taken a task. It picks none that has one.
type Claim struct {
	Task      string      `json:"task"`
	Status    ClaimStatus `json:"status" enum:"working,landed,closed,failed"`
	Reason    string      `json:"reason" doc:"Why it failed, or is not closed yet."`
	RunID     string      `json:"runId"`
	Agent     string      `json:"agent"`
	Commit    string      `json:"commit" doc:"What its work landed as."`
	UpdatedAt time.Time   `json:"updatedAt"`
}

// A TaskQuery selects among the tasks that are not closed.
type TaskQuery struct {
	Paging
	Ready bool `query:"ready" doc:"Only those that a swarm would pick."`
}

// The limits on what is written to a tracker, which are within those of every one.
const (
	maxTaskTitle  = 250
	maxTaskText   = 60 << 10
	maxTaskLabel  = 50
	maxTaskLabels = 20
)

var taskTypes = []string{"task", "bug", "feature", "epic"}

// A TaskRequest makes a task.
type TaskRequest struct {
	Title       string   `json:"title"`
	Description string   `json:"description,omitempty"`
	Type        string   `json:"type,omitempty" doc:"task, bug, feature or epic; not on a forge."`
	Priority    *int     `json:"priority,omitempty" doc:"From 0, the most urgent, to 4; not on a forge."`
	Labels      []string `json:"labels,omitempty"`
}

// Check reports what is wrong with the request.
func (r TaskRequest) Check() error {
	if r.Type != "" && !slices.Contains(taskTypes, r.Type) {
		return Errorf(Invalid, "%.40q is not a type of task", r.Type).WithHint("use one of %s", strings.Join(taskTypes, ", "))
	}
	return TaskChange{Title: &r.Title, Description: &r.Description, Priority: r.Priority, AddLabels: r.Labels}.Check()
}

// A TaskChange changes a task. What it leaves out stays as it is.
type TaskChange struct {
	Title        *string  `json:"title,omitempty"`
	Description  *string  `json:"description,omitempty"`
	Priority     *int     `json:"priority,omitempty"`
	Status       string   `json:"status,omitempty" doc:"open, in_progress or closed. An issue on a forge cannot be in_progress."`
	Reason       string   `json:"reason,omitempty" doc:"Why it is closed."`
	AddLabels    []string `json:"addLabels,omitempty"`
	RemoveLabels []string `json:"removeLabels,omitempty"`
}

// Touches reports whether the change adds or removes a label.
func (c TaskChange) Touches(label string) bool {
	return hasLabel(c.AddLabels, label) || hasLabel(c.RemoveLabels, label)
}

// Check reports what is wrong with the change.
func (c TaskChange) Check() error {
	labels := slices.Concat(c.AddLabels, c.RemoveLabels)
	text := c.Reason + *cmp.Or(c.Description, new(""))
	switch {
	case c.Title != nil && (strings.TrimSpace(*c.Title) == "" || len(*c.Title) > maxTaskTitle || strings.ContainsFunc(*c.Title, unicode.IsControl)):
		return Errorf(Invalid, "%.80q is not a task's title", *c.Title).WithHint("use one line of 1 to %d bytes", maxTaskTitle)
	case len(text) > maxTaskText:
		return Errorf(TooLarge, "the task's text is past the limit of %d bytes", maxTaskText).WithHint("commit it as a file, and name that")
	case strings.ContainsRune(text, 0):
		return Errorf(Invalid, "the task's text has a NUL character").WithHint("give plain text")
	case c.Priority != nil && (*c.Priority < 0 || *c.Priority > 4):
		return Errorf(Invalid, "%d is not a priority", *c.Priority).WithHint("use 0, the most urgent, to 4")
	case !slices.Contains([]string{"", TrackedOpen, TrackedInProgress, TrackedClosed}, c.Status):
		return Errorf(Invalid, "%.40q is not a task's status", c.Status).WithHint("use open, in_progress or closed")
	case c.Reason != "" && c.Status != TrackedClosed:
		return Errorf(Invalid, "a reason is only for closing a task").WithHint("leave it out, or put it in the description")
	case len(labels) > maxTaskLabels:
		return Errorf(TooLarge, "%d labels are past the limit of %d", len(labels), maxTaskLabels).WithHint("use fewer")
	}
	for _, label := range labels {
		if err := CheckTaskLabel(label); err != nil {
			return err
		}
	}
	return nil
}

// CheckTaskLabel reports whether every tracker would take text for one label.
func CheckTaskLabel(text string) error {
	odd := func(r rune) bool { return r == ',' || r == '"' || unicode.IsControl(r) }
	if text == "" || len(text) > maxTaskLabel || text != strings.TrimSpace(text) || text[0] == '-' || strings.ContainsFunc(text, odd) {
		return Errorf(Invalid, "%.80q is not a label", text).WithHint("use 1 to %d bytes with no comma or quote, and no dash first", maxTaskLabel)
	}
	return nil
}
