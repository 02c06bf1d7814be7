package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	fullBurst = 50
	// burstScript stays, so that no container's end slows another's start.
	burstScript = printTime + "; exec " + sleeperScript
)

// burst is the time from before many agents are posted at once until the last one's script runs,
// with no spares. The floor is as many bare containers, each after its clone.
var burst = figure{
	name: "burst", unit: "ms", samples: 3, summary: median, target: nearFloor,
	prepare: func(_ context.Context, f *fleet) (probes, error) { return probes{f.postMany, f.startMany}, nil },
}

func (f *fleet) postMany(ctx context.Context) (last float64, err error) {
	s, err := f.addSwarmWith(ctx, settings{"agents": settings{"maxConcurrent": f.burst}})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.Delete(ctx, true)) }()
	start := time.Now()
	var posts errgroup.Group
	for i := range f.burst {
		posts.Go(func() error {
			_, err := s.StartAgent(ctx, swarm.AgentRequest{Name: fmt.Sprint("agent-", i), Prompt: burstScript})
			return err
		})
	}
	if err := posts.Wait(); err != nil {
		return 0, err
	}
	var times []float64
	for line, err := range s.FollowActivity(ctx, swarm.FeedQuery{}) {
		if err == nil && line.Kind == swarm.ActivitySaid {
			last, err = untilPrinted(start, line.Text)
			times = append(times, last)
		}
		if err != nil {
			return 0, err
		} else if len(times) == f.burst {
			return slices.Max(times), nil
		}
	}
	return 0, errors.New("the feed has ended")
}

func (f *fleet) startMany(ctx context.Context) (float64, error) {
	dir, start, times := filepath.Join(f.dir, "clones"), time.Now(), make([]float64, f.burst)
	var all errgroup.Group
	var starting sync.WaitGroup
	starting.Add(f.burst)
	for i := range f.burst {
		all.Go(func() error {
			started := sync.OnceFunc(starting.Done)
			defer started()
			if err := git(ctx, nil, "clone", "--quiet", "--shared", f.remote, filepath.Join(dir, fmt.Sprint(i))); err != nil {
				return err
			}
			return f.withBare(ctx, burstScript, func(ctx context.Context, id string) (err error) {
				started()
				starting.Wait()
				var printed string
				if err := poll(ctx, func() (bool, error) { printed, err = f.printedBy(ctx, id); return printed != "", err }); err != nil {
					return err
				}
				times[i], err = untilPrinted(start, printed)
				return err
			})
		})
	}
	err := all.Wait()
	return slices.Max(times), errors.Join(err, os.RemoveAll(dir))
}
