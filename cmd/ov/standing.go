package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A standing makes the commands of a role of which a swarm has one agent, named after it.
type standing struct {
	*app
	role string
}

func (st standing) commands() []*cobra.Command {
	return []*cobra.Command{st.start(), st.stop(), st.status(), st.send(), st.ask(), st.output()}
}

// newest returns the role's last agent, or the zero agent if it has had none.
func (st standing) newest(ctx context.Context, s *client.Swarm) (swarm.Agent, error) {
	agent, err := s.Agent(ctx, st.role, 0)
	if swarm.CodeOf(err) == swarm.NotFound {
		_, err = s.Roles(ctx) // it may be the swarm that is missing
	}
	return agent, err
}

func isLive(agent swarm.Agent) bool { return agent.ID != "" && !agent.Status.Ended() }

func (st standing) live(ctx context.Context, s *client.Swarm) (swarm.Agent, error) {
	agent, err := st.newest(ctx, s)
	if err == nil && !isLive(agent) {
		err = swarm.Errorf(swarm.Conflict, "the swarm %s has no live %s", st.swarmID, st.role).WithHint("start one: ov %s start", st.role)
	}
	return agent, err
}

// ensure starts the role's agent, unless one is live.
func (st standing) ensure(ctx context.Context, s *client.Swarm, req swarm.AgentRequest) (_ swarm.Agent, started bool, _ error) {
	req.Role = st.role
	agent, err := s.StartAgent(ctx, req)
	if swarm.CodeOf(err) == swarm.Conflict {
		if holder, missing := st.live(ctx, s); missing == nil {
			return holder, false, nil
		}
	}
	return agent, err == nil, err
}

func (st standing) start() *cobra.Command {
	var req swarm.AgentRequest
	var from prompt
	var monitor bool
	cmd := &cobra.Command{
		Use: "start", Short: "Start it, unless it is live; with no prompt it costs nothing until mail comes", Args: cobra.NoArgs,
		RunE: st.inSwarm(func(cmd *cobra.Command, s *client.Swarm, _ []string) (err error) {
			if from != (prompt{}) {
				if req.Prompt, err = from.read(); err != nil {
					return err
				}
			}
			agent, started, err := st.ensure(cmd.Context(), s, req)
			if err == nil && monitor {
				_, _, err = standing{st.app, swarm.RoleMonitor}.ensure(cmd.Context(), s, swarm.AgentRequest{Runtime: req.Runtime})
			}
			if err != nil {
				return err
			}
			return st.show(struct {
				envelope
				Started        bool `json:"started"`
				AlreadyRunning bool `json:"alreadyRunning"`
				standingShape
			}{envelopeOf(cmd, nil), started, !started, shapeOfStanding(st.role, agent)}, func() {
				if st.print(agent); !started {
					st.advise("It was already live, and keeps its own prompt and settings.")
				}
			})
		}),
	}
	from.declare(cmd)
	declareRuntime(cmd, &req.Runtime, &req.Model)
	declareBudget(cmd, &req.BudgetRequest)
	declareProfile(cmd, &req.Profile)
	if st.role != swarm.RoleMonitor {
		cmd.Flags().BoolVar(&monitor, "monitor", false, "start the monitor too")
	}
	accepted(cmd, "no-attach", "watchdog", "accept-existing-watchdog")
	unsupported(cmd, "follow it with ov logs --follow "+st.role, "attach")
	return cmd
}

func (st standing) stop() *cobra.Command {
	return &cobra.Command{
		Use: "stop", Short: "Stop it, and cancel any runs that it has handed out", Args: cobra.NoArgs,
		RunE: st.inSwarm(func(cmd *cobra.Command, s *client.Swarm, _ []string) error { return st.stopAgent(cmd, s, st.role) }),
	}
}

func (st standing) status() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Say whether it is live", Args: cobra.NoArgs,
		RunE: st.inSwarm(func(cmd *cobra.Command, s *client.Swarm, _ []string) error {
			agent, err := st.newest(cmd.Context(), s)
			if err != nil {
				return err
			}
			return st.show(struct {
				envelope
				standingShape
			}{envelopeOf(cmd, nil), shapeOfStanding(st.role, agent)}, func() { st.print(agent) })
		}),
	}
}

func (st standing) print(agent swarm.Agent) {
	st.out.fields("agent", st.role, "status", cmp.Or(statusOf(agent), "not started"), "reason", agent.Reason,
		"runtime", runtimeOf(agent), "cost", costOf(agent.Cost), "last said", agent.Answer)
}

func (st standing) send() *cobra.Command {
	var req swarm.MailRequest
	cmd := &cobra.Command{
		Use: "send", Short: "Mail it a request, and return; its report comes as mail", Args: cobra.NoArgs,
		RunE: st.inSwarm(func(cmd *cobra.Command, s *client.Swarm, _ []string) error {
			sent, err := st.post(cmd.Context(), s, req)
			if err != nil {
				return err
			}
			return st.showSent(cmd, sent, st.role)
		}),
	}
	declareLetter(cmd, &req, "operator dispatch")
	return cmd
}

func declareLetter(cmd *cobra.Command, req *swarm.MailRequest, subject string) {
	cmd.Flags().StringVar(&req.Body, "body", "", "the text, or - for standard input")
	cmd.Flags().StringVar(&req.Subject, "subject", subject, "the subject")
	cmd.MarkFlagsOneRequired("body")
}

// post mails the role's live agent.
func (st standing) post(ctx context.Context, s *client.Swarm, req swarm.MailRequest) (sent swarm.Sent, err error) {
	if req.Body, err = readBody(req.Body); err != nil {
		return sent, err
	}
	to, err := st.live(ctx, s)
	if err != nil {
		return sent, err
	}
	req.To = to.ID
	return s.SendMail(ctx, req)
}

func (st standing) output() *cobra.Command {
	var lines uint16
	var follow bool
	cmd := &cobra.Command{
		Use: "output", Short: "Show what it said and did", Args: cobra.NoArgs,
		RunE: st.inSwarm(func(cmd *cobra.Command, s *client.Swarm, _ []string) error {
			return st.showView(cmd, s, view{activity: true, agents: []string{st.role}, limit: lines}, asLogs, follow)
		}),
	}
	cmd.Flags().Uint16Var(&lines, "lines", 50, "how many of the last lines; 0 for all")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on with new lines; with --json, one document each")
	accepted(cmd, "interval=")
	return cmd
}
