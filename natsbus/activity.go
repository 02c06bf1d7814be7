package natsbus

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Activity holds agents' output. It is bounded in size, and is not synced at
// each write.
type Activity struct{ *stream }

// Append writes entries on one subject, in order. Any number may append at once.
func (a *Activity) Append(ctx context.Context, subject string, entries ...[]byte) error {
	defer a.appended()
	size := 0
	for _, data := range entries {
		size += len(data)
	}
	var batch string
	if a.bus.cluster != nil { // where the write may be made again
		batch = rand.Text()
	}
	if err := a.bus.write(ctx, size, func(ctx context.Context, e *engine) error {
		return publishAll(ctx, e.js, a.prefix+subject, batch, entries)
	}); err != nil {
		return fmt.Errorf("append %s: %w", a.prefix+subject, err)
	}
	return nil
}

// publishAll stores no entry twice, if their batch has an id.
func publishAll(ctx context.Context, js jetstream.JetStream, subject, batch string, entries [][]byte) (err error) {
	acks := make([]jetstream.PubAckFuture, len(entries))
	for i, data := range entries {
		opts := []jetstream.PublishOpt{jetstream.WithStallWait(callTimeout)}
		if batch != "" {
			opts = append(opts, jetstream.WithMsgID(fmt.Sprint(batch, i)))
		}
		if acks[i], err = js.PublishAsync(subject, data, opts...); err != nil {
			return err
		}
	}
	return awaitAll(ctx, acks)
}

func awaitAll(ctx context.Context, acks []jetstream.PubAckFuture) error {
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
