package answer

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzAnswer(f *testing.F) {
	f.Add(`{"n": 1, "why": "it is <so>"}`)
	f.Add("Here:\n```json\n{\"n\": 2}\n```\nDone.")
	f.Add(`{"n": "one"}`)
	schema, err := Compile([]byte(`{"type": "object", "required": ["n"], "properties": {"n": {"type": "number"}}}`))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := schema.Parse(text)
		if err != nil || !utf8.ValidString(text) {
			return
		}
		var fields map[string]any
		err = json.Unmarshal(value, &fields)
		if _, isNumber := fields["n"].(float64); err != nil || !isNumber {
			t.Fatalf("%s does not fit the schema (%v)", value, err)
		}
		for _, form := range []string{string(value), strings.ReplaceAll(text, "\n", "\r\n"), "\ufeffHere:\n```\n" + string(value) + "\n```"} {
			if again, err := schema.Parse(form); err != nil || string(again) != string(value) {
				t.Errorf("%q gave %s (%v), want %s", form, again, err, value)
			}
		}
	})
}
