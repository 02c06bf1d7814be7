package disk

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// patrolEvery is short enough that a fast disk takes well under defaultLimit in it.
	patrolEvery = 500 * time.Millisecond
	// idlePatrolEvery is for what an agent has left running between its turns.
	idlePatrolEvery = 5 * time.Second
	// maxDepth bounds the folders that a measurement has open.
	maxDepth = 256
	// namesAtOnce bounds the memory that it takes for a huge one.
	namesAtOnce = 1024
)

// A Quota bounds the size of a folder. To measure one is costly, so that is
// done only when the disk has lost as much room as could have taken it past its bound.
type Quota struct {
	guard *Guard
	dir   string
	limit int64
	over  func(error)
	inUse atomic.Bool

	// Only the patrol uses these.
	size    int64 // at the last measurement, or -1
	lost    int64 // the guard's, at that time
	whenLow int64 // its size when the disk was first found nearly full, or -1
}

// Quota calls over, once, if dir outgrows limit or goes on growing on a nearly
// full disk. With a limit of 0 it never does. over may block only briefly.
func (g *Guard) Quota(dir string, limit int64, over func(error)) *Quota {
	g.mu.Lock()
	defer g.mu.Unlock()
	q := &Quota{guard: g, dir: dir, limit: limit, over: over, size: -1, lost: g.lost, whenLow: -1}
	if limit == 0 {
		return q
	}
	if g.quotas[q] = true; !g.patrolling && !g.closed {
		g.patrolling = true
		g.patrols.Go(g.patrol)
	}
	return q
}

// Close lifts the bound. It is safe to repeat.
func (q *Quota) Close() {
	q.guard.mu.Lock()
	defer q.guard.mu.Unlock()
	delete(q.guard.quotas, q)
}

// SetInUse says whether something is known to be at work in the folder. The guard looks less often while nothing is, in any.
func (q *Quota) SetInUse(inUse bool) {
	if was := q.inUse.Swap(inUse); inUse && !was {
		select {
		case q.guard.roused <- struct{}{}:
		default:
		}
	}
}

func (g *Guard) patrol() {
	for more, idle := true, false; more; more, idle = g.keepPatrolling() {
		if idle {
			select {
			case <-time.After(idlePatrolEvery - patrolEvery):
			case <-g.roused:
			case <-g.ctx.Done():
			}
		}
		select {
		case <-time.After(patrolEvery):
		case <-g.ctx.Done():
			return
		}
		due, lost := g.dueQuotas()
		for _, q := range due {
			if err := q.measure(lost); err != nil {
				q.Close()
				q.over(err)
			}
		}
	}
}

func (g *Guard) keepPatrolling() (more, idle bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for q := range g.quotas {
		if q.inUse.Load() {
			return true, false
		}
	}
	g.patrolling = len(g.quotas) > 0
	return g.patrolling, true
}

// dueQuotas returns those to measure. The largest is first, as the likeliest to be over.
func (g *Guard) dueQuotas() (due []*Quota, lost int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, _ = g.look() // the next one may do better
	for q := range g.quotas {
		if q.due(g.lost) {
			due = append(due, q)
		}
	}
	slices.SortFunc(due, func(a, b *Quota) int { return cmp.Compare(b.size, a.size) })
	return due, g.lost
}

func (q *Quota) due(lost int64) bool {
	room := q.limit - q.size
	if q.size < 0 {
		room = q.limit / 8 // it may have been large from the start
	}
	switch {
	case !q.guard.Low():
		q.whenLow = -1
	case q.whenLow < 0 && q.inUse.Load():
		return true
	case q.whenLow < 0:
		room = min(room, q.guard.lowGrowth())
	default:
		room = min(room, q.whenLow+q.guard.lowGrowth()-q.size)
	}
	return lost-q.lost > room
}

// lowGrowth is the most that one folder may take of the room which is kept for the work in hand.
func (g *Guard) lowGrowth() int64 { return g.limit / 2 }

func (q *Quota) measure(lost int64) error {
	if q.size, q.lost = Size(q.guard.ctx, q.dir), lost; q.guard.Low() && q.whenLow < 0 {
		q.whenLow = q.size
	}
	switch {
	case q.size > q.limit:
		return fmt.Errorf("its workspace grew to %s, past the limit of %s; if it needs that much, raise limits.workspace in fleet.yaml", human(q.size), human(q.limit))
	case q.whenLow >= 0 && q.size-q.whenLow > q.guard.lowGrowth():
		return fmt.Errorf("its workspace grew by %s while the fleet's disk was nearly full; make room there", human(q.size-q.whenLow))
	}
	return nil
}

// Size returns the room that a tree takes, less what cannot be read or goes
// meanwhile. It opens no file, follows no link, and counts hard links once.
func Size(ctx context.Context, dir string) int64 {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0
	}
	return sizeOf(ctx, root, map[uint64]bool{}, maxDepth)
}

// sizeOf closes dir.
func sizeOf(ctx context.Context, dir *os.Root, linked map[uint64]bool, depth int) (size int64) {
	defer func() { _ = dir.Close() }()
	list, err := dir.Open(".")
	if err != nil {
		return 0
	}
	defer list.Close()
	for err == nil && ctx.Err() == nil {
		var names []string
		names, err = list.Readdirnames(namesAtOnce)
		for _, name := range names {
			info, err := dir.Lstat(name)
			if err != nil {
				continue
			}
			stat := info.Sys().(*syscall.Stat_t)
			if !linked[stat.Ino] {
				size += stat.Blocks * 512
			}
			if !info.IsDir() && stat.Nlink > 1 {
				linked[stat.Ino] = true
			}
			if info.IsDir() && depth > 0 {
				if below, err := dir.OpenRoot(name); err == nil {
					size += sizeOf(ctx, below, linked, depth-1)
				}
			}
		}
	}
	return size
}
