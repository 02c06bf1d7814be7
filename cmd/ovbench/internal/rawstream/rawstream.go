// Package rawstream is JetStream with nothing of the fleet's around it: one stream
// on a server in this process, which syncs each write before it answers.
package rawstream

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const subject = "raw"

// A Stream may be published to by many at once.
type Stream struct {
	server *server.Server
	conn   *nats.Conn
	js     jetstream.JetStream
}

// Open starts a server that keeps its files in dir.
func Open(ctx context.Context, dir string) (*Stream, error) {
	srv, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: dir, SyncAlways: true})
	if err != nil {
		return nil, err
	}
	s := &Stream{server: srv}
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Stream) start(ctx context.Context) (err error) {
	if s.server.Start(); !s.server.ReadyForConnections(time.Minute) {
		return errors.New("JetStream did not come up")
	}
	if s.conn, err = nats.Connect("", nats.InProcessServer(s.server)); err != nil {
		return err
	}
	if s.js, err = jetstream.New(s.conn, jetstream.WithDefaultTimeout(time.Minute)); err != nil {
		return err
	}
	_, err = s.js.CreateStream(ctx, jetstream.StreamConfig{Name: subject})
	return err
}

// Publish returns once data is on disk.
func (s *Stream) Publish(ctx context.Context, data []byte) error {
	_, err := s.js.Publish(ctx, subject, data)
	return err
}

// Close returns once the server has stopped.
func (s *Stream) Close() {
	s.conn.Close()
	s.server.Shutdown()
	s.server.WaitForShutdown()
}
