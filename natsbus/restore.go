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
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// restoreChunk is what NATS's own tool sends at a time.
const restoreChunk = 128 << 10

// OpenToRestore is Open for a new folder that is to be filled. It does not sync
// each write, so the caller syncs the folder after Close.
func OpenToRestore(dir string, log *slog.Logger) (*Bus, error) {
	b := &Bus{dir: dir, log: log, room: func(int64) error { return nil }, unsynced: true, bulk: make(chan struct{}, bulkReads)}
	return b, b.start()
}

// Restore makes the stream that Snapshot wrote, which must not exist. It has the
// old one's entries, and is stored as this bus stores its own.
func (b *Bus) Restore(ctx context.Context, snapshot io.Reader) error {
	r := bufio.NewReader(snapshot)
	line, err := r.ReadSlice('\n')
	var cfg server.StreamConfig
	if err := cmp.Or(err, json.Unmarshal(line, &cfg)); err != nil {
		return fmt.Errorf("read a stream's configuration: %w", err)
	}
	if cfg.Replicas, cfg.Placement, cfg.PersistMode = b.replicas(), nil, server.DefaultPersistMode; b.lax(cfg.Name) {
		cfg.PersistMode = server.AsyncPersistMode
	}
	if err := b.use(func(e *engine) error {
		if e.server == nil {
			return e.upload(ctx, cfg, r)
		}
		_, err := e.server.GlobalAccount().RestoreStreamV2(&cfg, r)
		return err
	}); err != nil {
		return fmt.Errorf("restore %q: %w", cfg.Name, err)
	}
	return nil
}

// upload sends a snapshot to one server of a cluster, and waits for the others to copy it.
func (e *engine) upload(ctx context.Context, cfg server.StreamConfig, r io.Reader) error {
	var begun server.JSApiStreamRestoreResponse
	if err := within(ctx, callTimeout, func(ctx context.Context) error {
		return e.request(ctx, fmt.Sprintf(server.JSApiStreamRestoreT, cfg.Name), server.JSApiStreamRestoreRequest{Config: cfg}, &begun)
	}); err != nil {
		return err
	}
	// An empty chunk is the last.
	for chunk := make([]byte, restoreChunk); len(chunk) > 0; {
		n, err := io.ReadFull(r, chunk)
		if chunk = chunk[:n]; err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		if err := within(ctx, startTimeout, func(ctx context.Context) error {
			reply, err := e.deliver(ctx, begun.DeliverSubject, chunk)
			if err != nil || len(reply.Data) == 0 {
				return err
			}
			var verdict server.ApiResponse
			return cmp.Or(json.Unmarshal(reply.Data, &verdict), verdict.ToError())
		}); err != nil {
			return err
		}
	}
	return within(ctx, startTimeout, func(ctx context.Context) error {
		return persist(ctx, tryTimeout, func(ctx context.Context) error { return e.copied(ctx, cfg.Name) })
	})
}

// deliver is a request on a subject so new that the fleet's server may not have heard of it. One that nobody got is safe to repeat.
func (e *engine) deliver(ctx context.Context, subject string, data []byte) (*nats.Msg, error) {
	for start := time.Now(); ; {
		reply, err := e.conn.RequestWithContext(ctx, subject, data)
		if !errors.Is(err, nats.ErrNoResponders) || time.Since(start) > tryTimeout || !pause(ctx, tryPause) {
			return reply, err
		}
	}
}

func (e *engine) copied(ctx context.Context, name string) error {
	behind, err := e.lagging(ctx, name, func(p *jetstream.PeerInfo) bool { return !p.Offline && (!p.Current || p.Lag > 0) })
	if len(behind) > 0 {
		return errBehind
	}
	return err
}
