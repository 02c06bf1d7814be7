package natsbus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// tryTimeout ends the wait for a server that may have died with the request.
	tryTimeout = 3 * time.Second
	// tryPause is between two tries. A cluster takes 4 to 9 s to replace a leader.
	tryPause = 100 * time.Millisecond
)

var (
	errLeaderless   = errors.New("the stream has no leader")
	errBehind       = errors.New("a replica is behind")
	errLostOnTheWay = errors.New("an entry was lost on its way")
	errInFlight     = errors.New("an earlier write is not yet decided")
)

var (
	errAway   = swarm.Errorf(swarm.Unavailable, "NATS does not answer").WithHint("check that most of its servers are up")
	errNoRoom = swarm.Errorf(swarm.Unavailable, "NATS has no room for that").
			WithHint("check that its servers are up and have disk, raise the account's JetStream limits, or delete a swarm")
)

// What a cluster fails with while it mends itself.
var (
	passingErrors = []error{
		errLeaderless, errBehind, errLostOnTheWay, errInFlight, context.DeadlineExceeded,
		nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected, nats.ErrConnectionReconnecting, nats.ErrReconnectBufExceeded,
		jetstream.ErrNoStreamResponse, jetstream.ErrAsyncPublishTimeout,
	}
	passingCodes = []server.ErrorIdentifier{
		server.JSClusterNotAvailErr, server.JSClusterNotLeaderErr, server.JSStreamOfflineErr, server.JSStreamTooManyRequests,
		server.JSStreamDuplicateMessageConflict,
	}
)

// refusedWith reports whether the server has answered with one of those codes, through whichever of its clients.
func refusedWith(err error, codes ...server.ErrorIdentifier) bool {
	if e, ok := errors.AsType[*jetstream.APIError](err); ok {
		return slices.Contains(codes, server.ErrorIdentifier(e.ErrorCode))
	}
	if e, ok := errors.AsType[*nats.APIError](err); ok {
		return slices.Contains(codes, server.ErrorIdentifier(e.ErrorCode))
	}
	e, ok := errors.AsType[*server.ApiError](err)
	return ok && slices.Contains(codes, server.ErrorIdentifier(e.ErrCode))
}

// outrun reports whether a write was refused because its expectation did not hold.
func outrun(err error) bool {
	return refusedWith(err, server.JSStreamWrongLastSequenceErrF, server.JSStreamWrongLastSequenceConstantErr)
}

func passing(err error) bool {
	return slices.ContainsFunc(passingErrors, func(e error) bool { return errors.Is(err, e) }) || refusedWith(err, passingCodes...)
}

// diagnose adds what an operator can do, to a failure that is the cluster's.
func diagnose(err error) error {
	switch {
	case passing(err):
		return fmt.Errorf("%w (%w)", errAway, err)
	case refusedWith(err, server.JSStorageResourcesExceededErr, server.JSAccountResourcesExceededErr, server.JSInsufficientResourcesErr,
		server.JSMaximumStreamsLimitErr, server.JSClusterNoPeersErrF):
		return fmt.Errorf("%w (%w)", errNoRoom, err)
	}
	return err
}

// persist calls f until it succeeds or fails for good, or ctx ends.
func persist(ctx context.Context, each time.Duration, f func(context.Context) error) error {
	for {
		if err := within(ctx, each, f); err == nil || !passing(err) || !pause(ctx, tryPause) {
			return err
		}
	}
}

func within(ctx context.Context, limit time.Duration, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return f(ctx)
}

// pause reports whether ctx has outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
