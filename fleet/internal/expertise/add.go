package expertise

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/rules"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// classifications say how long a note is likely to hold, the shortest first.
var classifications = []string{"observational", "tactical", "foundational"}

var validLink = lazyre.New(`^([a-z0-9-]+:)?mx-[0-9a-f]{4,8}$`)

// A Locator says what a path of the project is.
type Locator func(place string) (isFolder, found bool)

// Add returns a note as it is stored, and what to append for it to the text of its domain: nothing if that
// has it. Even a correction is only another line, so that two branches' notes cannot conflict.
func Add(before string, n swarm.Note, now time.Time, locate Locator) (stored swarm.Note, added string, err error) {
	h, err := headerOf(&n, locate)
	if err != nil {
		return n, "", err
	}
	file := FileOf(n.Domain)
	known := Parse(map[string]File{file: {Text: before}}).notes
	for _, id := range n.Supersedes {
		if !strings.Contains(id, ":") && !slices.ContainsFunc(known, func(old note) bool { return old.ID == id }) {
			return n, "", swarm.Errorf(swarm.NotFound, "the domain %s has no current note %s", n.Domain, id).WithHint("name one of another domain as DOMAIN:%s", id)
		}
	}
	for _, old := range known {
		switch {
		case old.Type != n.Type || cmp.Or(old.Title, old.Text) != cmp.Or(n.Title, n.Text):
		case old.Text == n.Text && slices.Equal(old.Files, n.Files) && len(n.Supersedes) == 0:
			return old.Note, "", nil
		case validLink().MatchString(old.ID) && !slices.Contains(h.Supersedes, old.ID):
			h.Supersedes = append(h.Supersedes, old.ID)
		}
	}
	h.RecordedAt = now.UTC().Format("2006-01-02T15:04:05.000Z")
	// The id is the one that mulch would give it, unless that is taken.
	if h.ID = idOf(3, n.Type+":"+cmp.Or(n.Title, n.Text)); strings.Contains(before, h.ID) {
		h.ID = idOf(4, h.ID+h.RecordedAt+n.Text)
	}
	line := h.line(n)
	if len(before)+len(line) >= MaxFile {
		return n, "", swarm.Errorf(swarm.TooLarge, "%s is at the limit of %d MiB", file, MaxFile>>20).WithHint("remove old records, or choose another domain")
	}
	parsed, _ := parseNote(n.Domain, line) // it has been checked
	if before != "" && !strings.HasSuffix(before, "\n") {
		line = "\n" + line
	}
	return parsed.Note, line, nil
}

func idOf(size int, text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("mx-%x", sum[:size])
}

// headerOf checks and tidies a new note.
func headerOf(n *swarm.Note, locate Locator) (h header, err error) {
	n.Title, n.Text = oneLine(n.Title), oneLine(n.Text)
	if n.Type == "" && n.Title != "" {
		n.Type = "pattern"
	}
	n.Type, n.Classification = cmp.Or(n.Type, "convention"), cmp.Or(n.Classification, "tactical")
	places, err := rules.ParseScope(n.Files)
	if err := cmp.Or(err, check(*n)); err != nil {
		return h, err
	}
	h = header{Type: n.Type, Classification: n.Classification, Tags: n.Tags, Supersedes: slices.Clone(n.Supersedes)}
	for _, place := range places {
		switch isFolder, found := locate(place); {
		case !found:
			return h, swarm.Errorf(swarm.Invalid, "the project has no file or folder %q", place).WithHint("give its path from the top, with no glob")
		case isFolder:
			h.Folders = append(h.Folders, place)
		case kinds[n.Type].files:
			h.Files = append(h.Files, place)
		default:
			h.Folders = append(h.Folders, path.Dir(place))
		}
	}
	if h.Folders = slices.Compact(slices.Sorted(slices.Values(h.Folders))); slices.Contains(h.Folders, ".") {
		h.Files, h.Folders = nil, nil
	}
	n.Files = slices.Concat(h.Files, h.Folders)
	return h, nil
}

func check(n swarm.Note) error {
	k, known := kinds[n.Type]
	lists := slices.Concat(n.Files, n.Tags, n.Supersedes)
	switch {
	case !known:
		return swarm.Errorf(swarm.Invalid, "%.80q is not a type of note", n.Type).WithHint("use one of %s", strings.Join(slices.Sorted(maps.Keys(kinds)), ", "))
	case !slices.Contains(classifications, n.Classification):
		return swarm.Errorf(swarm.Invalid, "%.80q is not a classification", n.Classification).WithHint("use one of %s", strings.Join(classifications, ", "))
	case n.Text == "":
		return swarm.Errorf(swarm.Invalid, "the note has no text").WithHint("say what was learnt")
	case k.title == "" && n.Title != "":
		return swarm.Errorf(swarm.Invalid, "a %s has no title", n.Type).WithHint("leave it out")
	case k.title != "" && n.Title == "":
		return swarm.Errorf(swarm.Invalid, "a %s needs a title", n.Type).WithHint("give it one with --title")
	case len(n.Text) > maxText || len(n.Title) > maxLabel:
		return swarm.Errorf(swarm.TooLarge, "a note's text may have %d bytes, and its title %d", maxText, maxLabel).WithHint("keep to one fact")
	case len(lists) > maxList || slices.ContainsFunc(lists, func(s string) bool { return len(s) > maxLabel }):
		return swarm.Errorf(swarm.TooLarge, "a note may have %d files, tags and ids, of %d bytes each", maxList, maxLabel).WithHint("name a folder")
	case slices.ContainsFunc(n.Supersedes, func(id string) bool { return !validLink().MatchString(id) }):
		return swarm.Errorf(swarm.Invalid, "%q has something that is not a note's id", n.Supersedes).WithHint("write it like mx-1a2b3c, or api:mx-1a2b3c")
	}
	return CheckDomain(n.Domain)
}

// line returns the record of a note, with its ending.
func (h header) line(n swarm.Note) string {
	var fields map[string]any
	data, _ := json.Marshal(h) // it has only strings
	_ = json.Unmarshal(data, &fields)
	if fields[kinds[n.Type].text] = n.Text; n.Title != "" {
		fields[kinds[n.Type].title] = n.Title
	}
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false) // people read it in diffs
	_ = encoder.Encode(fields)
	return line.String()
}
