package natsbus

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// listening starts one real server. Three, and their deaths, are the end-to-end tests' part.
func listening(t *testing.T, change func(*server.Options)) Cluster {
	opts := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, MaxPayload: maxPayload, JetStream: true, StoreDir: t.TempDir(), Authorization: "s3cret"}
	change(opts)
	srv := must(server.NewServer(opts))
	srv.Start()
	t.Cleanup(func() { srv.Shutdown(); srv.WaitForShutdown() })
	if !srv.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return Cluster{URL: srv.ClientURL(), Replicas: 1, Token: "s3cret"}
}

func asItIs(*server.Options) {}

func leading(t *testing.T, c Cluster, site string) *Bus {
	bus := must(Connect(t.Context(), c, t.TempDir(), slog.New(slog.DiscardHandler)))
	t.Cleanup(bus.Close)
	if err := bus.Lead(t.Context(), site, site, func(string) {}); err != nil {
		t.Fatal(err)
	}
	return bus
}

func TestAServerThatCannotHoldAFleetIsRefused(t *testing.T) {
	for want, tt := range map[string]struct {
		server func(*server.Options)
		client func(*Cluster)
	}{
		"max_payload: 8MB":        {func(o *server.Options) { o.MaxPayload = 0 }, func(*Cluster) {}},
		"no JetStream":            {func(o *server.Options) { o.JetStream = false }, func(*Cluster) {}},
		"lower nats.replicas":     {asItIs, func(c *Cluster) { c.Replicas = 3 }},
		"Authorization Violation": {asItIs, func(c *Cluster) { c.Token = "wrong" }},
	} {
		c := listening(t, tt.server)
		tt.client(&c)
		if _, err := Connect(t.Context(), c, t.TempDir(), slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, err := range map[string]error{
		"upgrade it to 2.15": checkServer("2.9.25", maxPayload),
		"drop records":       checkAccount(jetstream.AccountLimits{MaxStore: -1, MaxBytesRequired: true}),
		"may have 5 streams": checkAccount(jetstream.AccountLimits{MaxStore: -1, MaxStreams: 5}),
		"may store 1 bytes":  checkAccount(jetstream.AccountLimits{MaxStore: 1}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheJournalShutsOutAHolderThatTrustsItsLease(t *testing.T) {
	for name, readsOn := range map[string]bool{"at its own end": false, "at the new end": true} {
		t.Run(name, func(t *testing.T) {
			c := listening(t, asItIs)
			former := leading(t, c, "one site")
			journal := must(former.Journal(t.Context(), "a"))
			fill(t, journal, "x=1")
			end := must(journal.End(t.Context()))
			// As if its clock stood still.
			former.cluster.lease.stop()
			former.cluster.lease.renewals.Wait()
			former.cluster.lease.until = time.Now().Add(time.Hour)

			next := must(leading(t, c, "one site").Journal(t.Context(), "a"))
			if readsOn {
				end = must(journal.End(t.Context()))
			}
			if err := journal.Append(end, "x", []byte("2")); !errors.Is(err, ErrDeposed) {
				t.Errorf("its append: %v, want ErrDeposed", err)
			}
			<-former.Deposed()
			if err := former.Files("a").Put(t.Context(), "f", strings.NewReader("late")); !errors.Is(err, ErrDeposed) {
				t.Errorf("its file: %v, want ErrDeposed", err)
			}
			if entries, _ := load(t, next, "x"); !slices.Equal(entries, []string{"x=1"}) {
				t.Errorf("the journal has %v", entries)
			}
		})
	}
}

func TestAStandbyWaitsUntilTheHolderLetsGo(t *testing.T) {
	c := listening(t, asItIs)
	holder := leading(t, c, "a")
	standby := must(Connect(t.Context(), c, t.TempDir(), slog.New(slog.DiscardHandler)))
	defer standby.Close()
	var seen []string
	if err := standby.Lead(t.Context(), "b", "b", func(name string) {
		if seen = append(seen, name); standby.Leading() || !holder.Leading() {
			t.Error("the wrong one leads")
		}
		holder.Close()
	}); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(seen, []string{"a"}) || !standby.Leading() || holder.Leading() || standby.Term() <= holder.Term() {
		t.Errorf("it saw %v, and has term %d after %d", seen, standby.Term(), holder.Term())
	}
	if first, second := must(standby.Identity(t.Context(), []byte("1"))), must(standby.Identity(t.Context(), []byte("2"))); string(first)+string(second) != "11" {
		t.Errorf("the identity was %s and then %s", first, second)
	}
}

func TestFiles(t *testing.T) {
	for name, bus := range map[string]*Bus{"embedded": open(t, t.TempDir()), "external": leading(t, listening(t, asItIs), "a")} {
		ctx, files, large := t.Context(), bus.Files("a"), strings.Repeat("0123456789", 100_000)
		if _, err := files.Get(ctx, "x/1"); !errors.Is(err, fs.ErrNotExist) || files.Delete(ctx, "x/1") != nil || len(must(files.List(ctx, ""))) > 0 {
			t.Errorf("%s: before any file: %v", name, err)
		}
		if err := errors.Join(
			files.Put(ctx, "x/2", strings.NewReader("old")), files.Put(ctx, "x/2", strings.NewReader(large)),
			files.Put(ctx, "x/1", strings.NewReader("")), files.Put(ctx, "x/3", strings.NewReader("3")), files.Put(ctx, "y", strings.NewReader("y")),
			files.Delete(ctx, "x/3"),
		); err != nil {
			t.Fatal(err)
		}
		got := must(files.Get(ctx, "x/2"))
		if names := must(files.List(ctx, "x/")); !slices.Equal(names, []string{"x/1", "x/2"}) || string(must(io.ReadAll(got))) != large || got.Close() != nil {
			t.Errorf("%s: it lists %v, or a file is not as it was put", name, names)
		}
		if err := bus.Delete(ctx, "a"); err != nil || len(must(files.List(ctx, ""))) > 0 {
			t.Errorf("%s: the files outlast their swarm (%v)", name, err)
		}
	}
}

func TestAFileThatLostAChunkIsNotListed(t *testing.T) {
	bus := leading(t, listening(t, asItIs), "a")
	ctx, files, js := t.Context(), bus.Files("a"), bus.engine.js
	large := strings.Repeat("0123456789", chunkSize/4)
	if err := files.Put(ctx, "old", strings.NewReader(large)); err != nil {
		t.Fatal(err)
	}
	// The store now refuses chunks, and takes the entry that would name them.
	before := must(js.Stream(ctx, files.stream())).CachedInfo()
	before.Config.MaxMsgSize = 1 << 10
	must(js.UpdateStream(ctx, before.Config))
	for _, name := range []string{"old", "new"} {
		if files.Put(ctx, name, strings.NewReader(large[:2<<10])) == nil {
			t.Fatalf("%s was stored", name)
		}
	}
	if names := must(files.List(ctx, "")); !slices.Equal(names, []string{"old"}) {
		t.Errorf("it lists %v", names)
	}
	if got, err := must(js.ObjectStore(ctx, files.bucket)).GetString(ctx, "old"); got != large {
		t.Errorf("NATS's own client reads %d bytes of %d (%v)", len(got), len(large), err)
	}
	if err := files.Delete(ctx, "old"); err != nil || must(js.Stream(ctx, files.stream())).CachedInfo().State.Msgs > 0 {
		t.Errorf("the store is not empty (%v)", err)
	}
}

func TestActivityThatIsSentAgainIsStoredOnce(t *testing.T) {
	bus := leading(t, listening(t, asItIs), "a")
	activity := must(bus.Activity(t.Context(), "a"))
	for range 2 {
		if err := publishAll(t.Context(), bus.engine.js, activity.prefix+"x", "batch", [][]byte{{1}, {2}}); err != nil {
			t.Fatal(err)
		}
	}
	if end := must(activity.End(t.Context())); end != 2 {
		t.Errorf("it has %d entries, want 2", end)
	}
}

func TestACopyOfTheActiveDataFolderIsRefused(t *testing.T) {
	c := listening(t, asItIs)
	holder := leading(t, c, "a")
	twin := must(Connect(t.Context(), c, t.TempDir(), slog.New(slog.DiscardHandler)))
	defer twin.Close()
	if err := twin.Lead(t.Context(), "a", "another machine", func(string) {}); err == nil || !strings.Contains(err.Error(), "a copy of this data folder") || !holder.Leading() {
		t.Errorf("got %v, and the holder leads: %v", err, holder.Leading())
	}
}

func TestAFullServerIsNamedAsTheCause(t *testing.T) {
	bus := leading(t, listening(t, func(o *server.Options) { o.JetStreamMaxStore = maxActivity + 1<<20 }), "a")
	must(bus.Activity(t.Context(), "a"))
	if _, err := bus.Activity(t.Context(), "b"); !errors.Is(err, errNoRoom) {
		t.Errorf("got %v, want %v", err, errNoRoom)
	}
}

func TestAChunkWaitsForItsSubjectToBeKnown(t *testing.T) {
	conn := leading(t, listening(t, asItIs), "a").engine.conn
	late := time.AfterFunc(2*tryPause, func() { must(conn.Subscribe("chunks", func(m *nats.Msg) { _ = m.Respond(m.Data) })) })
	defer late.Stop()
	if reply, err := (&engine{conn: conn}).deliver(t.Context(), "chunks", []byte("x")); err != nil || string(reply.Data) != "x" {
		t.Errorf("got %v, %v", reply, err)
	}
}
