package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/overstory-swarm/overstory/api"
	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// These tests run a fleet in this process, so that the race detector sees it,
// with real git, JetStream and runners. Agents are shell scripts in the process
// sandbox; what needs an engine is in cmd/ov/e2e.

const (
	adminToken = "the-admin-token"
	// patience only ends a test that would otherwise hang.
	patience = 3 * time.Minute
)

var ov string // the binary that sandboxes run

func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "ov-api-test-"))
	ov = filepath.Join(dir, "ov")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w", "-o", ov, "../cmd/ov")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build ov: %v\n%s", err, out))
	}
	check(os.Unsetenv("ANTHROPIC_API_KEY"))
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		check(os.RemoveAll(dir))
		os.Exit(code)
	}))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// A result is the outcome of a call, of which a test expects one thing or another.
type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) ok(t *testing.T) T {
	t.Helper()
	if r.err != nil {
		t.Fatal(r.err)
	}
	return r.value
}

func (r result[T]) refused(t *testing.T, code swarm.Code, words ...string) {
	t.Helper()
	if swarm.CodeOf(r.err) != code {
		t.Fatalf("got %+v, %v (%s); want the code %s", r.value, r.err, swarm.CodeOf(r.err), code)
	}
	contains(t, r.err.Error(), words...)
}

func all[T any](t *testing.T, items iter.Seq2[T, error]) (collected []T) {
	t.Helper()
	for item, err := range items {
		collected = append(collected, try(item, err).ok(t))
	}
	return collected
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in:\n%s", word, text)
		}
	}
}

func lacks(t *testing.T, text, word string) {
	t.Helper()
	if strings.Contains(text, word) {
		t.Errorf("%q is in:\n%s", word, text)
	}
}

// sh runs a script as a person with no git configuration would, and returns what it printed.
func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=person", "GIT_AUTHOR_EMAIL=person@example.com", "GIT_COMMITTER_NAME=person", "GIT_COMMITTER_EMAIL=person@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// A testFleet is a fleet that is serving.
type testFleet struct {
	*client.Client
	t         *testing.T
	ctx       context.Context
	dir, addr string
	stop      func()
}

// newFleet starts a fleet with that fleet.yaml, for a parallel test.
func newFleet(t *testing.T, config string) *testFleet {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	f := &testFleet{t: t, ctx: ctx, dir: t.TempDir(), addr: "127.0.0.1:0"}
	check(os.WriteFile(filepath.Join(f.dir, "fleet.yaml"), []byte("defaults: {runtime: {default: shell}}\n"+config), 0o600))
	f.start()
	f.Client = client.New("http://"+f.addr, adminToken)
	f.HTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	t.Cleanup(func() {
		defer cancel()
		// Sandboxes outlive their fleet, but not their swarm.
		for s, err := range f.Swarms(context.Background()) {
			if err == nil {
				err = f.Swarm(s.ID).Delete(context.Background(), true)
			}
			if err != nil {
				t.Error(err)
			}
		}
		f.stop()
	})
	return f
}

// in returns the fleet for the use of a subtest.
func (f *testFleet) in(t *testing.T) *testFleet {
	shared := *f
	// A parallel one may have waited for all the other tests.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	shared.t, shared.ctx = t, ctx
	return &shared
}

func (f *testFleet) data(names ...string) string {
	return filepath.Join(f.dir, "data", filepath.Join(names...))
}

func (f *testFleet) start() {
	log := slog.New(slog.NewTextHandler(f.t.Output(), nil))
	m := try(fleet.Open(f.ctx, fleet.Options{
		DataDir: f.data(), ConfigFile: filepath.Join(f.dir, "fleet.yaml"), Sandbox: "process", Binary: ov, Log: log,
	})).ok(f.t)
	listener := must(net.Listen("tcp", f.addr))
	f.addr = listener.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- api.Serve(ctx, m, listener, api.Options{AdminToken: adminToken, Log: log}) }()
	f.stop = func() {
		cancel()
		check(<-served)
		check(m.Close())
	}
}

// restart stops the fleet, calls meanwhile, and starts it again.
func (f *testFleet) restart(meanwhile func()) {
	f.stop()
	meanwhile()
	f.start()
}

// A response is what is left of one whose body has been read.
type response struct {
	StatusCode int
	Header     http.Header
}

