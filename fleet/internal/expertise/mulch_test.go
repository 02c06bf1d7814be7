package expertise

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestTheRealMulchSharesTheFiles(t *testing.T) {
	if _, err := exec.LookPath("ml"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs ml, of the npm package @os-eco/mulch-cli")
	}
	dir := t.TempDir()
	checkout, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer checkout.Close()
	run := func(script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}

	run("git init -q; mkdir api; touch api/a.go")
	for typ, k := range kinds {
		for _, text := range []string{"first ", "our "} { // the second supersedes one that has a title
			n := swarm.Note{Domain: "ours", Type: typ, Text: text + typ, Files: []string{"api/a.go"}, Tags: []string{"tag"}}
			if k.title != "" {
				n.Title = "A title"
			}
			if _, err := Record(checkout, n, time.Now()); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := checkout.WriteFile(Index, []byte(List("", "ours")), 0o600); err != nil {
		t.Fatal(err)
	}
	primed := run("ml validate; ml prime --files api/a.go --full")
	run(`ml record theirs 'their convention' --type convention
		ml record theirs --type pattern --name N --description 'their pattern' --files api/a.go
		ml record theirs --type reference --name N --description 'their reference'
		ml record theirs --type guide --name N --description 'their guide' --dir-anchor api
		ml record theirs --type decision --title T --rationale 'their decision'
		ml record theirs --type failure --description D --resolution 'their failure'`)

	library, err := Read(checkout.FS())
	if err != nil || len(library.Warnings) > 0 {
		t.Fatal(err, library.Warnings)
	}
	for typ := range kinds {
		if !strings.Contains(primed, "our "+typ) {
			t.Errorf("mulch lacks our %s:\n%s", typ, primed)
		}
		found := library.Search(swarm.NoteQuery{Words: typ, Domains: []string{"theirs"}, Files: []string{"api"}})
		if len(found) != 1 || found[0].Text != "their "+typ {
			t.Errorf("for mulch's %s: %+v", typ, found)
		}
	}
	if found := library.Search(swarm.NoteQuery{Words: "pattern guide", Files: []string{"web"}}); len(found) > 0 {
		t.Errorf("for other files: %+v", found)
	}
}
