package rules

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxScope bounds a list that every event of its agent repeats.
const maxScope, maxScopeBytes = 200, 16 << 10

// maxChoices bounds the spellings that one glob's braces stand for, since each is tried in turn.
const maxChoices = 1000

// A Scope is the files, folders and globs that an agent may change. An empty
// one is the whole repository.
type Scope []string

// ParseScope tidies the entries of a request's files.
func ParseScope(files []string) (Scope, error) {
	if len(files) > maxScope || len(strings.Join(files, "")) > maxScopeBytes {
		return nil, swarm.Errorf(swarm.TooLarge, "files is past the limit of %d entries and %d bytes", maxScope, maxScopeBytes).WithHint("name folders or globs")
	}
	var scope Scope
	for _, file := range files {
		if file = strings.TrimSpace(file); file == "" && slices.ContainsFunc(files, func(f string) bool { return strings.TrimSpace(f) != "" }) {
			continue // as after a last comma; nothing but blanks would lift the scope
		}
		entry := path.Clean(file)
		if file == "" || !fs.ValidPath(entry) || entry != strings.TrimSpace(entry) || strings.ContainsFunc(entry, unicode.IsControl) {
			return nil, swarm.Errorf(swarm.Invalid, "%.80q is not a path in the repository", file).WithHint("give it from the top, like api/server.go, api or api/*.go")
		}
		if tooBranchy(entry) {
			return nil, swarm.Errorf(swarm.TooLarge, "the braces in %.80q are past the limit of %d choices", file, maxChoices).WithHint("use * in the place of some")
		}
		scope = append(scope, entry)
	}
	return scope, nil
}

// tooBranchy may count too many choices for braces inside braces, and never too few.
func tooBranchy(entry string) bool {
	choices := 1
	for group := range strings.SplitSeq(entry[max(0, strings.IndexByte(entry, '{')):], "{") {
		if choices *= 1 + strings.Count(group, ","); choices > maxChoices {
			return true
		}
	}
	return false
}

// Allows reports whether a file is in the scope.
func (s Scope) Allows(file string) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(entry string) bool {
		return holds(entry, file) || isGlob(entry) && (doublestar.MatchUnvalidated(entry, file) || doublestar.MatchUnvalidated(entry+"/**", file))
	})
}

// isGlob checks again what ParseScope has, since a repository's notes name files too.
func isGlob(entry string) bool { return doublestar.ValidatePattern(entry) && !tooBranchy(entry) }

// holds takes an entry as it is spelt, since a path may have brackets.
func holds(entry, file string) bool { return entry == "." || strings.HasPrefix(file+"/", entry+"/") }

// Narrow returns the scope of a child that asks for those files. It is never
// wider than its parent's.
func (s Scope) Narrow(asked Scope) (Scope, error) {
	if len(asked) == 0 {
		return s, nil
	}
	for _, entry := range asked {
		// What one glob matches says nothing of what another does, and an open bracket would reach past its folder.
		plain := !strings.ContainsAny(entry, `*?[{\`)
		if within := slices.ContainsFunc(s, func(own string) bool { return holds(own, entry) && isGlob(own) }); len(s) > 0 && !within && (!plain || !s.Allows(entry)) {
			return nil, swarm.Errorf(swarm.Forbidden, "%.80q is outside your own files", entry).WithHint("choose within %s", strings.Join(s, ", "))
		}
	}
	return asked, nil
}
