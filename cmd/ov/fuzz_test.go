package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzSieve(f *testing.F) {
	f.Add([]byte("é\x1b[1;31ma\x1b]52;c;aGk=\a\x1b[?1049;1004h\x1b[6n\u009b\r\n"), uint8(0), true)
	f.Add([]byte("界\x1b[31m\u202e\xe7"), uint8(1), false)
	// Looser than the sieve's own list, but with no string, question, reset or printer in it.
	harmless := regexp.MustCompile(`\x1b(?:[78DEM=>]|[()][0B]|\[[0-9;:?]*[@A-Z` + "`" + `abd-hlmrsu])|[\r\a\x08]`)
	f.Fuzz(func(t *testing.T, output []byte, piece uint8, draws bool) {
		sift := func(size int) string {
			var shown strings.Builder
			s := sieve{to: &terminal{w: &shown}, draws: draws}
			for part := range slices.Chunk(output, size) {
				s.pass(part)
			}
			s.close()
			return shown.String()
		}
		shown := sift(len(output) + 1)
		if inPieces := sift(int(piece) + 1); inPieces != shown {
			t.Errorf("whole it is %q, and in pieces %q", shown, inPieces)
		}
		if draws {
			shown = harmless.ReplaceAllString(shown, "")
		}
		if !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return isControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("%q reaches the terminal", shown)
		}
	})
}
