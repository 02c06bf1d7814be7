package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// A slack says how far the heap may grow past what is live before garbage is collected:
// by so many bytes, but within two percentages of what is live.
type slack struct {
	bytes       uint64
	least, most uint64
}

var (
	// Most of what a start allocates is there to stay, so looking through it again and again frees little.
	startingSlack = slack{1 << 30, 100, 800}
	// Go's own rule would hold a large fleet's records and JetStream's buffers twice over.
	servingSlack = slack{64 << 20, 50, 100}
)

func (s slack) percent(live uint64) int {
	return int(min(max(100*s.bytes/max(live, 1), s.least), s.most))
}

// paceHeap has the collector keep to startingSlack, and to servingSlack soon after started is called.
// With GOGC set it does nothing. GOMEMLIMIT holds in either case.
func paceHeap() (started func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	p, began := &pacer{slack: startingSlack}, time.Now()
	p.follow()
	return func() {
		// The change sets off a collection, which the first requests are not to wait for.
		time.AfterFunc(time.Since(began), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.slack = servingSlack
			p.apply()
		})
	}
}

type pacer struct {
	mu    sync.Mutex
	slack slack
}

// follow applies the slack now, and after each collection.
func (p *pacer) follow() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.apply()
	runtime.AddCleanup(new(*pacer), (*pacer).follow, p) // garbage from the start
}

func (p *pacer) apply() {
	now := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(now)
	if percent := p.slack.percent(now[0].Value.Uint64()); uint64(percent) != now[1].Value.Uint64() { // setting it stops the world
		debug.SetGCPercent(percent)
	}
}
