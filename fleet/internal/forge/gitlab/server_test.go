package gitlab_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	repo      = "group/sub.group/name"
	token     = "glpat-of-the-fleet"
	projectID = 7
	forkID    = 8
)

// An object is JSON, spelt as in GitLab's REST documentation and not taken from the client's types.
type object = map[string]any

// A server is as much of GitLab's REST API as the forge uses, installed under a path.
type server struct {
	url string

	mu        sync.Mutex // held for each request, and for each change by a test
	lastID    int
	branches  map[string]string
	parents   map[string][]string // by commit
	requests  []*mergeRequest     // oldest first
	pipelines []*pipeline
	issues    []object
	actions   []string // the quick actions that it ran
}

type mergeRequest struct {
	fields      object
	reviewers   map[person]string // their states
	discussions []object
}

type pipeline struct {
	id     int
	fields object
	jobs   []job
}

type job struct {
	kind   string // "jobs", "bridges", or "external" for a commit status
	fields object
	trace  string
}

type person struct {
	id, access int // an access of 0 is no member's
	name       string
}

var (
	developer = person{1, 30, "dev"}
	reporter  = person{2, 20, "reporter"}
	stranger  = person{3, 0, "stranger"}
	owner     = person{4, 50, "owner"}
)

func (p person) json() object { return object{"id": p.id, "username": p.name, "state": "active"} }

func newServer(t *testing.T) *server {
	s := &server{branches: map[string]string{}, parents: map[string][]string{}}
	mux := http.NewServeMux()
	for route, handle := range map[string]http.HandlerFunc{
		"GET /merge_requests":                    s.listRequests,
		"GET /issues":                            s.listIssues,
		"POST /issues":                           s.createIssue,
		"GET /issues/{iid}":                      s.oneIssue,
		"PUT /issues/{iid}":                      s.oneIssue,
		"POST /issues/{iid}/notes":               s.noteOnIssue,
		"POST /merge_requests":                   s.createRequest,
		"GET /merge_requests/{iid}":              func(w http.ResponseWriter, r *http.Request) { reply(w, 200, s.request(r).fields) },
		"PUT /merge_requests/{iid}":              s.updateRequest,
		"GET /merge_requests/{iid}/reviewers":    s.listReviewers,
		"GET /merge_requests/{iid}/discussions":  func(w http.ResponseWriter, r *http.Request) { page(w, r, s.request(r).discussions) },
		"GET /merge_requests/{iid}/pipelines":    s.listPipelines,
		"GET /members/all/{id}":                  getMember,
		"GET /pipelines/{id}":                    func(w http.ResponseWriter, r *http.Request) { reply(w, 200, s.pipeline(r).fields) },
		"GET /pipelines/{id}/{kind}":             s.listJobs,
		"GET /jobs/{id}/trace":                   s.getTrace,
		"GET /repository/commits/{sha}":          s.getCommit,
		"GET /repository/commits/{sha}/statuses": s.listStatuses,
	} {
		mux.HandleFunc(strings.Replace(route, " ", " /gitlab/api/v4/projects/{project}", 1), func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			switch {
			case r.Header.Get("Authorization") != "Bearer "+token:
				reply(w, 401, object{"message": "401 Unauthorized"})
			case r.PathValue("project") != repo:
				reply(w, 404, object{"message": "404 Project Not Found"})
			default:
				handle(w, r)
			}
		})
	}
	listener := httptest.NewServer(mux)
	t.Cleanup(listener.Close)
	s.url = listener.URL + "/gitlab"
	return s
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// page replies with the page of a list that was asked for.
func page(w http.ResponseWriter, r *http.Request, all []object) {
	query := r.URL.Query()
	number, size := max(1, atoi(query.Get("page"))), min(100, atoi(query.Get("per_page")))
	if size == 0 {
		size = 20
	}
	w.Header().Set("X-Page", strconv.Itoa(number))
	w.Header().Set("X-Per-Page", strconv.Itoa(size))
	w.Header().Set("X-Next-Page", "")
	if number*size < len(all) {
		query.Set("page", strconv.Itoa(number+1))
		w.Header().Set("X-Next-Page", query.Get("page"))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
	}
	reply(w, 200, append([]object{}, all[min(len(all), (number-1)*size):min(len(all), number*size)]...))
}

func atoi(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}

// record returns a new object with those fields, the later over the earlier, and the next ID and time.
func (s *server) record(fields ...object) object {
	s.lastID++
	o := object{"id": s.lastID, "created_at": time.Unix(1e9+int64(s.lastID), 0)}
	for _, f := range fields {
		maps.Copy(o, f)
	}
	return o
}

func (s *server) request(r *http.Request) *mergeRequest {
	return s.requests[atoi(r.PathValue("iid"))-1]
}

func (s *server) pipeline(r *http.Request) *pipeline {
	return s.pipelines[slices.IndexFunc(s.pipelines, func(p *pipeline) bool { return p.id == atoi(r.PathValue("id")) })]
}

func (s *server) listRequests(w http.ResponseWriter, r *http.Request) {
	var found []object
	for _, request := range slices.Backward(s.requests) {
		if request.fields["source_branch"] == r.FormValue("source_branch") {
			found = append(found, request.fields)
		}
	}
	page(w, r, found)
}

