package github_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"testing"
)

func (s *server) addIssue(author, title string, labels []string) object {
	number := len(s.issues) + 1
	issue := object{"number": number, "title": title, "state": "open", "user": object{"login": author}, "html_url": fmt.Sprint(s.URL, "/acme/widgets/issues/", number)}
	relabel(issue, labels)
	s.issues = append(s.issues, issue)
	return issue
}

func relabel(issue object, names []string) {
	labels := []object{}
	for _, name := range names {
		labels = append(labels, object{"name": name})
	}
	issue["labels"] = labels
}

// listIssues adds a pull request with the label, as GitHub would.
func (s *server) listIssues(w http.ResponseWriter, r *http.Request) {
	q := r.URL.Query()
	found := []object{{"number": 999, "title": "pull", "state": "open", "labels": []object{{"name": q.Get("labels")}}, "pull_request": object{"url": s.URL}}}
	for _, issue := range slices.Backward(s.issues) {
		if issue["state"] == q.Get("state") && slices.ContainsFunc(issue["labels"].([]object), func(l object) bool { return l["name"] == q.Get("labels") }) {
			found = append(found, issue)
		}
	}
	reply(w, r, page(w, r, found))
}

func (s *server) createIssue(w http.ResponseWriter, r *http.Request) {
	issue := s.addIssue("write", "", nil)
	editIssue(issue, r)
	send(w, http.StatusCreated, issue)
}

func editIssue(issue object, r *http.Request) {
	var fields object
	_ = json.NewDecoder(r.Body).Decode(&fields) // a GET has none
	maps.Copy(issue, fields)
	if given, ok := fields["labels"].([]any); ok {
		var names []string
		for _, name := range given {
			names = append(names, name.(string))
		}
		relabel(issue, names)
	}
}

func (s *server) oneIssue(w http.ResponseWriter, r *http.Request) {
	if n, _ := strconv.Atoi(r.PathValue("n")); n > len(s.issues) {
		refuse(w, http.StatusNotFound, "Not Found")
	} else {
		editIssue(s.issues[n-1], r)
		reply(w, r, s.issues[n-1])
	}
}

func (s *server) commentOnIssue(w http.ResponseWriter, r *http.Request) {
	var comment object
	_ = json.NewDecoder(r.Body).Decode(&comment) // the suite finds it missing
	s.comments["issue-"+r.PathValue("n")] = append(s.comments["issue-"+r.PathValue("n")], comment)
	send(w, http.StatusCreated, comment)
}

func (s *server) Issue(_ *testing.T, writer bool, title string, labels ...string) int {
	defer s.lock()()
	return s.addIssue(map[bool]string{true: "write", false: "triage"}[writer], title, labels)["number"].(int)
}

func (s *server) IssueComments(_ *testing.T, number int) (texts []string) {
	defer s.lock()()
	for _, comment := range s.comments[fmt.Sprint("issue-", number)] {
		texts = append(texts, comment["body"].(string))
	}
	return texts
}
