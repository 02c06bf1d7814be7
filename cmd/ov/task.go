package main

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	descriptionUsage = "what is to be done, or - for standard input"
	priorityUsage    = "from 0, the most urgent, to 4; not on a forge"
)

func (a *app) taskCommand() *cobra.Command {
	return group("task", "See and change the tasks in the swarm's tracker",
		a.taskList(), a.taskShow(), a.taskCreate(), a.taskUpdate(), a.taskClose(), a.taskStart())
}

func (a *app) taskList() *cobra.Command {
	var q swarm.TaskQuery
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the tasks that are not closed, in the order in which they are picked", Args: cobra.NoArgs,
		RunE: a.inSwarm(func(cmd *cobra.Command, s *client.Swarm, _ []string) error {
			tasks, err := collect(s.Tasks(cmd.Context(), q), 0)
			if err != nil {
				return err
			}
			return a.show(struct {
				envelope
				Tasks []swarm.TrackedTask `json:"tasks"`
			}{envelopeOf(cmd, nil), tasks}, func() {
				a.list("No tasks. Add one with ov task create.", []string{"TASK", "PRIORITY", "STATE", "TITLE"}, each(tasks, func(t swarm.TrackedTask) []string {
					return []string{t.ID, priorityOf(t), stateOf(t), t.Title}
				}))
			})
		}),
	}
	cmd.Flags().BoolVar(&q.Ready, "ready", false, "only those that a swarm would pick")
	return cmd
}

func priorityOf(t swarm.TrackedTask) string {
	if t.Priority == nil {
		return ""
	}
	return strconv.Itoa(*t.Priority)
}

// stateOf says where a task stands with the swarm.
func stateOf(t swarm.TrackedTask) string {
	if t.Claim == nil {
		return cmp.Or(t.Hold, "ready")
	}
	state := string(t.Claim.Status)
	if t.Claim.Status == swarm.ClaimClosed && t.Status != swarm.TrackedClosed {
		state = "reopened"
	}
	return state + " (" + cmp.Or(t.Claim.RunID, t.Claim.Agent) + ")"
}

// onTask makes a command that ends by showing one task.
func (a *app) onTask(use, summary string, get func(cmd *cobra.Command, s *client.Swarm, arg string) (swarm.TrackedTask, error)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: summary, Args: cobra.ExactArgs(1),
		RunE: a.inSwarm(func(cmd *cobra.Command, s *client.Swarm, args []string) error {
			t, err := get(cmd, s, args[0])
			if err != nil {
				return err
			}
			return a.show(struct {
				envelope
				Task swarm.TrackedTask `json:"task"`
			}{envelopeOf(cmd, nil), t}, func() {
				claim := cmp.Or(t.Claim, &swarm.Claim{})
				a.out.fields("task", t.ID, "title", t.Title, "status", t.Status, "type", t.Type, "priority", priorityOf(t), "labels", strings.Join(t.Labels, ", "),
					"url", t.URL, "state", stateOf(t), "reason", claim.Reason, "landed as", short(claim.Commit), "lands with", t.MergeID)
				if t.Description != "" && cmd.Name() == "show" {
					a.out.line("\n%s", strings.TrimSpace(strings.ReplaceAll(t.Description, "\r\n", "\n")))
				}
			})
		}),
	}
}

func (a *app) taskShow() *cobra.Command {
	return a.onTask("show TASK", "Show a task, and where the work on it stands", func(cmd *cobra.Command, s *client.Swarm, id string) (swarm.TrackedTask, error) {
		return s.Task(cmd.Context(), id)
	})
}

// ifGiven returns a flag's value, or nil if the command line lacks the flag.
func ifGiven[T any](cmd *cobra.Command, flag string, value T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return &value
}

func (a *app) taskCreate() *cobra.Command {
	var req swarm.TaskRequest
	var priority int
	cmd := a.onTask("create TITLE", "Add a task", func(cmd *cobra.Command, s *client.Swarm, title string) (t swarm.TrackedTask, err error) {
		if req.Description, err = readBody(req.Description); err != nil {
			return t, err
		}
		req.Title, req.Priority = title, ifGiven(cmd, "priority", priority)
		return s.CreateTask(cmd.Context(), req)
	})
	cmd.Example = `  ov task create "Accept trailing commas" --description "In lists and in maps." --priority 1`
	flags := cmd.Flags()
	flags.StringVar(&req.Description, "description", "", descriptionUsage)
	flags.StringVar(&req.Type, "type", "", "task, bug, feature or epic; not on a forge")
	flags.IntVar(&priority, "priority", 2, priorityUsage)
	flags.StringSliceVar(&req.Labels, "label", nil, "its labels, with commas between")
	return cmd
}

func (a *app) taskUpdate() *cobra.Command {
	var change swarm.TaskChange
	var title, description string
	var priority int
	cmd := a.onTask("update TASK", "Change a task", func(cmd *cobra.Command, s *client.Swarm, id string) (t swarm.TrackedTask, err error) {
		if description, err = readBody(description); err != nil {
			return t, err
		}
		change.Title, change.Description, change.Priority = ifGiven(cmd, "title", title), ifGiven(cmd, "description", description), ifGiven(cmd, "priority", priority)
		return s.ChangeTask(cmd.Context(), id, change)
	})
	flags := cmd.Flags()
	flags.StringVar(&title, "title", "", "its new title")
	flags.StringVar(&description, "description", "", descriptionUsage)
	flags.IntVar(&priority, "priority", 0, priorityUsage)
	flags.StringVar(&change.Status, "status", "", "open, in_progress or closed")
	flags.StringSliceVar(&change.AddLabels, "add-label", nil, "labels to give it, with commas between")
	flags.StringSliceVar(&change.RemoveLabels, "remove-label", nil, "labels to take from it")
	cmd.MarkFlagsOneRequired("title", "description", "priority", "status", "add-label", "remove-label")
	return cmd
}

func (a *app) taskClose() *cobra.Command {
	change := swarm.TaskChange{Status: swarm.TrackedClosed}
	cmd := a.onTask("close TASK", "Close a task by hand; the fleet closes those whose work it lands", func(cmd *cobra.Command, s *client.Swarm, id string) (swarm.TrackedTask, error) {
		return s.ChangeTask(cmd.Context(), id, change)
	})
	cmd.Flags().StringVar(&change.Reason, "reason", "", "why")
	return cmd
}

func (a *app) taskStart() *cobra.Command {
	var how launch
	cmd := &cobra.Command{
		Use: "start TASK", Short: "Start a task's run now, even if it is not ready or has failed", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.launchRun(cmd, how, func(ctx context.Context, t target) (swarm.Run, error) { return t.StartTask(ctx, args[0]) })
		},
	}
	how.declare(cmd)
	return cmd
}
