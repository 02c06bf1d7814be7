package main

import (
	"github.com/spf13/cobra"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (a *app) needsCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "needs", Short: "List what needs you, in the swarm that is meant or else in all", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.client()
			if err != nil {
				return err
			}
			b, err := a.readBoard(cmd.Context(), c, all)
			if err != nil {
				return err
			}
			return a.show(struct {
				envelope
				Needs     []swarm.Need `json:"needs"`
				MoreNeeds int          `json:"moreNeeds"`
			}{envelopeOf(cmd, nil), b.Needs, b.MoreNeeds}, func() { a.printNeeds(b) })
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "in every swarm that your token sees, wherever you are")
	cmd.AddCommand(a.needsDismiss())
	return cmd
}

func (a *app) printNeeds(b board) {
	const maxDetail = 400 // that of a failed run may be a page of output
	if len(b.Needs) == 0 {
		a.advise("Nothing needs you.")
	}
	for i, n := range b.Needs {
		if i > 0 {
			a.out.line("")
		}
		in, dismiss := b.in(n.SwarmID), ""
		if n.Dismissible {
			dismiss = "ov needs dismiss " + n.ID + swarmFlag(in)
		}
		a.out.fields("Need", string(n.Kind)+": "+flat(n.Title), "Swarm", in, "Agent", n.Agent, "Age", age(n.Since),
			"Detail", fit(flat(n.Detail), maxDetail), "Next", nextStep(n)+swarmFlag(in), "Or", dismiss)
	}
	if b.MoreNeeds > 0 {
		a.out.line("\nand %d more, which are listed as these are seen to", b.MoreNeeds)
	}
}

func (a *app) needsDismiss() *cobra.Command {
	return &cobra.Command{
		Use: "dismiss ID", Short: "Take a failed run, a budget's warning or a suggestion off the list, for everyone", Args: cobra.ExactArgs(1),
		RunE: a.inSwarm(func(cmd *cobra.Command, s *client.Swarm, args []string) error {
			if err := s.Dismiss(cmd.Context(), args[0]); err != nil {
				return err
			}
			return a.show(struct {
				envelope
				ID string `json:"id"`
			}{envelopeOf(cmd, nil), args[0]}, func() { a.out.line("Dismissed %s", args[0]) })
		}),
	}
}

// nextStep returns the command that deals with a need, or shows what is behind it.
func nextStep(n swarm.Need) string {
	switch n.Kind {
	case swarm.NeedQuestion:
		return "ov mail reply " + n.ID + " --body TEXT"
	case swarm.NeedStep:
		return "ov workflow approve " + n.RunID + " " + n.Step
	case swarm.NeedMerge:
		return "ov merge show " + n.ID
	case swarm.NeedProblem:
		return "ov swarm check"
	case swarm.NeedRun:
		return "ov errors --run " + n.RunID
	case swarm.NeedBudget:
		if n.RunID != "" {
			return "ov costs --run " + n.RunID
		}
		return "ov costs"
	case swarm.NeedSchedule:
		return "ov schedule list"
	case swarm.NeedTask:
		return "ov task list"
	case swarm.NeedRouting:
		return "ov scorecard"
	case swarm.NeedRule:
		return "ov instructions accept " + n.ID
	}
	return "ov needs" // of a newer fleet
}

// swarmFlag is what a command needs to be about that swarm, if one is named.
func swarmFlag(id string) string {
	if id == "" {
		return ""
	}
	return " -s " + id
}
