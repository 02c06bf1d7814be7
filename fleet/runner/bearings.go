package runner

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// underWay are the names in .git, of which one is there during a merge, a rebase or the like.
	underWay = []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "sequencer"}
	// alongside are what those need as well, but which may outlast them.
	alongside = []string{"MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "REBASE_HEAD"}
	// commitLists are the files among them whose commits no branch need have.
	commitLists = []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_AUTOSTASH", "orig-head", "autostash"}
)

// Bearings are what a worktree is beside its files and HEAD's commit. A save has them as its
// message's body. Without them half a rebase, or a conflict's markers, would pass for finished work.
type bearings struct {
	Branch    string            `json:"branch,omitempty"`    // the ref that HEAD is on, if any
	Others    map[string]string `json:"others,omitempty"`    // the other branches' commits, by ref
	Stash     []string          `json:"stash,omitempty"`     // "COMMIT MESSAGE", the newest first
	Staged    string            `json:"staged,omitempty"`    // a quoted path on each line
	Conflicts string            `json:"conflicts,omitempty"` // as git ls-files --unmerged has them
	Operation map[string][]byte `json:"operation,omitempty"` // the files in .git of one that is under way
}

// operation returns the files of a merge, a rebase or the like. It returns none if none is under way.
func (w *worktree) operation() (map[string][]byte, error) {
	gitDir, files := os.DirFS(filepath.Join(w.dir, ".git")), map[string][]byte{}
	read := func(names []string) (all error) {
		for _, name := range names {
			err := fs.WalkDir(gitDir, name, func(name string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Type().IsRegular() {
					files[name], err = fs.ReadFile(gitDir, name)
				}
				return err
			})
			if !errors.Is(err, fs.ErrNotExist) {
				all = errors.Join(all, err)
			}
		}
		return all
	}
	if err := read(underWay); err != nil || len(files) == 0 {
		return nil, err
	}
	return files, read(alongside)
}

// takeBearings fills in all but the operation.
func (w *worktree) takeBearings(ctx context.Context, b *bearings) error {
	refs, err := w.git(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(HEAD)", "refs/heads", "refs/stash")
	if err != nil {
		return err
	}
	b.Others = map[string]string{}
	for line := range strings.Lines(refs) {
		switch fields := strings.Split(strings.TrimRight(line, " \n"), " "); {
		case len(fields) > 2:
			b.Branch = fields[1]
		case fields[1] != "refs/stash":
			b.Others[fields[1]] = fields[0]
		default:
			stash, err := w.git(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "refs/stash", "--")
			if err != nil {
				return err
			}
			b.Stash = slices.Collect(strings.Lines(stash))
		}
	}
	quoting := w.with("GIT_CONFIG_PARAMETERS='core.quotePath=true'") // since JSON takes only UTF-8
	if b.Staged, err = quoting.git(ctx, "diff-index", "--cached", "--name-only", "HEAD", "--"); err == nil && b.Staged != "" {
		b.Conflicts, err = quoting.git(ctx, "ls-files", "--unmerged")
	}
	return err
}

// commits returns those that must go with the bearings.
func (b bearings) commits() []string {
	commits := slices.Collect(maps.Values(b.Others))
	for _, entry := range b.Stash {
		commit, _, _ := strings.Cut(entry, " ")
		commits = append(commits, commit)
	}
	for name, list := range b.Operation {
		if slices.Contains(commitLists, path.Base(name)) {
			commits = append(commits, strings.Fields(string(list))...)
		}
	}
	slices.Sort(commits)
	return slices.Compact(commits)
}

// regain gives its bearings to a new worktree, which has the save's files and is at its first parent.
func (w *worktree) regain(ctx context.Context, save string, b bearings) (err error) {
	git := func(input string, args ...string) {
		if err == nil {
			fed := w.with("GIT_LITERAL_PATHSPECS=1")
			fed.input = input
			_, err = fed.git(ctx, args...)
		}
	}
	git("", "update-ref", "--no-deref", cmp.Or(b.Branch, "HEAD"), save+"^")
	if b.Branch != "" {
		git("", "symbolic-ref", "HEAD", b.Branch)
	}
	for ref, commit := range b.Others {
		git("", "update-ref", ref, commit)
	}
	for _, entry := range slices.Backward(b.Stash) {
		commit, message, _ := strings.Cut(strings.TrimSpace(entry), " ")
		git("", "update-ref", "--create-reflog", "-m", cmp.Or(message, "stashed"), "refs/stash", commit)
	}
	if b.Staged != "" {
		git(b.Staged, "reset", "--quiet", "--pathspec-from-file=-", save)
	}
	if b.Conflicts != "" {
		var removals strings.Builder // a path's merged entry has to go first
		for line := range strings.Lines(b.Conflicts + "\n") {
			_, entry, _ := strings.Cut(line, " ")
			removals.WriteString("0 " + entry)
		}
		git(removals.String()+b.Conflicts+"\n", "update-index", "--index-info")
	}
	for name, data := range b.Operation {
		if err == nil && filepath.IsLocal(name) {
			err = writeFile(filepath.Join(w.dir, ".git", name), string(data))
		}
	}
	return err
}
