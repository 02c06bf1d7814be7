package natsbus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, dir string) *Bus {
	bus := must(Open(dir, slog.New(slog.NewTextHandler(t.Output(), nil)), func(int64) error { return nil }))
	t.Cleanup(bus.Close)
	return bus
}

// fill appends entries written as "subject=data".
func fill(t *testing.T, j *Journal, entries ...string) {
	t.Helper()
	seq := must(j.End(t.Context()))
	for i, entry := range entries {
		subject, data, _ := strings.Cut(entry, "=")
		if err := j.Append(seq+uint64(i), subject, []byte(data)); err != nil {
			t.Fatal(err)
		}
	}
}

func load(t *testing.T, j *Journal, filter string) (entries []string, end uint64) {
	end = must(j.Load(t.Context(), filter, func(e Entry) error {
		entries = append(entries, e.Subject+"="+string(e.Data))
		return nil
	}))
	return entries, end
}

// Power loss cannot be staged here, so this holds the setting that G1 rests on.
func TestJournalsAreSyncedAndNoPortIsOpen(t *testing.T) {
	bus := open(t, t.TempDir())
	cfg := must(bus.engine.handle(t.Context(), must(bus.Journal(t.Context(), "a")).name)).CachedInfo().Config
	if !bus.engine.server.JetStreamConfig().SyncAlways || cfg.PersistMode != 0 {
		t.Error("a journal's writes are acknowledged before they are synced")
	}
	if cfg.MaxAge != 0 || cfg.MaxBytes > 0 || cfg.MaxMsgs > 0 || cfg.MaxMsgsPerSubject > 0 {
		t.Errorf("a journal has a limit that would delete state: %+v", cfg)
	}
	if addr := bus.engine.server.Addr(); addr != nil {
		t.Errorf("the server listens on %v", addr)
	}
}

func TestLoadGivesEachSubjectsLastEntryAfterReopening(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	fill(t, must(first.Journal(t.Context(), "a")), "run.1=old", "run.2=only", "run.1=new", "text.1=prompt")
	fill(t, must(first.Journal(t.Context(), "b")), "run.1=b's")
	first.Close()

	entries, end := load(t, must(open(t, dir).Journal(t.Context(), "a")), "run.*")
	if want := []string{"run.2=only", "run.1=new"}; !slices.Equal(entries, want) || end != 4 {
		t.Errorf("loaded %q to %d, want %q to 4", entries, end, want)
	}
}

func TestLoadTakesMoreThanTheConnectionBuffers(t *testing.T) {
	j := must(open(t, t.TempDir()).Journal(t.Context(), "a"))
	const count = 12
	for i := range count {
		fill(t, j, fmt.Sprintf("mail.%d=%s", i, strings.Repeat("x", 7<<20)))
	}
	if entries, _ := load(t, j, ">"); len(entries) != count {
		t.Errorf("loaded %d entries, want %d", len(entries), count)
	}
	if err := j.Append(count, "mail.big", make([]byte, maxPayload+1)); swarm.CodeOf(err) != swarm.TooLarge {
		t.Errorf("appending past the limit: %v", err)
	}
}

func TestASecondWriterIsShutOut(t *testing.T) {
	j := must(open(t, t.TempDir()).Journal(t.Context(), "a"))
	fill(t, j, "run.1=first")
	if j.Append(0, "run.1", []byte("stale")) == nil {
		t.Error("an append that expected an empty journal was taken")
	}
}

func TestAfterFollowsInOrder(t *testing.T) {
	activity := must(open(t, t.TempDir()).Activity(t.Context(), "a"))
	const count = 300
	go func() {
		for i := range count {
			if err := errors.Join(
				activity.Append(t.Context(), "other", []byte("no")),
				activity.Append(t.Context(), "mine", fmt.Append(nil, i)),
			); err != nil && t.Context().Err() == nil {
				t.Error(err)
			}
		}
	}()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	next := 0
	for entry, err := range activity.After(ctx, 0, "mine", true) {
		if next == count && errors.Is(err, context.Canceled) {
			break
		}
		if err != nil || string(entry.Data) != fmt.Sprint(next) {
			t.Fatalf("entry %d is %q, %v", next, entry.Data, err)
		}
		if next++; next == count {
			cancel()
		}
	}
	for entry, err := range activity.After(t.Context(), math.MaxUint64, ">", false) {
		t.Errorf("past the last possible entry: %v, %v", entry, err)
	}
}

func TestDeleteLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	bus := open(t, dir)
	fill(t, must(bus.Journal(t.Context(), "gone")), "run.1=x")
	must(bus.Activity(t.Context(), "gone"))
	for range 2 {
		if err := bus.Delete(t.Context(), "gone"); err != nil {
			t.Fatal(err)
		}
	}
	for _, kind := range []string{"journal", "activity"} {
		if _, err := os.Stat(filepath.Join(dir, "jetstream", "$G", "streams", streamName("gone", kind))); err == nil {
			t.Errorf("the %s is still on disk", kind)
		}
	}
	if entries, end := load(t, must(bus.Journal(t.Context(), "gone")), ">"); len(entries) > 0 || end != 0 {
		t.Errorf("a new journal of that name has %q", entries)
	}
}

func TestASwarmIDCannotBeAWildcard(t *testing.T) {
	bus := open(t, t.TempDir())
	for _, id := range []string{"*", ">", "a.journal", ""} {
		if _, err := bus.Journal(t.Context(), id); swarm.CodeOf(err) != swarm.Invalid {
			t.Errorf("Journal(%q): %v", id, err)
		}
	}
}

func TestAPurgeLastsAndNoNumberIsUsedAgain(t *testing.T) {
	dir := t.TempDir()
	bus := open(t, dir)
	j := must(bus.Journal(t.Context(), "a"))
	fill(t, j, "run.a=1", "run.b=2", "run.a=3", "note=4", "run.a=5", "note=6")
	if err := errors.Join(j.Purge(t.Context(), "run.b", 0), j.Purge(t.Context(), "*.a", 5), j.Purge(t.Context(), "*.a", 5), j.Remove(t.Context(), 6)); err != nil {
		t.Fatal(err)
	}
	bus.Close()

	j = must(open(t, dir).Journal(t.Context(), "a"))
	if entries, end := load(t, j, ">"); !slices.Equal(entries, []string{"run.b=2", "note=4", "run.a=5"}) || end != 6 {
		t.Errorf("left: %v, to %d", entries, end)
	}
	if _, err := j.Get(t.Context(), 3); swarm.CodeOf(err) != swarm.Gone {
		t.Errorf("reading a purged entry: %v", err)
	}
}

func TestScansAtOnceEachShowAllThatFollowsInOrder(t *testing.T) {
	bus := must(OpenToRestore(t.TempDir(), slog.New(slog.DiscardHandler))) // which does not wait for the disk
	t.Cleanup(bus.Close)
	j := must(bus.Journal(t.Context(), "a"))
	const from, count = 7, 2*batchEntries + 500
	var want []uint64
	for seq := uint64(1); seq <= count; seq++ {
		kind, size := []string{"record", "text", "purged"}[seq%3], 10
		if seq%1000 == 0 {
			size = batchBytes
		}
		if err := j.Append(seq-1, fmt.Sprint(kind, ".", seq), make([]byte, size)); err != nil {
			t.Fatal(err)
		}
		if kind == "record" && seq > from {
			want = append(want, seq)
		}
	}
	if err := j.Purge(t.Context(), "purged.*", count+1); err != nil {
		t.Fatal(err)
	}
	var scans sync.WaitGroup
	for range 2 * bulkReads {
		j := must(bus.Journal(t.Context(), "a"))
		scans.Go(func() {
			var got []uint64
			err := j.Scan(t.Context(), from, "record.>", func(e Entry) error { got = append(got, e.Seq); return nil })
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("a scan showed %d entries of %d, or not in order: %v", len(got), len(want), err)
			}
		})
	}
	scans.Wait()
}
