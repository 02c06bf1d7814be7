package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (a *app) skillCommand() *cobra.Command {
	return group("skill", "List the skills that agents are offered, and try them", a.skillList(), a.skillEval(), a.skillCheck())
}

func (a *app) skillList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the skills on the canonical branch, and the plugins'", Args: cobra.NoArgs,
		RunE: a.inSwarm(func(cmd *cobra.Command, s *client.Swarm, _ []string) error {
			all, err := s.Skills(cmd.Context())
			if err != nil {
				return err
			}
			return a.show(struct {
				envelope
				Skills []swarm.Skill `json:"skills"`
			}{envelopeOf(cmd, nil), all}, func() {
				a.list("No skills. Have one written: ov run start --workflow forge PROMPT", []string{"SKILL", "CASES", "FOR"}, each(all, func(s swarm.Skill) []string {
					return []string{s.Name, fmt.Sprint(s.Cases), s.Description}
				}))
				for _, one := range all {
					a.showRefusal(one.Name, one.Problems)
				}
			})
		}),
	}
}

func (a *app) skillEval() *cobra.Command {
	req, how := swarm.RunRequest{Workflow: swarm.WorkflowSkillEval}, launch{wait: true}
	cmd := &cobra.Command{
		Use: "eval [NAME]", Short: "Have agents try the cases of a skill, or of all; exit 0 only if all pass", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if req.Prompt = cmp.Or(strings.Join(args, ""), swarm.AllSkills); inAgent() {
				return swarm.Errorf(swarm.Invalid, "an agent cannot wait for a run").WithHint("ov skill check reads the cases without trying them")
			}
			return a.launchRun(cmd, how, func(ctx context.Context, t target) (swarm.Run, error) { return t.StartRun(ctx, req) })
		},
	}
	declareTerms(cmd, &req.BudgetRequest, &req.RuntimeOptions, nil)
	declareRuntime(cmd, &req.Runtime, &req.Model)
	cmd.Flags().StringVar(&req.Base, "base", "", "the branch whose skills are tried; by default the canonical one")
	return cmd
}

func (a *app) skillCheck() *cobra.Command {
	return &cobra.Command{
		Use: "check [NAME]", Short: "Read a skill of the checkout, or all of them, and list the cases; needs no fleet", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			here, err := a.checkout(cmd.Context())
			if err != nil {
				return err
			}
			cases, err := fleet.SkillCases(here.top, strings.Join(args, ""))
			if err != nil {
				return err
			}
			return a.show(struct {
				envelope
				Cases []swarm.SkillCase `json:"cases"`
			}{envelopeOf(cmd, nil), cases}, func() {
				a.list("No skill has cases.", []string{"SKILL", "CASE"}, each(cases, func(c swarm.SkillCase) []string { return []string{c.Skill, c.Name} }))
			})
		},
	}
}