func (s *server) createRequest(w http.ResponseWriter, r *http.Request) {
	var form map[string]string
	if err := json.NewDecoder(r.Body).Decode(&form); err != nil || len([]rune(form["title"])) > 255 {
		reply(w, 400, object{"message": object{"title": []string{"is too long (maximum is 255 characters)"}}})
		return
	}
	for _, other := range s.requests {
		if f := other.fields; f["source_branch"] == form["source_branch"] && f["source_project_id"] == projectID && f["state"] == "opened" {
			reply(w, 409, object{"message": []string{fmt.Sprint("Another open merge request already exists for this source branch: !", f["iid"])}})
			return
		}
	}
	request := s.addRequest(projectID, form["source_branch"])
	request.fields["title"], request.fields["description"] = form["title"], s.runActions(form["description"])
	reply(w, 201, request.fields)
}

func (s *server) addRequest(source int, branch string) *mergeRequest {
	iid := len(s.requests) + 1
	request := &mergeRequest{reviewers: map[person]string{}, fields: s.record(object{
		"iid": iid, "state": "opened", "web_url": fmt.Sprintf("%s/%s/-/merge_requests/%d", s.url, repo, iid),
		"source_project_id": source, "target_project_id": projectID, "source_branch": branch,
		"sha": s.branches[branch], "merge_commit_sha": nil, "squash_commit_sha": nil,
	})}
	s.requests = append(s.requests, request)
	return request
}

func (s *server) updateRequest(w http.ResponseWriter, r *http.Request) {
	var form map[string]string
	if err := json.NewDecoder(r.Body).Decode(&form); err != nil {
		reply(w, 400, object{"error": err.Error()})
		return
	}
	s.request(r).fields["description"] = s.runActions(form["description"])
	reply(w, 200, s.request(r).fields)
}

// runActions notes a description's quick actions, and returns the rest of it.
func (s *server) runActions(description string) (rest string) {
	for line := range strings.Lines(strings.ReplaceAll(description, "\r", "")) {
		word, _, _ := strings.Cut(strings.ToLower(strings.TrimRight(line, " \t\n")), " ")
		if slices.Contains([]string{"/merge", "/close", "/approve", "/target_branch"}, word) {
			s.actions = append(s.actions, line)
		} else {
			rest += line
		}
	}
	return rest
}

func (s *server) listReviewers(w http.ResponseWriter, r *http.Request) {
	var reviewers []object
	for who, state := range s.request(r).reviewers {
		reviewers = append(reviewers, object{"user": who.json(), "state": state, "created_at": s.request(r).fields["created_at"]})
	}
	page(w, r, reviewers)
}

func getMember(w http.ResponseWriter, r *http.Request) {
	for _, member := range []person{developer, reporter, owner} {
		if member.id == atoi(r.PathValue("id")) {
			reply(w, 200, object{"id": member.id, "username": member.name, "access_level": member.access})
			return
		}
	}
	reply(w, 404, object{"message": "404 Not found"})
}

func (s *server) listPipelines(w http.ResponseWriter, r *http.Request) {
	var found []object
	for _, p := range slices.Backward(s.pipelines) {
		ref := p.fields["ref"]
		if p.fields["source"] != "parent_pipeline" && (ref == s.request(r).fields["source_branch"] || ref == "refs/merge-requests/"+r.PathValue("iid")+"/merge") {
			found = append(found, p.fields)
		}
	}
	page(w, r, found)
}

// latest returns a pipeline's jobs, less those that were run again.
func (p *pipeline) latest() []job {
	var jobs []job
	for i, j := range p.jobs {
		if !slices.ContainsFunc(p.jobs[i+1:], func(later job) bool { return later.fields["name"] == j.fields["name"] }) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (s *server) listJobs(w http.ResponseWriter, r *http.Request) {
	var found []object
	for _, j := range slices.Backward(s.pipeline(r).latest()) {
		if scope := r.FormValue("scope[]"); j.kind == r.PathValue("kind") && (scope == "" || scope == j.fields["status"]) {
			found = append(found, j.fields)
		}
	}
	page(w, r, found)
}

func (s *server) getTrace(w http.ResponseWriter, r *http.Request) {
	for _, p := range s.pipelines {
		for _, j := range p.jobs {
			if j.fields["id"] == atoi(r.PathValue("id")) && j.trace != "" {
				fmt.Fprint(w, j.trace)
				return
			}
		}
	}
	reply(w, 404, object{"message": "404 Not found"})
}

func (s *server) getCommit(w http.ResponseWriter, r *http.Request) {
	reply(w, 200, object{"id": r.PathValue("sha"), "parent_ids": s.parents[r.PathValue("sha")]})
}

// listStatuses lists the jobs of every kind, in all the commit's pipelines.
func (s *server) listStatuses(w http.ResponseWriter, r *http.Request) {
	var found []object
	for _, p := range s.pipelines {
		if p.fields["sha"] == r.PathValue("sha") {
			for _, j := range p.latest() {
				found = append(found, j.fields)
			}
		}
	}
	page(w, r, found)
}
