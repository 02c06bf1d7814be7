package canopy

import (
	"fmt"
	"strings"
	"testing"
)

const prompts = `{"id":"1","name":"base","version":2,"sections":[{"name":"a","body":"A"},{"name":"b","body":"B"},{"name":"c","body":"C"}]}
{"id":"1","name":"old-name","version":1,"sections":[{"name":"a","body":"Old"}]}
{"id":"2","name":"trait","version":1,"sections":[{"name":"d","body":"D"},{"name":"a","body":"A2"}]}
{"id":"3","name":"heir","version":1,"extends":"base","mixins":["trait"],"sections":[{"name":"b","body":""},{"name":"d","body":"D2"},{"name":"e","body":"E"}]}
{"id":"4","name":"diamond","version":1,"extends":"heir","mixins":["base"],"sections":[]}
{"id":"5","name":"circle","version":1,"mixins":["circle"],"sections":[]}
{"id":"6","name":"orphan","version":1,"extends":"gone","sections":[]}
<<<<<<< HEAD
`

func TestRender(t *testing.T) {
	large := fmt.Sprintf(`{"id":"7","name":"large","sections":[{"body":%q}]}`, strings.Repeat("x", maxProfile+1))
	all := Parse("\ufeff" + strings.ReplaceAll(prompts, "\n", "\r\n") + large)
	for name, want := range map[string]string{"base": "A B C", "heir": "A2 C D2 E", "diamond": "A C D2 E B"} {
		if got, err := all.Render(name); err != nil || got != strings.ReplaceAll(want, " ", "\n\n") {
			t.Errorf("%s: got %q, %v; want %s", name, got, err, want)
		}
	}
	for name, want := range map[string]string{"circle": "in a circle", "orphan": `no prompt "gone"`, "old-name": "it has base, circle", "large": "64 KiB"} {
		if _, err := all.Render(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
	if len(all.Warnings) != 1 || !strings.HasPrefix(all.Warnings[0], File+":8 ") {
		t.Errorf("warnings: %q", all.Warnings)
	}
}
