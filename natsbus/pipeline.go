package natsbus

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

// AppendAll is Append for a few small entries, of which it takes the subjects and the
// data. Each is synced as ever, but none waits for the answer to the one before.
//
// After a failure some of the first may have been written, and none without all before it.
func (j *Journal) AppendAll(seq uint64, entries []Entry) error {
	if len(entries) == 1 || j.bus.cluster != nil { // a cluster takes one expectation at a time
		for i, entry := range entries {
			if err := j.Append(seq+uint64(i), entry.Subject, entry.Data); err != nil {
				return err
			}
		}
		return nil
	}
	size := 0
	for _, entry := range entries {
		size += len(entry.Data)
	}
	defer j.appended()
	if err := j.bus.write(context.Background(), size, func(ctx context.Context, e *engine) (err error) {
		// Each names the one before. By numbers alone, one could follow a second writer's entry.
		acks, chain, follows := make([]jetstream.PubAckFuture, len(entries)), rand.Text()[:12], jetstream.WithExpectLastSequence(seq)
		for i, entry := range entries {
			id := chain + strconv.Itoa(i)
			if acks[i], err = e.js.PublishAsync(j.prefix+entry.Subject, entry.Data, follows, jetstream.WithMsgID(id), jetstream.WithStallWait(callTimeout)); err != nil {
				return err
			}
			follows = jetstream.WithExpectLastMsgID(id)
		}
		return awaitAll(ctx, acks)
	}); err != nil {
		return fmt.Errorf("append %d entries to %s: %w", len(entries), j.prefix, err)
	}
	return nil
}
