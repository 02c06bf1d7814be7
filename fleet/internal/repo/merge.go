package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// An Entry is one file of a tree. The zero value is a file that is not there.
type Entry struct {
	Mode string `json:"mode,omitempty"`
	ID   string `json:"id,omitempty"`
}

// Regular reports whether it is a file, and not a link or a submodule.
func (e Entry) Regular() bool { return strings.HasPrefix(e.Mode, "100") }

// A Conflict is a path that git could not merge, with its three versions.
type Conflict struct {
	Path   string `json:"path"`
	Base   Entry  `json:"base,omitzero"`
	Ours   Entry  `json:"ours,omitzero"`
	Theirs Entry  `json:"theirs,omitzero"`
	// Placed says that the sides disagree on whether or where the file is, and not only on its lines.
	Placed bool `json:"placed,omitempty"`
	// Displaced says that the other side has a folder or a link of that name.
	Displaced bool `json:"displaced,omitempty"`
}

// MergeTrees merges two commits, and moves no ref. Files of records are merged by record. The tree has
// markers in the files that conflict. If the two share no history the error is a swarm.Conflict.
func (r *Repo) MergeTrees(ctx context.Context, ours, theirs string) (tree string, _ []Conflict, err error) {
	merge := r.git(ctx, "merge-tree", "--write-tree", "-z", "--end-of-options", ours, theirs)
	out, err := merge.output()
	tree, report, _ := strings.Cut(out, "\x00")
	switch {
	case saidNo(err) && tree != "":
		conflicts := readConflicts(report)
		for i, c := range conflicts {
			// Git moves such a file aside, to a name that no side has.
			if path := strings.TrimSuffix(strings.TrimSuffix(c.Path, "~"+ours), "~"+theirs); path != c.Path {
				conflicts[i].Path, conflicts[i].Displaced = path, true
			}
		}
		return r.mergeRecords(ctx, tree, conflicts)
	case strings.Contains(merge.stderr.String(), "refusing to merge unrelated histories"):
		return "", nil, swarm.Errorf(swarm.Conflict, "the branch and its target have no history in common").
			WithHint("redo the work on a branch that starts from the target")
	}
	return tree, nil, err
}

// readConflicts reads merge-tree's report: the versions of the conflicted files, an
// empty field, then messages of the form count, paths, type, text. Some conflicts
// between renamed folders show only in the messages.
func readConflicts(report string) (conflicts []Conflict) {
	fields := strings.Split(report, "\x00")
	end := max(slices.Index(fields, ""), 0)
	at := map[string]int{}
	of := func(path string) *Conflict {
		if _, known := at[path]; !known {
			at[path], conflicts = len(conflicts), append(conflicts, Conflict{Path: path})
		}
		return &conflicts[at[path]]
	}
	for _, field := range fields[:end] {
		info, path, _ := strings.Cut(field, "\t")
		var e Entry
		var stage int
		if _, err := fmt.Sscan(info, &e.Mode, &e.ID, &stage); err == nil && stage >= 1 && stage <= 3 {
			c := of(path)
			*[]*Entry{&c.Base, &c.Ours, &c.Theirs}[stage-1] = e
		}
	}
	for rest := fields[end+1:]; len(rest) > 0; {
		n, err := strconv.Atoi(rest[0])
		if err != nil || len(rest) < n+3 {
			break
		}
		if paths, kind := rest[1:n+1], rest[n+1]; strings.HasPrefix(kind, "CONFLICT") && kind != "CONFLICT (contents)" {
			staged := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { _, ok := at[path]; return !ok })
			if len(staged) > 0 {
				paths = staged
			}
			for _, path := range paths {
				of(path).Placed = true
			}
		}
		rest = rest[n+3:]
	}
	if len(conflicts) == 0 {
		return []Conflict{{Path: ".", Placed: true}}
	}
	slices.SortFunc(conflicts, func(a, b Conflict) int { return strings.Compare(a.Path, b.Path) })
	return conflicts
}

// withIndex calls f with a way to run git on a scratch index that holds a tree.
// That git lacks the repository's own attributes, which hide those of the tree.
func (r *Repo) withIndex(ctx context.Context, tree string, f func(git func(...string) *command) error) error {
	dir, err := os.MkdirTemp(r.Objects(), "tmp_index")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(
		os.Mkdir(filepath.Join(dir, "refs"), 0o700), os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600),
	); err != nil {
		return err
	}
	aside := func(args ...string) *command {
		return git(ctx, args...).env("GIT_DIR="+dir, "GIT_OBJECT_DIRECTORY="+r.Objects())
	}
	if err := aside("read-tree", "--end-of-options", tree).run(); err != nil {
		return err
	}
	return f(aside)
}

// EditTree returns a tree with those files put in or, if zero, taken out.
func (r *Repo) EditTree(ctx context.Context, tree string, files map[string]Entry) (edited string, err error) {
	var script strings.Builder
	for path, e := range files {
		fmt.Fprintf(&script, "%s %s\t%s\x00", cmp.Or(e.Mode, "0"), cmp.Or(e.ID, strings.Repeat("0", len(tree))), path)
	}
	err = r.withIndex(ctx, tree, func(git func(...string) *command) error {
		if err := git("update-index", "-z", "--index-info").input(script.String()).run(); err != nil {
			return err
		}
		edited, err = git("write-tree").output()
		return err
	})
	return strings.TrimSpace(edited), err
}

// MarkedUnion returns those of the paths that a commit's .gitattributes files mark merge=union.
func (r *Repo) MarkedUnion(ctx context.Context, commit string, paths []string) (marked []string, err error) {
	err = r.withIndex(ctx, commit, func(git func(...string) *command) error {
		out, err := git("check-attr", "--cached", "-z", "--stdin", "merge").input(strings.Join(paths, "\x00") + "\x00").output()
		for answer := range slices.Chunk(strings.Split(out, "\x00"), 3) {
			if len(answer) == 3 && answer[2] == "union" {
				marked = append(marked, answer[0])
			}
		}
		return err
	})
	return marked, err
}
