package merge

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// An edit puts lines in the place of the base's lines [from, to).
type edit struct {
	from, to int
	lines    []string // each with its line ending
}

func (e edit) same(other edit) bool {
	return e.from == other.from && e.to == other.to && slices.Equal(e.lines, other.lines)
}

// crosses reports whether two edits are of a common line, or one is inside the other.
func (e edit) crosses(other edit) bool { return e.from < other.to && other.from < e.to }

// text has a line ending at both ends, so that it is found only as whole lines.
func (e edit) text() string { return "\n" + strings.TrimSuffix(strings.Join(e.lines, ""), "\n") + "\n" }

func (e edit) insertion() bool { return e.from == e.to }

// within reports whether both are insertions at one place, and the other has all of this one's lines in a row.
func (e edit) within(other edit) bool {
	return e.insertion() && other.insertion() && e.from == other.from && strings.Contains(other.text(), e.text())
}

// repeats reports whether both add an item, such as an import, that would then be there twice.
// To keep it once is no safer: it may be the heading or annotation of two things.
func (e edit) repeats(other edit) bool {
	items := setOf(outermost(other.lines))
	return slices.ContainsFunc(outermost(e.lines), func(line string) bool { return items[strings.TrimSpace(line)] })
}

// outermost returns those of the lines with a word in them that are indented least.
func outermost(lines []string) (outer []string) {
	least := math.MaxInt
	for _, line := range lines {
		switch indent := len(line) - len(strings.TrimLeft(line, " \t")); {
		case !word().MatchString(line) || indent > least:
		case indent < least:
			least, outer = indent, []string{line}
		default:
			outer = append(outer, line)
		}
	}
	return outer
}

// mergeLines applies both sides' edits, so that every line that either added is
// there and every line that either removed is gone. Where they cross or repeat each other
// it reports false, unless the file is a union: a set of lines that do not depend on each other.
func mergeLines(base []string, ours, theirs []edit, union bool) (_ string, ok bool) {
	ours = slices.Clone(ours)
	var all []edit
	near := ours
	for _, their := range theirs {
		for len(near) > 0 && near[0].to < their.from {
			near = near[1:]
		}
		for i := 0; i < len(near) && near[i].from <= their.to; i++ {
			switch our := &near[i]; {
			case our.same(their), their.within(*our):
				their.lines = nil
			case our.within(their):
				our.lines = nil
			case union:
				their.lines = without(their.lines, our.lines)
			case our.crosses(their), our.repeats(their):
				return "", false
			}
		}
		all = append(all, their)
	}
	all = append(ours, all...)
	// At one place, what was put before a line goes before what took its place.
	slices.SortStableFunc(all, func(a, b edit) int { return cmp.Or(a.from-b.from, a.to-b.to) })

	var merged []string
	next := 0
	for _, e := range all {
		merged = append(append(merged, base[next:max(next, e.from)]...), e.lines...)
		next = max(next, e.to)
	}
	return join(append(merged, base[next:]...)), true
}

// without returns the lines that others lacks, and the blank ones.
func without(lines, others []string) []string {
	have := setOf(others)
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return have[strings.TrimSpace(line)] })
}

// setOf returns the lines that are not blank, less the space around them.
func setOf(lines []string) map[string]bool {
	set := map[string]bool{}
	for _, line := range lines {
		set[strings.TrimSpace(line)] = true
	}
	delete(set, "")
	return set
}

// join ends a line that was one side's last and had no ending, as the file's others end.
func join(lines []string) string {
	ending := "\n"
	if slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, "\r\n") }) {
		ending = "\r\n"
	}
	var text strings.Builder
	for i, line := range lines {
		if text.WriteString(line); i < len(lines)-1 && !strings.HasSuffix(line, "\n") {
			text.WriteString(ending)
		}
	}
	return text.String()
}

func split(text string) []string { return slices.Collect(strings.Lines(text)) }
