package jsonl

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Format is how the records in some files are told apart.
type Format struct {
	glob string
	// twins says that an id is made from a record's name, so two writers may well
	// choose the same one, and that readers take every line. Elsewhere the last
	// line of an id hides the others, and to keep both would lose one.
	twins bool
}

var formats = []Format{
	{glob: ".mulch/*/*.jsonl", twins: true},
	{glob: ".canopy/*.jsonl"},
	{glob: ".seeds/*.jsonl"},
	{glob: ".beads/*.jsonl"},
}

// FormatOf returns that of a repository's file, if it is one of records.
func FormatOf(file string) (Format, bool) {
	for _, f := range formats {
		if matches, _ := path.Match(f.glob, file); matches { // the globs are valid
			return f, true
		}
	}
	return Format{}, false
}

// A line has the same value however its JSON is spelt, since the tools rewrite whole files.
// One with no id, or no JSON, is its own key.
type line struct{ text, key, value string }

// A record is all the lines of one key.
type record []line

func (r record) same(other record) bool {
	return slices.EqualFunc(r, other, func(a, b line) bool { return a.value == b.value })
}

// less returns the lines that other lacks.
func (r record) less(other record) record {
	has := map[string]bool{}
	for _, l := range other {
		has[l.value] = true
	}
	return slices.DeleteFunc(slices.Clone(r), func(l line) bool { return has[l.value] })
}

type file struct {
	lines   []line
	records map[string]record
}

func parse(text string) file {
	f := file{records: map[string]record{}}
	for _, text := range Lines(text) {
		l := line{text, text, text}
		var object map[string]any
		decoder := json.NewDecoder(strings.NewReader(text))
		if decoder.UseNumber(); utf8.ValidString(text) && decoder.Decode(&object) == nil && decoder.InputOffset() == int64(len(text)) {
			value, _ := json.Marshal(object) // it came from JSON
			id, _ := json.Marshal(object["id"])
			if l.key, l.value = string(id), string(value); object["id"] == nil {
				l.key = l.value
			}
		}
		f.lines, f.records[l.key] = append(f.lines, l), append(f.records[l.key], l)
	}
	return f
}

// Keeps reports whether a file still has every line that it had.
func Keeps(before, after string) bool {
	return len(record(parse(before).lines).less(parse(after).lines)) == 0
}

// Merge applies to our file what theirs changes from the base, record by record. Ours keep their
// order, and their new ones follow. It reports false if the sides changed one record in different ways.
func (f Format) Merge(base, ours, theirs string) (_ string, ok bool) {
	was, our, their := parse(base), parse(ours), parse(theirs)
	ending := "\n"
	if strings.Contains(ours, "\r\n") {
		ending = "\r\n"
	}
	var text strings.Builder
	asOurs := map[string]bool{} // by the keys that have been decided
	for i, l := range slices.Concat(our.lines, their.lines) {
		if _, decided := asOurs[l.key]; !decided {
			merged, ok := f.mergeRecord(was.records[l.key], our.records[l.key], their.records[l.key])
			if !ok {
				return "", false
			}
			if asOurs[l.key] = merged.same(our.records[l.key]); !asOurs[l.key] {
				for _, l := range merged {
					text.WriteString(l.text + ending)
				}
			}
		}
		if asOurs[l.key] && i < len(our.lines) {
			text.WriteString(l.text + ending)
		}
	}
	return text.String(), true
}

func (f Format) mergeRecord(base, ours, theirs record) (_ record, ok bool) {
	switch {
	case theirs.same(base), theirs.same(ours):
		return ours, true
	case ours.same(base):
		return theirs, true
	}
	// Twins are records of their own, as long as no line was changed by both sides.
	removed := base.less(theirs)
	return append(ours.less(removed), theirs.less(base).less(ours)...), f.twins && len(removed.less(ours)) == 0
}
