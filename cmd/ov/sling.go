package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/api/shape"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (a *app) slingCommand() *cobra.Command {
	var req swarm.AgentRequest
	var from prompt
	cmd := &cobra.Command{
		Use:   "sling TASK",
		Short: "Start an agent on a task; its branch lands when you run ov merge",
		Long: "Start an agent on a task. Without a prompt it is given the spec that ov spec write has stored,\n" +
			"or else the task in the swarm's tracker, which is then closed when the work has landed.\n" +
			"An agent that runs this becomes the new one's parent.",
		Example: `  ov sling PROJ-7 --name parser --prompt "Make the parser accept trailing commas"`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case req.Task == "":
				return cobra.ExactArgs(1)(cmd, args)
			case cmd.Flags().Changed("worktree"): // which some callers follow with a path
				return cobra.MaximumNArgs(1)(cmd, args)
			}
			return cobra.ExactArgs(0)(cmd, args)
		},
		RunE: a.inSwarm(func(cmd *cobra.Command, s *client.Swarm, args []string) (err error) {
			req.Task = cmp.Or(req.Task, strings.Join(args, ""))
			if req.Role, err = roleFor(cmd.Context(), s, req.Role); err != nil {
				return err
			}
			if req.Prompt, err = from.readFor(req.Task); err != nil {
				return err
			}
			agent, err := s.StartAgent(cmd.Context(), req)
			if err != nil {
				return err
			}
			return a.show(struct {
				envelope
				AgentName   string      `json:"agentName"`
				Capability  string      `json:"capability"`
				TaskID      string      `json:"taskId"`
				Branch      string      `json:"branch"`
				Worktree    string      `json:"worktree"`
				TmuxSession string      `json:"tmuxSession"`
				PID         *int        `json:"pid"`
				FinalState  *string     `json:"initialTurnFinalState"`
				SessionID   *string     `json:"claudeSessionId"`
				Agent       swarm.Agent `json:"agent"`
			}{envelope: envelopeOf(cmd, nil), AgentName: agent.Name, Capability: agent.Role, TaskID: agent.Task, Branch: agent.Branch, Agent: agent}, func() {
				a.out.fields("agent", agent.Name, "status", string(agent.Status), "branch", agent.Branch)
			})
		}),
	}
	from.declare(cmd)
	declareTerms(cmd, &req.BudgetRequest, &req.RuntimeOptions, &req.Schema)
	declareRuntime(cmd, &req.Runtime, &req.Model)
	flags := cmd.Flags()
	flags.StringVar(&req.Task, "task-id", "", "the task, in place of TASK")
	flags.StringVar(&from.text, "description", "", "the same as --prompt")
	cmd.MarkFlagsMutuallyExclusive("description", "prompt", "spec")
	flags.StringVar(&req.Role, "capability", "builder", "its role, one of those that ov roles lists; code means builder, and research scout")
	flags.StringVar(&req.Name, "name", "", "its name; by default the role and the task")
	flags.StringSliceVar(&req.Files, "files", nil, "the only files, folders and globs that it may change, with commas between")
	flags.StringVar(&req.Base, "base-branch", "", "the branch to start from, which may be a completed agent's")
	declareProfile(cmd, &req.Profile)
	flags.StringVar(&req.RunID, "run", "", "a run to join")
	hiddenFlag(cmd, "worktree=").NoOptDefVal = "true" // every agent has one
	accepted(cmd, "headless", "skip-task-check", "no-scout-check")
	unsupported(cmd, "leave it out, and say it in the prompt", "siblings=", "skip-scout", "skip-review")
	unsupported(cmd, "leave it out: the agent that runs ov sling is the parent, and the fleet counts the depth", "parent=", "depth=")
	unsupported(cmd, "leave it out: roles.NAME.starts in the configuration says who may start whom", "force-hierarchy")
	unsupported(cmd, "set agents.maxAgentsPerLead in the configuration", "max-agents=", "dispatch-max-agents=")
	unsupported(cmd, "leave it out: a task is free once its agent has ended, and ov run resume takes up a run", "recover")
	return cmd
}

// roleFor returns the role that a capability means, unless the swarm has a role of that very name.
func roleFor(ctx context.Context, s *client.Swarm, capability string) (string, error) {
	name := swarm.RoleName(capability)
	meant := shape.Role(name)
	if meant == name {
		return name, nil
	}
	roles, err := s.Roles(ctx)
	if slices.ContainsFunc(roles, func(r swarm.Role) bool { return r.Name == name }) {
		return name, nil
	}
	return meant, err
}
