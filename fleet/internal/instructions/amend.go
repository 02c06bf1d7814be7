package instructions

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/runtimes"
)

// heading is that of the section which the rules go in.
const heading = "## Rules from reviews"

// anyone stands for the CLIs that people use, in a swarm that uses none.
var anyone = []runtimes.Source{{Files: []string{common, "CLAUDE.md", "GEMINI.md"}}}

// audience returns the sources of each of those runtimes.
func (s *Survey) audience(inUse []string) (all [][]runtimes.Source) {
	for _, a := range s.adapters {
		if slices.Contains(inUse, a.Name) && len(a.Instructions) > 0 {
			all = append(all, a.Instructions)
		}
	}
	if len(all) == 0 {
		all = append(all, anyone)
	}
	return all
}

// Heard returns the files that any of those runtimes reads at every start.
func (s *Survey) Heard(inUse []string) (paths []string) {
	for _, sources := range s.audience(inUse) {
		paths = append(paths, s.always(s.readingOf(sources, s.files))...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Homes returns as few files as it can find that put a new rule before those runtimes. They are new
// only if none reads any: a file with just the rule would hide that its reader lacks all the rest.
func (s *Survey) Homes(inUse []string) []string {
	homes := []string{}
	var readings []reading
	for _, sources := range s.audience(inUse) {
		if read := s.readingOf(sources, s.files); slices.ContainsFunc(s.files, read.takesRules) {
			readings = append(readings, read)
		} else if name := s.vacancy(sources); name != "" {
			homes = append(homes, name)
		}
	}
	if len(readings) > 0 {
		homes = nil
	}
	for len(readings) > 0 {
		unserved := func(f *file) []reading {
			return slices.DeleteFunc(slices.Clone(readings), func(read reading) bool { return read.takesRules(f) })
		}
		best := slices.MinFunc(s.files, func(a, b *file) int { return cmp.Compare(len(unserved(a)), len(unserved(b))) })
		homes, readings = append(homes, best.path), unserved(best)
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

// takesRules reports whether a rule can be added to a file, and would always be read there.
// An import may be of anything, such as package.json.
func (read reading) takesRules(f *file) bool {
	extension := path.Ext(strings.TrimPrefix(path.Base(f.path), "."))
	return read[f.path] && f.target == f.path && f.problem == "" && slices.Contains([]string{".md", ".mdc", ".txt", ""}, extension)
}

// Amend returns the tree of the surveyed commit, with a rule of one line added to those files.
func (s *Survey) Amend(ctx context.Context, r *repo.Repo, paths []string, rule string) (tree string, err error) {
	edits := map[string]repo.Entry{}
	for _, path := range paths {
		f := cmp.Or(s.byPath[path], &file{Entry: repo.Entry{Mode: "100644"}})
		id, err := r.WriteText(ctx, withRule(f.text, rule))
		if err != nil {
			return "", err
		}
		edits[path] = repo.Entry{Mode: f.Mode, ID: id}
	}
	return r.EditTree(ctx, s.Commit, edits)
}

var (
	// ruleSection is the heading, and the list that follows it.
	ruleSection = lazyre.New(`(?m)^\x{FEFF}?` + heading + `[ \t]*\r?\n(?:\r?\n)?(?:[-* \t][^\n]*\n)*`)
	// active is code, which is left alone, or else what a CLI would take for an import or hide as a comment.
	active = lazyre.New("`[^`]*`|\\B@[^\\s`]+|<!--")
)

func itemOf(rule string) string {
	return "- " + active().ReplaceAllStringFunc(rule, func(m string) string { return "`" + strings.Trim(m, "`") + "`" })
}

// Has reports whether a file has the line that Amend adds for a rule.
func (s *Survey) Has(rule string) bool {
	line := "\n" + itemOf(rule) + "\n"
	return slices.ContainsFunc(s.files, func(f *file) bool { return strings.Contains(clean(f.text), line) })
}

// withRule adds a rule to a file's text, and keeps every byte that is there.
func withRule(text, rule string) string {
	newline := "\n"
	if 2*strings.Count(text, "\r\n") > strings.Count(text, "\n") {
		newline = "\r\n"
	}
	item := itemOf(rule) + newline
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += newline
	}
	if at := ruleSection().FindStringIndex(text); at != nil {
		return text[:at[1]] + item + text[at[1]:]
	}
	if text != "" && !strings.HasSuffix(text, newline+newline) {
		text += newline
	}
	return text + heading + newline + newline + item
}
