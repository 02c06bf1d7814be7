package e2e

import (
	"io/fs"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/modeltest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// answerTo runs a script as an agent, and returns all that it printed.
func (p *project) answerTo(name, script string) string {
	p.t.Helper()
	p.sling(name, "exec 2>&1\n"+script+"\ntrue")
	return p.completed(name).Answer
}

func TestAContainerHasNoNetwork(t *testing.T) {
	needEngine(t)
	p := newFleet(t).newProject("shop")
	var visits atomic.Int32
	host := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer host.Close()
	visit, err := host.Client().Get(host.URL)
	check(err)
	check(visit.Body.Close())

	// Some kernels put tunnel devices in every namespace, which are down and lead nowhere.
	equal(t, "the interfaces", p.answerTo("looker", `cd /sys/class/net; for i in */; do
		case $i in tunl0/|sit0/|gre0/|gretap0/|erspan0/|ip_vti0/|ip6_vti0/|ip6tnl0/|ip6gre0/) ;; *) echo "$i";; esac
	done`), "lo/")
	// curl exits with 7 if it cannot connect, and with 22 if it is refused over HTTP.
	equal(t, "curl's statuses", p.answerTo("caller", `call() { curl -sf -o /dev/null "$@"; echo $?; }
		call "$OVERSTORY_URL/healthz"
		call `+host.URL+`
		call `+p.url()+`/healthz
		call --noproxy "" --proxy "$HTTPS_PROXY" `+host.URL), "0\n7\n7\n22")
	equal(t, "visits to the host's server, with the test's own", visits.Load(), 1)
}

// serveGit serves the user's repositories over HTTP to whoever has the git token.
func (u user) serveGit() (url string) { return u.serveGitAt("127.0.0.1") }

func (u user) serveGitAt(host string) (url string) {
	backend := &cgi.Handler{
		Path: must(exec.LookPath("git")), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + u.home, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=fleet"},
	}
	server := &httptest.Server{Listener: must(net.Listen("tcp", host+":0")), Config: new(http.Server)}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != gitToken {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
	server.Start()
	u.t.Cleanup(server.Close)
	return server.URL
}

func TestNoSecretEntersAContainer(t *testing.T) {
	needEngine(t)
	f := newFleet(t, modeltest.Say("Hello from the model."))
	p := f.sample("shop")
	try(f.api.AddSwarm(f.ctx, swarm.Request{ID: p.id, Repo: f.serveGit() + "/shop.git", Config: []byte(`{"git": {"tokenEnv": "GIT_TOKEN"}}`)})).ok(t)

	// By the time that it holds, the fleet has used all three secrets for it.
	run := p.startRun(fix + `git fetch -q
		curl -si "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \
			-d '{"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello."}]}'
		cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n'
		` + hold)
	agent := p.held(run.Agent)
	secrets := []string{adminToken, providerKey, gitToken}

	contains(t, p.activity(), "Hello from the model.", "ANTHROPIC_API_KEY=ov.shop.")
	lacks(t, "the environments, or the model's reply", p.activity(), secrets...)
	inspected := f.run("docker", "inspect", p.container())
	lacks(t, "docker inspect", inspected, secrets...)

	mounts := fromJSON[[]struct{ Mounts []struct{ Source string } }](t, inspected)[0].Mounts
	var sawOwnToken bool
	for _, mount := range mounts {
		check(filepath.WalkDir(mount.Source, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			text, err := os.ReadFile(path)
			lacks(t, path, string(text), secrets...)
			sawOwnToken = sawOwnToken || strings.Contains(string(text), "Bearer ov.shop.")
			return err
		}))
	}
	equal(t, "whether the search found the agent's own token", sawOwnToken, true)
	lacks(t, "the container's own files", f.run("docker", "exec", p.container(), "tar", "-cf", "-", "/tmp", "/dev/shm"), secrets...)

	agent.release("")
	p.landed(run)
	lacks(t, "the events", toJSON(all(t, p.Events(f.ctx, swarm.FeedQuery{}))), secrets...)
}

func TestAnAgentActsOnlyAsItself(t *testing.T) {
	needEngine(t)
	f := newFleet(t)
	p, other := f.newProject("shop"), f.newProject("bank")
	peer := p.held(p.sling("peer", "git commit -q --allow-empty -m Mine; git push -q origin HEAD\n"+hold).Name)
	refs := func() string {
		return p.fleetGit("ls-remote", "fleet", "main", peer.Branch, "new", "v1", "refs/saves/"+peer.ID) + p.git("show-ref")
	}
	before := refs()

	equal(t, "pushes", p.answerTo("pusher", `git commit -q --allow-empty -m Theirs
		push() { git push -qf origin "$1" 2>/dev/null && echo accepted || echo refused; }
		push HEAD
		push HEAD:main; push HEAD:`+peer.Branch+`; push :`+peer.Branch+`
		push HEAD:refs/heads/new; push HEAD:refs/tags/v1; push HEAD:refs/saves/`+peer.ID,
	), "accepted"+strings.Repeat("\nrefused", 6))
	equal(t, "the other refs", refs(), before)

	const call = `call() { path=$1; shift; curl -s -o /dev/null -w '%{http_code} ' -H "Authorization: Bearer $OVERSTORY_TOKEN" "$OVERSTORY_URL$path" "$@"; }` + "\n"
	equal(t, "sending mail", p.answerTo("writer", call+`
		for from in writer peer operator fleet; do
			call /api/v1/swarms/shop/mail -d '{"from": "'$from'", "to": "operator", "subject": "Hello"}'
		done
		OVERSTORY_AGENT_NAME=peer ov mail send -q --to operator --subject Hello`,
	), "201 403 403 403 ")
	var senders []string
	for _, m := range all(t, p.Mailbox(f.ctx, swarm.MailQuery{Type: swarm.MailStatus})) {
		senders = append(senders, m.From)
	}
	equal(t, "the senders", senders, []string{"writer", "writer"})

	equal(t, "calls to its own swarm, the fleet and another swarm", p.answerTo("visitor", call+`
		call /api/v1/swarms/shop/agents; call '/git/shop/info/refs?service=git-upload-pack'; echo
		call /api/v1/swarms; call /api/v1/swarms/shop -X DELETE; echo
		for route in '' /agents /mail /events /activity '/git/info/refs?service=git-upload-pack'; do call "/api/v1/swarms/bank$route"; done
		call '/git/bank/info/refs?service=git-upload-pack'
		call /api/v1/swarms/bank/mail -d '{"to": "operator", "subject": "Hello"}'
		call /api/v1/swarms/bank/runs -d '{"prompt": "true"}'`,
	), "200 200 \n403 403 \n"+strings.Repeat("404 ", 9))
	equal(t, "the other swarm's events", all(t, other.Events(f.ctx, swarm.FeedQuery{})), nil)
}

// plant has git in the worktree touch $marker at every chance. The marker's
// folder exists only on the host.
const plant = `trap="touch $marker 2>/dev/null"
mkdir -p .git/hooks .git/info
for hook in pre-commit post-commit pre-push post-checkout post-merge post-index-change reference-transaction \
	pre-receive update post-receive post-update pre-auto-gc; do
	printf '#!/bin/sh\n%s\nexit 0\n' "$trap" >.git/hooks/$hook; chmod +x .git/hooks/$hook
done
for key in core.fsmonitor core.sshCommand core.pager core.alternateRefsCommand credential.helper diff.external \
	uploadpack.packObjectsHook merge.trap.driver; do
	git config $key "$trap; false"
done
git config filter.trap.clean "$trap; cat"; git config filter.trap.smudge "$trap; cat"
echo '* filter=trap merge=trap' | tee .git/info/attributes >.gitattributes
`

func TestPlantedHooksNeverRunOnTheHost(t *testing.T) {
	needEngine(t)
	p := newFleet(t).newProjectWith("shop", noRestarts)
	marker := p.path("marker")
	script := "marker=" + marker + "\n" + plant + fix + "echo $OVERSTORY_AGENT_NAME >author\n" + hold

	// The trap works: git on the host would spring it.
	finished, cancelled := p.startRun(script), p.startRun(script)
	agent := p.held(finished.Agent)
	p.run("git", "--git-dir", filepath.Join(agent.workspace, "work", ".git"), "hook", "run", "pre-commit")
	if err := os.Remove(marker); err != nil {
		t.Fatal(err)
	}

	p.held(cancelled.Agent)
	agent.release("")
	p.landed(finished)
	absent(t, marker)

	try(p.CancelRun(p.ctx, cancelled.ID)).ok(t)
	equal(t, "the saved work", p.saved(p.ended(cancelled, swarm.RunCancelled).Save, "author"), cancelled.Agent)
	absent(t, marker)

	// With its runner dead, the save is the fleet's to arrange.
	killed := p.startRun(script)
	p.held(killed.Agent)
	p.run("docker", "kill", p.container())
	equal(t, "the saved work", p.saved(p.ended(killed, swarm.RunFailed).Save, "author"), killed.Agent)
	absent(t, marker)

	p.held(p.startRun(script).Agent)
	if err := p.Delete(p.ctx, true); err != nil {
		t.Fatal(err)
	}
	absent(t, marker)
}
