package tracker

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/forge"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Issues are the tasks on a forge: its issues with one label. The others are none of the fleet's business.
type Issues struct {
	Forge forge.Issues
	Label string

	// ForAgent keeps back what strangers wrote. It reaches an agent only as a prompt that a person gives.
	ForAgent bool
}

var _ Tracker = Issues{}

var errNoSuchField = swarm.Errorf(swarm.Unsupported, "an issue on a forge has no type or priority, and is only open or closed").WithHint("use a label")

// List puts the oldest first.
func (f Issues) List(ctx context.Context) (tasks []swarm.TrackedTask, err error) {
	issues, err := f.Forge.Issues(ctx, f.Label)
	slices.SortFunc(issues, func(a, b forge.Issue) int { return cmp.Compare(a.Number, b.Number) })
	for _, issue := range issues {
		if f.ForAgent && !issue.ByWriter {
			issue.Title, issue.Body = "", ""
		}
		tasks = append(tasks, taskOf(issue))
	}
	return tasks, err
}

// Show takes 42 for #42.
func (f Issues) Show(ctx context.Context, id string) (swarm.TrackedTask, error) {
	issue, err := f.find(ctx, id)
	return taskOf(issue), err
}

func (f Issues) find(ctx context.Context, id string) (forge.Issue, error) {
	number, err := strconv.ParseInt(strings.TrimPrefix(id, "#"), 10, 32)
	if err != nil || number <= 0 {
		return forge.Issue{}, errNoTask("the forge", id)
	}
	issue, err := f.Forge.Issue(ctx, int(number))
	if err == nil && (issue.Pull || !taskOf(issue).HasLabel(f.Label)) {
		return forge.Issue{}, swarm.Errorf(swarm.NotFound, "#%d is not an issue with the label %s", number, f.Label).WithHint("give it that label on the forge")
	}
	if err == nil && f.ForAgent && !issue.ByWriter {
		return forge.Issue{}, swarm.Errorf(swarm.Forbidden, "the author of #%d may not write to the repository, so only a person can give it to an agent", number).
			WithHint("if it is your task, your prompt has its text")
	}
	return issue, err
}

// Create gives the issue the label.
func (f Issues) Create(ctx context.Context, req swarm.TaskRequest) (swarm.TrackedTask, error) {
	if req.Type != "" || req.Priority != nil {
		return swarm.TrackedTask{}, errNoSuchField
	}
	draft, _ := apply(swarm.TrackedTask{Labels: []string{f.Label}}, swarm.TaskChange{AddLabels: req.Labels})
	issue, err := f.Forge.OpenIssue(ctx, req.Title, req.Description, draft.Labels)
	return taskOf(issue), err
}

// Update gives the reason for closing as a comment.
func (f Issues) Update(ctx context.Context, id string, c swarm.TaskChange) (swarm.TrackedTask, error) {
	if c.Priority != nil || c.Status == swarm.TrackedInProgress {
		return swarm.TrackedTask{}, errNoSuchField
	}
	issue, err := f.find(ctx, id)
	next, differs := apply(taskOf(issue), c)
	if err != nil || !differs {
		return next, err
	}
	edit := forge.IssueEdit{Title: c.Title, Body: c.Description}
	if closed := next.Status == swarm.TrackedClosed; closed != issue.Closed {
		edit.Closed, edit.Comment = &closed, c.Reason
	}
	if !slices.Equal(next.Labels, issue.Labels) {
		edit.Labels = append([]string{}, next.Labels...)
	}
	return next, f.Forge.EditIssue(ctx, issue.Number, edit)
}

func taskOf(issue forge.Issue) swarm.TrackedTask {
	t := swarm.TrackedTask{
		ID: "#" + strconv.Itoa(issue.Number), Title: issue.Title, Description: issue.Body, Status: swarm.TrackedOpen, Labels: issue.Labels, URL: issue.URL,
	}
	if issue.Closed {
		t.Status = swarm.TrackedClosed
	}
	// A template can give anybody's issue the label, and its author can rewrite it afterwards.
	if !issue.ByWriter {
		t.Hold = "its author may not write to the repository"
	}
	return t
}
