package slots

import (
	"time"
)

const (
	// AutoMemory as Bounds.FreeMemory stands for a tenth of the host's, up to maxAutoMemory.
	AutoMemory    = -1
	maxAutoMemory = 2 << 30

	// settling is how long an agent CLI takes to grow to its usual size. Until
	// then an agent is young, and has an allowance, which fades as its real use shows.
	settling = 15 * time.Second
	// lookEvery is how soon a waiting agent learns that there is room, and how long a reading is good for.
	lookEvery = time.Second

	// agentsPerCore may be at work whatever the pressure, since agents mostly wait for their models.
	agentsPerCore = 2
	// busyShare of the cores, if the agents use it, makes the pressure theirs.
	// Waiting does not relieve a pressure that comes from other programs.
	busyShare = 0.5
	// maxSampled sandboxes stand for all, since each costs calls to the engine.
	maxSampled = 16
	// verdictLasts is how long a measurement of the agents is good for.
	verdictLasts = 10 * time.Second
	// easeIn is how long after a shortage of CPU the line moves by one agent a core, and not all at once.
	easeIn = 2 * time.Minute
)

// Bounds say when the host has no room for another agent. Zero turns one off.
type Bounds struct {
	FreeMemory  int64 // the bytes that must stay available, or AutoMemory
	AgentMemory int64 // what a young agent is taken to need
	CPUPressure int   // the percentage of time in which something waits for a CPU
}

// DefaultBounds returns the bounds of a fleet that sets none.
func DefaultBounds() Bounds {
	return Bounds{FreeMemory: AutoMemory, AgentMemory: 256 << 20, CPUPressure: 80}
}

// A Shortage is what the fleet lacks for another agent.
type Shortage int

// The shortages.
const (
	None Shortage = iota
	Memory
	CPU
	Slots // its swarm, or the pool, has given out all that it may
)

// A gauge is what a pool knows of its host. The pool's mutex guards it.
type gauge struct {
	reading reading
	read    time.Time
	looking bool // another look is to come

	busy      bool // whether the agents used their share of the CPU
	measured  time.Time
	measuring bool
	strained  time.Time // when that last kept one waiting
}

// Roomy reports whether the host has the memory for a sandbox that nobody needs yet.
func (p *Pool) Roomy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fits(p.census())
}

func (p *Pool) shortage() Shortage {
	switch c := p.census(); {
	case p.held == 0:
		return None
	case !p.fits(c):
		return Memory
	case p.crowded(c):
		return CPU
	}
	return None
}

// A census sorts the holders of slots by age.
type census struct {
	young      int
	allowances float64  // what is left of theirs
	settled    []string // the sandboxes of the others
}

func (p *Pool) census() (c census) {
	now := time.Now()
	for _, q := range p.queues {
		if q.held() == 0 {
			continue
		}
		for _, t := range q.asked {
			switch age := now.Sub(t.since); {
			case !t.held:
			case t.sandbox == "":
				c.young, c.allowances = c.young+1, c.allowances+1
			case age < settling:
				c.young, c.allowances = c.young+1, c.allowances+1-age.Seconds()/settling.Seconds()
			default:
				c.settled = append(c.settled, t.sandbox)
			}
		}
	}
	return c
}

func (p *Pool) look() reading {
	if time.Since(p.read) >= lookEvery {
		p.reading, p.read = p.host.read(), time.Now()
	}
	return p.reading
}

// fits reports whether one more agent would leave enough memory.
func (p *Pool) fits(c census) bool {
	keep := p.bounds.FreeMemory
	if keep == 0 {
		return true
	}
	r := p.look()
	if keep == AutoMemory {
		keep = min(maxAutoMemory, r.total/10)
	}
	return r.total == 0 || r.available-int64((c.allowances+1)*float64(p.bounds.AgentMemory)) >= keep
}

// crowded reports whether the CPU is short because of the fleet's own agents, or may be.
func (p *Pool) crowded(c census) bool {
	switch {
	case p.bounds.CPUPressure == 0 || p.held < agentsPerCore*p.host.Cores:
		return false
	case time.Since(p.strained) < easeIn && c.young >= p.host.Cores:
		return true
	case len(c.settled) < p.host.Cores || p.look().pressure < float64(p.bounds.CPUPressure):
		return false
	case time.Since(p.measured) >= verdictLasts:
		p.measure(c.settled)
		return true
	case p.busy:
		p.strained = time.Now()
	}
	return p.busy
}

// measure finds out in the background whether those sandboxes are busy.
func (p *Pool) measure(sandboxes []string) {
	if p.measuring || p.ctx.Err() != nil {
		return
	}
	p.measuring = true
	p.tasks.Go(func() {
		cores := p.host.coresUsed(p.ctx, sandboxes)
		p.update(func() {
			p.busy, p.measured, p.measuring = cores >= busyShare*float64(p.host.Cores), time.Now(), false
		})
	})
}

func (p *Pool) lookAgain() {
	if p.looking || p.ctx.Err() != nil {
		return
	}
	p.looking = true
	p.tasks.Go(func() {
		pause(p.ctx, lookEvery)
		p.update(func() { p.looking = false })
	})
}
