package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	idleSwarms         = 4
	idleAgentsPerSwarm = 2
	// idleWindow is the length of one sample.
	idleWindow = time.Second
)

// idleCPU is the share of a core that ov serve and its containers use while
// every agent is idle. It is a mean, since a median would hide work on a timer.
// The floor is a Go program that only waits: ovbench itself.
var idleCPU = figure{
	name: "idle-cpu", unit: "%", samples: 15, summary: mean,
	target: target{"under 1% of a core", func(value, _ float64) bool { return value < 1 }},
	prepare: func(ctx context.Context, f *fleet) (probes, error) {
		for range idleSwarms {
			if err := addIdleSwarm(ctx, f); err != nil {
				return probes{}, err
			}
		}
		pids, err := f.containerProcesses(ctx)
		if want := idleSwarms * idleAgentsPerSwarm; err == nil && len(pids) < want {
			err = fmt.Errorf("found %d processes for %d idle agents", len(pids), want)
		}
		return probes{figure: shareOfCore(append(pids, f.server.Load().Pid)...), floor: shareOfCore(os.Getpid())}, err
	},
}

func addIdleSwarm(ctx context.Context, f *fleet) error {
	s, err := f.addSwarm(ctx)
	if err != nil {
		return err
	}
	for i := range idleAgentsPerSwarm {
		agent, err := startAsker(ctx, s, fmt.Sprint("asker-", i))
		if err != nil {
			return err
		}
		agent.unfollow()
	}
	return nil
}

// containerProcesses returns the processes in the fleet's containers. The
// engine's own statistics would do, but Docker 20.10 takes a second over each.
func (f *fleet) containerProcesses(ctx context.Context) (pids []int, _ error) {
	containers, err := f.containers(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range containers {
		top, err := f.engine.ContainerTop(ctx, id, []string{"-eo", "pid"})
		if err != nil {
			return nil, err
		}
		for _, row := range top.Processes {
			cgroups, _ := os.ReadFile("/proc/" + row[0] + "/cgroup")
			pid, err := strconv.Atoi(row[0])
			if err != nil || !strings.Contains(string(cgroups), id) {
				return nil, fmt.Errorf("cannot see the process %s of the container %.12s; run ovbench on the engine's host", row[0], id)
			}
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

// shareOfCore returns a probe of the CPU that those processes use, in percent of a core.
func shareOfCore(pids ...int) probe { return shareOfCoreOver(idleWindow, pids) }

func shareOfCoreOver(window time.Duration, pids []int) probe {
	return func(ctx context.Context) (float64, error) {
		start := time.Now()
		before, err := cpuTime(pids)
		if err != nil {
			return 0, err
		}
		if err := sleep(ctx, window); err != nil {
			return 0, err
		}
		after, err := cpuTime(pids)
		return 100 * (after - before).Seconds() / time.Since(start).Seconds(), err
	}
}

// cpuTime adds up the processes' CPU clocks. /proc counts in ticks of 10 ms,
// each of which is the whole target of a window.
func cpuTime(pids []int) (total time.Duration, _ error) {
	for _, pid := range pids {
		clock := int32(^pid<<3 | 2) // as clock_getcpuclockid(3) makes it on Linux
		var used unix.Timespec
		if err := unix.ClockGettime(clock, &used); err != nil {
			return 0, fmt.Errorf("read the CPU time of the process %d: %w", pid, err)
		}
		total += time.Duration(used.Nano())
	}
	return total, nil
}
