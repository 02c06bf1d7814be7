package project

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/expertise"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// CommitNote adds a note about the files of the commit seen to the commit parent, and moves
// no ref. It returns the note as it is stored, and no commit if parent has it.
func (p *Project) CommitNote(ctx context.Context, parent, seen string, n swarm.Note) (stored swarm.Note, commit string, err error) {
	if err := expertise.CheckDomain(n.Domain); err != nil {
		return n, "", err
	}
	file := expertise.FileOf(n.Domain)
	before, err := p.repo.TextAt(ctx, parent, file)
	if errors.Is(err, repo.ErrNotText) {
		return n, "", swarm.Errorf(swarm.Conflict, "cannot add to %s: %v", file, err).WithHint("choose another domain")
	} else if err != nil {
		return n, "", err
	}
	var locateErr error
	stored, added, err := expertise.Add(before, n, time.Now(), func(place string) (isFolder, found bool) {
		files, err := p.repo.Files(ctx, seen, place)
		locateErr = cmp.Or(locateErr, err)
		return files[place] == repo.Entry{}, len(files) > 0
	})
	if err := cmp.Or(locateErr, err); err != nil || added == "" {
		return stored, "", err
	}
	id, err := p.repo.WriteText(ctx, before+added)
	if err != nil {
		return stored, "", err
	}
	tree, err := p.repo.EditTree(ctx, parent, map[string]repo.Entry{file: {Mode: "100644", ID: id}})
	if err != nil {
		return stored, "", err
	}
	commit, err = p.repo.Commit(ctx, repo.Committer{}, repo.Commit{Tree: tree, Parents: []string{parent}, Message: "Record a note on " + n.Domain})
	return stored, commit, err
}
