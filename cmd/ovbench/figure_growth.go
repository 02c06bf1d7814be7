package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// What a job needs, of a fleet that is ten times the size of the floor's.
var (
	constant = target{"constant: at most 1.5 times the floor", func(value, floor float64) bool { return value <= 1.5*floor }}
	linear   = target{"linear: at most 12 times the floor", func(value, floor float64) bool { return value <= 12*floor }}
)

var (
	growthSwarms = dimension{"swarms", 10, seeded(func(n uint) size { return size{swarms: n, parked: n} }), constant, linear}.figure()
	growthAgents = dimension{"agents", 500, seeded(func(n uint) size { return size{swarms: 1, parked: n} }), constant, linear}.figure()
	growthRuns   = dimension{"runs", 1000, seeded(func(n uint) size { return size{swarms: 1, runs: n} }), constant, linear}.figure()
	growthMail   = dimension{"mail", 5000, withMail, constant, linear}.figure()
	growthFiles  = dimension{"files", 1000, withFiles, linear, constant}.figure()
)

// growthReads are all asked for in one sample. None has a longer answer in the larger fleet.
var growthReads = []string{"", "/agents?live=true&limit=10", "/runs?newest=true&limit=10", "/mail?to=operator&newest=true&limit=10", "/events?last=10"}

// A dimension is one way in which a fleet grows. Each has the same work measured in a
// fleet of ten times its size, and as the floor in one of its size.
type dimension struct {
	name string
	n    uint
	fill filler

	run  target // for a whole run
	hold target // for the fleet's memory, and its restart
}

// A filler gives an empty fleet that many of something, and returns the swarm to work in.
type filler func(ctx context.Context, f *fleet, n uint, progress io.Writer) (swarmID string, _ error)

func (d dimension) figure() figure { return figure{name: "growth-" + d.name, rows: d.measure} }

func (d dimension) measure(ctx context.Context, r *rig, samples uint, progress io.Writer) (results []result, err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	stall := time.AfterFunc(stuckAfter, func() { abort(fmt.Errorf("no sample within %v", stuckAfter)) })
	defer stall.Stop()

	var small, large grown
	n := max(1, d.n/max(1, r.shrink))
	for g, n := range map[*grown]uint{&small: n, &large: 10 * n} {
		if g.fleet, err = startFleet(ctx, r, "process", abort); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, g.close()) }()
		if err := g.grow(ctx, d.fill, n, progress); err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
	}
	for _, row := range []struct {
		name, unit string
		samples    uint
		need       target
		take       func(*grown) probe
	}{
		{"run", "ms", 10, d.run, func(g *grown) probe { return g.run }},
		{"turn", "ms", 20, constant, func(g *grown) probe { return g.asker.replyToTurn }},
		{"reads", "ms", 20, constant, func(g *grown) probe { return g.read }},
		{"memory", "MB", 1, d.hold, func(g *grown) probe { return memoryOf(privateSize, g.server.Load().Pid) }},
		{"restart", "ms", 2, d.hold, func(g *grown) probe { return g.restart }},
	} {
		f := figure{name: "growth-" + d.name + "-" + row.name, unit: row.unit, samples: cmp.Or(samples, row.samples), summary: median, target: row.need}
		res, err := f.sample(ctx, probes{row.take(&large), row.take(&small)}, nil, func() { stall.Reset(stuckAfter) })
		if err != nil {
			return results, fmt.Errorf("%s: %w", row.name, cmp.Or(context.Cause(ctx), err))
		}
		results = append(results, res)
	}
	return results, nil
}

// A grown fleet has been filled, and has one idle agent beside.
type grown struct {
	*fleet
	swarmID string
	swarm   *client.Swarm
	asker   *asker
}

func (g *grown) grow(ctx context.Context, fill filler, n uint, progress io.Writer) (err error) {
	if g.swarmID, err = fill(ctx, g.fleet, n, progress); err != nil {
		return err
	}
	g.swarm = g.api.Swarm(g.swarmID)
	g.deleteAtClose(ctx, g.swarm)
	if g.asker, err = startAsker(ctx, g.swarm, "asker"); err == nil {
		g.atClose(g.asker.unfollow)
	}
	return err
}

func (g *grown) run(ctx context.Context) (float64, error) { return postToLanding(ctx, g.swarm) }

func (g *grown) read(ctx context.Context) (total float64, _ error) {
	v := &visitor{fleet: g.fleet, browser: g.api.HTTP, past: []*strings.Replacer{strings.NewReplacer()}}
	for _, path := range growthReads {
		took, err := v.timeAnswer("/api/v1/swarms/" + g.swarmID + path)(ctx)
		if err != nil {
			return 0, err
		}
		total += took
	}
	return total, nil
}

func (g *grown) restart(ctx context.Context) (float64, error) {
	g.halt(syscall.SIGKILL)
	start := time.Now()
	if err := g.serveUntilMailed(ctx, g.swarm); err != nil {
		return 0, err
	}
	_, err := g.api.Overview(ctx, swarm.OverviewQuery{})
	return milliseconds(time.Since(start)), err
}

func seeded(sizeOf func(n uint) size) filler {
	return func(ctx context.Context, f *fleet, n uint, progress io.Writer) (string, error) {
		shares := sizeOf(n).shares("project")
		return shares[0].ID, f.seed(ctx, shares, progress)
	}
}

func withFiles(ctx context.Context, f *fleet, n uint, _ io.Writer) (string, error) {
	remote := f.data + ".git"
	if err := makeRepository(ctx, remote, int(n)); err != nil {
		return "", err
	}
	_, err := f.addSwarmOn(ctx, remote, settings{"project": gated("true")})
	return f.swarms[0], err
}

// withMail leaves it unread, as an operator does.
func withMail(ctx context.Context, f *fleet, n uint, progress io.Writer) (string, error) {
	id, err := withFiles(ctx, f, 2*filesPerFolder, progress)
	if err != nil {
		return "", err
	}
	f.api.HTTP.Transport.(*http.Transport).MaxIdleConnsPerHost = senders
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(senders)
	for range n {
		all.Go(func() error {
			_, err := f.api.Swarm(id).SendMail(ctx, swarm.MailRequest{To: swarm.Operator, Subject: "Progress", Body: "So far, so good."})
			return err
		})
	}
	return id, all.Wait()
}
