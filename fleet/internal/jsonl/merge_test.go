package jsonl

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// TestMain fixes the seed, unless -rapid.seed gives another.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "2000")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A model is a file as the text of each id.
type model map[int]string

func (m model) saved(t *rapid.T) string {
	form := rapid.SampledFrom([]string{`{"id":"r%d","text":%q}` + "\n", `{ "text": %[2]q, "id": "r%[1]d" }` + "\r\n\r\n"}).Draw(t, "form")
	var text strings.Builder
	for _, id := range rapid.Permutation(slices.Sorted(maps.Keys(m))).Draw(t, "order") {
		fmt.Fprintf(&text, form, id, m[id])
	}
	return text.String()
}

const ids = 6

// changed adds, edits and deletes some records.
func (m model) changed(t *rapid.T, texts ...string) model {
	next := maps.Clone(m)
	for range rapid.IntRange(0, ids).Draw(t, "changes") {
		id := rapid.IntRange(0, ids-1).Draw(t, "id")
		if next[id] = rapid.SampledFrom(append(texts, "")).Draw(t, "text"); next[id] == "" {
			delete(next, id)
		}
	}
	return next
}

func TestNoRecordIsLostOrBroughtBack(t *testing.T) {
	merged := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		f := Format{twins: rapid.Bool().Draw(t, "twins")}
		base := model{}.changed(t, "base")
		ours, theirs := base.changed(t, "ours", "both"), base.changed(t, "theirs", "both")
		var want []string
		conflict := false
		for id := range ids {
			kept := []string{ours[id]}
			switch {
			case theirs[id] == base[id], theirs[id] == ours[id]:
			case ours[id] == base[id]:
				kept = []string{theirs[id]}
			default:
				kept, conflict = append(kept, theirs[id]), conflict || base[id] != "" || !f.twins
			}
			for _, text := range kept {
				if text != "" {
					want = append(want, fmt.Sprintf(`{"id":"r%d","text":%q}`, id, text))
				}
			}
		}
		slices.Sort(want)
		was, a, b := base.saved(t), ours.saved(t), theirs.saved(t)
		for _, sides := range [][2]string{{a, b}, {b, a}} {
			text, ok := f.Merge(was, sides[0], sides[1])
			if merged[ok]++; ok == conflict {
				t.Fatalf("merged: %v, in %q", ok, text)
			}
			var got []string
			for _, l := range parse(text).lines {
				got = append(got, l.value)
			}
			if slices.Sort(got); ok && !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
	if merged[true] == 0 || merged[false] == 0 {
		t.Errorf("merged and refused: %v", merged)
	}
}

func TestLinesKeepTheirTextAndOrder(t *testing.T) {
	const a, a2, a3, b, c = `{"id":"a"}` + "\n", `{"id":"a", "v":2}` + "\n", `{"id":"a","v":3}` + "\n", `{"id": "b"}` + "\n", `{"id":"c"}` + "\n"
	for name, tt := range map[string]struct{ file, base, ours, theirs, want string }{
		"an edit in its place":   {".seeds/issues.jsonl", a + b, a + b + c, b + a2, a2 + b + c},
		"versions of one id":     {".canopy/prompts.jsonl", a + b + a2, a + b + a2, a + b + a2 + c, a + b + a2 + c},
		"two next versions":      {".canopy/prompts.jsonl", a, a + a2, a + a3, ""},
		"what is not a record":   {".beads/issues.jsonl", "# old\n", "{broken\n", "# old\n{}\n", "{broken\n{}\n"},
		"a twin and an edit":     {".mulch/expertise/api.jsonl", a, a + a2, a3, a2 + a3},
		"as Windows saves it":    {".mulch/archive/api.jsonl", a, "\ufeff" + strings.TrimSpace(a) + "\r\n" + strings.TrimSpace(b), c, strings.ReplaceAll(b+c, "\n", "\r\n")},
		"numbers past a float's": {".seeds/issues.jsonl", `{"id":1,"n":9007199254740992}`, `{"id":1,"n":9007199254740993}`, "", ""},
	} {
		f, known := FormatOf(tt.file)
		if got, ok := f.Merge(tt.base, tt.ours, tt.theirs); !known || got != tt.want || ok != (tt.want != "") {
			t.Errorf("%s: got %q, %v", name, got, ok)
		}
	}
	if _, known := FormatOf("testdata/events.jsonl"); known {
		t.Error("the order of any other file's lines may matter")
	}
}
