package repo

import (
	"context"
	"maps"
	"strings"
)

// Mirror returns the remote's branches as the last Fetch left them, also
// before a restart. It does not call the remote.
func (r *Repo) Mirror(ctx context.Context) (Snapshot, error) {
	listing, err := r.git(ctx, "for-each-ref", "--format=%(objectname)%09%(refname)", mirrorPrefix).output()
	if err != nil {
		return Snapshot{}, err
	}
	head, err := r.git(ctx, "symbolic-ref", "HEAD").output()
	s := Snapshot{Tips: refsUnder(mirrorPrefix, listing)}
	if branch := strings.TrimPrefix(strings.TrimSpace(head), headsPrefix); s.Tips[branch] != "" {
		s.Default = branch
	}
	return s, err
}

// Published returns the remote's tags, and its branches but for agents', as of the last Fetch or push.
// The caller may add to the branches.
func (r *Repo) Published(ctx context.Context) (branches, tags map[string]string, _ error) {
	if l := r.seen.Load(); l != nil {
		branches, tags = maps.Clone(l.Tips), l.tags
	} else {
		listing, err := r.git(ctx, "for-each-ref", "--format=%(objectname)%09%(refname)", mirrorPrefix, tagsPrefix).output()
		if err != nil {
			return nil, nil, err
		}
		branches, tags = refsUnder(mirrorPrefix, listing), refsUnder(tagsPrefix, listing)
	}
	maps.DeleteFunc(branches, func(branch, _ string) bool { return isAgents(branch) })
	return branches, tags, nil
}
