package gitlab

import (
	"context"
	"fmt"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"github.com/overstory-swarm/overstory/fleet/internal/forge"
)

func (p *project) Issues(ctx context.Context, label string) (all []forge.Issue, err error) {
	mayWrite := forge.Remember(p.mayWrite)
	opts := &api.ListProjectIssuesOptions{ListOptions: fullPages, State: new("opened"), Labels: &api.LabelOptions{label}}
	for found, err := range api.Scan2(func(page api.PaginationOptionFunc) ([]*api.Issue, *api.Response, error) {
		return p.client.Issues.ListProjectIssues(p.path, opts, api.WithContext(ctx), page)
	}) {
		var issue forge.Issue
		if err == nil {
			issue, err = issueOf(ctx, found, mayWrite)
		}
		if err != nil {
			return nil, p.explain(err, "list the issues")
		}
		all = append(all, issue)
	}
	return all, nil
}

func (p *project) Issue(ctx context.Context, number int) (issue forge.Issue, err error) {
	found, _, err := p.client.Issues.GetIssue(p.path, int64(number), api.WithContext(ctx))
	if err == nil {
		issue, err = issueOf(ctx, found, p.mayWrite)
	}
	return issue, p.explain(err, fmt.Sprintf("read #%d", number))
}

func (p *project) OpenIssue(ctx context.Context, title, body string, labels []string) (issue forge.Issue, err error) {
	opts := &api.CreateIssueOptions{Title: &title, Description: &body, Labels: new(api.LabelOptions(labels))}
	made, _, err := p.client.Issues.CreateIssue(p.path, opts, api.WithContext(ctx))
	if err == nil {
		issue, err = issueOf(ctx, made, func(context.Context, int64) (bool, error) { return true, nil })
	}
	return issue, p.explain(err, "open an issue")
}

func (p *project) EditIssue(ctx context.Context, number int, edit forge.IssueEdit) error {
	opts := &api.UpdateIssueOptions{Title: edit.Title, Description: edit.Body}
	if edit.Labels != nil {
		opts.Labels = new(api.LabelOptions(edit.Labels))
	}
	if edit.Closed != nil {
		if opts.StateEvent = new("reopen"); *edit.Closed {
			opts.StateEvent = new("close")
		}
	}
	_, _, err := p.client.Issues.UpdateIssue(p.path, int64(number), opts, api.WithContext(ctx))
	if err == nil && edit.Comment != "" {
		_, _, err = p.client.Notes.CreateIssueNote(p.path, int64(number), &api.CreateIssueNoteOptions{Body: &edit.Comment}, api.WithContext(ctx))
	}
	return p.explain(err, fmt.Sprintf("change #%d", number))
}

func issueOf(ctx context.Context, i *api.Issue, mayWrite func(context.Context, int64) (bool, error)) (issue forge.Issue, err error) {
	issue = forge.Issue{Number: int(i.IID), URL: i.WebURL, Title: i.Title, Body: i.Description, Labels: i.Labels, Closed: i.State == "closed"}
	if i.Author != nil {
		issue.ByWriter, err = mayWrite(ctx, i.Author.ID)
	}
	return issue, err
}
