package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A slack says how far the heap may grow past what is live before garbage is collected:
// by so many bytes, but within two percentages of what is live.
type slack struct{ bytes, least, most uint64 }

var (
	// Most of what a start allocates is there to stay, so looking through it again and again frees little.
	startingSlack = slack{bytes: 2 << 30, least: 100, most: 800}
	// Go's own rule, 100%, would hold a large fleet's records and JetStream's buffers twice over.
	servingSlack = slack{bytes: 64 << 20, least: 50, most: 100}
)

// slackTick is short enough for a start to allocate only tens of megabytes in one.
const slackTick = 20 * time.Millisecond

// paceHeap has the collector keep to startingSlack, and to servingSlack soon after started is called.
// With GOGC set it does nothing. GOMEMLIMIT holds in either case.
func paceHeap() (started func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	began, over := time.Now(), make(chan struct{})
	go func() {
		// By the clock, since a busy process hears late of a collection, and this slack would be huge by then.
		for tick := time.Tick(slackTick); ; startingSlack.apply() {
			select {
			case <-tick:
			case <-over:
				servingSlack.keep()
				return
			}
		}
	}()
	// The change sets off a collection, which the first requests are not to wait for.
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
	live, set := max(now[0].Value.Uint64(), 1), now[1].Value.Uint64()
	if percent := min(max(100*s.bytes/live, s.least), s.most); percent != set { // setting it stops the world
		debug.SetGCPercent(int(percent))
	}
}
