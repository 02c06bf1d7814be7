package merge

import (
	"slices"
	"strings"
	"testing"
)

// sideOf reads a script with a line for each of the base's: "=" keeps one, "-" drops it, and any other text is added.
func sideOf(base []string, script string) (edits []edit, file []string) {
	at := 0
	for line := range strings.Lines(script) {
		line = strings.TrimSuffix(line, "\n") + "\n"
		if line == "=\n" && at < len(base) {
			file, at = append(file, base[at]), at+1
			continue
		}
		if len(edits) == 0 || edits[len(edits)-1].to < at {
			edits = append(edits, edit{from: at, to: at})
		}
		if e := &edits[len(edits)-1]; line == "-\n" && at < len(base) {
			at++
			e.to = at
		} else {
			e.lines, file = append(e.lines, line), append(file, line)
		}
	}
	return edits, append(file, base[at:]...)
}

// Unlike in TestNoLineIsLostOrBroughtBack, lines repeat here, as braces and blank ones do.
func FuzzHunks(f *testing.F) {
	f.Add("a\nb\nc\n", "=\nours\n", "=\ntheirs\n=\n-\n", false)
	f.Add("func a() {\n}\n", "=\n=\n\nfunc b() {\n}\n", "=\n=\n\nfunc c() {\n}\n", false)
	f.Add("a\r\nb\r\n", "-\nx\r\ny\r\n", "-\ny\r\n-\n", true)
	f.Fuzz(func(t *testing.T, was, ourScript, theirScript string, union bool) {
		base := split(strings.TrimSuffix(was, "\n") + "\n")
		ourEdits, ours := sideOf(base, ourScript)
		theirEdits, theirs := sideOf(base, theirScript)
		for _, alone := range [][2][]edit{{ourEdits, nil}, {nil, ourEdits}, {ourEdits, ourEdits}} {
			if text, ok := mergeLines(base, alone[0], alone[1], union); !ok || text != strings.Join(ours, "") {
				t.Fatalf("%v and %v gave %q, want %q", alone[0], alone[1], text, ours)
			}
		}
		text, ok := mergeLines(base, ourEdits, theirEdits, union)
		if _, mirrored := mergeLines(base, theirEdits, ourEdits, union); ok != mirrored || union && !ok {
			t.Fatalf("merged: %v, and with the sides swapped: %v", ok, mirrored)
		}
		if !ok {
			return
		}
		// The merge is what neither side removed, and then what they added.
		var due []string
		for i, line := range base {
			if !slices.ContainsFunc(slices.Concat(ourEdits, theirEdits), func(e edit) bool { return e.from <= i && i < e.to }) {
				due = append(due, line)
			}
		}
		for _, e := range slices.Concat(ourEdits, theirEdits) {
			due = append(due, e.lines...)
		}
		if result := split(text); len(result) > len(due) || len(setOf(without(due, result)))+len(setOf(without(result, due))) > 0 {
			t.Errorf("%q and %q gave %q, want the lines %q", ours, theirs, result, due)
		}
	})
}

func FuzzResolvedFile(f *testing.F) {
	f.Add("a\nb\n", "a\nours\nb\n", "a\ntheirs\n", "a\nours\ntheirs\n")
	f.Add("Title\n=======\n", "Title\n=======\nours\n", "theirs\n", "Title\n=======\n")
	f.Fuzz(func(t *testing.T, base, ours, theirs, resolved string) {
		v := versions{base: split(base), ours: split(ours), theirs: split(theirs)}
		const left = "<<<<<<< left by the merger"
		if _, err := v.judge(split(resolved+"\n"+left+"\r\n"), false); err == nil && !strings.Contains(base+ours+theirs, left) {
			t.Error("a conflict marker passed")
		}
		notes, err := v.judge(split(resolved), false)
		if dropped := setOf(without(without(slices.Concat(v.ours, v.theirs), v.base), split(resolved))); len(dropped) > 0 && err == nil && len(notes) == 0 {
			t.Errorf("%v were dropped in silence", dropped)
		}
	})
}
