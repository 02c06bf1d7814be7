package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/overstory-swarm/overstory/cmd/ovbench/internal/history"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// startingAtOnce is how many of a crowd's containers are made together.
const startingAtOnce = 8

// A crowdSize is a size, and how many idle agents have a container.
type crowdSize struct {
	size
	live uint
}

var fullCrowd = crowdSize{size{swarms: 100, runs: 100_000, parked: 5000}, 300}

// shrunk divides each number by n.
func (s crowdSize) shrunk(n uint) crowdSize {
	part := func(whole uint) uint { return max(1, whole/max(1, n)) }
	return crowdSize{size{part(s.swarms), part(s.runs), part(s.parked)}, part(s.live)}
}

// A crowd is a fleet with many agents, all of whom wait for a person's reply.
type crowd struct {
	*fleet
	crowdSize
	shares []history.Swarm
	empty  *fleet // for floors
}

// measureCrowd gathers a crowd, which is too costly to do for each figure, and samples its figures in turn.
func (r *rig) measureCrowd(
	ctx context.Context, s crowdSize, samples uint, progress io.Writer, figuresOf func(context.Context, *crowd) ([]scaleFigure, error),
) (results []result, err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	c := &crowd{crowdSize: s, shares: s.shares("ovbench-" + strings.ToLower(rand.Text()[:8]))}
	if c.fleet, err = startFleet(ctx, r, "docker", abort); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		err = errors.Join(err, c.close())
	}()
	if c.empty, err = startFleet(ctx, r, "docker", abort); err != nil {
		return nil, err
	}
	c.atClose(func() { _ = c.empty.close() }) // it has no container to fail on
	if err := c.gather(ctx, progress); err != nil {
		return nil, err
	}
	figures, err := figuresOf(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, fig := range figures {
		fig.samples = cmp.Or(samples, fig.samples)
		res, err := fig.sampleCold(ctx)
		if err != nil {
			return results, fmt.Errorf("%s: %w", fig.name, err)
		}
		results = append(results, res)
	}
	return results, c.check(ctx)
}

func (c *crowd) gather(ctx context.Context, progress io.Writer) error {
	for _, share := range c.shares {
		c.swarms = append(c.swarms, share.ID)
	}
	if err := c.seed(ctx, c.shares, progress); err != nil {
		return err
	}
	fmt.Fprintf(progress, "starting %d containers\n", c.live)
	starts, starting := errgroup.WithContext(ctx)
	starts.SetLimit(startingAtOnce)
	for i := range int(c.live) {
		starts.Go(func() error {
			ctx, cancel := context.WithTimeout(starting, stallLimit)
			defer cancel()
			agent, err := startAsker(ctx, c.api.Swarm(c.shares[i%len(c.shares)].ID), fmt.Sprint("asker-", i))
			if err == nil {
				agent.unfollow()
			}
			return err
		})
	}
	return cmp.Or(starts.Wait(), c.check(ctx))
}

// check fails unless every agent still waits as it was left, the live ones in their first containers.
func (c *crowd) check(ctx context.Context) error {
	var live, parked uint
	for _, share := range c.shares {
		agents, err := gather(ctx, c.api.Swarm(share.ID).Agents, swarm.AgentQuery{Live: true})
		if err != nil {
			return err
		}
		for _, a := range agents {
			if a.Parked {
				parked++
			} else if a.Status == swarm.AgentIdle && a.Restarts == 0 {
				live++
			}
		}
	}
	if live != c.live || parked != c.parked {
		return fmt.Errorf("the fleet has %d of its %d idle agents with containers, and %d of its %d parked ones", live, c.live, parked, c.parked)
	}
	return nil
}
