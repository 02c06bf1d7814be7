package repo

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
)

// maxText bounds a file that is merged line by line, in memory.
const maxText = 16 << 20

// ErrNotText means that a file is binary, very large, a link or a submodule.
var ErrNotText = errors.New("it is not a text file")

// Text returns a file's content, which is empty if it is not there.
func (r *Repo) Text(ctx context.Context, e Entry) (string, error) {
	if e == (Entry{}) {
		return "", nil
	}
	if !e.Regular() {
		return "", ErrNotText
	}
	size, err := r.git(ctx, "cat-file", "-s", e.ID).output()
	if n, _ := strconv.Atoi(strings.TrimSpace(size)); err != nil || n > maxText {
		return "", cmp.Or(err, ErrNotText)
	}
	text, err := r.git(ctx, "cat-file", "blob", e.ID).output()
	if err == nil && (strings.ContainsRune(text, 0) || strings.HasPrefix(text, "version https://git-lfs.")) {
		return "", ErrNotText
	}
	return text, err
}

// TextAt is Text for a file of a commit.
func (r *Repo) TextAt(ctx context.Context, commit, path string) (string, error) {
	e, err := r.Lookup(ctx, commit, path)
	if err != nil {
		return "", err
	}
	return r.Text(ctx, e)
}

// WriteText stores a file's content, and returns its id.
func (r *Repo) WriteText(ctx context.Context, text string) (string, error) {
	id, err := r.git(ctx, "hash-object", "-w", "--stdin").input(text).output()
	return strings.TrimSpace(id), err
}

// Lookup returns a file of a commit.
func (r *Repo) Lookup(ctx context.Context, commit, path string) (e Entry, err error) {
	out, err := r.git(ctx, "ls-tree", "-z", "--end-of-options", commit, path).env("GIT_LITERAL_PATHSPECS=1").output()
	if fields := strings.Fields(out); len(fields) > 2 && fields[1] != "tree" {
		e = Entry{fields[0], fields[2]}
	}
	return e, err
}

// A Hunk says that the old lines [From, To) became the new lines [NewFrom, NewTo), counting from 0.
type Hunk struct{ From, To, NewFrom, NewTo int }

var hunkHeader = lazyre.New(`(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

// Hunks returns the differences between the texts with those ids.
func (r *Repo) Hunks(ctx context.Context, from, to string) (hunks []Hunk, err error) {
	out, err := r.git(ctx, "diff", "--unified=0", "--text", "--histogram", "--no-ext-diff", "--no-textconv", "--end-of-options", from, to).output()
	span := func(start, count string) (int, int) {
		from, _ := strconv.Atoi(start) // they are digits
		n, _ := strconv.Atoi(cmp.Or(count, "1"))
		if n > 0 { // else start is the line before
			from--
		}
		return from, from + n
	}
	for _, m := range hunkHeader().FindAllStringSubmatch(out, -1) {
		var h Hunk
		h.From, h.To = span(m[1], m[2])
		h.NewFrom, h.NewTo = span(m[3], m[4])
		hunks = append(hunks, h)
	}
	return hunks, err
}
