package natsbus

import (
	"bytes"
	"cmp"
	"slices"
	"testing"
)

func TestAppendAllKeepsOrderAndShutsOutASecondWriter(t *testing.T) {
	j := must(open(t, t.TempDir()).Journal(t.Context(), "shop"))
	three := []Entry{{Subject: "a", Data: []byte("1")}, {Subject: "b", Data: []byte("2")}, {Subject: "c", Data: []byte("3")}}
	if err := j.AppendAll(0, three); err != nil {
		t.Fatal(err)
	}
	// This writer is one behind, so its second entry would have the right number.
	if err := j.AppendAll(2, three); err == nil {
		t.Error("a writer who had missed an entry was let in")
	}
	if err := j.Append(3, "d", []byte("4")); err != nil {
		t.Fatal(err)
	}
	var got []string
	for entry, err := range j.After(t.Context(), 0, ">", false) {
		got = append(got, must(entry, err).Subject+string(entry.Data))
	}
	if want := []string{"a1", "b2", "c3", "d4"}; !slices.Equal(got, want) {
		t.Errorf("the journal has %v, want %v", got, want)
	}
}

func TestAnEntryIsRestoredWithoutTheOneThatItNames(t *testing.T) {
	from, to := open(t, t.TempDir()), open(t, t.TempDir())
	j := must(from.Journal(t.Context(), "shop"))
	var snapshot bytes.Buffer
	if err := cmp.Or(
		j.AppendAll(0, []Entry{{Subject: "a", Data: []byte("1")}, {Subject: "b", Data: []byte("2")}}),
		j.Remove(t.Context(), 1),
		from.Snapshot(t.Context(), j.name, &snapshot),
		to.Restore(t.Context(), &snapshot),
	); err != nil {
		t.Fatal(err)
	}
	if entry, err := must(to.Journal(t.Context(), "shop")).Get(t.Context(), 2); err != nil || string(entry.Data) != "2" {
		t.Errorf("got %q, %v; want the second entry", entry.Data, err)
	}
}
