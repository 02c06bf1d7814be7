package telegram

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSplittingLosesNothingButSpace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", "🐞", " ", "\n", "word "}
	squeeze := strings.NewReplacer(" ", "", "\n", "").Replace
	for range 200 {
		var text string
		for range random.IntN(6) {
			text += strings.Repeat(pieces[random.IntN(len(pieces))], 1<<random.IntN(11)+random.IntN(3))
		}
		text += strings.Repeat(pieces[random.IntN(3)], random.IntN(maxText+2))
		parts := split(text)
		for _, part := range parts {
			if units(part) > maxText || strings.TrimSpace(part) == "" || !utf8.ValidString(part) {
				t.Fatalf("a part has %d units: %.40q", units(part), part)
			}
		}
		equal(t, "the parts make up the text", squeeze(strings.Join(parts, "")) == squeeze(text), true)
	}
	parts := split(strings.Repeat("x", 1<<20))
	equal(t, "the last of a huge text's parts", fmt.Sprint(len(parts), parts[maxParts][:20]), "11The rest is too long")
}

func TestTextStaysText(t *testing.T) {
	in := plain("🐞 <b>touch</b> /reset\r\nhttps://example.com/a and/or \u202eevil\x1b")
	equal(t, "the text", in.Text, "🐞 <b>touch</b> /reset\nhttps://example.com/a and/or \ufffdevil\ufffd")
	equal(t, "the entities", fmt.Sprint(in.Entities), "[{code 12 2} {code 16 6}]")
	equal(t, "past their limit", fmt.Sprint(plain(strings.Repeat("/a ", maxEntities+1)).Entities), "[{pre 0 303}]")
}