// request makes a request as curl would, and returns the answer and its body.
func (f *testFleet) request(method, path, token, body string) (response, string) {
	req := must(http.NewRequestWithContext(f.ctx, method, "http://"+f.addr+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return f.do(req)
}

func (f *testFleet) do(req *http.Request) (response, string) {
	resp, err := f.HTTP.Do(req)
	if err != nil {
		f.t.Fatal(err)
	}
	defer resp.Body.Close()
	return response{resp.StatusCode, resp.Header}, string(must(io.ReadAll(resp.Body)))
}

// swarmClient keeps the embedded field's name clear of the fleet's method Swarm.
type swarmClient = client.Swarm

// A project is a swarm, its remote, and a person's clone of that.
type project struct {
	*swarmClient
	*testFleet
	id, remote, clone string
}

// newRemote makes a bare repository, whose default branch is trunk, and a clone of it.
func (f *testFleet) newRemote(repoConfig string) (remote, clone string) {
	dir := must(os.MkdirTemp(f.dir, "repo"))
	remote, clone = filepath.Join(dir, "remote.git"), filepath.Join(dir, "clone")
	check(os.MkdirAll(filepath.Join(clone, ".overstory"), 0o755))
	check(os.WriteFile(filepath.Join(clone, ".overstory", "config.yaml"), []byte(repoConfig), 0o600))
	sh(f.t, clone, `git init -qb trunk; printf '1\n2\n3\n' >lines; echo '*.tmp' >.gitignore; git add -A; git commit -qm First
		git clone -q --bare . ../remote.git; git -C ../remote.git config core.logAllRefUpdates true; git remote add origin ../remote.git`)
	return remote, clone
}

func (f *testFleet) newProject(id, repoConfig string) *project {
	remote, clone := f.newRemote(repoConfig)
	try(f.AddSwarm(f.ctx, swarm.Request{ID: id, Repo: remote})).ok(f.t)
	return &project{f.Swarm(id), f, id, remote, clone}
}

// gate returns a repository's configuration with one gate.
func gate(command string) string {
	return fmt.Sprintf("project: {qualityGates: [{name: check, command: %s}]}\n", must(json.Marshal(command)))
}

func (p *project) git(args string) string { p.t.Helper(); return sh(p.t, p.remote, "git "+args) }

// push has a person run a script in their clone, and push the result.
func (p *project) push(script string) {
	p.t.Helper()
	sh(p.t, p.clone, "git pull -q origin trunk; "+script+"; git add -A; git commit -qm Change; git push -q origin HEAD")
}

// fetch gets one of the fleet's refs as the operator would, and runs git on it as FETCH_HEAD.
func (p *project) fetch(ref, args string) string {
	p.t.Helper()
	return sh(p.t, p.clone, fmt.Sprintf("git -c http.extraHeader='Authorization: Bearer %s' fetch -q http://%s/api/v1/swarms/%s/git %s; git %s",
		adminToken, p.addr, p.id, ref, args))
}

func (p *project) startRun(script string) swarm.Run {
	p.t.Helper()
	return try(p.StartRun(p.ctx, swarm.RunRequest{Prompt: script})).ok(p.t)
}

// ended waits for a run, which must end with that status.
func (p *project) ended(run swarm.Run, want swarm.RunStatus) swarm.Run {
	p.t.Helper()
	if run = try(p.Run(p.ctx, run.ID, patience)).ok(p.t); run.Status != want {
		p.t.Fatalf("the run %s, want %s: %s", run.Status, want, run.Reason)
	}
	return run
}

func (p *project) sling(name, script string) swarm.Agent {
	p.t.Helper()
	return try(p.StartAgent(p.ctx, swarm.AgentRequest{Name: name, Prompt: script})).ok(p.t)
}

// agentEnded waits for an agent, which must end with that status.
func (p *project) agentEnded(name string, want swarm.AgentStatus) swarm.Agent {
	p.t.Helper()
	agent := try(p.Agent(p.ctx, name, patience)).ok(p.t)
	if agent.Status != want {
		p.t.Fatalf("%s is %s, want %s: %s", name, agent.Status, want, agent.Reason)
	}
	return agent
}

// await returns the record in the nth event of that type that passes the filter.
func await[T any](p *project, typ string, filter swarm.FeedQuery, nth int) (record T) {
	p.t.Helper()
	for event, err := range p.FollowEvents(p.ctx, filter) {
		if err != nil {
			p.t.Fatalf("waiting for %s: %v", typ, err)
		}
		if event.Type == typ {
			if nth--; nth == 0 {
				check(json.Unmarshal(event.Data, &record))
				break
			}
		}
	}
	return record
}

// A barrier holds a script until the test lets it go.
type barrier struct {
	p    *project
	path string
	held *os.File
}

func (p *project) newBarrier() *barrier {
	b := &barrier{p: p, path: filepath.Join(must(os.MkdirTemp(p.dir, "barrier")), "fifo")}
	check(syscall.Mkfifo(b.path, 0o666))
	return b
}

// String is the command that waits at the barrier.
func (b *barrier) String() string { return "cat '" + b.path + "'" }

// reached returns once a script is waiting.
func (b *barrier) reached() *barrier {
	b.p.t.Helper()
	opened := make(chan *os.File, 1)
	go func() { opened <- must(os.OpenFile(b.path, os.O_WRONLY, 0)) }()
	select {
	case b.held = <-opened:
		b.p.t.Cleanup(func() { runtime.KeepAlive(b) }) // or the collector would close it, and let the script go
	case <-b.p.ctx.Done():
		b.p.t.Fatal("no script came to the barrier")
	}
	return b
}

// release lets the script go, and removes the barrier, so that no later one waits.
func (b *barrier) release() {
	check(os.Remove(b.path))
	check(os.WriteFile(b.path, nil, 0o600))
	check(b.held.Close())
}

// needProgram returns its path, or skips the test. CI must want for nothing.
func needProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}
