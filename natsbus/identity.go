package natsbus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// Identity returns what the fleets on a cluster have in common. The first to ask decides that.
func (b *Bus) Identity(ctx context.Context, proposed []byte) (identity []byte, _ error) {
	l := &b.cluster.lease
	if err := b.read(ctx, func(ctx context.Context, e *engine) error {
		if _, err := e.js.Publish(ctx, l.prefix+identitySubject, proposed, jetstream.WithExpectLastSequencePerSubject(0)); err != nil && !outrun(err) {
			return err
		}
		msg, err := e.fromLeader(ctx, l.name, server.JSApiMsgGetRequest{LastFor: l.prefix + identitySubject})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return errInFlight
		} else if err == nil {
			identity = msg.Data
		}
		return err
	}); err != nil {
		return nil, fmt.Errorf("read the fleet's identity: %w", err)
	}
	return identity, nil
}

// SetIdentity replaces it. Only the holder of the lease can.
func (b *Bus) SetIdentity(ctx context.Context, identity []byte) error {
	return b.write(ctx, len(identity), func(ctx context.Context, e *engine) error {
		_, err := e.js.Publish(ctx, b.cluster.lease.prefix+identitySubject, identity)
		return err
	})
}
