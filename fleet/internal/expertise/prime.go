package expertise

import (
	_ "embed"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strings"
	"sync"
	"text/template"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Format is how notes are written for an agent.
type Format string

// The formats, which are those of mulch that Overstory takes.
const (
	Markdown Format = "markdown"
	XML      Format = "xml"
	JSON     Format = "json"
)

// Settings are a swarm's choices.
type Settings struct {
	Enabled bool
	Domains []string // those that agents are told of; none for all
	Format  Format
	Size    int64 // the most bytes of notes that one agent is told
}

// Defaults are off, since even to look for notes would slow the start of every agent.
// Their size is about the 4,000 tokens that mulch allows.
func Defaults() Settings { return Settings{Format: Markdown, Size: 16 << 10} }

// A Reader is an agent that is to be told what the project knows.
type Reader struct {
	Task    string
	Files   []string
	Records swarm.Recording
}

//go:embed prime.md
var primeText string

var prime = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("prime").Funcs(template.FuncMap{"join": strings.Join}).Parse(primeText))
})

// Prime returns the part of an agent's instructions that has its notes: the best of them that fit.
func (l Library) Prime(s Settings, r Reader) (string, error) {
	page := struct {
		Reader
		Domains, Notes []string
		More           int
	}{Reader: r, Domains: s.Domains}
	if len(page.Domains) == 0 {
		page.Domains = labels(l.Domains)
	}
	room := int(s.Size)
	for _, m := range l.rank(swarm.NoteQuery{Words: r.Task, Domains: s.Domains, Files: r.Files}) {
		if len(m.Text) < room { // which spares writing out the many that cannot fit
			if line := s.Format.line(m.Note); len(line) < room {
				page.Notes, room = append(page.Notes, line), room-len(line)-1
				continue
			}
		}
		page.More++
	}
	var text strings.Builder
	err := prime().Execute(&text, page)
	return text.String(), err
}

// line writes a note on one line.
func (f Format) line(n swarm.Note) string {
	brief := struct {
		XMLName xml.Name `json:"-" xml:"note"`
		ID      string   `json:"id" xml:"id,attr"`
		Domain  string   `json:"domain" xml:"domain,attr"`
		Type    string   `json:"type" xml:"type,attr"`
		Title   string   `json:"title,omitempty" xml:"title,attr,omitempty"`
		Files   string   `json:"files,omitempty" xml:"files,attr,omitempty"`
		Text    string   `json:"text" xml:",chardata"`
	}{ID: n.ID, Domain: n.Domain, Type: n.Type, Title: n.Title, Files: strings.Join(n.Files, ", "), Text: n.Text}
	switch f {
	case XML:
		line, _ := xml.Marshal(brief) // it has only strings
		return string(line)
	case JSON:
		line, _ := json.Marshal(brief) // likewise
		return string(line)
	}
	if brief.Title != "" {
		brief.Text = brief.Title + ": " + brief.Text
	}
	if brief.Files != "" {
		brief.Text += " (" + brief.Files + ")"
	}
	return fmt.Sprintf("- [%s %s %s] %s", n.Domain, n.Type, n.ID, brief.Text)
}
