package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// maxSingly is the most files of a new folder that are ignored one by one, which
	// leaves the agent free to add its own. A larger one, like node_modules, goes whole.
	maxSingly = 100
	// maxListed bounds the paths in a line of the feed.
	maxListed = 10
)

// A mark is the worktree as it stood before set-up, by which the changes that
// set-up makes are told from the agent's work.
type mark struct {
	tree    *worktree // with an index of its own, which holds the files as they were
	scratch string
}

func (w *worktree) mark(ctx context.Context) (m mark, err error) {
	if m.scratch, err = os.MkdirTemp("", "ov-setup-"); err != nil {
		return m, err
	}
	index := filepath.Join(m.scratch, "index")
	m.tree = w.with("GIT_INDEX_FILE=" + index)
	if err = copyIndex(filepath.Join(w.dir, ".git", "index"), index); err == nil {
		_, err = m.tree.git(ctx, "add", "--all")
	}
	if err != nil {
		m.discard()
	}
	return m, err
}

func (m mark) discard() { _ = os.RemoveAll(m.scratch) } // it goes with the sandbox anyway

// disown puts back the files that have changed since the mark, and has git
// ignore the new ones.
func (m mark) disown(ctx context.Context, emit emitter) error {
	changed, err := m.paths(ctx, "diff", "-z", "--name-only", "--ignore-submodules")
	if err != nil {
		return err
	}
	if len(changed) > 0 {
		emit(swarm.ActivityProgress, "putting back what sandbox.setup changed: "+listed(changed))
		if _, err := m.tree.git(ctx, "checkout-index", "--all", "--force"); err != nil {
			return err
		}
	}
	added, err := m.added(ctx)
	if err != nil || len(added) == 0 {
		return err
	}
	emit(swarm.ActivityProgress, "git will ignore what sandbox.setup left: "+listed(added))
	exclude := filepath.Join(m.tree.dir, ".git", "info", "exclude")
	rules, err := os.ReadFile(exclude)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	rules = append(rules, "\n# Left by sandbox.setup.\n"...)
	for _, path := range added {
		rules = fmt.Appendf(rules, "/%s\n", literally.Replace(path))
	}
	return writeFile(exclude, string(rules))
}

// literally makes a path a pattern for itself. No pattern can hold a line break.
var literally = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")

// added returns the new files, with a folder in the place of many.
func (m mark) added(ctx context.Context) (added []string, err error) {
	others := []string{"ls-files", "-z", "--others", "--exclude-standard"}
	files, err := m.paths(ctx, others...)
	if err != nil || len(files) <= maxSingly {
		return files, err
	}
	tops, err := m.paths(ctx, append(others, "--directory", "--no-empty-directory")...)
	for _, top := range tops {
		// git sorts both lists, so a folder's files are side by side.
		first, _ := slices.BinarySearch(files, top)
		end := first
		for end < len(files) && strings.HasPrefix(files[end], top) {
			end++
		}
		if strings.HasSuffix(top, "/") && end-first <= maxSingly {
			added = append(added, files[first:end]...)
		} else {
			added = append(added, top)
		}
	}
	return added, err
}

func (m mark) paths(ctx context.Context, args ...string) ([]string, error) {
	out, err := m.tree.git(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

func listed(paths []string) string {
	if more := len(paths) - maxListed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:maxListed], ", "), more)
	}
	return strings.Join(paths, ", ")
}
