package gitlab_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func (s *server) addIssue(author person, title string, labels []string) object {
	iid := len(s.issues) + 1
	s.issues = append(s.issues, object{
		"id": 1000 + iid, "iid": iid, "title": title, "state": "opened", "author": author.json(), "labels": labels,
		"web_url": fmt.Sprint(s.url, "/", repo, "/-/issues/", iid), "notes": []string{},
	})
	return s.issues[iid-1]
}

func (s *server) listIssues(w http.ResponseWriter, r *http.Request) {
	q := r.URL.Query()
	page(w, r, slices.DeleteFunc(slices.Clone(s.issues), func(issue object) bool {
		return issue["state"] != q.Get("state") || !slices.Contains(issue["labels"].([]string), q.Get("labels"))
	}))
}

func (s *server) createIssue(w http.ResponseWriter, r *http.Request) {
	reply(w, 201, editIssue(s.addIssue(developer, "", nil), r))
}

func editIssue(issue object, r *http.Request) object {
	var fields map[string]string
	_ = json.NewDecoder(r.Body).Decode(&fields) // a GET has none
	for name, value := range fields {
		switch name {
		case "labels":
			issue[name] = strings.Split(value, ",")
		case "state_event":
			issue["state"] = map[string]string{"close": "closed", "reopen": "opened"}[value]
		default:
			issue[name] = value
		}
	}
	return issue
}

func (s *server) oneIssue(w http.ResponseWriter, r *http.Request) {
	if iid := atoi(r.PathValue("iid")); iid > len(s.issues) {
		reply(w, 404, object{"message": "404 Not found"})
	} else {
		reply(w, 200, editIssue(s.issues[iid-1], r))
	}
}

func (s *server) noteOnIssue(w http.ResponseWriter, r *http.Request) {
	issue, note := s.issues[atoi(r.PathValue("iid"))-1], editIssue(object{}, r)
	issue["notes"] = append(issue["notes"].([]string), note["body"].(string))
	reply(w, 201, note)
}

func (s stage) Issue(_ *testing.T, writer bool, title string, labels ...string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addIssue(map[bool]person{true: developer, false: reporter}[writer], title, labels)["iid"].(int)
}

func (s stage) IssueComments(_ *testing.T, number int) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.issues[number-1]["notes"].([]string)
}
