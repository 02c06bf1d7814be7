package tracker

import (
	"fmt"
	"strings"
	"testing"
)

// The shapes are those that bd 0.47.1 prints. The fleet's own tests run sd.
func TestWhatBeadsPrints(t *testing.T) {
	const (
		blocked = `{"id": "shop-fcz", "title": "Blocked", "status": "open", "priority": 0, "issue_type": "bug", "dependency_count": 1}`
		older   = `{"id": "shop-3p9", "title": "Older", "description": "- x", "status": "open", "priority": 2, "issue_type": "task", "labels": ["a", "b"]}`
		newer   = `{"id": "shop-a1", "title": "Newer", "status": "open", "priority": 2, "issue_type": "epic"}`
	)
	tasks, err := beads.tasks("["+blocked+","+newer+","+older+"]", "["+older+","+newer+"]")
	var got []string
	for _, task := range tasks {
		got = append(got, fmt.Sprint(task.Title, task.Labels, Settings{}.Hold(task)))
	}
	if want := "Blocked[]it is blocked or put off; Older[a b]; Newer[]it is an epic"; err != nil || strings.Join(got, "; ") != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if _, err := beads.tasks("Welcome!", "[]"); err == nil {
		t.Error("words were taken for an empty list")
	}
}

func TestAChangeMayLoseNoRecord(t *testing.T) {
	const before = "\ufeff{\"id\": \"a\"}\r\n\r\n{\"id\": \"b\"}\r\n{\"id\": \"a\", \"n\": 2}"
	if err := seeds.checkKept(before, `{"id":"b"}`+"\n"+`{"id":"a","n":3}`); err != nil {
		t.Errorf("rewritten: %v", err)
	}
	if err := seeds.checkKept(before, `{"id":"a"}`); err == nil || !strings.Contains(err.Error(), "line 3 of .seeds/issues.jsonl") {
		t.Errorf("without b: %v", err)
	}
}
