// Package natsbus is the fleet's only store: JetStream, on an embedded NATS server
// that opens no port, or on the operator's cluster.
//
// The fleet has one journal. Each swarm has a journal and an activity stream,
// under the subjects ov.<swarmId>.journal and ov.<swarmId>.activity. One that has
// had webhooks also has ov.<swarmId>.webhooks. Each may have an object store.
package natsbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// maxPayload bounds one entry. It must stay above the largest prompt.
	maxPayload = 8 << 20
	// maxActivity bounds one swarm's activity; past it the oldest goes.
	maxActivity = 256 << 20
	// startTimeout covers checking every stream's files after a crash.
	startTimeout = 5 * time.Minute
	// callTimeout is long because a write that times out may still happen,
	// and a busy disk is no reason to be in doubt about one.
	callTimeout = time.Minute
	// slowestRate is the bytes a second below which a transfer is taken to have stalled.
	slowestRate = 1 << 20
	// startRoom is for the files that the server rewrites as it starts.
	startRoom = 4 << 20
)

// A Bus is the store. An embedded one outlasts a full disk: writes fail while there
// is no room, and work again once there is. An external one outlasts the loss of a server.
type Bus struct {
	dir      string
	log      *slog.Logger
	room     func(bytes int64) error
	unsynced bool
	bulk     chan struct{} // holds a value for each bulk read under way
	cluster  *cluster      // nil if the server is embedded

	mu     sync.RWMutex // held by every call, and alone by a restart
	engine *engine
	closed bool
	down   atomic.Bool // a restart got no further than the stop
}

// Open starts the server on the streams in dir. It calls room before each
// write, and an error from that refuses the write.
func Open(dir string, log *slog.Logger, room func(bytes int64) error) (*Bus, error) {
	b := &Bus{dir: dir, log: log, room: room, bulk: make(chan struct{}, bulkReads)}
	if err := b.start(); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *Bus) start() error {
	if err := b.room(startRoom); err != nil {
		return err
	}
	started, err := startEngine(b.dir, b.log, !b.unsynced)
	if err == nil {
		b.engine = started
	}
	return err
}

