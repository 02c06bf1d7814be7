package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A slack says how far the heap may grow past what is live before garbage is collected:
// by so many bytes, but within two percentages of what is live.
type slack struct{ bytes, least, most uint64 }

// startingSlack is wide. Most of what a start allocates is there to stay, so looking through it frees little.
func startingSlack() slack {
	var machineKB uint64
	if info, err := os.ReadFile("/proc/meminfo"); err == nil {
		_, _ = fmt.Sscanf(string(info), "MemTotal: %d", &machineKB) // with none, Go's own rule holds
	}
	return slack{bytes: machineKB << 10 / 6, least: 100, most: math.MaxInt32}
}

// servingSlack is narrow. Go's own rule, 100%, would hold a large fleet's records and JetStream's buffers twice over.
var servingSlack = slack{bytes: 64 << 20, least: 50, most: 100}

const (
	// slackTick is short enough for a start to allocate only tens of megabytes in one.
	slackTick = 20 * time.Millisecond
	// smallestHeap is what Go takes its percentage of when less is live.
	smallestHeap = 4 << 20
)

// paceHeap has the collector keep to startingSlack, and to servingSlack soon after started is called.
// With GOGC set it does nothing. GOMEMLIMIT holds in either case.
func paceHeap() (started func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	began, over := time.Now(), make(chan struct{})
	go func() {
		// By the clock, since a busy process hears late of a collection, and this slack would be huge by then.
		for tick, wide := time.Tick(slackTick), startingSlack(); ; wide.apply() {
			select {
			case <-tick:
			case <-over:
				servingSlack.keep()
				debug.FreeOSMemory()
				return
			}
		}
	}()
	// Later, so that the first requests do not wait for the start's garbage to be collected.
	return func() { time.AfterFunc(time.Since(began), func() { close(over) }) }
}

// keep applies the slack now, and after each collection.
func (s slack) keep() {
	s.apply()
	runtime.AddCleanup(new(*slack), slack.keep, s) // garbage from the start
}

func (s slack) apply() {
	now := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(now)
	live, set := max(now[0].Value.Uint64(), smallestHeap), now[1].Value.Uint64()
	if percent := min(max(100*s.bytes/live, s.least), s.most); percent != set { // setting it stops the world
		debug.SetGCPercent(int(percent))
	}
}
