// Package tracker reads and changes a project's tasks, wherever it keeps them: in
// the files of seeds or beads, or in its forge's issues.
package tracker

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Tracker has one project's tasks. It knows nothing of claims, and sets a task's
// Hold only for causes of its own. What it is given has passed its Check.
type Tracker interface {
	// List returns the tasks that are not closed, in the order in which to do them.
	// It does not show changes that have yet to land.
	List(ctx context.Context) ([]swarm.TrackedTask, error)
	// Show returns a task with all its changes, or swarm.NotFound. Its ID may be spelt another way than id.
	Show(ctx context.Context, id string) (swarm.TrackedTask, error)
	// Create makes a new task at each call. Neither it nor Update may be called during another of the two.
	Create(ctx context.Context, req swarm.TaskRequest) (swarm.TrackedTask, error)
	// Update is safe to repeat: it writes nothing if the task is already as asked.
	Update(ctx context.Context, id string, change swarm.TaskChange) (swarm.TrackedTask, error)
}

// The backends.
const (
	Auto  = "auto"
	Seeds = "seeds"
	Beads = "beads"
	Forge = "forge"
)

// Settings say which tracker a swarm has, and whether and how it works through it.
type Settings struct {
	Enabled bool
	Backend string
	Label   string // that a task needs to be picked, and an issue to be a task

	Pick, PickProposed       bool
	MaxConcurrent            int
	MaxFailures              int // in a row, after which it picks no more
	PollInterval             swarm.Duration
	Workflow, Runtime, Model string
}

// defaultLabel is for a forge, most of whose issues are for people.
const defaultLabel = "overstory"

// Wanted returns the label that a task needs, if any.
func (s Settings) Wanted() string {
	if s.Backend == Forge {
		return cmp.Or(s.Label, defaultLabel)
	}
	return s.Label
}

// Hold says why a swarm with these settings would not pick a task, if it would not.
func (s Settings) Hold(t swarm.TrackedTask) string {
	switch {
	case t.Status != swarm.TrackedOpen:
		return "it is " + t.Status
	case t.Hold != "":
		return t.Hold
	case t.Type == "epic":
		return "it is an epic"
	case s.Wanted() != "" && !t.HasLabel(s.Wanted()):
		return "it lacks the label " + s.Wanted()
	case t.HasLabel(swarm.ProposedLabel) && !s.PickProposed:
		return "it has the label " + swarm.ProposedLabel
	}
	return ""
}

// Prompt is what an agent is told to do for a task.
func Prompt(t swarm.TrackedTask) string {
	// Browsers send a forge CRLF.
	return strings.TrimSpace(t.Title + "\n\n" + strings.ReplaceAll(t.Description, "\r\n", "\n"))
}

// apply returns a task as a change leaves it, and whether that is any different.
func apply(t swarm.TrackedTask, c swarm.TaskChange) (_ swarm.TrackedTask, differs bool) {
	next := t
	next.Title, next.Description = strings.TrimSpace(*cmp.Or(c.Title, &t.Title)), *cmp.Or(c.Description, &t.Description)
	next.Priority, next.Status = cmp.Or(c.Priority, t.Priority), cmp.Or(c.Status, t.Status)
	next.Labels = slices.Clone(t.Labels)
	for _, label := range c.AddLabels {
		if !next.HasLabel(label) {
			next.Labels = append(next.Labels, label)
		}
	}
	next.Labels = slices.DeleteFunc(next.Labels, swarm.TaskChange{RemoveLabels: c.RemoveLabels}.Touches)
	return next, !reflect.DeepEqual(next, t)
}

func errNoTask(where, id string) error {
	return swarm.Errorf(swarm.NotFound, "%s has no task %.80q", where, id).WithHint("ov task list shows its tasks")
}
