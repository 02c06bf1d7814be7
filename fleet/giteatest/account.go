package giteatest

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
)

// password is everyone's.
const password = "giteatest-password"

// An Object is the JSON body of a request.
type Object = map[string]any

// An Account is a user. It calls the API without the SDK, so as to be a check on code that uses it.
type Account struct {
	Name, Email string
	Token       string // has only the scopes write:repository and write:issue

	url string
}

func (s *Server) signUp(t *testing.T, name string) Account {
	a := Account{Name: name, Email: name + "@example.com", url: s.URL}
	s.Owner.Call(t, "POST", "/api/v1/admin/users", Object{"username": name, "email": a.Email, "password": password, "must_change_password": false}, nil)
	return a.withToken(t)
}

func (a Account) withToken(t *testing.T) Account {
	var token struct{ SHA1 string }
	a.Call(t, "POST", "/api/v1/users/"+a.Name+"/tokens", Object{"name": "test", "scopes": []string{"write:repository", "write:issue"}}, &token)
	a.Token = token.SHA1
	return a
}

// Call makes a request that must succeed, and decodes the answer into result unless that is nil.
func (a Account) Call(t *testing.T, method, path string, body Object, result any) {
	t.Helper()
	status, answer, err := a.send(t, method, path, body)
	if err != nil || status >= http.StatusMultipleChoices {
		t.Fatalf("%s %s, as %s: %d %s (%v)", method, path, a.Name, status, answer, err)
	}
	if result != nil {
		check(t, json.Unmarshal(answer, result))
	}
}

func (a Account) send(t *testing.T, method, path string, body Object) (status int, answer []byte, err error) {
	data, err := json.Marshal(body)
	check(t, err)
	// A clean-up may call too.
	request, err := http.NewRequestWithContext(context.WithoutCancel(t.Context()), method, a.url+path, bytes.NewReader(data))
	check(t, err)
	request.Header.Set("Content-Type", "application/json")
	if a.Name != "" {
		request.SetBasicAuth(a.Name, password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

// PullAPI returns the path of a pull request in the API.
func PullAPI(number int) string { return fmt.Sprint(API, "/pulls/", number) }

// AddFile commits a new file to a branch, which starts from main if it is new, and returns the commit.
func (a Account) AddFile(t *testing.T, branch, path, text string) string {
	t.Helper()
	var added struct{ Commit struct{ SHA string } }
	from := "main"
	if status, _, _ := a.send(t, "GET", API+"/branches/"+branch, nil); status == http.StatusOK {
		from = branch
	}
	a.Call(t, "POST", API+"/contents/"+path, Object{"branch": from, "new_branch": branch, "content": base64.StdEncoding.EncodeToString([]byte(text))}, &added)
	return added.Commit.SHA
}

// RequestChanges asks for them, with a comment on the first line of a file.
func (a Account) RequestChanges(t *testing.T, number int, body, file, comment string) {
	t.Helper()
	a.Call(t, "POST", PullAPI(number)+"/reviews", Object{
		"event": "REQUEST_CHANGES", "body": body, "comments": []Object{{"path": file, "new_position": 1, "body": comment}},
	}, nil)
}

// Approve approves a pull request.
func (a Account) Approve(t *testing.T, number int) {
	t.Helper()
	a.Call(t, "POST", PullAPI(number)+"/reviews", Object{"event": "APPROVED"}, nil)
}

// Merge merges a pull request in a style such as "squash", and deletes its branch, once Gitea has looked for conflicts.
func (a Account) Merge(t *testing.T, number int, style string) {
	t.Helper()
	Eventually(t, "Gitea to allow the merge", func() bool {
		status, answer, err := a.send(t, "POST", PullAPI(number)+"/merge", Object{"Do": style, "delete_branch_after_merge": true})
		if status != http.StatusOK && !bytes.Contains(answer, []byte("try again later")) {
			t.Fatalf("merge, as %s: %d %s (%v)", a.Name, status, answer, err)
		}
		return status == http.StatusOK
	})
}

// AddWebhook has Gitea send those events of Repo to url, and returns the webhook's path in the API.
func (a Account) AddWebhook(t *testing.T, url, secret string, events ...string) string {
	t.Helper()
	var hook struct{ ID int }
	a.Call(t, "POST", API+"/hooks", Object{
		"type": "gitea", "active": true, "events": events, "config": Object{"url": url, "content_type": "json", "secret": secret},
	}, &hook)
	return fmt.Sprint(API, "/hooks/", hook.ID)
}
