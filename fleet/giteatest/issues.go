package giteatest

import (
	"fmt"
	"slices"
	"testing"
)

// OpenIssue has someone open an issue, and the owner give it labels, which are made if need be. It returns the number.
func (s *Server) OpenIssue(t *testing.T, author Account, title, body string, labels ...string) int {
	t.Helper()
	type label struct{ Name string }
	var known []label
	s.Owner.Call(t, "GET", API+"/labels", nil, &known)
	for _, name := range labels {
		if !slices.Contains(known, label{name}) {
			s.Owner.Call(t, "POST", API+"/labels", Object{"name": name, "color": "#00aabb"}, nil)
		}
	}
	var issue struct{ Number int }
	author.Call(t, "POST", API+"/issues", Object{"title": title, "body": body}, &issue)
	s.Owner.Call(t, "PUT", fmt.Sprint(API, "/issues/", issue.Number, "/labels"), Object{"labels": labels}, nil)
	return issue.Number
}

// IssueComments returns the text of an issue's comments.
func (s *Server) IssueComments(t *testing.T, number int) (texts []string) {
	t.Helper()
	var comments []struct{ Body string }
	s.Owner.Call(t, "GET", fmt.Sprint(API, "/issues/", number, "/comments"), nil, &comments)
	for _, c := range comments {
		texts = append(texts, c.Body)
	}
	return texts
}
