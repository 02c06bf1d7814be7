package gitea

import (
	"context"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/overstory-swarm/overstory/fleet/internal/forge"
)

// labelColor is for the labels that the fleet makes. Gitea wants one.
const labelColor = "#2e7d32"

func (r *repository) Issues(ctx context.Context, label string) ([]forge.Issue, error) {
	var found []*gitea.Issue
	for issue, err := range each(ctx, r, "list the issues", func(c *gitea.Client, page gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
		return c.ListRepoIssues(r.owner, r.name, gitea.ListIssueOption{ListOptions: page, State: gitea.StateOpen, Type: gitea.IssueTypeIssue, Labels: []string{label}})
	}) {
		if err != nil {
			return nil, err
		}
		if labelNamed(issue.Labels, label) != nil { // for a label that it does not know, Gitea lists them all
			found = append(found, issue)
		}
	}
	return r.issuesOf(ctx, found...)
}

func (r *repository) Issue(ctx context.Context, number int) (forge.Issue, error) {
	found, err := r.issue(ctx, number)
	if err != nil {
		return forge.Issue{}, err
	}
	issues, err := r.issuesOf(ctx, found)
	if err != nil {
		return forge.Issue{}, err
	}
	return issues[0], nil
}

func (r *repository) issue(ctx context.Context, number int) (*gitea.Issue, error) {
	return call(ctx, r, "read an issue", func(c *gitea.Client) (*gitea.Issue, *gitea.Response, error) {
		return c.GetIssue(r.owner, r.name, int64(number))
	})
}

func (r *repository) OpenIssue(ctx context.Context, title, body string, labels []string) (forge.Issue, error) {
	ids, err := r.labelIDs(ctx, labels, nil)
	if err != nil {
		return forge.Issue{}, err
	}
	made, err := call(ctx, r, "open an issue", func(c *gitea.Client) (*gitea.Issue, *gitea.Response, error) {
		return c.CreateIssue(r.owner, r.name, gitea.CreateIssueOption{Title: title, Body: body, Labels: ids})
	})
	if err != nil {
		return forge.Issue{}, err
	}
	return issueOf(made, true), nil
}

func (r *repository) EditIssue(ctx context.Context, number int, edit forge.IssueEdit) error {
	opts := gitea.EditIssueOption{Body: edit.Body}
	if edit.Title != nil {
		opts.Title = *edit.Title
	}
	if edit.Closed != nil {
		if opts.State = new(gitea.StateOpen); *edit.Closed {
			opts.State = new(gitea.StateClosed)
		}
	}
	issue, err := call(ctx, r, "change an issue", func(c *gitea.Client) (*gitea.Issue, *gitea.Response, error) {
		return c.EditIssue(r.owner, r.name, int64(number), opts)
	})
	if err == nil && edit.Labels != nil {
		err = r.relabel(ctx, issue, edit.Labels)
	}
	if err == nil && edit.Comment != "" {
		_, err = call(ctx, r, "comment on an issue", func(c *gitea.Client) (*gitea.Comment, *gitea.Response, error) {
			return c.CreateIssueComment(r.owner, r.name, int64(number), gitea.CreateIssueCommentOption{Body: edit.Comment})
		})
	}
	return err
}

func (r *repository) relabel(ctx context.Context, issue *gitea.Issue, labels []string) error {
	ids, err := r.labelIDs(ctx, labels, issue.Labels)
	if err == nil {
		_, err = call(ctx, r, "label an issue", func(c *gitea.Client) ([]*gitea.Label, *gitea.Response, error) {
			return c.ReplaceIssueLabels(r.owner, r.name, issue.Index, gitea.IssueLabelsOption{Labels: ids})
		})
	}
	return err
}

// labelIDs finds labels among those known, which may be an organization's, or the repository's. It makes the rest.
func (r *repository) labelIDs(ctx context.Context, names []string, known []*gitea.Label) (_ []int64, err error) {
	for label, err := range each(ctx, r, "list the labels", func(c *gitea.Client, page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return c.ListRepoLabels(r.owner, r.name, gitea.ListLabelsOptions{ListOptions: page})
	}) {
		if err != nil {
			return nil, err
		}
		known = append(known, label)
	}
	ids := []int64{}
	for _, name := range names {
		label := labelNamed(known, name)
		if label == nil {
			if label, err = call(ctx, r, "make a label", func(c *gitea.Client) (*gitea.Label, *gitea.Response, error) {
				return c.CreateLabel(r.owner, r.name, gitea.CreateLabelOption{Name: name, Color: labelColor})
			}); err != nil {
				return nil, err
			}
		}
		ids = append(ids, label.ID)
	}
	return ids, nil
}

func labelNamed(labels []*gitea.Label, name string) *gitea.Label {
	if i := slices.IndexFunc(labels, func(l *gitea.Label) bool { return strings.EqualFold(l.Name, name) }); i >= 0 {
		return labels[i]
	}
	return nil
}

func (r *repository) issuesOf(ctx context.Context, found ...*gitea.Issue) (issues []forge.Issue, err error) {
	if len(found) == 0 {
		return nil, nil
	}
	writers, err := r.writers(ctx)
	for _, issue := range found {
		issues = append(issues, issueOf(issue, slices.ContainsFunc(writers, func(u *gitea.User) bool { return issue.Poster != nil && u.ID == issue.Poster.ID })))
	}
	return issues, err
}

func issueOf(i *gitea.Issue, byWriter bool) forge.Issue {
	issue := forge.Issue{
		Number: int(i.Index), URL: i.HTMLURL, Title: i.Title, Body: i.Body, Closed: i.State == gitea.StateClosed, Pull: i.PullRequest != nil, ByWriter: byWriter,
	}
	for _, label := range i.Labels {
		issue.Labels = append(issue.Labels, label.Name)
	}
	return issue
}
