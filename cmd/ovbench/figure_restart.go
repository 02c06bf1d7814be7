package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	restartAgents = 50
	// adoptionTime lets a fleet finish asking the engine about its containers, which the next sample is not to pay for.
	adoptionTime = 500 * time.Millisecond
)

// restartToServing is the time from before a killed fleet is started again until
// it has taken a mail, and listed all its agents as still in their first turn. The
// floor is the same for a fleet with no agent.
var restartToServing = figure{
	name: "restart-50", unit: "ms", samples: 10, summary: median,
	target: target{"at most 2 s", func(value, _ float64) bool { return value <= 2000 }},
	prepare: func(ctx context.Context, f *fleet) (probes, error) {
		empty, err := startFleet(ctx, f.rig, f.sandbox, f.died)
		if err != nil {
			return probes{}, err
		}
		f.atClose(func() { _ = empty.close() }) // it has no container to fail on
		figure, figureErr := f.restartWith(ctx, restartAgents)
		floor, floorErr := empty.restartWith(ctx, 0)
		return probes{figure, floor}, errors.Join(figureErr, floorErr)
	},
}

// restartWith puts that many agents to work, and returns a probe that restarts their fleet.
func (f *fleet) restartWith(ctx context.Context, agents int) (probe, error) {
	s, err := f.addSwarmWith(ctx, settings{"agents": settings{"maxConcurrent": restartAgents}})
	for i := 0; i < agents && err == nil; i++ {
		_, err = s.StartAgent(ctx, swarm.AgentRequest{Prompt: sleeperScript})
	}
	if err != nil {
		return nil, err
	}
	err = poll(ctx, func() (bool, error) {
		working, err := countWorking(ctx, s)
		return working == agents, err
	})
	return func(ctx context.Context) (float64, error) { return f.restartToServing(ctx, s, agents) }, err
}

func (f *fleet) restartToServing(ctx context.Context, s *client.Swarm, agents int) (float64, error) {
	f.halt(syscall.SIGKILL)
	start := time.Now()
	if err := f.serveUntilMailed(ctx, s); err != nil {
		return 0, err
	}
	working, err := countWorking(ctx, s)
	took := milliseconds(time.Since(start))
	if err == nil && working != agents {
		err = fmt.Errorf("only %d of %d agents kept their turn", working, agents)
	}
	return took, cmp.Or(err, sleep(ctx, adoptionTime))
}

// serveUntilMailed starts a fleet that is down, and returns once that swarm has taken a mail.
func (f *fleet) serveUntilMailed(ctx context.Context, s *client.Swarm) error {
	if err := f.serve(ctx); err != nil {
		return err
	}
	_, err := insist(ctx, func() (swarm.Sent, error) {
		return s.SendMail(ctx, swarm.MailRequest{To: swarm.Operator, Subject: "Back"})
	})
	return err
}

// countWorking counts the agents that are at work in their first sandbox.
func countWorking(ctx context.Context, s *client.Swarm) (int, error) {
	agents, err := gather(ctx, s.Agents, swarm.AgentQuery{})
	return len(slices.DeleteFunc(agents, func(a swarm.Agent) bool { return a.Status != swarm.AgentWorking || a.Restarts > 0 })), err
}
