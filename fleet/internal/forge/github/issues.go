package github

import (
	"context"

	gh "github.com/google/go-github/v93/github"

	"github.com/overstory-swarm/overstory/fleet/internal/forge"
)

func (s *service) Issues(ctx context.Context, label string) (all []forge.Issue, err error) {
	mayWrite := forge.Remember(s.mayWrite)
	opts := &gh.IssueListByRepoOptions{State: "open", Labels: []string{label}, ListOptions: gh.ListOptions{PerPage: pageSize}}
	for found, err := range s.api.Issues.ListByRepoIter(ctx, s.owner, s.name, opts) {
		if err != nil {
			return nil, s.explain("list the issues", err)
		}
		if issue := issueOf(found); !issue.Pull {
			if issue.ByWriter, err = mayWrite(ctx, found.GetUser().GetLogin()); err != nil {
				return nil, err
			}
			all = append(all, issue)
		}
	}
	return all, nil
}

func (s *service) Issue(ctx context.Context, number int) (forge.Issue, error) {
	found, _, err := s.api.Issues.Get(ctx, s.owner, s.name, number)
	if err != nil {
		return forge.Issue{}, s.explain("read an issue", err)
	}
	issue := issueOf(found)
	issue.ByWriter, err = s.mayWrite(ctx, found.GetUser().GetLogin())
	return issue, err
}

func (s *service) OpenIssue(ctx context.Context, title, body string, labels []string) (forge.Issue, error) {
	made, _, err := s.api.Issues.Create(ctx, s.owner, s.name, gh.CreateIssueRequest{Title: title, Body: &body, Labels: labels})
	if err != nil {
		return forge.Issue{}, s.explain("open an issue", err)
	}
	issue := issueOf(made)
	issue.ByWriter = true
	return issue, nil
}

func (s *service) EditIssue(ctx context.Context, number int, edit forge.IssueEdit) error {
	req := gh.UpdateIssueRequest{Title: edit.Title, Body: edit.Body, Labels: edit.Labels}
	if edit.Closed != nil {
		if req.State = new("open"); *edit.Closed {
			req.State = new("closed")
		}
	}
	_, _, err := s.api.Issues.Update(ctx, s.owner, s.name, number, req)
	if err == nil && edit.Comment != "" {
		_, _, err = s.api.Issues.CreateComment(ctx, s.owner, s.name, number, gh.IssueCommentRequest{Body: edit.Comment})
	}
	if err != nil {
		return s.explain("change an issue", err)
	}
	return nil
}

func issueOf(i *gh.Issue) forge.Issue {
	issue := forge.Issue{Number: i.GetNumber(), URL: i.GetHTMLURL(), Title: i.GetTitle(), Body: i.GetBody(), Closed: i.GetState() == "closed", Pull: i.IsPullRequest()}
	for _, label := range i.Labels {
		issue.Labels = append(issue.Labels, label.GetName())
	}
	return issue
}
