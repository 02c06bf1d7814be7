package repo

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// useLFSForge makes the remote a forge whose LFS objects are those of the Repo returned.
func (f *fixture) useLFSForge() *Repo {
	need(f.t, "git-lfs")
	store, err := Open(f.t.Context(), f.root+"/store.git")
	must(f.t, err)
	forge := f.forge()
	f.useHTTPS(func(w http.ResponseWriter, req *http.Request) {
		// Like a forge's links to its storage, those to objects need no token.
		if _, password, _ := req.BasicAuth(); !IsLFS(req) || password != token && req.Method == http.MethodPost {
			forge(w, req)
			return
		}
		req.Header.Set("X-Forwarded-Proto", "https")
		store.Serve(w, req, Access{Writable: []string{"all"}})
	})
	return store
}

// object returns the pointer to content, and a script that writes it as a file.
func (f *fixture) object(content string) (pointer, string) {
	text := sh(f.t, f.root, "printf "+content+" >content; git lfs pointer --file content 2>/dev/null")
	return pointer{pointerText().FindStringSubmatch(text)[1], int64(len(content))}, "echo '" + text + "' >" + content
}

func TestLFSObjectsGoToTheRemoteBeforeTheirPointers(t *testing.T) {
	f := newFixture(t)
	store := f.useLFSForge()
	made, addMade := f.object("made")
	known, addKnown := f.object("known")
	lost, addLost := f.object("lost")
	must(t, f.putObject(made.OID, strings.NewReader("made")))
	must(t, store.putObject(known.OID, strings.NewReader("known")))

	// A pointer dangles even if a later commit removes it.
	_, err := f.land(addLost + "; commit; rm lost")
	wantError(t, err, swarm.Invalid, lost.OID)
	equal(t, "tip", sh(t, f.origin, "git rev-parse trunk"), f.base)

	_, err = f.land(addMade + "\n" + addKnown + "\ngit config -f .lfsconfig lfs.url http://127.0.0.1:1/")
	must(t, err)
	equal(t, "the remote has the agent's object", store.hasObject(made), true)

	must(t, store.putObject(lost.OID, strings.NewReader("lost")))
	must(t, f.fetchObject(t.Context(), f.remote, lost)) // whatever the .lfsconfig that landed says

	t.Setenv("FORGE_TOKEN", "expired")
	other, _ := f.object("other")
	err = f.fetchObject(t.Context(), f.remote, other)
	wantError(t, err, swarm.Unavailable, "credential")
	equal(t, "shows the token", strings.Contains(err.Error(), "expired"), false)
}

func TestLFSUploadsAreChecked(t *testing.T) {
	f := newFixture(t)
	need(t, "git-lfs")
	p, _ := f.object("content")
	agent := Access{Writable: []string{"refs/saves/a"}, MaxPush: 10}
	for _, tc := range []struct {
		access Access
		body   string
		want   int
	}{
		{Access{}, "content", http.StatusForbidden},
		{agent, "forgery", http.StatusUnprocessableEntity},
		{agent, "far too much content", http.StatusRequestEntityTooLarge},
		{agent, "content", http.StatusOK},
	} {
		answer := httptest.NewRecorder()
		f.Serve(answer, httptest.NewRequest(http.MethodPut, lfsObjects+p.OID, strings.NewReader(tc.body)), tc.access)
		equal(t, "the answer to "+tc.body, answer.Code, tc.want)
		equal(t, "kept", f.hasObject(p), tc.want == http.StatusOK)
	}
}
