package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// fullChain is the steps of the short workflow. The long one has ten times as many.
const fullChain = 20

// stepGap is the time from the record of one step's agent's end until that of the next one's
// start. The floor is the same for the start alone: from an agent's first record until it boots.
var stepGap = figure{
	name: "step-gap", unit: "ms", samples: 5, summary: median, sandbox: "process",
	target: target{"at most 20 ms", func(value, _ float64) bool { return value <= 20 }},
	prepare: func(ctx context.Context, f *fleet) (probes, error) {
		s, err := f.addChains(ctx)
		return probes{slowestGap(s, "agent.completed"), slowestGap(s, "agent.queued")}, err
	},
}

// stepGrowth is the time that the long workflow takes, and its floor that of the short one.
var stepGrowth = figure{
	name: "step-growth", unit: "ms", samples: 3, summary: median, sandbox: "process",
	target: target{"at most 12 times the floor", func(value, floor float64) bool { return value <= 12*floor }},
	prepare: func(_ context.Context, f *fleet) (probes, error) {
		timed := func(workflow string) probe {
			return func(ctx context.Context) (float64, error) {
				// A new one, or the branches of the long workflow would slow the short one.
				s, err := f.addChains(ctx)
				if err != nil {
					return 0, err
				}
				start := time.Now()
				_, err = followChain(ctx, s, workflow)
				return milliseconds(time.Since(start)), err
			}
		}
		return probes{timed("long"), timed("short")}, nil
	},
}

// addChains adds a swarm with the workflows short and long, in which each step passes on the answer of the one before.
func (f *fleet) addChains(ctx context.Context) (*client.Swarm, error) {
	script := bytes.NewBufferString("commit refs/heads/main\ncommitter ovbench <ovbench@overstory.invalid> 0 +0000\ndata 6\nChains\n")
	for name, steps := range map[string]int{"short": f.chain, "long": 10 * f.chain} {
		fmt.Fprintf(script, "M 100644 inline .overstory/workflows/%s.yaml\ndata <<END\nsteps:\n  s1: {script: echo word}\n", name)
		for i := 1; i < steps; i++ {
			fmt.Fprintf(script, "  s%d: {needs: s%d, with: {word: steps.s%[2]d.answer}, script: cat \"$OVERSTORY_INPUT/word\"}\n", i+1, i)
		}
		script.WriteString("END\n")
	}
	remote, err := os.MkdirTemp(f.dir, "chains")
	if err == nil {
		err = git(ctx, nil, "init", "--quiet", "--bare", "--initial-branch=main", remote)
	}
	if err == nil {
		err = git(ctx, script, "--git-dir="+remote, "fast-import", "--quiet")
	}
	if err != nil {
		return nil, err
	}
	return f.addSwarmOn(ctx, remote, settings{})
}

func followChain(ctx context.Context, s *client.Swarm, workflow string) (swarm.Run, error) {
	run, err := succeed(ctx, s, swarm.RunRequest{Workflow: workflow, Prompt: "Pass it on."})
	if err == nil && run.Answer != "word" {
		err = fmt.Errorf("the run has the answer %q", run.Answer)
	}
	return run, err
}

// slowestGap is the longest time in one run of the short workflow from an event of that type until the next agent boots.
func slowestGap(s *client.Swarm, from string) probe {
	return func(ctx context.Context) (slowest float64, _ error) {
		run, err := followChain(ctx, s, "short")
		if err != nil {
			return 0, err
		}
		events, err := gather(ctx, s.Events, swarm.FeedQuery{Run: run.ID})
		var since time.Time
		for _, e := range events {
			if e.Type == from {
				since = e.Time
			} else if e.Type == "agent.booting" && !since.IsZero() {
				slowest = max(slowest, milliseconds(e.Time.Sub(since)))
			}
		}
		return slowest, err
	}
}
