// Package natsbus is the fleet's only store: an embedded NATS server with
// JetStream, which opens no port.
//
// The fleet has one journal. Each swarm has a journal and an activity stream,
// under the subjects ov.<swarmId>.journal and ov.<swarmId>.activity. One that has
// had webhooks also has ov.<swarmId>.webhooks.
package natsbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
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
	// startRoom is for the files that the server rewrites as it starts.
	startRoom = 4 << 20
)

// A Bus is the embedded server. It outlasts a full disk: writes fail while there
// is no room, and work again once there is.
type Bus struct {
	dir      string
	log      *slog.Logger
	room     func(bytes int64) error
	unsynced bool
	bulk     chan struct{} // holds a value for each bulk read under way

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

// Close stops the server, and returns when it has.
func (b *Bus) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.engine.stop()
}

// read runs f, which waits for nothing but the server.
func (b *Bus) read(f func(*engine) error) error {
	if b.down.Load() {
		if err := b.revive(); err != nil {
			return err
		}
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	return f(b.engine)
}

// write runs f, which stores about that many bytes, on a server that can take them.
func (b *Bus) write(ctx context.Context, bytes int, f func(context.Context, *engine) error) error {
	if err := b.room(int64(bytes)); err != nil {
		return err
	}
	if err := b.revive(); err != nil {
		return err
	}
	return b.read(func(e *engine) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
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
	if sound.Err() == nil {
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

// Journal opens a swarm's journal, or with swarm.Fleet the fleet's own. It has
// no limit of age or size, since either would delete state.
func (b *Bus) Journal(ctx context.Context, swarmID string) (*Journal, error) {
	s, err := b.open(ctx, swarmID, "journal", jetstream.StreamConfig{})
	return &Journal{stream: s}, err
}

// Activity opens a swarm's activity stream.
func (b *Bus) Activity(ctx context.Context, swarmID string) (*Activity, error) {
	s, err := b.open(ctx, swarmID, "activity", jetstream.StreamConfig{
		MaxBytes:    maxActivity,
		PersistMode: jetstream.AsyncPersistMode,
	})
	return &Activity{s}, err
}

// Delete removes a swarm's streams. It is safe to repeat.
func (b *Bus) Delete(ctx context.Context, swarmID string) error {
	for _, kind := range []string{webhooksKind, "activity", "journal"} {
		err := b.read(func(e *engine) error { // it needs no room
			e.handles.Delete(streamName(swarmID, kind))
			return e.js.DeleteStream(ctx, streamName(swarmID, kind))
		})
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("delete the %s of %s: %w", kind, swarmID, err)
		}
	}
	return nil
}

func (b *Bus) open(ctx context.Context, swarmID, kind string, cfg jetstream.StreamConfig) (*stream, error) {
	if swarmID != swarm.Fleet {
		// An id with a dot or a wildcard would reach another swarm's subjects.
		if err := swarm.CheckName("swarm id", swarmID); err != nil {
			return nil, err
		}
	}
	prefix := "ov." + swarmID + "." + kind + "."
	cfg.Name = streamName(swarmID, kind)
	cfg.Subjects = []string{prefix + ">"}
	cfg.AllowDirect = true
	s := &stream{bus: b, name: cfg.Name, prefix: prefix, grown: make(chan struct{})}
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

func streamName(swarmID, kind string) string { return kind + "_" + swarmID }
