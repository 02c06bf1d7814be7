package supervisor

import (
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

// lostAfter is how long a sandbox may send no pulse before it counts as frozen, as when its node is lost.
const lostAfter = 6 * link.PulseEvery

// A pulse is the last that a sandbox said of itself, or else when it could first have.
type pulse struct {
	link.Pulse
	at time.Time
}

// Pulse notes a sign of life, and returns how soon the watchdog needs the next.
func (g Guest) Pulse(p link.Pulse) (next time.Duration, _ error) {
	g.box.pulse.Store(&pulse{p, time.Now()})
	return max(min(link.PulseEvery, g.s.config().Watchdog.Stale/4), 100*time.Millisecond), nil
}

// expectPulse starts the wait for a first one.
func (b *box) expectPulse() { b.pulse.CompareAndSwap(nil, &pulse{at: time.Now()}) }

// ownVitals stand in for those that a back end cannot give.
func (b *box) ownVitals() *sandbox.Vitals {
	b.expectPulse()
	last := b.pulse.Load()
	return &sandbox.Vitals{CPU: last.CPU, Frozen: time.Since(last.at) > lostAfter}
}
