package natsbus

import (
	"context"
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
	if err := a.bus.write(ctx, size, func(ctx context.Context, e *engine) error {
		return publishAll(ctx, e.js, a.prefix+subject, entries)
	}); err != nil {
		return fmt.Errorf("append %s: %w", a.prefix+subject, err)
	}
	return nil
}

func publishAll(ctx context.Context, js jetstream.JetStream, subject string, entries [][]byte) (err error) {
	acks := make([]jetstream.PubAckFuture, len(entries))
	for i, data := range entries {
		if acks[i], err = js.PublishAsync(subject, data, jetstream.WithStallWait(callTimeout)); err != nil {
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
