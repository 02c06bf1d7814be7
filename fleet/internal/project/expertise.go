package project

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/overstory-swarm/overstory/fleet/internal/canopy"
	"github.com/overstory-swarm/overstory/fleet/internal/expertise"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Notes and profiles come from the canonical branch alone, so that
// no branch can put words in the instructions of its own reviewer.

// A reading is what was made of the canonical branch, which is kept while that stands still.
type reading[T any] struct {
	mu     sync.Mutex
	commit string
	value  T
}

func (r *reading[T]) of(view View, read func(commit string) (T, error)) (value T, err error) {
	commit, err := view.Tip(view.Canonical)
	if err != nil {
		return value, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.commit != commit {
		if value, err = read(commit); err != nil {
			return value, err
		}
		r.commit, r.value = commit, value
	}
	return r.value, nil
}

// Expertise returns the project's notes.
func (p *Project) Expertise(ctx context.Context, view View) (expertise.Library, error) {
	return p.notes.of(view, func(commit string) (l expertise.Library, _ error) {
		entries, err := p.repo.Files(ctx, commit, expertise.Folder)
		if err != nil {
			return l, err
		}
		maps.DeleteFunc(entries, func(file string, e repo.Entry) bool { return expertise.DomainOf(file) == "" || !e.Regular() })
		var ids []string
		for _, file := range slices.Sorted(maps.Keys(entries)) {
			ids = append(ids, entries[file].ID)
		}
		blobs, err := p.repo.Blobs(ctx, ids, expertise.MaxFile, expertise.MaxTotal)
		files, room := map[string]expertise.File{}, int64(expertise.MaxTotal)
		for _, file := range slices.Sorted(maps.Keys(entries)) {
			// Copies of one file are read once, but would each be parsed.
			if blob := blobs[entries[file].ID]; blob.Size > min(room, int64(len(blob.Data))) {
				files[file] = expertise.File{TooLarge: true}
			} else {
				files[file], room = expertise.File{Text: blob.Data}, room-blob.Size
			}
		}
		return expertise.Parse(files), err
	})
}

// Profiles returns the project's canopy prompts.
func (p *Project) Profiles(ctx context.Context, view View) (canopy.Prompts, error) {
	return p.profiles.of(view, func(commit string) (canopy.Prompts, error) {
		switch data, err := p.repo.ReadFile(ctx, commit, canopy.File, canopy.MaxFile); {
		case err == nil, errors.Is(err, fs.ErrNotExist):
			return canopy.Parse(string(data)), nil
		case swarm.CodeOf(err) == swarm.TooLarge, swarm.CodeOf(err) == swarm.Invalid:
			return canopy.Unreadable(err), nil
		default:
			return canopy.Prompts{}, err
		}
	})
}
