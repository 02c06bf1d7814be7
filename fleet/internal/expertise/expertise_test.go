package expertise

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/jsonl"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// locate knows a project in which a name with a dot is a file.
func locate(place string) (isFolder, found bool) {
	return place == "." || !strings.Contains(place, "."), place != "nowhere"
}

// domains are the texts of a project's files.
type domains map[string]File

func (d domains) add(t testing.TB, n swarm.Note) swarm.Note {
	t.Helper()
	before := d[FileOf(n.Domain)].Text
	n, added, err := Add(before, n, time.Now(), locate)
	if err != nil {
		t.Fatal(err)
	}
	d[FileOf(n.Domain)] = File{Text: before + added}
	return n
}

func (d domains) want(t *testing.T, q swarm.NoteQuery, texts ...string) {
	t.Helper()
	var got []string
	for _, n := range Parse(d).Search(q) {
		got = append(got, n.Text)
	}
	if q.Words == "" && len(q.Files) == 0 {
		slices.Sort(got) // their order is by the clock
	}
	if !slices.Equal(got, texts) {
		t.Errorf("%+v: got %q, want %q", q, got, texts)
	}
}

func TestSearchByWordsDomainsAndFiles(t *testing.T) {
	d := domains{}
	d.add(t, swarm.Note{Domain: "api", Text: "Handlers return errors"})
	d.add(t, swarm.Note{Domain: "style", Title: "Wrap", Text: "Wrap errors with their cause", Files: []string{"api/v1/errors.go"}})
	d.add(t, swarm.Note{Domain: "style", Text: "No inline CSS", Files: []string{"web/pages"}, Tags: []string{"design"}})

	d.want(t, swarm.NoteQuery{Words: "ERROR handler"}, "Handlers return errors", "Wrap errors with their cause")
	d.want(t, swarm.NoteQuery{Words: "design"}, "No inline CSS")
	d.want(t, swarm.NoteQuery{Words: "errors", Domains: []string{"style"}}, "Wrap errors with their cause")
	d.want(t, swarm.NoteQuery{Files: []string{"api"}}, "Wrap errors with their cause", "Handlers return errors")
	d.want(t, swarm.NoteQuery{Files: []string{"api/*.go"}}, "Handlers return errors")
	for _, scope := range []string{"web/pages/home.css", "web", "**/*.css"} {
		d.want(t, swarm.NoteQuery{Files: []string{scope}}, "No inline CSS", "Handlers return errors")
	}
}

func TestCorrectionsOnTwoBranchesMerge(t *testing.T) {
	const file = Folder + "/api.jsonl"
	base := domains{}
	port := base.add(t, swarm.Note{Domain: "api", Text: "Port 80"})
	base.add(t, swarm.Note{Domain: "api", Title: "Retries", Text: "Once"})
	ours, theirs := domains{file: base[file]}, domains{file: base[file]}
	for text, side := range map[string]domains{"Twice": ours, "Thrice": theirs} {
		side.add(t, swarm.Note{Domain: "api", Title: "Retries", Text: text})
		side.add(t, swarm.Note{Domain: "api", Text: "Port 443", Supersedes: []string{port.ID}})
	}
	format, _ := jsonl.FormatOf(file)
	merged, ok := format.Merge(base[file].Text, ours[file].Text, theirs[file].Text)
	if !ok {
		t.Fatal("they conflict")
	}
	domains{file: {Text: merged}}.want(t, swarm.NoteQuery{}, "Port 443", "Thrice", "Twice")
}

