package repo

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const (
	own  = "refs/heads/overstory/a/t"
	save = "refs/saves/a"
)

// worktree returns a checkout made as a sandbox's is, whose origin is Serve.
func (f *fixture) worktree(access Access) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { f.Serve(w, req, access) }))
	f.t.Cleanup(server.Close)
	dir := f.t.TempDir()
	sh(f.t, dir, "git init -q; echo "+shellJoin(f.Objects())+" >.git/objects/info/alternates; git remote add origin "+server.URL+"/git; git pull -q origin trunk")
	return dir
}

func TestServeFetch(t *testing.T) {
	f := newFixture(t)
	// This many branches make git compress its request.
	sh(t, f.work, "for i in $(seq 40); do commit; git branch b$i; done; git push -q --all")
	f.fetch()
	must(t, f.SetRef(t.Context(), save, f.base))
	dir := f.worktree(Access{})
	for _, version := range []string{"0", "2"} {
		trace := sh(t, dir, "GIT_TRACE_PACKET=1 git -c protocol.version="+version+" clone -q $(git remote get-url origin) v"+version)
		equal(t, "spoke version 2", strings.Contains(trace, "< version 2"), version == "2")
		equal(t, "clone", sh(t, dir+"/v"+version, "git branch --show-current; cat b"), "trunk\nb")
	}
	equal(t, "hidden saves", sh(t, dir, "git ls-remote origin 'refs/saves/*'"), "")
	equal(t, "saves", sh(t, f.worktree(Access{Saves: true}), "git ls-remote origin 'refs/saves/*'"), f.base+"\t"+save)
}

func TestServePush(t *testing.T) {
	f := newFixture(t)
	f.fetch()
	dir := f.worktree(Access{Writable: []string{own, save}, MaxPush: 4 << 20})
	for _, script := range []string{
		"head -c 2000000 /dev/urandom >big; commit", // large enough to be chunked
		"git reset -q --hard HEAD~; echo x >x; commit",
	} {
		c := sh(t, dir, script+"; git push -qf origin HEAD:"+own+" HEAD:"+save+"; git rev-parse HEAD")
		equal(t, "refs", f.ref(own)+f.ref(save), c+c)
	}
}

func TestAPushIsNotShownOtherAgentsBranches(t *testing.T) {
	const other = "refs/heads/overstory/b/t"
	f := newFixture(t)
	f.fetch()
	must(t, f.SetRef(t.Context(), own, f.base))
	must(t, f.SetRef(t.Context(), other, f.base))
	dir := f.worktree(Access{Writable: []string{own}})
	trace := sh(t, dir, "echo x >x; commit; GIT_TRACE_PACKET=1 git push -q origin HEAD:"+own)
	equal(t, "shown its own", strings.Contains(trace, "< "+f.base+" "+own), true)
	equal(t, "shown the other", strings.Contains(trace, other), false)
	equal(t, "to fetch", sh(t, dir, "git ls-remote origin "+other), f.base+"\t"+other)
}

func TestServeRefuses(t *testing.T) {
	const (
		refusal = "push only to your own branch"
		big     = "head -c 3000000 /dev/urandom >big; commit; "
		push    = "git push -f origin "
	)
	agent := Access{Writable: []string{own}, Refusal: refusal, MaxPush: 1 << 20}
	for name, tt := range map[string]struct {
		access        Access
		script, words string
	}{
		"fetch only":     {Access{}, push + "HEAD:" + own, "you may not push to " + own},
		"target":         {agent, push + "HEAD:trunk", refusal},
		"target, large":  {agent, big + push + "HEAD:trunk", refusal},
		"own and target": {agent, push + "HEAD:" + own + " HEAD:trunk", refusal},
		"longer name":    {agent, push + "HEAD:" + own + "2", refusal},
		"another's save": {agent, push + "HEAD:refs/saves/b", refusal},
		"replace ref":    {agent, push + "HEAD:refs/replace/$(git rev-parse HEAD~)", refusal},
		"delete":         {agent, push + ":" + own, "cannot be deleted"},
		"too large":      {agent, big + push + "HEAD:" + own, "limit of 1048576 bytes"},
		"bad tree": {agent, `tree=$(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a) | git mktree)
			` + push + "$(git commit-tree -m m $tree):" + own, "hasDotgit"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.fetch()
			must(t, f.SetRef(t.Context(), own, f.base))
			const state = "git show-ref; find objects -type f | sort"
			before := sh(t, f.dir, state)
			out, err := try(f.worktree(tt.access), "echo x >x; commit; "+tt.script)
			if err == nil || !strings.Contains(out, tt.words) {
				t.Errorf("push: %v, want a failure with %q:\n%s", err, tt.words, out)
			}
			equal(t, "repository", sh(t, f.dir, state), before)
		})
	}
}

func TestServeByHand(t *testing.T) {
	f := newFixture(t)
	f.fetch()
	create := func(ref string) string { return strings.Repeat("0", 40) + " " + f.base + " " + ref }
	allowed, other := packet(create(own)+"\x00report-status"), packet(create("refs/heads/x"))
	for _, tt := range []struct {
		method, path, body string
		status             int
		words              string
	}{
		{"GET", "/info/refs", "", 404, "smart"},
		{"GET", "/config", "", 404, "smart"},
		{"GET", "/git-receive-pack", "", 405, "POST"},
		{"POST", "/git-upload-pack", "junk", 200, "ERR"},
		{"POST", "/git-upload-pack", strings.Repeat("0", maxNegotiation+1), 400, "too large"},
		{"POST", "/git-receive-pack", allowed, 400, "EOF"},
		{"POST", "/git-receive-pack", allowed + "0001" + other + "0000", 400, "length"},
		{"POST", "/git-receive-pack", allowed + "0004" + other + "0000", 400, "length"},
		{"POST", "/git-receive-pack", packet("push-cert") + other + "0000", 400, "push-cert"},
		{"POST", "/git-receive-pack", allowed + other + "0000", 200, "ng " + own},
	} {
		var body bytes.Buffer
		zip := gzip.NewWriter(&body)
		_, _ = io.WriteString(zip, tt.body)
		must(t, zip.Close())
		req, w := httptest.NewRequest(tt.method, tt.path, &body), httptest.NewRecorder()
		req.Header.Set("Content-Encoding", "gzip")
		f.Serve(w, req, Access{Writable: []string{own}})
		if w.Code != tt.status || !strings.Contains(w.Body.String(), tt.words) {
			t.Errorf("%s %.60q: %d %q, want %d with %q", tt.path, tt.body, w.Code, w.Body, tt.status, tt.words)
		}
	}
	equal(t, "refs", f.ref(own)+f.ref("refs/heads/x"), "")
}
