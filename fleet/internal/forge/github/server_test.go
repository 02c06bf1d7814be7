package github_test

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	personalToken = "ghp_personal"
	appID         = 4242
	repoID        = 1
	repoPath      = "/api/v3/repos/acme/widgets"
)

// An object is JSON as GitHub's REST manual shows it. The server shares no type with the client.
type object = map[string]any

// A server is an Enterprise Server with the repository acme/widgets, and a second host for its logs.
type server struct {
	*httptest.Server
	storage *httptest.Server

	mu                sync.Mutex
	ids               int
	branches          map[string]string
	pulls             []object
	issues            []object
	reviews, comments map[string][]object // by pull request
	runs, statuses    map[string][]object // by commit
	logs              map[string]string   // by job
	tokens            map[string]bool
	installation      int // 0 if the App is not installed
	tokenLife         time.Duration
	overrides         map[string]http.HandlerFunc // by the end of the path
	noDrafts          bool                        // the repository has a plan without them
	answers           map[int]int                 // how many had each status
	downloads         int
}

func newServer(t *testing.T) *server {
	s := &server{
		branches: map[string]string{}, logs: map[string]string{}, tokens: map[string]bool{personalToken: true},
		reviews: map[string][]object{}, comments: map[string][]object{}, runs: map[string][]object{}, statuses: map[string][]object{},
		installation: 7, tokenLife: time.Hour, overrides: map[string]http.HandlerFunc{}, answers: map[int]int{},
	}
	mux := http.NewServeMux()
	route := func(pattern string, admits func(token string) bool, handle http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if !admits(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
				refuse(w, http.StatusUnauthorized, "Bad credentials")
				return
			}
			handle(w, r)
		})
	}
	route("GET "+repoPath+"/installation", signedByApp, s.getInstallation)
	route("POST /api/v3/app/installations/{id}/access_tokens", signedByApp, s.createToken)
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /pulls":                           s.listPulls,
		"GET /issues":                          s.listIssues,
		"POST /issues":                         s.createIssue,
		"GET /issues/{n}":                      s.oneIssue,
		"PATCH /issues/{n}":                    s.oneIssue,
		"POST /issues/{n}/comments":            s.commentOnIssue,
		"POST /pulls":                          s.createPull,
		"GET /pulls/{n}":                       s.onePull,
		"PATCH /pulls/{n}":                     s.onePull,
		"GET /pulls/{n}/reviews":               func(w http.ResponseWriter, r *http.Request) { reply(w, r, page(w, r, s.reviews[r.PathValue("n")])) },
		"GET /pulls/{n}/comments":              func(w http.ResponseWriter, r *http.Request) { reply(w, r, page(w, r, s.comments[r.PathValue("n")])) },
		"GET /collaborators/{user}/permission": getPermission,
		"GET /commits/{sha}/check-runs":        listLatest(s.runs, "check_runs", "name"),
		"GET /commits/{sha}/status":            listLatest(s.statuses, "statuses", "context"),
		"GET /actions/jobs/{id}/logs":          s.redirectToLog,
	} {
		route(strings.Replace(pattern, " ", " "+repoPath, 1), func(token string) bool { return s.tokens[token] }, handle)
	}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer s.lock()()
		var handler http.Handler = mux
		for suffix, override := range s.overrides {
			if strings.HasSuffix(r.URL.Path, suffix) {
				handler = override
			}
		}
		handler.ServeHTTP(counter{w, s.answers}, r)
	}))
	s.storage = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer s.lock()()
		if r.Header.Get("Authorization") != "" {
			t.Error("the token followed a redirect to another host")
		}
		s.downloads++
		_, _ = io.WriteString(w, s.logs[r.URL.Path[1:]])
	}))
	t.Cleanup(s.Close)
	t.Cleanup(s.storage.Close)
	return s
}

func (s *server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// next returns a new id, and a time that is later than any before.
func (s *server) next() (int, time.Time) {
	s.ids++
	return s.ids, time.Unix(1_700_000_000+int64(s.ids), 0).UTC()
}

type counter struct {
	http.ResponseWriter
	answers map[int]int
}

func (c counter) WriteHeader(status int) {
	c.answers[status]++
	c.ResponseWriter.WriteHeader(status)
}

func send(w http.ResponseWriter, status int, body any) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, message string, details ...object) {
	send(w, status, object{"message": message, "errors": details})
}

// reply sends a body with its ETag, or a bare 304.
func reply(w http.ResponseWriter, r *http.Request, body any) {
	etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(fmt.Append(nil, body)))
	w.Header().Set("ETag", etag)
	if r.Header.Get("If-None-Match") == etag {
		w.Header().Del("Link")
		w.WriteHeader(http.StatusNotModified)
		return
	}
	send(w, http.StatusOK, body)
}

// page returns the page that was asked for, and links to the next.
func page(w http.ResponseWriter, r *http.Request, all []object) []object {
	query := r.URL.Query()
	number, _ := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	size, _ := strconv.Atoi(cmp.Or(query.Get("per_page"), "30"))
	size = min(size, 100)
	if number*size < len(all) {
		query.Set("page", strconv.Itoa(number+1))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
	}
	return append([]object{}, all[min((number-1)*size, len(all)):min(number*size, len(all))]...)
}

