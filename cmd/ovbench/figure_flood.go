package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	flooders = 4
	// floodScript prints, sends mail and lists mail, each as fast as the fleet lets it.
	floodScript = `while :; do ov mail send --to operator --subject Flood --body "$(seq 1000)"; done >/dev/null 2>&1 &
while :; do ov mail list; done >/dev/null 2>&1 &
yes Flooding the feed with a line of about the length that a compiler or a test would print. >&2`
	// floodRamp lets the loops, which all thaw at once, spread out, and their last requests drain.
	floodRamp = 500 * time.Millisecond
	// freezeTries is for cgroup v1, whose freezer can give up on a busy container.
	freezeTries = 20
)

// These are one swarm's latency while another floods the fleet. The floor is the same with the flooders frozen.
var (
	floodRead       = floodFigure("flood-read", timeRead)
	floodMailToTurn = floodFigure("flood-mail-to-turn", replyToTurn)
)

func floodFigure(name string, bystander func(context.Context, *fleet) (probe, error)) figure {
	return figure{
		name: name, unit: "ms", samples: 50, summary: median,
		target: target{"at most twice the floor", func(value, floor float64) bool { return value <= 2*floor }},
		prepare: func(ctx context.Context, f *fleet) (probes, error) {
			latency, err := bystander(ctx, f)
			if err != nil {
				return probes{}, err
			}
			flood, err := startFlood(ctx, f)
			return probes{figure: flood.during(true, latency), floor: flood.during(false, latency)}, err
		},
	}
}

// timeRead times the list of a swarm's agents, of which there is one.
func timeRead(ctx context.Context, f *fleet) (probe, error) {
	s, err := f.addSwarm(ctx)
	if err == nil {
		_, err = s.StartAgent(ctx, swarm.AgentRequest{Prompt: sleeperScript})
	}
	return func(ctx context.Context) (float64, error) {
		start := time.Now()
		_, err := countWorking(ctx, s)
		return milliseconds(time.Since(start)), err
	}, err
}

// A flood is a swarm whose agents all run floodScript.
type flood struct {
	*fleet
	swarm      *client.Swarm
	containers []string
	frozen     bool
}

// startFlood returns once every flooder has sent mail.
func startFlood(ctx context.Context, f *fleet) (_ *flood, err error) {
	fl := &flood{fleet: f}
	if fl.swarm, err = f.addSwarm(ctx); err != nil {
		return nil, err
	}
	for i := range flooders {
		agent, err := startFollowed(ctx, fl.swarm, swarm.AgentRequest{Name: fmt.Sprint("flooder-", i), Prompt: floodScript})
		if err != nil {
			return nil, err
		}
		err = agent.await("mail.sent")
		if agent.unfollow(); err != nil {
			return nil, err
		}
	}
	found, err := f.engine.ContainerList(ctx, container.ListOptions{Filters: ofSwarm(f.swarms[len(f.swarms)-1])})
	for _, c := range found {
		fl.containers = append(fl.containers, c.ID)
	}
	f.atClose(func() { // some engines cannot remove a frozen container
		for _, id := range fl.containers {
			_ = f.engine.ContainerUnpause(context.WithoutCancel(ctx), id)
		}
	})
	return fl, err
}

// during takes a probe's sample while the flood flows, or while it does not.
func (fl *flood) during(flowing bool, take probe) probe {
	return func(ctx context.Context) (float64, error) {
		if err := errors.Join(fl.setFlowing(ctx, flowing), sleep(ctx, floodRamp)); err != nil {
			return 0, err
		}
		sample, err := take(ctx)
		if err != nil {
			return 0, err
		}
		working, err := countWorking(ctx, fl.swarm)
		if err == nil && working != flooders {
			err = fmt.Errorf("only %d of %d agents are still flooding", working, flooders)
		}
		return sample, err
	}
}

func (fl *flood) setFlowing(ctx context.Context, flowing bool) error {
	if fl.frozen != flowing {
		return nil
	}
	change := fl.engine.ContainerPause
	if fl.frozen = !flowing; flowing {
		change = fl.engine.ContainerUnpause
	}
	for _, id := range fl.containers {
		for try := 1; ; try++ {
			if err := change(ctx, id); err == nil {
				break
			} else if try == freezeTries {
				return err
			}
		}
	}
	return nil
}
