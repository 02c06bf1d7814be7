package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (a *app) workflowCommand() *cobra.Command {
	return group("workflow", "List and check workflows, and follow a run's steps",
		a.workflowList(), a.workflowShow(), a.workflowCheck(), a.workflowSteps(), a.workflowApprove())
}

type workflowsDocument struct {
	envelope
	Workflows []swarm.Workflow `json:"workflows"`
}

func (a *app) workflowList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the built-in workflows, the plugins', and those on the canonical branch", Args: cobra.NoArgs,
		RunE: a.inSwarm(func(cmd *cobra.Command, s *client.Swarm, _ []string) error {
			all, err := s.Workflows(cmd.Context())
			if err != nil {
				return err
			}
			return a.show(workflowsDocument{envelopeOf(cmd, nil), all}, func() {
				a.list("", []string{"WORKFLOW", "FROM", "STEPS", "DOES"}, each(all, func(w swarm.Workflow) []string {
					if len(w.Problems) > 0 {
						w.Description = "refused; see ov workflow show " + w.Name
					}
					return []string{w.Name, cmp.Or(w.Plugin, w.File, "built in"), fmt.Sprint(len(w.Steps)), w.Description}
				}))
				a.advise("\nStart one: ov run start --workflow NAME PROMPT")
			})
		}),
	}
}

func (a *app) workflowShow() *cobra.Command {
	return &cobra.Command{
		Use: "show NAME", Short: "Print a workflow's YAML, to read or to start your own from", Args: cobra.ExactArgs(1),
		RunE: a.inSwarm(func(cmd *cobra.Command, s *client.Swarm, args []string) error {
			all, err := s.Workflows(cmd.Context())
			i := slices.IndexFunc(all, func(w swarm.Workflow) bool { return w.Name == args[0] })
			if err != nil || i < 0 {
				return cmp.Or[error](err, swarm.Errorf(swarm.NotFound, "there is no workflow %.40q", args[0]).WithHint("ov workflow list shows them"))
			}
			return a.show(struct {
				envelope
				Workflow swarm.Workflow `json:"workflow"`
			}{envelopeOf(cmd, nil), all[i]}, func() {
				a.out.line("%s", strings.TrimRight(all[i].Source, "\r\n"))
				for _, problem := range all[i].Problems {
					a.advise("%s", problem)
				}
			})
		}),
	}
}

func (a *app) workflowCheck() *cobra.Command {
	return &cobra.Command{
		Use: "check [FILE...]", Short: "Check workflow files, by default the checkout's; needs no fleet",
		RunE: func(cmd *cobra.Command, files []string) error {
			if len(files) == 0 {
				here, err := a.checkout(cmd.Context())
				if err != nil {
					return err
				}
				files, _ = filepath.Glob(filepath.Join(here.top, ".overstory", "workflows", "*.y*ml")) // the pattern is good
			}
			if len(files) == 0 {
				return swarm.Errorf(swarm.NotFound, "the checkout has no file in .overstory/workflows").WithHint("name one, or start from: ov workflow show review")
			}
			var checked []swarm.Workflow
			var failure error
			for _, file := range files {
				w, err := fleet.CheckWorkflow(file)
				if err != nil {
					return err
				}
				if checked = append(checked, w); len(w.Problems) > 0 {
					failure = errors.New("a fleet would refuse that")
				}
			}
			return a.show(workflowsDocument{envelopeOf(cmd, failure), checked}, func() {
				for _, w := range checked {
					a.out.line("%s", cmp.Or(strings.Join(w.Problems, "\n"), w.File+" is good: "+strings.Join(w.Steps, ", ")))
				}
			})
		},
	}
}

func (a *app) workflowSteps() *cobra.Command {
	return &cobra.Command{
		Use: "steps RUN", Short: "Show how a run's steps stand", Args: cobra.ExactArgs(1),
		RunE: a.inSwarm(func(cmd *cobra.Command, s *client.Swarm, args []string) error {
			steps, err := s.Steps(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.show(struct {
				envelope
				Steps []swarm.Step `json:"steps"`
			}{envelopeOf(cmd, nil), steps}, func() {
				a.list("", []string{"STEP", "STATUS", "AGENTS", "NEEDS", "REASON"}, each(steps, func(st swarm.Step) []string {
					return []string{st.Name, string(st.Status), fmt.Sprint(len(st.Agents)), strings.Join(st.Needs, ", "), st.Reason}
				}))
			})
		}),
	}
}

func (a *app) workflowApprove() *cobra.Command {
	return &cobra.Command{
		Use: "approve RUN STEP", Short: "Let a step that waits for a person start; to refuse it, cancel the run", Args: cobra.ExactArgs(2),
		RunE: a.inSwarm(func(cmd *cobra.Command, s *client.Swarm, args []string) error {
			step, err := s.ApproveStep(cmd.Context(), args[0], args[1])
			if err != nil {
				return err
			}
			return a.show(struct {
				envelope
				Step swarm.Step `json:"step"`
			}{envelopeOf(cmd, nil), step}, func() { a.out.line("%s is approved by %s.", step.Name, step.ApprovedBy) })
		}),
	}
}
