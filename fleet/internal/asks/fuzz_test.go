package asks

import (
	"testing"
	"unicode/utf8"
)

// An ask may become a line of a project's instructions.
func FuzzReview(f *testing.F) {
	f.Add("CHANGES REQUESTED\n- api/a.go:12: please wrap errors with context,\n  e.g. by %w. Thanks!\n> Never log tokens.\n```\nAdd tests.\n```\nKeep functions short.")
	f.Add("\u212aeep functions short and wrap errors.")
	f.Fuzz(func(t *testing.T, review string) {
		found := Split(review)
		for _, ask := range found {
			if ask != OneLine(ask) || len(ask) > maxAsk || len(found) > maxAsks || !utf8.ValidString(ask) {
				t.Errorf("%q, one of %d, is not a short line of text", ask, len(found))
			}
		}
	})
}