// Close stops the embedded server, or gives up the lease, and returns when it has.
func (b *Bus) Close() {
	if b.cluster != nil {
		b.cluster.lease.release()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.engine.stop()
}

// use runs f, which waits for nothing but the server.
func (b *Bus) use(f func(*engine) error) error {
	if b.down.Load() {
		if err := b.revive(); err != nil {
			return err
		}
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	return f(b.engine)
}

// A call is a short exchange with the server, which is safe to repeat.
type call func(context.Context, *engine) error

// read makes a call, and makes it again while a cluster chooses new leaders.
func (b *Bus) read(ctx context.Context, f call) error { return b.carry(ctx, 0, f) }

// carry is read, for a call that moves that many bytes.
func (b *Bus) carry(ctx context.Context, bytes int64, f call) error {
	transfer := time.Duration(bytes/slowestRate) * time.Second
	bounded, cancel := context.WithTimeout(ctx, callTimeout+2*transfer)
	defer cancel()
	return b.use(func(e *engine) error {
		if b.cluster == nil {
			return f(bounded, e)
		}
		err := persist(bounded, tryTimeout+transfer, func(ctx context.Context) error { return f(ctx, e) })
		if err == nil || ctx.Err() != nil {
			return err
		}
		return diagnose(err)
	})
}

// write makes a call that stores about that many bytes, if the server can take them and the lease is held.
func (b *Bus) write(ctx context.Context, bytes int, f call) error {
	if err := b.room(int64(bytes)); err != nil {
		return err
	}
	if err := b.revive(); err != nil {
		return err
	}
	return b.carry(ctx, int64(bytes), func(ctx context.Context, e *engine) error {
		if err := b.Confirm(ctx); err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(e.sound, cancel)()
		if err := f(ctx, e); err != nil {
			return cmp.Or(context.Cause(e.sound), err)
		}
		return nil
	})
}

// revive restarts the server if a write has failed.
func (b *Bus) revive() error {
	b.mu.RLock()
	sound := b.engine.sound
	b.mu.RUnlock()
	if sound.Err() == nil || b.cluster != nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed || b.engine.sound.Err() == nil {
		return nil
	}
	// Until there is room for another, this one still serves reads.
	if err := b.room(startRoom); err != nil {
		return err
	}
	b.log.Warn("restarting JetStream after a failed write")
	b.engine.stop()
	err := b.start()
	b.down.Store(err != nil)
	return err
}

// The kinds of stream.
const (
	journalKind  = "journal"
	activityKind = "activity"
	webhooksKind = "webhooks"
	leaseKind    = "lease"
)

// Journal opens a swarm's journal, or with swarm.Fleet the fleet's own. It has
// no limit of age or size, since either would delete state.
func (b *Bus) Journal(ctx context.Context, swarmID string) (*Journal, error) {
	return b.openJournal(ctx, swarmID, journalKind, jetstream.StreamConfig{})
}

// Activity opens a swarm's activity stream.
func (b *Bus) Activity(ctx context.Context, swarmID string) (*Activity, error) {
	s, err := b.open(ctx, swarmID, activityKind, jetstream.StreamConfig{MaxBytes: maxActivity})
	return &Activity{s}, err
}

// Delete removes a swarm's streams and files. It is safe to repeat.
func (b *Bus) Delete(ctx context.Context, swarmID string) error {
	for _, name := range []string{b.Files(swarmID).stream(), streamName(swarmID, webhooksKind), streamName(swarmID, activityKind), streamName(swarmID, journalKind)} {
		err := b.read(ctx, func(ctx context.Context, e *engine) error { // it needs no room
			if err := b.Confirm(ctx); err != nil {
				return err
			}
			e.handles.Delete(name)
			return e.js.DeleteStream(ctx, name)
		})
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("delete the stream %s: %w", name, err)
		}
		if b.cluster != nil {
			b.cluster.ends.Delete(name)
		}
	}
	return nil
}

// replicas is how many servers hold each stream.
func (b *Bus) replicas() int {
	if b.cluster == nil {
		return 1
	}
	return b.cluster.replicas
}

// lax reports whether a stream need not be synced at each write. No replicated one can be so.
func (b *Bus) lax(name string) bool {
	return b.replicas() == 1 && strings.HasPrefix(name, streamName("", activityKind))
}

// stream returns one that may not exist.
func (b *Bus) stream(swarmID, kind string) *stream {
	return &stream{bus: b, name: streamName(swarmID, kind), prefix: "ov." + swarmID + "." + kind + ".", grown: make(chan struct{})}
}

func (b *Bus) open(ctx context.Context, swarmID, kind string, cfg jetstream.StreamConfig) (*stream, error) {
	if swarmID != swarm.Fleet {
		// An id with a dot or a wildcard would reach another swarm's subjects.
		if err := swarm.CheckName("swarm id", swarmID); err != nil {
			return nil, err
		}
	}
	s := b.stream(swarmID, kind)
	s.describe(&cfg)
	_, err := s.End(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = b.write(ctx, 0, func(ctx context.Context, e *engine) error {
			_, err := e.js.CreateStream(ctx, cfg)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the %s of %s: %w", kind, swarmID, err)
	}
	return s, nil
}

// describe gives a new stream's configuration what all have.
func (s *stream) describe(cfg *jetstream.StreamConfig) {
	cfg.Name, cfg.Subjects, cfg.Replicas, cfg.AllowDirect = s.name, []string{s.prefix + ">"}, s.bus.replicas(), true
	if s.bus.lax(s.name) {
		cfg.PersistMode = jetstream.AsyncPersistMode
	}
}

func streamName(swarmID, kind string) string { return kind + "_" + swarmID }
