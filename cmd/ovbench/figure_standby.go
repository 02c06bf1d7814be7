package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/overstory-swarm/overstory/cmd/ovbench/internal/rawstream"
)

// takeOver is the time from before the active fleet is killed until its standby has taken a
// mail. The floor is a restart of a fleet with NATS embedded, which has no lease to wait out.
var takeOver = figure{
	name: "standby", unit: "ms", samples: 5, summary: median,
	target: target{"at most 15 s", func(value, _ float64) bool { return value <= 15000 }},
	prepare: func(ctx context.Context, f *fleet) (probes, error) {
		pair, err := f.startPair(ctx)
		if err != nil {
			return probes{}, err
		}
		if _, err := pair.active.addSwarm(ctx); err != nil {
			return probes{}, err
		}
		pair.swarmID = pair.active.swarms[0]
		floor, err := f.restartWith(ctx, 0)
		return probes{pair.failOver, floor}, err
	},
}

// A pair is two fleets on one NATS cluster, of which the standby is down between samples.
type pair struct {
	active, standby *fleet
	swarmID         string
}

func (f *fleet) startPair(ctx context.Context) (*pair, error) {
	dir, err := os.MkdirTemp(f.dir, "nats-")
	if err != nil {
		return nil, err
	}
	p := new(pair)
	urls, stop, err := rawstream.StartCluster(dir)
	f.atClose(func() {
		for _, member := range []*fleet{p.standby, p.active} {
			if member != nil {
				_ = member.close() // it has no container to fail on
			}
		}
		stop()
	})
	clustered := *f.rig
	clustered.config = filepath.Join(dir, "fleet.yaml")
	if err := cmp.Or(err, os.WriteFile(clustered.config, fmt.Appendf(nil, "nats: {url: %q}\n", urls), 0o600)); err != nil {
		return nil, err
	}
	if p.active, err = startFleet(ctx, &clustered, f.sandbox, f.died); err != nil {
		return nil, err
	}
	p.standby, err = newFleet(&clustered, f.sandbox, f.died)
	return p, err
}

func (p *pair) failOver(ctx context.Context) (float64, error) {
	log := p.standby.data + ".log"
	if err := os.RemoveAll(log); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	served := make(chan error, 1)
	go func() { served <- p.standby.serveUntilMailed(ctx, p.standby.api.Swarm(p.swarmID)) }()
	if err := poll(ctx, func() (bool, error) {
		text, _ := os.ReadFile(log) // it is not there at first
		return bytes.Contains(text, []byte(`"msg":"standing by"`)), nil
	}); err != nil {
		return 0, errors.Join(err, <-served)
	}
	start := time.Now()
	p.active.halt(syscall.SIGKILL)
	err := <-served
	p.active, p.standby = p.standby, p.active
	return milliseconds(time.Since(start)), err
}
