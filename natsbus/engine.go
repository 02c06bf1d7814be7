package natsbus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// An engine is one life of the embedded server and the connection to it, or a connection to a cluster.
//
// When the disk refuses a write, JetStream does not answer that write, and fails
// all later ones to the stream until it is restarted. Only its log says so.
type engine struct {
	server  *server.Server // nil for a cluster
	conn    *nats.Conn
	js      jetstream.JetStream
	handles sync.Map // jetstream.Stream, by name

	sound context.Context // ends, with the cause, once a write has failed or the lease is lost
}

func startEngine(dir string, log *slog.Logger, synced bool) (*engine, error) {
	srv, err := server.NewServer(&server.Options{
		ServerName: "overstory",
		DontListen: true,
		NoSigs:     true,
		MaxPayload: maxPayload,
		JetStream:  true,
		StoreDir:   dir,
		// By default JetStream acknowledges a write up to two minutes before it syncs it.
		SyncAlways: synced,
		// Each activity stream reserves its bound from this, used or not.
		JetStreamMaxStore: math.MaxInt64 / 2,
	})
	if err != nil {
		return nil, fmt.Errorf("set up JetStream: %w", err)
	}
	sound, fail := context.WithCancelCause(context.Background())
	srv.SetLogger(serverLog{log, fail}, false, false)
	srv.Start()
	e := &engine{server: srv, sound: sound}
	if err := e.connect(); err != nil {
		e.stop()
		return nil, fmt.Errorf("start JetStream in %s: %w", dir, err)
	}
	return e, nil
}

func (e *engine) connect() (err error) {
	if !e.server.JetStreamEnabled() || !e.server.ReadyForConnections(startTimeout) {
		return errors.New("it did not come up; the log says why")
	}
	if e.conn, err = nats.Connect("", nats.InProcessServer(e.server)); err != nil {
		return err
	}
	e.js, err = jetstream.New(e.conn, jetstream.WithDefaultTimeout(callTimeout))
	return err
}

// stop is safe to repeat.
func (e *engine) stop() {
	e.conn.Close()
	if e.server != nil {
		e.server.Shutdown()
		e.server.WaitForShutdown()
	}
}

// A response is one of JetStream's API.
type response interface{ ToError() error }

// request is for what the client library cannot ask.
func (e *engine) request(ctx context.Context, subject string, wanted any, answer response) error {
	data, _ := json.Marshal(wanted) // a plain struct always can be
	reply, err := e.conn.RequestWithContext(ctx, subject, data)
	if err != nil {
		return err
	}
	return cmp.Or(json.Unmarshal(reply.Data, answer), answer.ToError())
}

// fromLeader returns a message as the stream's leader has it. A direct get may be answered by a replica that is behind.
func (e *engine) fromLeader(ctx context.Context, stream string, wanted server.JSApiMsgGetRequest) (*server.StoredMsg, error) {
	var found server.JSApiMsgGetResponse
	err := e.request(ctx, fmt.Sprintf(server.JSApiMsgGetT, stream), wanted, &found)
	if server.IsNatsErr(err, server.JSNoMessageFoundErr) {
		err = jetstream.ErrMsgNotFound
	}
	return found.Message, err
}

func (e *engine) handle(ctx context.Context, name string) (jetstream.Stream, error) {
	if handle, ok := e.handles.Load(name); ok {
		return handle.(jetstream.Stream), nil
	}
	handle, err := e.js.Stream(ctx, name)
	if err == nil {
		e.handles.Store(name, handle)
	}
	return handle, err
}

// serverLog passes on the server's warnings and errors, and drops its chatter.
type serverLog struct {
	log  *slog.Logger
	fail context.CancelCauseFunc
}

func (serverLog) Noticef(string, ...any) {}
func (serverLog) Debugf(string, ...any)  {}
func (serverLog) Tracef(string, ...any)  {}
func (l serverLog) Warnf(format string, args ...any) {
	l.log.Warn("JetStream: " + fmt.Sprintf(format, args...))
}

func (l serverLog) Errorf(format string, args ...any) {
	message := "JetStream: " + fmt.Sprintf(format, args...)
	l.log.Error(message)
	if strings.Contains(strings.ToLower(message), "critical write error") {
		l.fail(errors.New(message))
	}
}
func (l serverLog) Fatalf(format string, args ...any) { l.Errorf(format, args...) }
