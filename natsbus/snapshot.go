package natsbus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A snapshot is a stream's configuration as one line of JSON, and then its
// entries in the server's own format, which keeps their numbers and times.

// Streams names every stream of records or activity, in the order in which to take their snapshots:
// the swarms' journals come last, since any other may point into them.
func (b *Bus) Streams(ctx context.Context) (names []string, err error) {
	err = b.read(ctx, func(ctx context.Context, e *engine) error {
		names = nil
		list := e.js.StreamNames(ctx, jetstream.WithStreamListSubject("ov.>"))
		for name := range list.Name() {
			if kind, _, _ := strings.Cut(name, "_"); kind == journalKind || kind == activityKind || kind == webhooksKind {
				names = append(names, name)
			}
		}
		return list.Err()
	})
	rank := func(name string) int {
		if strings.HasPrefix(name, streamName("", journalKind)) && name != streamName(swarm.Fleet, journalKind) {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return names, err
}

// Swarms names those that have a stream.
func (b *Bus) Swarms(ctx context.Context) (ids []string, _ error) {
	names, err := b.Streams(ctx)
	for _, name := range names {
		if _, id, _ := strings.Cut(name, "_"); id != swarm.Fleet {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// Snapshot writes a stream up to its present end, while appends go on. Entries
// that are purged meanwhile may be missing. The server gives up on a w that
// takes seconds over a write.
func (b *Bus) Snapshot(ctx context.Context, name string, w io.Writer) error {
	if err := b.use(func(e *engine) error { return e.snapshot(ctx, name, w) }); err != nil {
		return fmt.Errorf("take a snapshot of %s: %w", name, err)
	}
	return nil
}

func (e *engine) snapshot(ctx context.Context, name string, w io.Writer) error {
	chunks, err := e.conn.SubscribeSync(e.conn.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = chunks.Unsubscribe() }() // it fails only once the connection is closed

	var begun server.JSApiStreamSnapshotResponse
	if err := within(ctx, callTimeout, func(ctx context.Context) error {
		return e.request(ctx, fmt.Sprintf(server.JSApiStreamSnapshotT, name), server.JSApiStreamSnapshotRequest{DeliverSubject: chunks.Subject}, &begun)
	}); err != nil {
		return err
	}
	if err := json.NewEncoder(w).Encode(begun.Config); err != nil {
		return err
	}
	for {
		var chunk *nats.Msg
		if err := within(ctx, callTimeout, func(ctx context.Context) error { chunk, err = chunks.NextMsgWithContext(ctx); return err }); err != nil {
			return err
		}
		if len(chunk.Data) == 0 { // the end
			if status := chunk.Header.Get("Status"); status != "" && status != "204" {
				return errors.New(cmp.Or(chunk.Header.Get("Description"), status))
			}
			return nil
		}
		if _, err = w.Write(chunk.Data); err == nil && chunk.Reply != "" {
			err = chunk.Respond(nil)
		}
		if err != nil {
			return err
		}
	}
}
