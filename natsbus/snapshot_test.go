package natsbus

import (
	"bytes"
	"crypto/rand"
	"log/slog"
	"reflect"
	"slices"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestSnapshotsKeepEveryStreamWithItsNumbersAndTimes(t *testing.T) {
	ctx, bus, dir := t.Context(), open(t, t.TempDir()), t.TempDir()
	j := must(bus.Journal(ctx, "a"))
	must(bus.Journal(ctx, swarm.Fleet))
	// More than the server sends without an answer, and it does not compress.
	noise := make([]byte, maxPayload*3/4)
	must(rand.Read(noise))
	reversed := slices.Clone(noise)
	slices.Reverse(reversed)
	fill(t, j, "gone=1", "big="+string(noise), "gone=2", "big="+string(reversed), "gone=3")
	if err := j.Purge(ctx, "gone", 6); err != nil {
		t.Fatal(err)
	}

	names := must(bus.Streams(ctx))
	if want := []string{"journal_fleet", "journal_a"}; !slices.Equal(names, want) {
		t.Errorf("streams: got %v, want %v", names, want)
	}
	filling := must(OpenToRestore(dir, slog.New(slog.DiscardHandler)))
	for _, name := range names {
		var snapshot bytes.Buffer
		if err := bus.Snapshot(ctx, name, &snapshot); err != nil {
			t.Error(err)
		}
		if err := filling.Restore(t.Context(), &snapshot); err != nil {
			t.Error(err)
		}
	}
	filling.Close()

	restored := must(open(t, dir).Journal(ctx, "a"))
	for _, seq := range []uint64{2, 4} {
		if !reflect.DeepEqual(must(restored.Get(ctx, seq)), must(j.Get(ctx, seq))) {
			t.Errorf("entry %d differs", seq)
		}
	}
	if err := restored.Append(5, "next", nil); err != nil {
		t.Errorf("the numbers of purged entries are not to be used again: %v", err)
	}
}