func (s *server) listPulls(w http.ResponseWriter, r *http.Request) {
	state, head := cmp.Or(r.FormValue("state"), "open"), r.FormValue("head")
	var found []object
	for _, pull := range slices.Backward(s.pulls) {
		if (state == "all" || state == pull["state"]) && (!strings.Contains(head, ":") || head == pull["head"].(object)["label"]) {
			found = append(found, pull)
		}
	}
	reply(w, r, page(w, r, found))
}

func (s *server) createPull(w http.ResponseWriter, r *http.Request) {
	var draft struct {
		Head, Base, Title, Body string
		Draft                   bool
	}
	_ = json.NewDecoder(r.Body).Decode(&draft)
	switch {
	case s.branches[draft.Head] == "":
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed", object{"resource": "PullRequest", "field": "head", "code": "invalid"})
	case draft.Base != "main" || draft.Title == "":
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
	case slices.ContainsFunc(s.pulls, func(p object) bool {
		return p["state"] == "open" && p["head"].(object)["sha"] == s.branches[draft.Head]
	}):
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed", object{"code": "custom", "message": "A pull request already exists for acme:" + draft.Head + "."})
	case draft.Draft && s.noDrafts:
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed", object{"code": "custom", "message": "Draft pull requests are not supported in this repository."})
	default:
		pull := s.addPull("acme", object{"id": repoID}, draft.Head, s.branches[draft.Head], draft.Body)
		pull["title"], pull["draft"] = draft.Title, draft.Draft
		send(w, http.StatusCreated, pull)
	}
}

func (s *server) addPull(owner string, repo any, branch, commit, body string) object {
	number := len(s.pulls) + 1
	s.pulls = append(s.pulls, object{
		"number": number, "html_url": fmt.Sprint(s.URL, "/acme/widgets/pull/", number), "state": "open", "body": body,
		"merged_at": nil, "merge_commit_sha": "a-trial-merge",
		"head": object{"label": owner + ":" + branch, "ref": branch, "sha": commit, "repo": repo},
		"base": object{"ref": "main", "repo": object{"id": repoID}},
	})
	return s.pulls[number-1]
}

func (s *server) onePull(w http.ResponseWriter, r *http.Request) {
	number, _ := strconv.Atoi(r.PathValue("n"))
	if number < 1 || number > len(s.pulls) {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	var changes object
	_ = json.NewDecoder(r.Body).Decode(&changes)
	maps.Copy(s.pulls[number-1], changes)
	reply(w, r, s.pulls[number-1])
}

func getPermission(w http.ResponseWriter, r *http.Request) {
	role := r.PathValue("user") // people are named for their roles
	base, known := map[string]string{"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read", "none": "none"}[role]
	if !known {
		refuse(w, http.StatusNotFound, role+" is not a user")
		return
	}
	reply(w, r, object{"permission": base, "role_name": role})
}

// listLatest serves a commit's checks, newest first, and only the latest of each name.
func listLatest(byCommit map[string][]object, list, name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var found []object
		seen := map[any]bool{}
		for _, check := range slices.Backward(byCommit[r.PathValue("sha")]) {
			if !seen[check[name]] || r.FormValue("filter") == "all" {
				found = append(found, check)
			}
			seen[check[name]] = true
		}
		reply(w, r, object{"total_count": len(found), list: page(w, r, found)})
	}
}

func (s *server) redirectToLog(w http.ResponseWriter, r *http.Request) {
	if _, ok := s.logs[r.PathValue("id")]; !ok {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	http.Redirect(w, r, s.storage.URL+"/"+r.PathValue("id")+"?sig=signature", http.StatusFound)
}

// signedByApp checks a JWT: RS256, from the App, issued in the past, and with at most ten minutes to live.
func signedByApp(token string) bool {
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return appKey().Public(), nil },
		jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(strconv.Itoa(appID)), jwt.WithIssuedAt(), jwt.WithExpirationRequired())
	return err == nil && claims.IssuedAt != nil && time.Until(claims.ExpiresAt.Time) <= 10*time.Minute
}

func (s *server) getInstallation(w http.ResponseWriter, r *http.Request) {
	if s.installation == 0 {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	reply(w, r, object{"id": s.installation})
}

func (s *server) createToken(w http.ResponseWriter, r *http.Request) {
	var scope struct{ Repositories []string }
	_ = json.NewDecoder(r.Body).Decode(&scope)
	switch {
	case r.PathValue("id") != strconv.Itoa(s.installation):
		refuse(w, http.StatusNotFound, "Not Found")
	case !slices.Equal(scope.Repositories, []string{"widgets"}): // stricter than GitHub, which would grant them all
		refuse(w, http.StatusUnprocessableEntity, "The token is not for this repository alone")
	default:
		token := fmt.Sprint("ghs_", len(s.tokens))
		s.tokens[token] = true
		send(w, http.StatusCreated, object{"token": token, "expires_at": time.Now().Add(s.tokenLife).UTC().Format(time.RFC3339)})
	}
}
