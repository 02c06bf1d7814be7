package merge

import (
	"context"
	"errors"
	"slices"

	"github.com/overstory-swarm/overstory/fleet/internal/expertise"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
)

// listDomains adds to mulch's configuration the domains that a merge has notes in. Agents do
// not, since their edits of it would conflict, and since it also names scripts that mulch runs.
func (l *Lander) listDomains(ctx context.Context, tree string, files []string) (_ string, changed []string, err error) {
	if !slices.ContainsFunc(files, func(file string) bool { return expertise.DomainOf(file) != "" }) {
		return tree, files, nil
	}
	entries, err := l.Repo.Files(ctx, tree, expertise.Folder, expertise.Index)
	if err != nil {
		return "", nil, err
	}
	var domains []string
	for _, file := range files {
		if domain := expertise.DomainOf(file); domain != "" && entries[file].Regular() {
			domains = append(domains, domain)
		}
	}
	index, err := l.Repo.Text(ctx, entries[expertise.Index])
	listed := expertise.List(index, domains...)
	switch {
	case errors.Is(err, repo.ErrNotText), err == nil && listed == index:
		return tree, files, nil
	case err != nil:
		return "", nil, err
	}
	id, err := l.Repo.WriteText(ctx, listed)
	if err != nil {
		return "", nil, err
	}
	tree, err = l.Repo.EditTree(ctx, tree, map[string]repo.Entry{expertise.Index: {Mode: "100644", ID: id}})
	return tree, slices.Compact(slices.Sorted(slices.Values(append(files, expertise.Index)))), err
}
