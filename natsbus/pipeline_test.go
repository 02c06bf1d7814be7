package natsbus

import (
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
