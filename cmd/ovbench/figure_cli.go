package main

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// These time ov as a whole process, which has to find its swarm. The floor is ov version: starting, and no request.
var (
	cliStatus   = commandFigure("cli-status", 25, 125, "status", "--json")
	cliMailSend = commandFigure("cli-mail-send", 1, 131, "mail", "send", "--to", "agent-0", "--subject", "Progress", "--body", "The parser is done.")
)

func commandFigure(name string, agents int, quoted float64, args ...string) figure {
	return figure{
		name: name, unit: "ms", samples: 100, summary: median, sandbox: "process",
		overstory: overstoryCommand(quoted, agents, args...).beaten(8),
		prepare: func(ctx context.Context, f *fleet) (probes, error) {
			return probes{figure: f.timeCommand(args...), floor: f.timeCommand("version")}, f.putToWork(ctx, agents)
		},
	}
}

// putToWork adds a swarm, and returns once that many agents are in a turn.
func (f *fleet) putToWork(ctx context.Context, agents int) error {
	s, err := f.addSwarm(ctx)
	if err != nil {
		return err
	}
	f.deleteAtClose(ctx, s)
	for i := range agents {
		if _, err := s.StartAgent(ctx, swarm.AgentRequest{Name: fmt.Sprint("agent-", i), Prompt: sleeperScript}); err != nil {
			return err
		}
	}
	return poll(ctx, func() (bool, error) {
		working, err := countWorking(ctx, s)
		return working == agents, err
	})
}

func (f *fleet) timeCommand(args ...string) probe {
	return func(ctx context.Context) (float64, error) {
		cmd := exec.CommandContext(ctx, f.ov, args...)
		cmd.Env = append(environWithout("OVERSTORY_"), "OVERSTORY_URL=http://"+f.server.Load().address, "OVERSTORY_TOKEN="+f.token)
		return timeProcess(cmd)
	}
}

func timeProcess(cmd *exec.Cmd) (float64, error) {
	start := time.Now()
	_, err := output(cmd)
	return milliseconds(time.Since(start)), err
}
