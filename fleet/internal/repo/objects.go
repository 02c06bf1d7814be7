package repo

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Resolve returns the commit that a full ref name leads to.
func (r *Repo) Resolve(ctx context.Context, ref string) (commit string, ok bool, err error) {
	if err := checkRef(ref); err != nil {
		return "", false, err
	}
	// Not rev-parse, which would settle for a tag named refs/tags/<ref>.
	out, err := r.git(ctx, "for-each-ref", "--format=%(refname) %(objecttype) %(objectname)%0a%(refname) %(*objecttype) %(*objectname)", ref).output()
	if err != nil {
		return "", false, err
	}
	for line := range strings.SplitSeq(out, "\n") {
		if commit, ok := strings.CutPrefix(line, ref+" commit "); ok {
			return commit, true, nil
		}
	}
	return "", false, nil
}

// SetRef points a full ref name at a commit, wherever it pointed before.
func (r *Repo) SetRef(ctx context.Context, ref, commit string) error {
	if err := checkRef(ref); err != nil {
		return err
	}
	if err := checkCommits(commit); err != nil {
		return err
	}
	if err := r.git(ctx, "update-ref", ref, commit).run(); err != nil {
		return err
	}
	return r.store(ctx)
}

// ReadFile returns a regular file of a commit. The error is fs.ErrNotExist if
// there is none, swarm.TooLarge if it has more than limit bytes, and
// swarm.Invalid if it is a folder, or is or lies behind a symlink or submodule.
func (r *Repo) ReadFile(ctx context.Context, commit, name string, limit int64) ([]byte, error) {
	if !fs.ValidPath(name) || name == "." {
		return nil, swarm.Errorf(swarm.Invalid, "%q is not a file's path", name).WithHint("give it from the top of the repository, without . or ..")
	}
	// Of the parents, ls-tree shows only one that it cannot enter.
	args := []string{"ls-tree", "-z", "--long", "--end-of-options", commit}
	for p := name; p != "."; p = path.Dir(p) {
		args = append(args, p)
	}
	out, err := r.git(ctx, args...).env("GIT_LITERAL_PATHSPECS=1").output()
	if err != nil {
		return nil, err
	}
	for _, entry := range splitNUL(out) {
		info, found, _ := strings.Cut(entry, "\t")
		var mode, kind, id, size string
		if _, err := fmt.Sscan(info, &mode, &kind, &id, &size); err != nil {
			return nil, fmt.Errorf("git ls-tree printed %q: %w", entry, err)
		}
		regular := strings.HasPrefix(mode, "100")
		switch {
		case found == name && regular:
			if n, err := strconv.ParseInt(size, 10, 64); err != nil || n > limit {
				return nil, swarm.Errorf(swarm.TooLarge, "%q has %s bytes, and the limit is %d", name, size, limit).WithHint("make it smaller")
			}
			data, err := r.git(ctx, "cat-file", "blob", id).output()
			return []byte(data), err
		case found == name, strings.HasPrefix(name, found+"/") && !regular && kind != "tree":
			return nil, swarm.Errorf(swarm.Invalid, "cannot read %q: %q is a %s", name, found, modeNames[mode]).WithHint("commit it as a regular file")
		}
	}
	return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
}

var modeNames = map[string]string{"040000": "folder", "120000": "symlink", "160000": "submodule"}

// IsAncestor reports whether ancestor is commit or in its history.
func (r *Repo) IsAncestor(ctx context.Context, ancestor, commit string) (bool, error) {
	err := r.git(ctx, "merge-base", "--is-ancestor", "--end-of-options", ancestor, commit).run()
	if saidNo(err) {
		return false, nil
	}
	return err == nil, err
}

// Ahead returns the ids of the commits that head has and the others lack, newest first.
func (r *Repo) Ahead(ctx context.Context, head string, others ...string) ([]string, error) {
	if err := cmp.Or(checkCommits(head), checkCommits(others...)); err != nil {
		return nil, err
	}
	out, err := r.git(ctx, slices.Concat([]string{"rev-list", head, "--not"}, others, []string{"--"})...).output()
	return strings.Fields(out), err
}

// Changed returns the paths that differ between two commits' trees, with both
// names of a renamed file.
func (r *Repo) Changed(ctx context.Context, from, to string) ([]string, error) {
	return r.diff(ctx, from, to, "ADMT")
}

// diff returns the paths with the given kinds of change, as --diff-filter names them.
func (r *Repo) diff(ctx context.Context, from, to, kinds string) ([]string, error) {
	out, err := r.git(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none",
		"--diff-filter="+kinds, "--end-of-options", from, to, "--").output()
	if err != nil {
		return nil, err
	}
	return splitNUL(out), nil
}
