package runner

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	// linkTries covers the transfers that a fleet in a loop of restarts cuts.
	linkTries = 20
	// oidsAtOnce keeps a command line well under the system's limit.
	oidsAtOnce = 500
	// gitlinkMode marks a path that stands for another repository's commit.
	gitlinkMode = "160000"
	// saveSubject tells a save's own commit from the agent's.
	saveSubject = "Save uncommitted work"
	// userAgent tells the runner's git from the agent's.
	userAgent = "git/ov-runner"
)

// noLFS is what a shell says of the filter in an image without it.
var noLFS = regexp.MustCompile(`git-lfs: (command )?not found`)

// A worktree is a sandbox's copy of the repository.
type worktree struct {
	dir    string
	base   string // the commit that it began at
	config string // the path of the runner's own copy of the git configuration
	env    []string
	input  string // for git to read

	saved string // the tree, commits and bearings of the last save
}

// git runs git without what the agent may have done to its hooks and its
// user's configuration, and returns its output.
func (w *worktree) git(ctx context.Context, args ...string) (string, error) {
	plain := []string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "commit.gpgSign=false"}
	cmd := exec.CommandContext(ctx, "git", append(plain, args...)...)
	cmd.Dir = w.dir
	// With GIT_DIR, git does not look above a worktree whose .git is gone.
	cmd.Env = append(slices.Clip(w.env), "GIT_DIR=.git", "GIT_CONFIG_GLOBAL="+w.config, "GIT_TERMINAL_PROMPT=0", "GIT_HTTP_USER_AGENT="+userAgent)
	if w.input != "" {
		cmd.Stdin = strings.NewReader(w.input)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("git is not installed in the sandbox; add it to the image with ov images build --base IMAGE")
	}
	if err != nil && noLFS.Match(stderr.Bytes()) {
		return "", errors.New("the repository uses Git LFS, and git-lfs is not installed in the sandbox; add it to the image that sandbox.image names")
	}
	if err != nil {
		return "", fmt.Errorf("git %s: %s (%w)", args[0], bytes.TrimSpace(stderr.Bytes()), err)
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// with returns the worktree with more variables for git.
func (w *worktree) with(env ...string) *worktree {
	aside := *w
	aside.env = slices.Concat(w.env, env)
	return &aside
}

// call runs a git command that uses the link.
func (w *worktree) call(ctx context.Context, args ...string) (err error) {
	for try := 1; ; try++ {
		_, err = w.git(ctx, args...)
		if err == nil || strings.Contains(err.Error(), "[remote rejected]") || try == linkTries || !pause(ctx) {
			return err
		}
	}
}

func (w *worktree) push(ctx context.Context, commit, ref string) error {
	if err := w.pushLFS(ctx); err != nil {
		return err
	}
	return w.call(ctx, "push", "--quiet", "--force", "--no-follow-tags", origin, commit+":"+ref)
}

// pushLFS offers the fleet every Git LFS object here, and sends those that it
// lacks. Going by commits would miss what the agent pushed without its hooks.
func (w *worktree) pushLFS(ctx context.Context) error {
	oids, err := fs.Glob(os.DirFS(w.dir), ".git/lfs/objects/??/??/"+strings.Repeat("[0-9a-f]", sha256.Size*2))
	if err != nil {
		return err
	}
	for i := range oids {
		oids[i] = filepath.Base(oids[i])
	}
	for some := range slices.Chunk(oids, oidsAtOnce) {
		if err := w.call(ctx, append([]string{"lfs", "push", "--object-id", "origin"}, some...)...); err != nil {
			return err
		}
	}
	return nil
}

// save puts the files, HEAD, the other branches, the stash and its bearings on ref, and
// leaves the worktree and its index as they are. It reports whether there was
// anything to save.
func (w *worktree) save(ctx context.Context, ref string) (bool, error) {
	tree, nested, err := w.snapshot(ctx)
	if err != nil {
		return false, err
	}
	parents, headTree, err := w.tips(ctx)
	if err != nil {
		return false, err
	}
	var b bearings
	if b.Operation, err = w.operation(); err != nil {
		return false, err
	}
	clean := len(parents) == 1 && tree == headTree && b.Operation == nil
	untouched := clean && parents[0] == w.base && w.saved == ""
	if !clean {
		if err := w.takeBearings(ctx, &b); err != nil {
			return false, err
		}
	}
	body, _ := json.Marshal(b) // any can be

	if state := tree + strings.Join(parents, "") + string(body); !untouched && state != w.saved {
		commit := parents[0]
		if !clean {
			args := []string{"commit-tree", tree}
			for _, parent := range append(parents, b.commits()...) { // git leaves out those that repeat
				args = append(args, "-p", parent+"^{commit}")
			}
			told := *w
			told.input = saveSubject + "\n\n" + string(body) + "\n"
			if commit, err = told.git(ctx, args...); err != nil {
				return false, err
			}
		}
		if err := w.push(ctx, commit, ref); err != nil {
			return false, err
		}
		w.saved = state
	}
	return !untouched, nested
}

// snapshot writes the worktree's files as a tree, through an index of its own.
// nested says so if that tree has to leave something out.
func (w *worktree) snapshot(ctx context.Context) (tree string, nested, err error) {
	scratch, err := os.MkdirTemp("", "ov-save-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(scratch)
	// A copy of the real index spares git reading every file, and knows which ignored ones are tracked.
	index := filepath.Join(scratch, "index")
	if err := copyIndex(filepath.Join(w.dir, ".git", "index"), index); err != nil {
		return "", nil, err
	}
	aside := w.with("GIT_INDEX_FILE=" + index)

	add, nested, err := w.addAll(ctx)
	if err != nil {
		return "", nil, err
	}
	if _, err := aside.git(ctx, add...); err != nil {
		return "", nil, err
	}
	tree, err = aside.git(ctx, "write-tree")
	return tree, nested, err
}

// addAll returns the command that stages all that git can take of the worktree.
// nested says so if there is work in another repository inside it.
func (w *worktree) addAll(ctx context.Context) (add []string, nested, err error) {
	const except = ":(exclude,literal)"
	add = []string{"add", "--all", "--", "."}
	submodules, err := w.submodules(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, s := range submodules {
		if s.ownWork {
			nested = fmt.Errorf("the submodule %s has changes of its own, and the fleet pushes only to the swarm's repository", s.path)
		}
		if s.behind {
			add = append(add, except+s.path)
		}
	}
	repos, err := w.nestedRepos(ctx)
	for _, path := range repos {
		add, nested = append(add, except+path), fmt.Errorf("%s is a git repository of its own, whose files git cannot add", path)
	}
	return add, nested, err
}

// copyIndex keeps the file's time, by which git knows whether it can trust the
// times in it.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// nestedRepos returns the repositories that the agent made in the worktree. Of
// these git add takes nothing, or only a link to a commit that nobody else has.
func (w *worktree) nestedRepos(ctx context.Context) ([]string, error) {
	others, err := w.git(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	repos := slices.DeleteFunc(strings.Split(others, "\x00"), func(path string) bool { return !strings.HasSuffix(path, "/") })

	added, err := w.git(ctx, "diff-index", "--cached", "-z", "--diff-filter=AT", "--ignore-submodules=none", w.base)
	for entry := range slices.Chunk(strings.Split(added, "\x00"), 2) {
		if modes := strings.Fields(entry[0]); len(modes) > 1 && modes[1] == gitlinkMode && !w.isSubmodule(ctx, entry[1]) {
			repos = append(repos, entry[1]+"/")
		}
	}
	return repos, err
}

func (w *worktree) isSubmodule(ctx context.Context, path string) bool {
	_, err := w.git(ctx, "config", "--file=.gitmodules", "--fixed-value", "--get-regexp", `\.path$`, path)
	return err == nil
}

// tips returns HEAD, and then each other commit that a branch or the stash holds.
func (w *worktree) tips(ctx context.Context) (commits []string, headTree string, err error) {
	head, err := w.git(ctx, "rev-parse", "HEAD", "HEAD^{tree}")
	if err != nil {
		return nil, "", err
	}
	head, headTree, _ = strings.Cut(head, "\n")
	others, err := w.git(ctx, "for-each-ref", "--no-merged=HEAD", "--format=%(objectname)", "refs/heads")
	if err != nil {
		return nil, "", err
	}
	stashed, err := w.git(ctx, "rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
	return slices.Concat([]string{head}, strings.Fields(others), strings.Fields(stashed)), headTree, err
}
