package telegram

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
)

const (
	// maxText is the length of a message. Counted in UTF-16 units, it fits however Telegram counts.
	maxText = 4096
	// maxParts bounds the messages of one text, each of which takes a second.
	maxParts = 10
	// maxEntities is how many of a message's Telegram heeds.
	maxEntities = 100
)

// commandLike is what an app would send to the bot at a touch.
var commandLike = regexp.MustCompile(`(?:^|[^\w/])(/\w[\w@/.-]*)`)

// plain returns a message that is only text. It has no parse mode, and no previews, for which
// Telegram would fetch whatever address an agent wrote. What looks like a command is set as code.
func plain(text string) request {
	in := request{Text: clip(strings.Map(visible, text), maxText), Previews: previews{Off: true}}
	found := commandLike.FindAllStringSubmatchIndex(in.Text, maxEntities+1)
	if len(found) > maxEntities {
		in.Entities = []entity{{"pre", 0, units(in.Text)}}
		return in
	}
	for _, at := range found {
		in.Entities = append(in.Entities, entity{"code", units(in.Text[:at[2]]), at[3] - at[2]})
	}
	return in
}

// visible replaces the characters that would hide text, or show it in another order than it has.
func visible(r rune) rune {
	switch {
	case r == '\r':
		return -1
	case unicode.IsControl(r) && r != '\n' && r != '\t', r >= '\u202a' && unicode.Is(unicode.Bidi_Control, r):
		return unicode.ReplacementChar
	}
	return r
}

// split cuts a text into messages, at the ends of lines or words where it can. Telegram refuses a blank one.
func split(text string) (parts []string) {
	for text = strings.TrimSpace(text); text != ""; {
		if len(parts) == maxParts {
			return append(parts, "The rest is too long for Telegram. The console has all of it.")
		}
		part := head(text, maxText)
		for _, gap := range []string{"\n", " "} {
			if i := strings.LastIndex(part, gap); len(part) < len(text) && i > len(part)/2 {
				part = part[:i+1]
				break
			}
		}
		if text = text[len(part):]; strings.TrimSpace(part) != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

func units(text string) int { return len(utf16.Encode([]rune(text))) }

// head returns as much of a text as fits in that many UTF-16 units.
func head(text string, room int) string {
	for i, r := range text {
		if room -= utf16.RuneLen(r); room < 0 {
			return text[:i]
		}
	}
	return text
}

func clip(text string, room int) string {
	if head(text, room) == text {
		return text
	}
	return head(text, room-1) + "…"
}
