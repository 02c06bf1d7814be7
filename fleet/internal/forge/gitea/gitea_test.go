package gitea_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/fleet/giteatest"
	"github.com/overstory-swarm/overstory/fleet/internal/forge"
	"github.com/overstory-swarm/overstory/fleet/internal/forge/forgetest"
	"github.com/overstory-swarm/overstory/fleet/internal/forge/gitea"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

type object = giteatest.Object

func open(url, token string) forge.Forge {
	f, err := gitea.New(forge.Options{URL: url, Repo: giteatest.Repo, Token: func() (string, error) { return token, nil }})
	if err != nil {
		panic(err)
	}
	return f
}

type stage struct{ *giteatest.Server }

func (s stage) Forge(token string) forge.Forge {
	if token == "" {
		token = s.Fleet.Token
	}
	return open(s.URL, token)
}

func (s stage) Branch(t *testing.T, name string) string {
	return s.Writer.AddFile(t, name, "file.txt", name+"\n")
}

func (s stage) RequestChanges(t *testing.T, number int, writer bool, body, comment string) {
	who := s.Stranger
	if writer {
		who = s.Writer
	}
	who.RequestChanges(t, number, body, "file.txt", comment)
}

func (s stage) Issue(t *testing.T, writer bool, title string, labels ...string) int {
	who := s.Stranger
	if writer {
		who = s.Writer
	}
	return s.OpenIssue(t, who, title, "", labels...)
}

func (s stage) Approve(t *testing.T, number int) { s.Writer.Approve(t, number) }

func (s stage) Check(t *testing.T, commit, name string, passed bool, log string) {
	state := "failure"
	if passed {
		state = "success"
	}
	s.Writer.Call(t, "POST", giteatest.API+"/statuses/"+commit, object{"context": name, "state": state, "description": log}, nil)
}

// Merge takes file.txt off main again, so that later branches can add it.
func (s stage) Merge(t *testing.T, number int) {
	s.Writer.Merge(t, number, "merge")
	var file struct{ SHA string }
	s.Writer.Call(t, "GET", giteatest.API+"/contents/file.txt", nil, &file)
	s.Writer.Call(t, "DELETE", giteatest.API+"/contents/file.txt", object{"sha": file.SHA}, nil)
}

func (s stage) Close(t *testing.T, number int) {
	s.Writer.Call(t, "PATCH", giteatest.PullAPI(number), object{"state": "closed"}, nil)
}

func (s stage) Body(t *testing.T, number int) string {
	var pull struct{ Body string }
	s.Writer.Call(t, "GET", giteatest.PullAPI(number), nil, &pull)
	return pull.Body
}

func (s stage) IsDraft(t *testing.T, number int) bool {
	var pull struct{ Draft bool }
	s.Writer.Call(t, "GET", giteatest.PullAPI(number), nil, &pull)
	return pull.Draft
}

func (s stage) Webhook(t *testing.T, number int, secret string) (http.Header, []byte) {
	type delivery struct {
		header http.Header
		body   []byte
	}
	deliveries := make(chan delivery, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case deliveries <- delivery{r.Header, body}:
		default:
		}
	}))
	defer receiver.Close()
	hook := s.Owner.AddWebhook(t, receiver.URL, secret, "pull_request")
	defer s.Owner.Call(t, "DELETE", hook, nil, nil)
	s.Close(t, number)
	giteatest.Eventually(t, "the webhook", func() bool { return len(deliveries) > 0 })
	d := <-deliveries
	return d.header, d.body
}

func (s stage) pull(t *testing.T, branch string) forge.Pull {
	t.Helper()
	pull, err := s.Forge("").Open(t.Context(), forge.Draft{Branch: branch, Base: "main", Title: branch})
	if err != nil {
		t.Fatal(err)
	}
	return pull
}

