package gitea

import (
	"context"
	"slices"

	"code.gitea.io/sdk/gitea"

	"github.com/overstory-swarm/overstory/fleet/internal/forge"
)

func (r *repository) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	var all []forge.Comment
	var writers []*gitea.User
	for review, err := range r.reviews(ctx, int64(number)) {
		if err != nil {
			return nil, err
		}
		if review.Reviewer == nil || review.State == gitea.ReviewStatePending || (review.Body == "" && review.CodeCommentsCount == 0) {
			continue
		}
		if writers == nil { // only a person's last verdict is official
			if writers, err = r.writers(ctx); err != nil {
				return nil, err
			}
		}
		if !slices.ContainsFunc(writers, func(u *gitea.User) bool { return u.ID == review.Reviewer.ID }) {
			continue
		}
		comments, err := r.lineComments(ctx, int64(number), review)
		if err != nil {
			return nil, err
		}
		if review.Body != "" {
			all = append(all, forge.Comment{From: review.Reviewer.UserName, Text: review.Body, At: review.Submitted})
		}
		for _, c := range comments {
			all = append(all, forge.Comment{From: review.Reviewer.UserName, Text: c.Body, At: review.Submitted})
		}
	}
	return all, nil
}

// writers asks who can be assigned, which takes the right to write, since only an admin may ask for permissions.
func (r *repository) writers(ctx context.Context) ([]*gitea.User, error) {
	return call(ctx, r, "list who may write", func(c *gitea.Client) ([]*gitea.User, *gitea.Response, error) {
		return c.GetAssignees(r.owner, r.name)
	})
}
