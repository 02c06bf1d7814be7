package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// initWindow is long enough for each container's init process to wake, which it does every second.
const initWindow = 2 * time.Second

// denseReads are asked for in turn, each time of another swarm, which … stands for.
var denseReads = []string{"/…/agents?live=true", "/…/runs?newest=true", "/…/mail?to=operator", "/…/events?last=20", "/…", "/swarms"}

// dense is what a crowd with no past costs while it waits.
var dense = figure{
	name: "dense",
	rows: func(ctx context.Context, r *rig, samples uint, progress io.Writer) ([]result, error) {
		s := r.crowd
		s.runs = 0
		return r.measureCrowd(ctx, s, samples, progress, idleFigures)
	},
}

func idleFigures(ctx context.Context, c *crowd) ([]scaleFigure, error) {
	inContainers, err := c.containerProcesses(ctx)
	if err != nil {
		return nil, err
	}
	var runners, inits []int
	for _, pid := range inContainers {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) == "ov\n" {
			runners = append(runners, pid)
		} else {
			inits = append(inits, pid)
		}
	}
	if len(runners) < int(c.live) {
		return nil, fmt.Errorf("found %d runners for %d idle agents", len(runners), c.live)
	}
	sleeper := exec.CommandContext(ctx, "sleep", "infinity")
	if err := sleeper.Start(); err != nil {
		return nil, err
	}
	c.atClose(func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() })

	ours, empty := c.server.Load().Pid, c.empty.server.Load().Pid
	row := func(name, unit string, samples uint, summary statistic, limit float64, figureProbe, floor probe) scaleFigure {
		under := target{fmt.Sprintf("under %v %s", limit, unit), func(value, _ float64) bool { return value < limit }}
		return scaleFigure{figure{name: name, unit: unit, samples: samples, summary: summary, target: under}, probes{figureProbe, floor}}
	}
	return []scaleFigure{
		row("dense-idle-cpu", "%", 10, mean, 1, shareOfCore(ours), shareOfCore(empty)),
		row("dense-containers-cpu", "%", 3, mean, 1, shareOfCoreOver(initWindow, inContainers), shareOfCoreOver(initWindow, inits)),
		row("dense-runner", "MB", 1, median, 10, memoryOf(privateSize, runners...), memoryOf(privateSize, sleeper.Process.Pid)),
		row("dense-reads", "ms", 1200, statistic{"p99", p99}, 20, c.timeReads("/api/v1", denseReads...), c.timeReads("", "/healthz")),
		row("dense-memory", "MB", 1, median, 500, memoryOf(residentSize, ours), memoryOf(residentSize, empty)),
	}, nil
}

func (c *crowd) timeReads(prefix string, patterns ...string) probe {
	v := &visitor{fleet: c.fleet, browser: &http.Client{Transport: c.api.HTTP.Transport}}
	for _, share := range c.shares {
		v.past = append(v.past, strings.NewReplacer("…", "swarms/"+share.ID))
	}
	var reads []probe
	for _, pattern := range patterns {
		reads = append(reads, v.timeAnswer(prefix+pattern))
	}
	taken := 0
	return func(ctx context.Context) (float64, error) {
		taken++
		return reads[taken%len(reads)](ctx)
	}
}

// denseRestart is the time from before a crowd with a long past is started again until its
// busiest swarm has taken a mail, and the overview has been read of every swarm.
var denseRestart = figure{
	name: "dense-restart",
	rows: func(ctx context.Context, r *rig, samples uint, progress io.Writer) ([]result, error) {
		return r.measureCrowd(ctx, r.crowd, samples, progress, func(ctx context.Context, c *crowd) ([]scaleFigure, error) {
			floor, err := c.empty.restartWith(ctx, 0)
			within := target{"at most 5 s", func(value, _ float64) bool { return value <= 5000 }}
			after := func(name string, signal syscall.Signal) scaleFigure {
				restart := func(ctx context.Context) (float64, error) { return c.restart(ctx, signal, progress) }
				return scaleFigure{figure{name: name, unit: "ms", samples: 3, summary: median, target: within}, probes{restart, floor}}
			}
			return []scaleFigure{after("dense-restart", syscall.SIGKILL), after("dense-restart-clean", syscall.SIGTERM)}, err
		})
	},
}

func (c *crowd) restart(ctx context.Context, signal syscall.Signal, progress io.Writer) (float64, error) {
	mail := func(swarmID string) error {
		_, err := insist(ctx, func() (swarm.Sent, error) {
			return c.api.Swarm(swarmID).SendMail(ctx, swarm.MailRequest{To: swarm.Operator, Subject: "Here"})
		})
		return err
	}
	// The worst case: after a kill, JetStream reads the whole of each journal that was written of late.
	for _, share := range c.shares {
		if err := mail(share.ID); err != nil {
			return 0, err
		}
	}
	c.halt(signal)
	start := time.Now()
	if err := c.serve(ctx); err != nil {
		return 0, err
	}
	if err := mail(c.shares[0].ID); err != nil {
		return 0, err
	}
	if _, err := c.api.Overview(ctx, swarm.OverviewQuery{}); err != nil {
		return 0, err
	}
	took := milliseconds(time.Since(start))
	resident, err := memoryOf(residentSize, c.server.Load().Pid)(ctx)
	fmt.Fprintf(progress, "the fleet is back in %.0f ms, and holds %.0f MB\n", took, resident)
	return took, cmp.Or(err, c.check(ctx), sleep(ctx, adoptionTime))
}
