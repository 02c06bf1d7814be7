package natsbus

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// An Entry is one message of a stream. Its subject, like every subject and
// filter that this package takes, lacks the stream's own prefix.
type Entry struct {
	Seq     uint64
	Time    time.Time
	Subject string
	Data    []byte
}

// stream is the reading side of a journal or an activity stream. Readers pull,
// so a slow one holds up nobody.
type stream struct {
	bus          *Bus
	name, prefix string

	mu    sync.Mutex
	grown chan struct{} // closed and replaced after each append
}

// Get returns the entry with that sequence number, or swarm.Gone if it was purged.
func (s *stream) Get(ctx context.Context, seq uint64) (Entry, error) {
	entry, err := s.get(ctx, seq, "")
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		err = swarm.Errorf(swarm.Gone, "that has just been removed for its age").WithHint("raise retention.records to keep records for longer")
	}
	return entry, err
}

// End returns the sequence number of the last entry.
func (s *stream) End(ctx context.Context) (uint64, error) {
	state, err := s.state(ctx)
	return state.LastSeq, err
}

func (s *stream) state(ctx context.Context) (state jetstream.StreamState, err error) {
	err = s.bus.read(ctx, func(ctx context.Context, e *engine) error {
		// A handle of its own, since Info writes to the one that it is called on.
		handle, err := e.js.Stream(ctx, s.name)
		if err != nil {
			return fmt.Errorf("read %s: %w", s.prefix, err)
		}
		info := handle.CachedInfo()
		if info.Cluster != nil && info.Cluster.Leader == "" {
			return errLeaderless // and so the answer is a replica's
		}
		state = info.State
		return nil
	})
	return state, err
}

// Before returns the sequence number after which the stream has only what was written at t or later.
func (s *stream) Before(ctx context.Context, t time.Time) (uint64, error) {
	if t.Unix() <= 0 { // the server counts nanoseconds, in which a far time overflows
		return 0, nil
	}
	end, err := s.End(ctx)
	if err != nil || t.After(time.Now()) {
		return end, err
	}
	first, err := s.find(ctx, server.JSApiMsgGetRequest{StartTime: &t, NextFor: s.prefix + ">"})
	if first == 0 {
		return end, err
	}
	return first - 1, nil
}

// Last returns the sequence number of the last entry whose subject matches filter, or 0 if none does.
func (s *stream) Last(ctx context.Context, filter string) (uint64, error) {
	return s.find(ctx, server.JSApiMsgGetRequest{LastFor: s.prefix + filter})
}

// find returns an entry's sequence number, or 0. The client library cannot ask by a time, or for a wildcard's last.
func (s *stream) find(ctx context.Context, wanted server.JSApiMsgGetRequest) (seq uint64, err error) {
	err = s.bus.read(ctx, func(ctx context.Context, e *engine) error {
		msg, err := e.fromLeader(ctx, s.name, wanted)
		if err == nil {
			seq = msg.Sequence
		}
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("search %s: %w", s.prefix, err)
	}
	return seq, nil
}

// After yields, in order, the entries past seq whose subjects match filter.
// With follow it then waits for more, until ctx ends. It stops at an error.
func (s *stream) After(ctx context.Context, seq uint64, filter string, follow bool) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for after := seq; after+1 != 0; {
			// Taken before the read, so that an append between the two is not missed.
			grown := s.nextAppend()
			entry, err := s.get(ctx, after+1, s.prefix+filter)
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				if !follow {
					return
				}
				select {
				case <-grown:
					continue
				case <-ctx.Done():
					err = ctx.Err()
				}
			}
			if !yield(entry, err) || err != nil {
				return
			}
			after = entry.Seq
		}
	}
}

// get returns the entry at seq, or with a whole filter the first from there on that matches.
func (s *stream) get(ctx context.Context, seq uint64, filter string) (entry Entry, _ error) {
	if err := s.bus.read(ctx, func(ctx context.Context, e *engine) error {
		if s.bus.cluster != nil {
			msg, err := e.fromLeader(ctx, s.name, server.JSApiMsgGetRequest{Seq: seq, NextFor: filter})
			if err == nil {
				entry = Entry{msg.Sequence, msg.Time, msg.Subject, msg.Data}
			}
			return err
		}
		handle, err := e.handle(ctx, s.name)
		if err != nil {
			return err
		}
		msg, err := handle.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(filter))
		if err == nil {
			entry = Entry{msg.Sequence, msg.Time.UTC(), msg.Subject, msg.Data}
		}
		return err
	}); err != nil {
		return Entry{}, fmt.Errorf("read %s at %d: %w", s.prefix, seq, err)
	}
	entry.Subject = strings.TrimPrefix(entry.Subject, s.prefix)
	return entry, nil
}

func (s *stream) nextAppend() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.grown
}

func (s *stream) appended() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.grown)
	s.grown = make(chan struct{})
}
