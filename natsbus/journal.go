package natsbus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Journal holds records, one subject each. The last entry on a subject is
// that record's state, and the sequence of all entries is the history.
type Journal struct {
	*stream
	end *atomic.Uint64 // on a cluster, the last entry that this bus has written

	removing sync.Mutex
	removals atomic.Uint64
}

func (b *Bus) openJournal(ctx context.Context, swarmID, kind string, cfg jetstream.StreamConfig) (j *Journal, err error) {
	j = &Journal{}
	if j.stream, err = b.open(ctx, swarmID, kind, cfg); err == nil && b.cluster != nil {
		err = j.fence(ctx)
	}
	return j, err
}

// Peek returns a swarm's journal for a standby to read. Its holder may remove entries at any time.
func (b *Bus) Peek(swarmID string) *Journal { return &Journal{stream: b.stream(swarmID, journalKind)} }

// Append writes the entry that follows seq, and returns once it is on disk. It
// fails if seq is not the journal's last, which shuts out a second writer.
//
// After any other failure the entry may still have been written. The writer
// finds out by reading what follows seq.
func (j *Journal) Append(seq uint64, subject string, data []byte) error {
	// No caller's context: one who hangs up must not leave a write in doubt.
	var err error
	if ctx := context.Background(); j.bus.cluster != nil {
		err = j.appendAsHolder(ctx, seq, subject, data)
	} else {
		err = j.bus.write(ctx, len(data), func(ctx context.Context, e *engine) error {
			_, err := e.js.Publish(ctx, j.prefix+subject, data, jetstream.WithExpectLastSequence(seq))
			return err
		})
	}
	if errors.Is(err, nats.ErrMaxPayload) {
		return swarm.Errorf(swarm.TooLarge, "a record of %d bytes is past the journal's limit of %d", len(data), maxPayload).
			WithHint("shorten it")
	}
	if err != nil {
		return fmt.Errorf("append %s: %w", j.prefix+subject, err)
	}
	j.appended()
	return nil
}

// Purge removes the entries before seq whose subjects match filter. The rest
// keep their numbers, and none is used again. It is safe to repeat.
func (j *Journal) Purge(ctx context.Context, filter string, seq uint64) error {
	return j.remove(ctx, func(ctx context.Context, handle jetstream.Stream) error {
		// To JetStream, zero is no bound.
		return handle.Purge(ctx, jetstream.WithPurgeSubject(j.prefix+filter), jetstream.WithPurgeSequence(max(seq, 1)))
	})
}

// Remove removes one entry, which must be there.
func (j *Journal) Remove(ctx context.Context, seq uint64) error {
	return j.remove(ctx, func(ctx context.Context, handle jetstream.Stream) error { return handle.DeleteMsg(ctx, seq) })
}

// remove is a write, since JetStream records what it has removed.
func (j *Journal) remove(ctx context.Context, f func(context.Context, jetstream.Stream) error) error {
	j.removing.Lock()
	defer j.removing.Unlock()
	defer j.removals.Add(1)
	return j.bus.write(ctx, 0, func(ctx context.Context, e *engine) error {
		handle, err := e.handle(ctx, j.name)
		if err == nil {
			err = f(ctx, handle)
		}
		if err != nil {
			return fmt.Errorf("purge %s: %w", j.prefix, err)
		}
		return nil
	})
}

// Removals counts the calls of Purge and Remove that have ended.
func (j *Journal) Removals() uint64 { return j.removals.Load() }
