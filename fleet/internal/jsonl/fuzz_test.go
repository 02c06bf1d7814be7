package jsonl

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// has reports whether a file has a line, however its JSON is spelt. It does not use parse.
func has(file, wanted string) bool {
	value := func(line string) (v any) {
		decoder := json.NewDecoder(strings.NewReader(line))
		if decoder.UseNumber(); !json.Valid([]byte(line)) || !utf8.ValidString(line) || decoder.Decode(&v) != nil {
			return []byte(line)
		}
		return v
	}
	for _, line := range Lines(file) {
		if reflect.DeepEqual(value(line), value(wanted)) {
			return true
		}
	}
	return false
}

func FuzzMerge(f *testing.F) {
	f.Add(`{"id":"a"}`, `{"id":"a"}`+"\n"+`{"id":"b"}`, `{ "id": "a" }`+"\r\n"+`{"id":"c"}`, false)
	f.Add(`{"id":"a","v":1}`, `{"id":"a","v":1}`+"\n"+`{"id":"a","v":2}`, "\ufeff"+`{"id":"a","v":3}`+"\n{broken", true)
	f.Add(`{"id":"a"}`, `{"id":"a"}]more`, `{"id":"a"}`, false)
	f.Add("{\"a\":\"\xe9\"}", "{\"a\":\"\xe9\"}", "{\"a\":\"\xe8\"}", false)
	f.Fuzz(func(t *testing.T, base, ours, theirs string, twins bool) {
		merged, ok := Format{twins: twins}.Merge(base, ours, theirs)
		for _, file := range []string{base, ours, theirs, merged} {
			for _, line := range Lines(file) {
				inBase, in := has(base, line), []bool{has(ours, line), has(theirs, line)}
				if want := !slices.Contains(in, false) || !inBase && slices.Contains(in, true); ok && has(merged, line) != want {
					t.Fatalf("%q is there: %v, in %q", line, !want, merged)
				}
				if inBase && !in[0] && Keeps(base, ours) {
					t.Fatalf("%q is gone, and counts as kept", line)
				}
			}
		}
	})
}
