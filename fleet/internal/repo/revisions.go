package repo

import (
	"context"
	"strings"
)

// Tags returns the names of the remote's tags, as of the last fetch.
func (r *Repo) Tags(ctx context.Context) ([]string, error) {
	out, err := r.git(ctx, "for-each-ref", "--format=%(refname:strip=2)", tagsPrefix).output()
	return strings.Fields(out), err
}

// Revision returns the commit that a person means by a tag, a branch or the start of an id, or "" if there is none.
func (r *Repo) Revision(ctx context.Context, name string) (string, error) {
	if !validRef(name) {
		return "", nil
	}
	out, err := r.git(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}").output()
	if saidNo(err) {
		return "", nil
	}
	return strings.TrimSpace(out), err
}
