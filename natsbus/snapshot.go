package natsbus

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A snapshot is a stream's configuration as one line of JSON, and then its
// entries in the server's own format, which keeps their numbers and times.

// Streams names every stream, in the order in which to take their snapshots:
// the swarms' journals come last, since any other may point into them.
func (b *Bus) Streams(ctx context.Context) (names []string, err error) {
	err = b.read(func(e *engine) error {
		list := e.js.StreamNames(ctx)
		for name := range list.Name() {
			names = append(names, name)
		}
		return list.Err()
	})
	rank := func(name string) int {
		if strings.HasPrefix(name, streamName("", "journal")) && name != streamName(swarm.Fleet, "journal") {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return names, err
}

// Snapshot writes a stream up to its present end, while appends go on. Entries
// that are purged meanwhile may be missing. The server gives up on a w that
// takes seconds over a write.
func (b *Bus) Snapshot(ctx context.Context, name string, w io.Writer) error {
	if err := b.read(func(e *engine) error { return e.snapshot(ctx, name, w) }); err != nil {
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

	request, _ := json.Marshal(server.JSApiStreamSnapshotRequest{DeliverSubject: chunks.Subject}) // a plain struct always can be
	reply, err := e.conn.RequestWithContext(ctx, fmt.Sprintf(server.JSApiStreamSnapshotT, name), request)
	if err != nil {
		return err
	}
	var begun server.JSApiStreamSnapshotResponse
	if err := json.Unmarshal(reply.Data, &begun); err != nil || begun.Error != nil {
		return cmp.Or(err, begun.ToError())
	}
	if err := json.NewEncoder(w).Encode(begun.Config); err != nil {
		return err
	}
	for {
		chunk, err := chunks.NextMsgWithContext(ctx)
		if err != nil {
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

// OpenToRestore is Open for a new folder that is to be filled. It does not sync
// each write, so the caller syncs the folder after Close.
func OpenToRestore(dir string, log *slog.Logger) (*Bus, error) {
	b := &Bus{dir: dir, log: log, room: func(int64) error { return nil }, unsynced: true, bulk: make(chan struct{}, bulkReads)}
	return b, b.start()
}

// Restore makes the stream that Snapshot wrote, which must not exist.
func (b *Bus) Restore(snapshot io.Reader) error {
	r := bufio.NewReader(snapshot)
	line, err := r.ReadSlice('\n')
	var cfg server.StreamConfig
	if err := cmp.Or(err, json.Unmarshal(line, &cfg)); err != nil {
		return fmt.Errorf("read a stream's configuration: %w", err)
	}
	return b.read(func(e *engine) error {
		if _, err := e.server.GlobalAccount().RestoreStreamV2(&cfg, r); err != nil {
			return fmt.Errorf("restore %q: %w", cfg.Name, err)
		}
		return nil
	})
}
