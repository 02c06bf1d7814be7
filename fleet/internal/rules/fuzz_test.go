package rules

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
)

func FuzzScope(f *testing.F) {
	f.Add("api\ndocs/*.md", "api/{a,b}/*.go\n./docs/a.md", "api/b/c.go")
	f.Add("app/[id]", "app/[id]/**", "app/i/page.tsx")
	f.Add("**/testdata", "a/testdata/b", "a/testdata/b/c")
	f.Add("{a", "{a/x,secrets}", "secrets/key")
	f.Fuzz(func(t *testing.T, own, asked, file string) {
		parent, parentErr := ParseScope(strings.Split(own, "\n"))
		wish, wishErr := ParseScope(strings.Split(asked, "\n"))
		if parentErr != nil || wishErr != nil || !fs.ValidPath(file) {
			return
		}
		if again, err := ParseScope(parent); len(parent) == 0 || err != nil || !slices.Equal(again, parent) {
			t.Errorf("it was read as %q, and then as %q (%v)", parent, again, err)
		}
		if child, err := parent.Narrow(wish); err == nil && child.Allows(file) && !parent.Allows(file) {
			t.Errorf("the child %q may change what its parent %q may not", child, parent)
		}
	})
}

func TestBracesCannotMakeAMatchEndless(t *testing.T) {
	endless := strings.Repeat("{a,a}", 60)
	if _, err := ParseScope([]string{endless}); err == nil || (Scope{endless}).Allows(strings.Repeat("a", 59)+"b") {
		t.Error("it is taken")
	}
	if scope, err := ParseScope([]string{"{api,cmd,fleet}/**/*.{go,md}", "{{cookiecutter.name}}/a,b"}); err != nil || !scope.Allows("cmd/ov/main.go") {
		t.Errorf("got %q (%v)", scope, err)
	}
}