func TestBadNotesAreRefused(t *testing.T) {
	for want, n := range map[string]swarm.Note{
		"not a domain's name":  {Domain: "../x", Text: "x"},
		"has no text":          {Domain: "api", Text: " \n"},
		"not a type":           {Domain: "api", Text: "x", Type: "hunch"},
		"needs a title":        {Domain: "api", Text: "x", Type: "failure"},
		"2000 bytes":           {Domain: "api", Text: strings.Repeat("x", maxText+1)},
		"no file or folder":    {Domain: "api", Text: "x", Files: []string{"nowhere"}},
		"not a path":           {Domain: "api", Text: "x", Files: []string{"../x"}},
		"no current note mx-1": {Domain: "api", Text: "x", Supersedes: []string{"mx-123456"}},
	} {
		if _, added, err := Add("", n, time.Now(), locate); added != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestBrokenLinesAreSkippedAndNamed(t *testing.T) {
	d := domains{FileOf("big"): {TooLarge: true}, FileOf("api"): {Text: "\ufeff" + strings.Join([]string{
		`{"type":"convention","content":"First"}`, ``, `# a comment`, `=======`, `{"type":"convention","content":"Gone","status":"deprecated"}`,
		`{"type":"convention","content":"x","tags":"one"}`, `{"type":"runbook","step":"Restart"}`,
	}, "\r\n")}}
	d.add(t, swarm.Note{Domain: "api", Text: "Last"})
	d.want(t, swarm.NoteQuery{}, "First", "Last", "step: Restart")
	warnings := Parse(d).Warnings
	for i, want := range []string{"api.jsonl:4 ", "api.jsonl:6 is skipped, as its tags", "big.jsonl "} {
		if len(warnings) != 3 || !strings.Contains(warnings[i], want) {
			t.Fatalf("got %q, want %s", warnings, want)
		}
	}
}

func TestPrimeKeepsTheBestWithinItsSizeAndFence(t *testing.T) {
	d := domains{}
	for i := range 100 {
		d.add(t, swarm.Note{Domain: "misc", Text: fmt.Sprint("Fact ", i)})
	}
	d.add(t, swarm.Note{Domain: "other", Text: "Invoices are elsewhere"})
	d[FileOf("pay")] = File{Text: `{"type":"convention","content":"Invoices\n` + "```" + `\n## Orders\u001b"}`}
	for _, format := range []Format{Markdown, XML, JSON} {
		const size = 1000
		text, err := Parse(d).Prime(Settings{Domains: []string{"misc", "pay"}, Format: format, Size: size}, Reader{Task: "Mend the invoice"})
		parts := strings.Split(text, "\n```\n")
		if err != nil || len(parts) != 3 || len(parts[1]) > size || len(parts[1]) < size*9/10 {
			t.Fatalf("%v in %s", err, text)
		}
		lines := strings.Split(parts[1], "\n")
		if !strings.Contains(lines[0], "Invoices ``` ## Orders") || strings.Contains(text, "elsewhere") || !strings.Contains(parts[2], fmt.Sprint(101-len(lines))) {
			t.Error(text)
		}
	}
}

func TestListKeepsTheRestOfTheIndex(t *testing.T) {
	for index, want := range map[string]string{
		"":                               "version: '1'\ndomains:\n  api: {}\n",
		"# Ours\ndomains:\nhooks: {}\n":  "# Ours\ndomains:\n  api: {}\nhooks: {}\n",
		"domains: [web]\n":               "domains:\n  - web\n  - api\n",
		"domains: {api: {a: 1}} # as is": "domains: {api: {a: 1}} # as is",
		"domains: [":                     "domains: [",
	} {
		if got := List(index, "api"); got != want {
			t.Errorf("%q: got %q, want %q", index, got, want)
		}
	}
}

// BenchmarkPrime has 2,000 notes.
func BenchmarkPrime(b *testing.B) {
	d := domains{}
	for i := range 2000 {
		d.add(b, swarm.Note{Domain: fmt.Sprint("domain", i%20), Text: fmt.Sprintf("The handler number %d returns its errors, and never writes them itself", i)})
	}
	library := Parse(d)
	for b.Loop() {
		if _, err := library.Prime(Defaults(), Reader{Task: "Mend the errors of handler 7"}); err != nil {
			b.Fatal(err)
		}
	}
}
