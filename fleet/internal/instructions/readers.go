package instructions

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/runtimes"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// common is the file that nearly all CLIs read.
const common = "AGENTS.md"

// A reading is the files that a CLI reads, by path: true for those that it reads at every start.
type reading map[string]bool

// readingOf works out what a CLI with those sources reads of some files.
func (s *Survey) readingOf(sources []runtimes.Source, files []*file) reading {
	read := reading{}
	served := map[string]bool{} // the folders in which an earlier source has a file
	for _, source := range sources {
		earlier := maps.Clone(served)
		for _, f := range files {
			folder, pattern, ok := match(source, f.path)
			if !ok || f.target == "" || (source.Fallback && (earlier[""] || earlier[folder])) {
				continue
			}
			served[folder] = true
			always := folder == "" && (!runtimes.IsGlob(pattern) || !scoped(f.path, s.byPath[f.target].text))
			s.follow(read, f, always, source.Imports)
		}
	}
	return read
}

// follow adds a file to a reading, with the one that it links to, and perhaps those that it imports.
func (s *Survey) follow(read reading, f *file, always, imports bool) {
	if was, seen := read[f.path]; seen && (was || !always) {
		return
	}
	read[f.path] = always
	next := []string{f.target}
	if imports {
		next = append(next, f.imports...)
	}
	for _, path := range next {
		if other := s.byPath[path]; other != nil {
			s.follow(read, other, always, imports)
		}
	}
}

var (
	frontMatter = lazyre.New(`(?s)\A---\n(.*?\n)---`)
	scopeKey    = lazyre.New(`(?m)^(?:paths|applyTo):(.*)`)
	alwaysApply = lazyre.New(`(?m)^alwaysApply:\s*true`)
)

// scoped reports whether the front matter of a file in a folder of rules keeps it for some occasions.
func scoped(path, text string) bool {
	head := frontMatter().FindString(clean(text))
	if strings.HasSuffix(path, ".mdc") {
		return !alwaysApply().MatchString(head)
	}
	m := scopeKey().FindStringSubmatch(head)
	return m != nil && strings.Trim(m[1], ` "'[]`) != "**"
}

// always returns the files that it reads at every start.
func (s *Survey) always(read reading) []string {
	paths := []string{}
	for _, f := range s.files {
		if read[f.path] {
			paths = append(paths, f.path)
		}
	}
	return paths
}

// vacancy returns a new file that a CLI would read at every start, or "". Since some CLIs
// read one file only for want of another, it is one that takes no reader from those that are there.
func (s *Survey) vacancy(sources []runtimes.Source) string {
	names := []string{common}
	for _, source := range sources {
		names = append(names, slices.DeleteFunc(slices.Clone(source.Files), runtimes.IsGlob)...)
	}
	for _, name := range names {
		with := append(slices.Clip(s.files), &file{path: name, target: name})
		displaces := func(a runtimes.Adapter) bool {
			after := s.readingOf(a.Instructions, with)
			return slices.ContainsFunc(s.always(s.readings[a.Name]), func(path string) bool { return !after[path] })
		}
		if s.byPath[name] == nil && s.readingOf(sources, with)[name] && !slices.ContainsFunc(s.adapters, displaces) {
			return name
		}
	}
	return ""
}

// Describe returns the API's view of the files, and of the runtimes with those names.
func (s *Survey) Describe(inUse []string) swarm.Instructions {
	view := swarm.Instructions{Commit: s.Commit, MoreFiles: s.omitted, Files: []swarm.InstructionFile{}, Runtimes: []swarm.InstructionReader{}}
	readBy := map[string][]swarm.Reading{}
	for _, used := range []bool{true, false} {
		for _, a := range s.adapters {
			if slices.Contains(inUse, a.Name) != used {
				continue
			}
			for path, always := range s.readings[a.Name] {
				readBy[path] = append(readBy[path], swarm.Reading{Runtime: a.Name, InUse: used, Always: always})
			}
			if used && (a.UsesModel() || len(a.Instructions) > 0) {
				view.Runtimes = append(view.Runtimes, s.describeReader(a))
			}
		}
	}
	for _, f := range s.files {
		shown := swarm.InstructionFile{Path: f.path, Size: f.size, Text: clean(f.text), Problem: f.problem, ReadBy: append([]swarm.Reading{}, readBy[f.path]...)}
		if f.target != f.path {
			shown.LinksTo = f.target
		}
		for _, other := range s.files {
			if slices.Contains(other.imports, f.path) {
				shown.ImportedBy = append(shown.ImportedBy, other.path)
			}
		}
		view.Files = append(view.Files, shown)
	}
	return view
}

func (s *Survey) describeReader(a runtimes.Adapter) swarm.InstructionReader {
	reader := swarm.InstructionReader{Name: a.Name, Origin: a.Origin, Reads: s.always(s.readings[a.Name])}
	if len(reader.Reads) > 0 {
		return reader
	}
	if len(a.Instructions) == 0 {
		reader.Problem = "Its adapter does not say which files it reads."
		reader.Fix = fmt.Sprintf("Set runtimes.%s.instructions in fleet.yaml.", a.Name)
		return reader
	}
	reader.Problem = "It starts with none of the project's instructions."
	main := slices.IndexFunc(s.files, func(f *file) bool { return f.text != "" && !strings.Contains(f.path, "/") })
	switch name := s.vacancy(a.Instructions); {
	case name == "":
		reader.Fix = "Commit a file that it reads, such as " + a.Instructions[0].Files[0] + "."
	case main < 0:
		reader.Fix = "Commit " + name + "."
	default:
		reader.Fix = fmt.Sprintf("Commit %s as a symbolic link to %s.", name, s.files[main].path)
	}
	return reader
}
