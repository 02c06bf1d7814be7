package natsbus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// Webhooks opens the journal of a swarm's webhooks. It keeps only the last entry
// of each subject. It is apart from the swarm's own, so a delivery is no event.
func (b *Bus) Webhooks(ctx context.Context, swarmID string) (*Journal, error) {
	return b.openJournal(ctx, swarmID, webhooksKind, jetstream.StreamConfig{MaxMsgsPerSubject: 1})
}

// HasWebhooks reports whether Webhooks has made that journal, which most swarms never need.
func (b *Bus) HasWebhooks(ctx context.Context, swarmID string) (bool, error) {
	err := b.read(ctx, func(ctx context.Context, e *engine) error {
		_, err := e.handle(ctx, streamName(swarmID, webhooksKind))
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return err == nil, err
}
