// Package disk keeps the fleet clear of a full disk. Below a limit new work is
// refused, so that the work in hand has room to finish. If the disk fills up all
// the same, a reserve is given up piece by piece, so that the journals go on.
//
// It looks at the disk when it is asked, and by itself only while room is short
// or a folder has a quota.
package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// defaultLimit leaves room for a few pushes of the largest size. On a small
	// disk the limit is a tenth of that disk instead.
	defaultLimit = 2 << 30
	// maxReserve holds thousands of records. The reserve is at most the limit.
	maxReserve = 32 << 20
	// margin is what a write may need beyond its own bytes, for indexes and new files.
	margin = 1 << 20
	// lookEvery is how soon the fleet notices that there is room again.
	lookEvery = time.Second
)

// A Guard watches the disk of one folder. Its methods may be called at once.
type Guard struct {
	dir     string
	limit   int64
	log     *slog.Logger
	changed func()
	low     atomic.Bool

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	patrols sync.WaitGroup
	roused  chan struct{} // a folder has come into use

	mu     sync.Mutex
	again  *time.Timer // the next look, while room is short
	held   int64       // in the reserve
	closed bool

	free       int64 // at the last look
	lost       int64 // the sum of all falls in that, from one look to the next
	quotas     map[*Quota]bool
	patrolling bool
}

// Watch guards the disk that holds dir, and keeps the reserve there. limit is the
// free space that new work needs, or 0 for the default. changed is called when
// Low changes, and must not block or call the Guard.
func Watch(dir string, limit int64, log *slog.Logger, changed func()) (*Guard, error) {
	_, size, err := space(dir)
	if err != nil {
		return nil, err
	}
	g := &Guard{dir: dir, limit: limitOr(limit, size), log: log, changed: changed, quotas: map[*Quota]bool{}, roused: make(chan struct{}, 1)}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	if info, err := os.Stat(g.reserve()); err == nil {
		g.held = info.Size()
	}
	_ = g.Admit() // a fleet starts on a nearly full disk too
	return g, nil
}

// Close ends the watch.
func (g *Guard) Close() {
	defer g.patrols.Wait()
	g.cancel()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed = true; g.again != nil {
		g.again.Stop()
	}
}

// Low reports whether the disk was nearly full at the last look.
func (g *Guard) Low() bool { return g.low.Load() }

// Space returns the disk's free bytes and its size, and how many new work needs.
func (g *Guard) Space() (free, size, needed int64, err error) {
	free, size, err = space(g.dir)
	return free, size, g.limit, err
}

// Admit returns swarm.DiskFull if there is too little room for new work.
func (g *Guard) Admit() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	free, err := g.look()
	if err != nil || free >= g.limit {
		return err
	}
	return nearlyFull(g.dir, free, g.limit)
}

// Describe says how much room the disk of dir has, or fails as Admit would. It
// changes nothing, and needs no Guard.
func Describe(dir string, limit int64) (string, error) {
	free, size, err := space(dir)
	if limit = limitOr(limit, size); err == nil && free < limit {
		err = nearlyFull(dir, free, limit)
	}
	return fmt.Sprintf("the disk of %s has %s free, and new work needs %s", dir, human(free), human(limit)), err
}

func limitOr(limit, size int64) int64 { return cmp.Or(limit, min(defaultLimit, size/10)) }

func nearlyFull(dir string, free, limit int64) error {
	return swarm.Errorf(swarm.DiskFull, "the disk of %s is nearly full: %s is free, and new work needs %s", dir, human(free), human(limit)).
		WithHint("make room there (ov worktree list shows what agents hold), or lower limits.freeDisk in fleet.yaml")
}

// Room makes room for a write that the fleet cannot do without, from the reserve
// if need be. It returns swarm.DiskFull once that is spent.
func (g *Guard) Room(bytes int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for {
		free, err := g.look()
		if err != nil || free >= bytes+margin {
			return err
		}
		// A piece at a time, since whatever filled the disk may take that too.
		left := max(0, g.held-bytes-2*margin)
		if g.held == 0 || os.Truncate(g.reserve(), left) != nil {
			return swarm.Errorf(swarm.DiskFull, "the disk of %s is full: %s is free", g.dir, human(free)).
				WithHint("make room there, and the fleet carries on by itself")
		}
		if g.held = left; left == 0 {
			g.log.Error("the disk is full and the reserve is spent; work waits until there is room", "folder", g.dir)
		}
	}
}

// look returns the free space, and brings Low up to date. It needs the lock.
func (g *Guard) look() (free int64, err error) {
	if free, _, err = space(g.dir); err != nil || g.closed {
		return free, err
	}
	g.free, g.lost = free, g.lost+max(0, g.free-free)
	if missing := min(maxReserve, g.limit) - g.held; missing > 0 && free-missing >= g.limit {
		g.refill()
	}
	switch low := free < g.limit; {
	case low == g.low.Swap(low):
		return free, nil
	case low:
		g.log.Warn("the disk is nearly full; refusing new work until there is room", "folder", g.dir, "free", human(free), "limits.freeDisk", human(g.limit))
		g.again = time.AfterFunc(lookEvery, g.lookAgain)
	default:
		g.log.Info("the disk has room again; taking new work", "folder", g.dir, "free", human(free))
		g.again.Stop()
	}
	g.changed()
	return free, nil
}

func (g *Guard) lookAgain() {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, _ = g.look() // the next one may do better
	if g.Low() && !g.closed {
		g.again.Reset(lookEvery)
	}
}

func (g *Guard) reserve() string { return filepath.Join(g.dir, "reserve") }

// refill makes the reserve whole. One that cannot be made is not tried again.
func (g *Guard) refill() {
	g.held = min(maxReserve, g.limit)
	file, err := os.OpenFile(g.reserve(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		err = errors.Join(allocate(file, g.held), file.Close())
	}
	if err != nil {
		g.log.Warn("cannot set room aside for a full disk", "error", err)
	}
}

func space(dir string) (free, size int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, 0, fmt.Errorf("look at the disk of %s: %w", dir, err)
	}
	if stat.Blocks == 0 { // some network file systems do not say
		return math.MaxInt64, math.MaxInt64, nil
	}
	return int64(stat.Bavail) * int64(stat.Bsize), int64(stat.Blocks) * int64(stat.Bsize), nil //nolint:unconvert // the types differ between systems
}

func human(bytes int64) string { return units.BytesSize(float64(bytes)) }
