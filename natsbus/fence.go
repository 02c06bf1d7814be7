package natsbus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The lease goes by clocks, and so only says who should write. This is what makes sure: a new
// holder moves each journal's end before it reads, and a bus appends only after its own last entry.

// fenceSubject has one word, unlike any record's. Its entries are empty objects.
const fenceSubject = "holder"

var errOutrun = errors.New("another fleet has written to the journal")

// fence shuts out the journal's former holder, the first time that this bus opens it.
func (j *Journal) fence(ctx context.Context) error {
	known, _ := j.bus.cluster.ends.LoadOrStore(j.name, new(atomic.Uint64))
	for j.end = known.(*atomic.Uint64); j.end.Load() == 0; {
		seq, err := j.End(ctx)
		if err == nil {
			err = j.place(ctx, seq, fenceSubject, []byte("{}"))
		}
		if err != nil && !errors.Is(err, errOutrun) {
			return fmt.Errorf("take over %s: %w", j.prefix, err)
		}
	}
	return nil
}

func (j *Journal) appendAsHolder(ctx context.Context, seq uint64, subject string, data []byte) error {
	err := errOutrun // and the caller has read on past that
	if j.end != nil && seq == j.end.Load() {
		err = j.place(ctx, seq, subject, data)
	}
	if errors.Is(err, errOutrun) {
		j.bus.cluster.lease.lose(ErrDeposed)
		return ErrDeposed
	}
	return err
}

// place writes the entry that follows seq, once, however many tries that takes.
func (j *Journal) place(ctx context.Context, seq uint64, subject string, data []byte) error {
	id := rand.Text()
	err := j.bus.write(ctx, len(data), func(ctx context.Context, e *engine) error {
		_, err := e.js.Publish(ctx, j.prefix+subject, data, jetstream.WithExpectLastSequence(seq), jetstream.WithMsgID(id))
		if !outrun(err) {
			return err
		}
		next, err := e.fromLeader(ctx, j.name, server.JSApiMsgGetRequest{Seq: seq + 1, NextFor: j.prefix + ">"})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return errInFlight
		} else if err != nil {
			return err
		}
		if header, _ := nats.DecodeHeadersMsg(next.Header); header.Get(jetstream.MsgIDHeader) != id { // or else an earlier try got through
			return errOutrun
		}
		return nil
	})
	if err == nil {
		j.end.Store(seq + 1)
	}
	return err
}
