package instructions

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/runtimes"
)

const (
	// maxHops ends a loop of links.
	maxHops = 8
	// maxLinkText is the longest path that a link can hold.
	maxLinkText = 4096
)

// A tree is a commit's files as a checkout would show them.
type tree struct {
	entries map[string]repo.Entry
	targets map[string]string // of the links
}

func readTree(ctx context.Context, r *repo.Repo, commit string) (t tree, err error) {
	if t.entries, err = r.Files(ctx, commit); err != nil {
		return t, err
	}
	links := maps.Clone(t.entries)
	maps.DeleteFunc(links, func(_ string, e repo.Entry) bool { return !e.Link() })
	var ids []string
	for _, e := range links {
		ids = append(ids, e.ID)
	}
	slices.Sort(ids)
	blobs, err := r.Blobs(ctx, ids, maxLinkText, maxText)
	t.targets = map[string]string{}
	for name, e := range links {
		t.targets[name] = blobs[e.ID].Data
	}
	return t, err
}

// resolve follows the links in a path. It is not ok if they leave the repository.
func (t tree) resolve(name string) (_ string, ok bool) {
	done, rest := "", name
	for hops := 0; rest != ""; {
		var next string
		next, rest, _ = strings.Cut(rest, "/")
		next = path.Join(done, next)
		target, linked := t.targets[next]
		if !linked {
			done = next
			continue
		}
		if hops++; hops > maxHops || path.IsAbs(target) {
			return "", false
		}
		done, rest = "", path.Join(done, target, rest)
	}
	return done, fs.ValidPath(done)
}

func (t tree) resolveFile(name string) (_ string, ok bool) {
	target, ok := t.resolve(name)
	return target, ok && t.entries[target].Regular()
}

// find returns the paths that the sources name, in any folder.
func (t tree) find(sources []runtimes.Source) (found []string) {
	// A glob costs too much to try on every path of a large repository.
	starts := map[string]bool{}
	for _, source := range sources {
		for _, pattern := range source.Files {
			first, _, _ := strings.Cut(pattern, "/")
			starts[first] = true
		}
	}
	promising := func(name string) bool {
		for part := range strings.SplitSeq(name, "/") {
			if starts[part] {
				return true
			}
		}
		return false
	}
	consider := func(name string) {
		if slices.ContainsFunc(sources, func(s runtimes.Source) bool { _, _, ok := match(s, name); return ok }) {
			found = append(found, name)
		}
	}
	for name, e := range t.entries {
		if !promising(name) {
			continue
		}
		consider(name)
		if folder, ok := t.resolve(name); ok && e.Link() && !t.entries[folder].Regular() {
			for inner := range t.entries {
				if rest, within := strings.CutPrefix(inner, folder+"/"); within {
					consider(name + "/" + rest)
				}
			}
		}
	}
	return found
}

// match says from which folder a source names a path, which is "" for the top, and by which of its patterns.
func match(source runtimes.Source, name string) (folder, pattern string, ok bool) {
	for rest := name; ; {
		for _, pattern := range source.Files {
			if doublestar.MatchUnvalidated(pattern, rest) {
				return strings.TrimSuffix(name, rest), pattern, true
			}
		}
		if _, rest, ok = strings.Cut(rest, "/"); !ok || !source.Nested {
			return "", "", false
		}
	}
}

var (
	code       = lazyre.New("(?ms)^[ \t]*```.*?^[ \t]*```|`[^`\n]*`")
	importLine = lazyre.New(`(?:^|\s)@([\w.]\S*)`)
)

// imports returns the files that a text names as @PATH. It is known by several paths
// if links lead to it, and some CLIs start from the link, and others from its target.
func (t tree) imports(text string, paths []string) (found []string) {
	if !strings.Contains(text, "@") {
		return nil
	}
	for _, m := range importLine().FindAllStringSubmatch(code().ReplaceAllString(clean(text), ""), maxFiles) {
		for _, from := range paths {
			name := path.Join(path.Dir(from), m[1])
			if _, ok := t.resolveFile(name); ok && !slices.Contains(found, name) {
				found = append(found, name)
				break
			}
		}
	}
	return found
}