func TestOnGitea(t *testing.T) {
	s := stage{giteatest.Start(t)}
	forgetest.Run(t, s)

	t.Run("as an admin, asks who may write now", func(t *testing.T) {
		s.Owner.Call(t, "PUT", giteatest.API+"/collaborators/fleet", object{"permission": "admin"}, nil)
		defer s.Owner.Call(t, "PUT", giteatest.API+"/collaborators/fleet", object{"permission": "write"}, nil)
		s.Branch(t, "admin")
		pull := s.pull(t, "admin")
		s.Owner.Call(t, "PUT", giteatest.API+"/collaborators/stranger", object{"permission": "write"}, nil)
		s.RequestChanges(t, pull.Number, false, "I am leaving.", "Here.")
		s.Owner.Call(t, "DELETE", giteatest.API+"/collaborators/stranger", nil, nil)
		s.RequestChanges(t, pull.Number, true, "Not yet.", "Here.")
		got, err := s.Forge("").Feedback(t.Context(), pull)
		if err != nil || len(got) != 1 || got[0].From != "writer" || got[0].Text != "Not yet.\n\nfile.txt:1: Here." {
			t.Errorf("got %+v, %v", got, err)
		}
	})
	t.Run("refuses a second pull request", func(t *testing.T) {
		s.Branch(t, "twice")
		s.pull(t, "twice")
		if _, err := s.Forge("").Open(t.Context(), forge.Draft{Branch: "twice", Base: "main", Title: "Again"}); swarm.CodeOf(err) != swarm.Conflict {
			t.Errorf("got %v", err)
		}
	})
	t.Run("reads the end of a failed job's log", func(t *testing.T) {
		s.Writer.AddFile(t, "actions", ".gitea/workflows/ci.yaml", "on: push\njobs: {test: {runs-on: any, steps: [{run: make}]}}\n")
		pull := s.pull(t, "actions")
		s.FailJob(t, "The start.", strings.Repeat("é", forge.MaxText), "The end.")
		expect := func(who giteatest.Account, log bool) {
			t.Helper()
			got, err := s.Forge(who.Token).Feedback(t.Context(), pull)
			if err != nil || len(got) != 1 {
				t.Fatalf("%s got %+v, %v", who.Name, got, err)
			}
			text := got[0].Text
			if len(text) > forge.MaxText || !strings.HasPrefix(text, "Failing") || strings.HasSuffix(text, "The end.") != log || strings.Contains(text, "The start.") {
				t.Errorf("%s got %d bytes: %.300s", who.Name, len(text), text)
			}
		}
		expect(s.Fleet, true)
		s.Owner.Call(t, "PATCH", giteatest.API, object{"private": true}, nil)
		expect(s.Owner, true)
		expect(s.Fleet, false)
	})
}

func TestWhatAProxyAnswers(t *testing.T) {
	for status, want := range map[int]swarm.Code{
		http.StatusOK:              swarm.Unavailable,
		http.StatusNotFound:        swarm.NotFound,
		http.StatusTooManyRequests: swarm.Unavailable,
		http.StatusBadGateway:      swarm.Unavailable,
	} {
		until := time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Retry-After", until.Format(http.TimeFormat))
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "<html>"+r.Header.Get("Authorization"))
		}))
		_, err := open(proxy.URL, "the-token").Look(t.Context(), 1)
		proxy.Close()
		if swarm.CodeOf(err) != want || strings.Contains(err.Error(), "the-token") || !strings.Contains(err.Error(), "forge.") {
			t.Errorf("%d: got %v (%s), want %s", status, err, swarm.CodeOf(err), want)
		}
		if limited, ok := errors.AsType[*forge.Limited](err); ok != (status == http.StatusTooManyRequests) || ok && !limited.Until.Equal(until) {
			t.Errorf("%d: got the limit %+v", status, limited)
		}
	}
}

func TestARepositoryHasAnOwnerAndAName(t *testing.T) {
	for _, repo := range []string{"", "shop", "owner/", "git/owner/shop"} {
		if _, err := gitea.New(forge.Options{Repo: repo}); swarm.CodeOf(err) != swarm.Invalid {
			t.Errorf("%q: got %v", repo, err)
		}
	}
}
