// Package slots shares the fleet's concurrency among its swarms.
//
// Within a swarm, agents get slots in the order in which they asked. Between
// swarms, a free slot goes to the one that has gone longest without a grant, so
// a swarm with a long queue does not starve one with a short queue.
//
// A slot is also withheld while the host is short of memory or CPU, unless none
// is held at all. The pool looks at the host when an agent asks, and by itself
// only while one waits for it.
package slots

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A Pool is the fleet's slots.
type Pool struct {
	host   Host
	bounds Bounds

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu     sync.Mutex
	size   int
	held   int
	grants uint64
	queues []*Queue
	gauge
}

// NewPool returns a pool of size slots, which it gives out while host is within bounds.
func NewPool(size int, host Host, bounds Bounds) *Pool {
	p := &Pool{size: size, host: host, bounds: bounds}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// Close ends the pool's looks at the host, and returns when they have.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.tasks.Wait()
}

// A Need is what an agent wants a slot for.
type Need int

const (
	// Begin is for a new agent.
	Begin Need = iota
	// Continue is for work in hand, which does not wait for CPU.
	Continue
)

// A ticket is an agent's place in line, and then its slot.
type ticket struct {
	need     Need
	held     bool
	shortage Shortage // the last that kept it waiting

	sandbox string    // "" until it is at work
	since   time.Time // when it got to work there
}

// A Queue is one swarm's share of a pool. Its limit is zero until it is set.
type Queue struct {
	pool    *Pool
	changed func()

	// Guarded by pool.mu.
	limit     int
	lastGrant uint64
	asked     map[string]*ticket
	waiting   []*ticket
}

// Queue adds a swarm. changed is called, with the pool locked, whenever one of
// its agents gets a slot or meets a shortage of the host; it must not block.
func (p *Pool) Queue(changed func()) *Queue {
	q := &Queue{pool: p, changed: changed, asked: map[string]*ticket{}}
	p.update(func() { p.queues = append(p.queues, q) })
	return q
}

// SetLimit sets the most slots that the swarm may hold. Lowering it takes none back.
func (q *Queue) SetLimit(limit int) {
	q.pool.update(func() { q.limit = limit })
}

// Ask puts the agent in line, unless it has already asked, and reports whether
// it now holds a slot.
func (q *Queue) Ask(id string, need Need) bool {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	if q.asked[id] == nil {
		q.asked[id] = &ticket{need: need, shortage: Slots}
		q.waiting = append(q.waiting, q.asked[id])
		q.pool.grant()
	}
	return q.asked[id].held
}

// Shortage returns what an agent waits for, or None if it is not in line.
func (q *Queue) Shortage(id string) Shortage {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	if t := q.asked[id]; t != nil && !t.held {
		return t.shortage
	}
	return None
}

// Working says since when the holder of a slot has been at work in that sandbox,
// so that what it uses will show. It is safe to repeat.
func (q *Queue) Working(id, sandboxID string, since time.Time) {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	if t := q.asked[id]; t != nil && t.sandbox != sandboxID {
		t.sandbox, t.since = sandboxID, since
	}
}

// Take gives a slot, even past the limits, to an agent that is found working.
func (q *Queue) Take(id string) {
	q.pool.update(func() {
		q.drop(id)
		q.asked[id] = &ticket{held: true}
		q.pool.held++
	})
}

// Release gives up the agent's slot or its place in line, if it has either.
func (q *Queue) Release(id string) {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	if q.drop(id) {
		q.pool.grant()
	}
}

// Close gives up all of the swarm's slots.
func (q *Queue) Close() {
	q.pool.update(func() {
		q.pool.held -= q.held()
		q.asked, q.waiting = map[string]*ticket{}, nil
		q.pool.queues = slices.DeleteFunc(q.pool.queues, func(other *Queue) bool { return other == q })
	})
}

func (q *Queue) held() int { return len(q.asked) - len(q.waiting) }

// drop forgets the agent, and reports whether that freed a slot.
func (q *Queue) drop(id string) bool {
	t := q.asked[id]
	if t == nil {
		return false
	}
	if delete(q.asked, id); t.held {
		q.pool.held--
	} else {
		q.leaveLine(t)
	}
	return t.held
}

func (q *Queue) leaveLine(t *ticket) {
	i := slices.Index(q.waiting, t)
	q.waiting = slices.Delete(q.waiting, i, i+1)
}

func (p *Pool) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.grant()
}

func (q *Queue) wants() bool { return len(q.waiting) > 0 && q.held() < q.limit }

func (p *Pool) grant() {
	for p.held < p.size && slices.ContainsFunc(p.queues, (*Queue).wants) {
		shortage := p.shortage()
		q, t := p.next(shortage)
		if t == nil {
			p.withhold(shortage)
			return
		}
		p.held++
		p.grants++
		q.lastGrant, t.held = p.grants, true
		q.leaveLine(t)
		q.changed()
	}
}

// next returns the agent whose turn it is, of those that may work in spite of a shortage.
func (p *Pool) next(shortage Shortage) (from *Queue, next *ticket) {
	if shortage == Memory {
		return nil, nil
	}
	for _, q := range p.queues {
		if !q.wants() || (from != nil && from.lastGrant <= q.lastGrant) {
			continue
		}
		// Less CPU only slows agents down, which is better than to let one swarm shut out another.
		if i := slices.IndexFunc(q.waiting, func(t *ticket) bool { return shortage == None || t.need == Continue || q.held() == 0 }); i >= 0 {
			from, next = q, q.waiting[i]
		}
	}
	return from, next
}

// withhold tells those whom no count holds back what does, and sees to it that the host is looked at again.
func (p *Pool) withhold(shortage Shortage) {
	for _, q := range p.queues {
		news := false
		for _, t := range q.waiting[:max(0, min(len(q.waiting), q.limit-q.held()))] {
			news, t.shortage = news || t.shortage != shortage, shortage
		}
		if news {
			q.changed()
		}
	}
	p.lookAgain()
}
