// Package jsonl reads and merges the files in which mulch, canopy, seeds and
// beads keep their records: one JSON object a line, each with an id.
package jsonl

import (
	"iter"
	"strings"
)

// Lines yields those that are not blank, with their numbers, less the space around them.
func Lines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
			number++
			if line = strings.TrimSpace(line); line != "" && !yield(number, line) {
				return
			}
		}
	}
}
