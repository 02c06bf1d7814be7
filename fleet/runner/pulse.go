package runner

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
)

// startPulse tells the fleet at intervals that the sandbox lives. A pulse that gets
// no answer costs its connection, so the next finds out whether a standby has taken over.
func (c *fleetClient) startPulse(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // a last save needs the link too
	alone := &fleetClient{c.secret, &http.Transport{DialContext: c.transport.DialContext, MaxConnsPerHost: 1}}
	var pulse sync.WaitGroup
	pulse.Go(func() {
		for ctx.Err() == nil {
			next := time.Second
			patient, giveUp := context.WithTimeout(ctx, answerLimit)
			_ = alone.call(patient, link.PulsePath, link.Pulse{CPU: cpuUsed()}, &next) // silence says it all
			giveUp()
			select {
			case <-time.After(next):
			case <-ctx.Done():
			}
		}
	})
	return func() { cancel(); pulse.Wait(); alone.transport.CloseIdleConnections() }
}

// cpuUsed adds up the times of the processes in sight, and of the children that they have waited for.
func cpuUsed() (used time.Duration) {
	// The four times follow the program's name, which may hold anything: see proc_pid_stat(5).
	const first, end, tick = 11, 15, 10 * time.Millisecond
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // it may have ended
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) >= end {
			for _, field := range fields[first:end] {
				ticks, _ := strconv.ParseInt(field, 10, 64)
				used += time.Duration(ticks) * tick
			}
		}
	}
	return used
}
