package telegram

import (
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

// Telegram refuses a message that is blank or too long, or has an entity outside it.
func FuzzMessages(f *testing.F) {
	f.Add("Run /stop, or see a/b. 😀\r\n", uint16(1))
	f.Add("😀 /a", uint16(1500))
	f.Fuzz(func(t *testing.T, piece string, times uint16) {
		if !utf8.ValidString(piece) { // it came as JSON
			return
		}
		text := strings.Repeat(piece, min(int(times), 3*maxText/(len(piece)+1)))
		parts := split(text)
		if dense := func(s string) string { return strings.Join(strings.Fields(s), "") }; len(parts) <= maxParts && dense(strings.Join(parts, "")) != dense(text) {
			t.Errorf("the parts are %q", parts)
		}
		for _, part := range parts {
			message := plain(part)
			shown := utf16.Encode([]rune(message.Text))
			if strings.TrimSpace(message.Text) == "" || len(shown) > maxText || len(message.Entities) > maxEntities {
				t.Fatalf("Telegram would refuse %+v", message)
			}
			for _, e := range message.Entities {
				if e.Offset+e.Length > len(shown) || e.Type == "code" && shown[e.Offset] != '/' {
					t.Errorf("%+v is not on a command in %q", e, message.Text)
				}
			}
		}
	})
}
