package repo

import (
	"cmp"
	"context"
	"errors"

	"github.com/overstory-swarm/overstory/fleet/internal/jsonl"
)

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
	if !ok || c.Placed || c.Displaced || !c.Ours.Regular() || c.Ours.Mode != c.Theirs.Mode {
		return merged, nil
	}
	base, baseErr := r.Text(ctx, c.Base)
	ours, oursErr := r.Text(ctx, c.Ours)
	theirs, err := r.Text(ctx, c.Theirs)
	text, ok := format.Merge(base, ours, theirs)
	if err := cmp.Or(baseErr, oursErr, err); err != nil || !ok {
		return merged, err
	}
	merged.Mode = c.Ours.Mode
	merged.ID, err = r.WriteText(ctx, text)
	return merged, err
}
