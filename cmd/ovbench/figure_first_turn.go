package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

var nearFloor = target{"at most 1.3 times the floor", func(value, floor float64) bool { return value <= 1.3*floor }}

// firstTurn is the time from before a run is posted until its agent's script
// runs. The floor is a bare container start, plus a clone that borrows its objects.
var firstTurn = figure{
	name: "first-turn", unit: "ms", samples: 30, summary: median,
	target: nearFloor, overstory: overstorySling,
	prepare: func(ctx context.Context, f *fleet) (probes, error) {
		s, err := f.addSwarm(ctx)
		return probes{
			figure: func(ctx context.Context) (float64, error) { return postToTurn(ctx, s) },
			floor:  f.startAndClone,
		}, err
	},
}

func postToTurn(ctx context.Context, s *client.Swarm) (float64, error) {
	start := time.Now()
	run, err := succeed(ctx, s, swarm.RunRequest{Prompt: printTime, Deliver: swarm.DeliverNone})
	if err != nil {
		return 0, err
	}
	return untilPrinted(start, run.Answer)
}

// succeed starts a run, and returns it once it has succeeded.
func succeed(ctx context.Context, s *client.Swarm, req swarm.RunRequest) (swarm.Run, error) {
	run, err := s.StartRun(ctx, req)
	for err == nil && !run.Status.Ended() {
		run, err = s.Run(ctx, run.ID, time.Minute)
	}
	if err == nil && run.Status != swarm.RunSucceeded {
		err = fmt.Errorf("the run ended as %s: %s", run.Status, run.Reason)
	}
	return run, err
}

func (r *rig) startAndClone(ctx context.Context) (float64, error) {
	// The clone goes first, or it would be slowed by the container's removal.
	dir := filepath.Join(r.dir, "clone")
	start := time.Now()
	if err := git(ctx, nil, "clone", "--quiet", "--shared", r.remote, dir); err != nil {
		return 0, err
	}
	cloned := milliseconds(time.Since(start))
	started, err := r.bareStart(ctx)
	return cloned + started, errors.Join(err, os.RemoveAll(dir))
}
