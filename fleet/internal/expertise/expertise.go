// Package expertise reads and writes what agents learn about a project, in the
// files of mulch, and chooses what of it a later agent is told.
package expertise

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/overstory-swarm/overstory/fleet/internal/jsonl"
	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// Folder has a file for each domain.
	Folder = ".mulch/expertise"
	// MaxFile bounds one domain. Mulch itself asks for at most 200 records in one, which is a tenth of it.
	MaxFile = 1 << 20
	// MaxTotal bounds what is held in memory and ranked for each agent.
	MaxTotal = 4 << 20
	// maxText bounds a note's text, and maxLabel each of its other parts, of which a list has maxList.
	maxText, maxLabel, maxList = 2000, 200, 20
	maxWarnings                = 20
)

var validDomain = lazyre.New(`^[a-zA-Z0-9][a-zA-Z0-9_-]{0,62}$`)

// CheckDomain reports whether mulch would take that name for a domain.
func CheckDomain(name string) error {
	if !validDomain().MatchString(name) {
		return swarm.Errorf(swarm.Invalid, "%.80q is not a domain's name", name).WithHint("use up to 63 letters, digits, - and _, like api or testing")
	}
	return nil
}

// FileOf returns the file that holds a domain.
func FileOf(domain string) string { return Folder + "/" + domain + ".jsonl" }

// DomainOf returns the domain that a repository's file holds, or "".
func DomainOf(file string) string {
	if name, ok := strings.CutSuffix(path.Base(file), ".jsonl"); ok && path.Dir(file) == Folder && validDomain().MatchString(name) {
		return name
	}
	return ""
}

// A kind says in which of a record's fields a note's title and text are.
type kind struct {
	title, text string
	files       bool // it may name files; the others have only folders
}

var kinds = map[string]kind{
	"convention": {text: "content"},
	"pattern":    {title: "name", text: "description", files: true},
	"reference":  {title: "name", text: "description", files: true},
	"guide":      {title: "name", text: "description"},
	"decision":   {title: "title", text: "rationale"},
	"failure":    {title: "description", text: "resolution"},
}

// A header is the fields that records of all types have.
type header struct {
	Type           string   `json:"type"`
	Classification string   `json:"classification"`
	RecordedAt     string   `json:"recorded_at"`
	Files          []string `json:"files,omitempty"`
	Folders        []string `json:"dir_anchors,omitempty"`
	Tags           []string `json:"tags,omitempty"`
	Supersedes     []string `json:"supersedes,omitempty"`
	Status         string   `json:"status,omitempty"`
	ID             string   `json:"id"`
}

// A File is the text of one domain.
type File struct {
	Text     string
	TooLarge bool // so it was not read
}

// A Library is a project's notes. It never changes.
type Library struct {
	Domains  []string
	Warnings []string // each names what was skipped, by file and line
	notes    []note
}

type note struct {
	swarm.Note
	folders []string // those of its Files that are
	words   []string // sorted
}

// Parse reads the files of Folder, by path. What is broken or out of date is left out.
func Parse(files map[string]File) Library {
	var l Library
	for _, file := range slices.Sorted(maps.Keys(files)) {
		domain := DomainOf(file)
		if l.Domains = append(l.Domains, domain); files[file].TooLarge {
			l.warn("%s is skipped, as a domain may have %d MiB and all of them %d; remove old records", file, MaxFile>>20, MaxTotal>>20)
		}
		for number, line := range jsonl.Lines(files[file].Text) {
			if strings.HasPrefix(line, "#") {
				continue
			}
			switch n, err := parseNote(domain, line); {
			case errors.Is(err, errRetired):
			case err != nil:
				l.warn("%s:%d is skipped, as %v; mend or remove the line", file, number, err)
			default:
				l.notes = append(l.notes, n)
			}
		}
	}
	l.notes = current(l.notes)
	return l
}

func (l *Library) warn(format string, args ...any) {
	if len(l.Warnings) < maxWarnings {
		l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
	}
}

var errRetired = errors.New("it is no longer in use")

func parseNote(domain, line string) (n note, _ error) {
	var h header
	var fields map[string]any
	if json.Unmarshal([]byte(line), &fields) != nil {
		return n, errors.New("it is not a JSON object")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal([]byte(line), &h)); ok {
		return n, fmt.Errorf("its %s has the wrong type", wrong.Field)
	}
	if h.Status == "deprecated" || h.Status == "archived" {
		return n, errRetired
	}
	n.Note = swarm.Note{
		ID: plain(h.ID, maxLabel), Domain: domain, Type: plain(h.Type, maxLabel), Classification: plain(h.Classification, maxLabel),
		Files: labels(slices.Concat(h.Files, h.Folders)), Tags: labels(h.Tags), Supersedes: labels(h.Supersedes),
	}
	title, text := wording(h.Type, fields)
	if n.Title, n.Text = plain(title, maxText), plain(text, maxText); n.Type == "" || n.Text == "" {
		return n, errors.New("it lacks its type or its text")
	}
	n.RecordedAt, _ = time.Parse(time.RFC3339, h.RecordedAt) // without one, it counts as old
	n.folders = labels(h.Folders)
	n.words = wordsOf(strings.Join(slices.Concat([]string{domain, n.Title, n.Text}, n.Files, n.Tags), " "))
	return n, nil
}

// wording returns a record's title and text. That of a project's own type is all of its own fields.
func wording(typ string, fields map[string]any) (title, text string) {
	if k, builtIn := kinds[typ]; builtIn {
		title, _ = fields[k.title].(string)
		text, _ = fields[k.text].(string)
		return title, text
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		common := strings.HasSuffix(name, "_at") || slices.Contains([]string{"id", "type", "classification", "status", "owner"}, name)
		if value, ok := fields[name].(string); ok && !common {
			parts = append(parts, name+": "+value)
		}
	}
	return "", strings.Join(parts, "; ")
}

// current leaves out the notes that others supersede, and repeats.
func current(notes []note) []note {
	superseded, seen := map[string]bool{}, map[[5]string]bool{}
	for _, n := range notes {
		for _, id := range n.Supersedes {
			if !strings.Contains(id, ":") {
				id = n.Domain + ":" + id
			}
			superseded[id] = superseded[id] || id != n.Domain+":"+n.ID
		}
	}
	return slices.DeleteFunc(notes, func(n note) bool {
		said := [...]string{n.Domain, n.Type, n.Title, n.Text, strings.Join(n.Files, "\n")}
		if superseded[n.Domain+":"+n.ID] || seen[said] {
			return true
		}
		seen[said] = true
		return false
	})
}

// oneLine keeps a note from passing for a heading, or for another note.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}

// plain returns a text on one line, cut at limit.
func plain(text string, limit int) string {
	if text = oneLine(text); len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

func labels(list []string) (short []string) {
	for _, label := range list[:min(len(list), maxList)] {
		short = append(short, cmp.Or(plain(label, maxLabel), "."))
	}
	return short
}
