package repo

import (
	"cmp"
	"context"
	"errors"

	"github.com/overstory-swarm/overstory/fleet/internal/jsonl"
)

// A branch may add so many bytes of records, in so many files, outside its scope.
const maxAppended, maxAppendedFiles = 32 << 10, 10

// notAppended returns those of a commit's changed paths that are not files to which it may append, and has only done so.
func (r *Repo) notAppended(ctx context.Context, from, to string, changed []string, appends func(string) bool) (others []string, err error) {
	room, files := maxAppended, 0
	for _, path := range changed {
		if !appends(path) || files == maxAppendedFiles {
			others = append(others, path)
			continue
		}
		files++
		before, beforeErr := r.TextAt(ctx, from, path)
		after, err := r.TextAt(ctx, to, path)
		if err = cmp.Or(beforeErr, err); err != nil && !errors.Is(err, ErrNotText) {
			return nil, err
		}
		if room -= max(0, len(after)-len(before)); err != nil || room < 0 || !jsonl.Keeps(before, after) {
			others = append(others, path)
		}
	}
	return others, nil
}

// mergeRecords merges, record by record, the files of records whose lines conflict. It returns the conflicts that are left.
func (r *Repo) mergeRecords(ctx context.Context, tree string, conflicts []Conflict) (_ string, left []Conflict, err error) {
	files := map[string]Entry{}
	for _, c := range conflicts {
		switch merged, err := r.mergeRecordFile(ctx, c); {
		case err != nil && !errors.Is(err, ErrNotText):
			return "", nil, err
		case merged.ID == "":
			left = append(left, c)
		default:
			files[c.Path] = merged
		}
	}
	if len(files) > 0 {
		tree, err = r.EditTree(ctx, tree, files)
	}
	return tree, left, err
}

// mergeRecordFile returns the zero Entry if the file is another kind, or its records conflict.
func (r *Repo) mergeRecordFile(ctx context.Context, c Conflict) (merged Entry, err error) {
	format, ok := jsonl.FormatOf(c.Path)
	// To delete the file, as the revert of its first record does, is to delete its records.
	deleted := c.Base.ID != "" && (c.Ours.ID == "") != (c.Theirs.ID == "")
	if !ok || c.Displaced || (!deleted && (c.Placed || c.Ours.Mode != c.Theirs.Mode)) {
		return merged, nil
	}
	base, baseErr := r.Text(ctx, c.Base)
	ours, oursErr := r.Text(ctx, c.Ours)
	theirs, err := r.Text(ctx, c.Theirs)
	text, ok := format.Merge(base, ours, theirs)
	if err := cmp.Or(baseErr, oursErr, err); err != nil || !ok {
		return merged, err
	}
	merged.Mode = cmp.Or(c.Ours.Mode, c.Theirs.Mode)
	merged.ID, err = r.WriteText(ctx, text)
	return merged, err
}
