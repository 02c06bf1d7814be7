package fleet

import (
	"cmp"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/overstory-swarm/overstory/natsbus"
)

// A logHook is called at each line of a log.
type logHook func(line string)

func (h logHook) Write(line []byte) (int, error) {
	h(string(line))
	return len(line), nil
}

func TestAStandbyDoesNotTakeOverAnotherFleet(t *testing.T) {
	srv, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, MaxPayload: 8 << 20, JetStream: true, StoreDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	srv.Start()
	t.Cleanup(func() { srv.Shutdown(); srv.WaitForShutdown() })
	if !srv.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	standBy := func(hook logHook) (*natsbus.Bus, error) {
		data, err := openDataFolder(t.TempDir(), true)
		if err != nil {
			return nil, err
		}
		m := &Manager{data: data, log: slog.New(slog.NewTextHandler(hook, nil)), cancel: func() {}}
		m.config.NATS.Cluster = natsbus.Cluster{URL: srv.ClientURL(), Replicas: 1}
		t.Cleanup(func() { _ = m.Close() })
		err = m.standBy(t.Context(), "kubernetes", Options{})
		return m.bus, err
	}
	active, err := standBy(func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	var replaced error
	_, err = standBy(func(line string) {
		if strings.Contains(line, "standing by") { // as a restore does
			replaced = active.SetIdentity(t.Context(), sharedIdentity{identity: newIdentity()}.encode())
			active.Close()
		}
	})
	if err := cmp.Or(replaced, err); err == nil || !strings.Contains(err.Error(), "belongs to another fleet") {
		t.Errorf("got %v, want a refusal", err)
	}
}
