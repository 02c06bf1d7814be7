package runner

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// fetch gets the objects that the job names, in a sandbox that cannot borrow the
// fleet's. A spare that has them already starts no git for it.
func (r *runner) fetch(ctx context.Context) error {
	if r.paths.Objects != "" {
		return nil
	}
	ids := slices.AppendSeq(slices.AppendSeq([]string{r.job.Commit}, maps.Values(r.job.Branches)), maps.Values(r.job.Tags))
	if a := r.job.Agent; a != nil && a.Restore != "" {
		ids = append(ids, a.Restore)
	}
	if ids = slices.DeleteFunc(ids, func(id string) bool { return r.fetched[id] }); len(ids) == 0 {
		return nil
	}
	// By id, which version 2 of git's protocol allows: a save is hidden, and a commit for the gates has no ref.
	git := r.tree
	git.input = strings.Join(ids, "\n") + "\n"
	if err := git.call(ctx, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--stdin", origin); err != nil {
		return err
	}
	for _, id := range ids {
		r.fetched[id] = true
	}
	return nil
}
