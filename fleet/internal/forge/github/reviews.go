package github

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/overstory-swarm/overstory/fleet/internal/forge"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (s *service) requestedChanges(ctx context.Context, pull forge.Pull) ([]dated, error) {
	reviews, err := s.standingReviews(ctx, pull.Number)
	if err != nil {
		return nil, err
	}
	writers := map[string]bool{}
	for _, review := range reviews {
		login := review.GetUser().GetLogin()
		if _, asked := writers[login]; !asked {
			if writers[login], err = s.mayWrite(ctx, login); err != nil {
				return nil, err
			}
		}
	}
	reviews = slices.DeleteFunc(reviews, func(r *gh.PullRequestReview) bool { return !writers[r.GetUser().GetLogin()] })
	if len(reviews) == 0 {
		return nil, nil
	}
	comments, err := s.commentsByReview(ctx, pull.Number)
	if err != nil {
		return nil, err
	}
	var found []dated
	for _, review := range reviews {
		found = append(found, dated{forge.Feedback{
			ID:   fmt.Sprint("review-", review.GetID()),
			From: review.GetUser().GetLogin(),
			Text: head(paragraphs(review.GetBody(), paragraphs(comments[review.GetID()]...)), forge.MaxText),
		}, review.GetSubmittedAt().Time})
	}
	return found, nil
}

// standingReviews returns the requests for changes that their authors' later reviews have not lifted.
func (s *service) standingReviews(ctx context.Context, number int) ([]*gh.PullRequestReview, error) {
	var standing []*gh.PullRequestReview
	for review, err := range s.api.PullRequests.ListReviewsIter(ctx, s.owner, s.name, number, &gh.ListOptions{PerPage: pageSize}) {
		if err != nil {
			return nil, s.explain("list the reviews", err)
		}
		switch review.GetState() {
		case "CHANGES_REQUESTED":
			standing = append(standing, review)
		case "APPROVED", "DISMISSED": // a push may dismiss an approval, which must not revive what it lifted
			standing = slices.DeleteFunc(standing, func(r *gh.PullRequestReview) bool {
				return r.GetUser().GetLogin() == review.GetUser().GetLogin()
			})
		}
	}
	return standing, nil
}

func (s *service) mayWrite(ctx context.Context, login string) (bool, error) {
	if login == "" { // the account was deleted
		return false, nil
	}
	level, _, err := s.api.Repositories.GetPermissionLevel(ctx, s.owner, s.name, login)
	if err != nil {
		if err = s.explain("read a person's permission", err); swarm.CodeOf(err) == swarm.NotFound {
			return false, nil
		}
		return false, err
	}
	// Maintainers and custom roles are reported as their base role.
	return level.GetPermission() == "admin" || level.GetPermission() == "write", nil
}

// commentsByReview reads all of a pull request's comments, since a review's own list may lack their lines.
func (s *service) commentsByReview(ctx context.Context, number int) (map[int64][]string, error) {
	comments := map[int64][]string{}
	opts := &gh.PullRequestListCommentsOptions{ListOptions: gh.ListOptions{PerPage: pageSize}}
	for comment, err := range s.api.PullRequests.ListCommentsIter(ctx, s.owner, s.name, number, opts) {
		if err != nil {
			return nil, s.explain("list the review comments", err)
		}
		place := comment.GetPath()
		if line := cmp.Or(comment.GetLine(), comment.GetOriginalLine()); line != 0 {
			place += fmt.Sprint(":", line)
		}
		review := comment.GetPullRequestReviewID()
		comments[review] = append(comments[review], place+": "+strings.TrimSpace(comment.GetBody()))
	}
	return comments, nil
}
