package repo

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Link reports whether it is a symbolic link, whose content is its target.
func (e Entry) Link() bool { return e.Mode == "120000" }

// Files returns all of a commit's files, links and submodules, by path, or those in some folders.
func (r *Repo) Files(ctx context.Context, commit string, folders ...string) (map[string]Entry, error) {
	out, err := r.git(ctx, append([]string{"ls-tree", "-r", "-z", "--end-of-options", commit}, folders...)...).env("GIT_LITERAL_PATHSPECS=1").output()
	files := map[string]Entry{}
	for _, line := range splitNUL(out) {
		info, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(info); len(fields) == 3 {
			files[path] = Entry{fields[0], fields[2]}
		}
	}
	return files, err
}

// Follow returns by path the ids of those paths of a commit that lead to a "blob" or
// a "tree", as kind says, through any symbolic links that stay within the commit.
func (r *Repo) Follow(ctx context.Context, commit, kind string, paths ...string) (map[string]string, error) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return strings.Contains(path, "\n") })
	var names strings.Builder
	for _, path := range paths {
		names.WriteString(commit + ":" + path + "\n")
	}
	out, err := r.git(ctx, "cat-file", "--batch-check=%(objecttype) %(objectname)", "--follow-symlinks").input(names.String()).output()
	ids := map[string]string{}
	for _, path := range paths {
		var line string
		line, out, _ = strings.Cut(out, "\n")
		switch what, value, _ := strings.Cut(line, " "); what {
		case kind:
			ids[path] = value
		case "symlink", "dangling", "loop", "notdir": // the length of a path that comes next
			size, _ := strconv.Atoi(value)
			out = out[min(size+1, len(out)):]
		}
	}
	return ids, err
}

// A Blob is the content of a file.
type Blob struct {
	Size int64
	Data string // empty if it was passed over
}

// Blobs reads many files by their ids, with two calls of git. It passes over any that
// is larger than each, or than what the earlier ones have left of total.
func (r *Repo) Blobs(ctx context.Context, ids []string, each, total int64) (map[string]Blob, error) {
	blobs := map[string]Blob{}
	if len(ids) == 0 {
		return blobs, nil
	}
	sizes, err := r.git(ctx, "cat-file", "--batch-check=%(objectname) %(objectsize)").input(strings.Join(ids, "\n") + "\n").output()
	if err != nil {
		return nil, err
	}
	var wanted []string
	for line := range strings.Lines(sizes) {
		var id string
		var size int64
		if _, err := fmt.Sscan(line, &id, &size); err != nil {
			return nil, fmt.Errorf("git cat-file printed %q: %w", line, err)
		}
		if _, seen := blobs[id]; !seen && size <= min(each, total) {
			wanted, total = append(wanted, id), total-size
		}
		blobs[id] = Blob{Size: size}
	}
	if len(wanted) == 0 {
		return blobs, nil
	}
	// With an empty header, each comes between two newlines.
	out, err := r.git(ctx, "cat-file", "--batch=").input(strings.Join(wanted, "\n") + "\n").output()
	if err != nil {
		return nil, err
	}
	for _, id := range wanted {
		size := blobs[id].Size
		if int64(len(out)) < size+2 {
			return nil, fmt.Errorf("git cat-file printed less than the %d bytes of %s", size, id)
		}
		blobs[id], out = Blob{size, out[1 : size+1]}, out[size+2:]
	}
	return blobs, nil
}
