package fleet_test

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/api"
	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// patience only ends a test that would otherwise hang.
const patience = 2 * time.Minute

// What the agents' scripts have to do with their own sandbox. Their parent is its runner.
const (
	evicted = "kill -TERM $PPID; sleep 100"
	killed  = "kill -KILL $PPID; sleep 100"
	asks    = "exec ov mail send -q --to operator --type question --subject Which"
)

func TestWorkTravels(t *testing.T) {
	ov := filepath.Join(t.TempDir(), "ov")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w", "-o", ov, "../cmd/ov")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build ov: %v\n%s", err, out)
	}
	scenario := func(name, config string, play func(*shop)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(openShop(t, ov, config))
		})
	}

	scenario("an evicted agent goes on with its work and its home, and lands through the gates", `{"project": {"qualityGates": [{"name": "check", "command": "test -e draft"}]}}`, func(s *shop) {
		run := s.run(`if [ ! -e ~/.cli/session ]; then
				git mv lines moved; git commit -qm Move; echo draft >draft; touch ignored.tmp
				mkdir ~/.cli ~/.cache; echo memory >~/.cli/session; touch ~/.cache/big; ` + evicted + `
			fi
			cat ~/.cli/session; git log -1 --format=%s; git status --short --ignored; ls ~/.cache 2>/dev/null; git describe origin/trunk`)
		s.want("the answer", s.ended(run, swarm.RunSucceeded).Answer, "memory\nMove\n?? draft\nv1")
		s.want("what landed", s.sh("git -C remote.git ls-tree --name-only trunk"), ".gitignore\ndraft\nmoved")

		s.want("stored sessions", len(must(s.manager.StoredSessions(s.ctx, "shop"))), 1)
		removed := must(s.CleanWorktrees(s.ctx, swarm.CleanRequest{})).Removed
		s.want("the worktree's path on the fleet's disk", removed[0].Path, "")
		s.want("stored sessions after a clean", len(must(s.manager.StoredSessions(s.ctx, "shop"))), 0)
		s.want("workspaces on the fleet's disk", s.sh("ls -A data/swarms/shop/workspaces"), "")
	})

	scenario("a killed agent goes on from its checkpoint", `{"agents": {"checkpointInterval": "1s"}}`, func(s *shop) {
		run := s.run(`[ -e draft ] || { touch ~/session draft; sleep 100; }; ls ~`)
		s.await("agent.saved")
		check(s.apart.Remove(s.ctx, must(s.apart.List(s.ctx, "shop"))[0]))
		s.want("its home", s.ended(run, swarm.RunSucceeded).Answer, "session")
	})

	scenario("what it pushed after its last save is not lost", "", func(s *shop) {
		run := s.run(`if [ ! -e one ]; then touch one; ` + evicted + `; fi
			if [ ! -e two ]; then touch two; git add two; git commit -qm Two; git push -q; ` + killed + `; fi
			git log -1 --format=%s; git status --short`)
		s.want("the answer", s.ended(run, swarm.RunSucceeded).Answer, "Two\n?? one")
	})

	scenario("work that it undid stays undone", "", func(s *shop) {
		run := s.run(`echo >>~/tries; case $(wc -l <~/tries) in
			*1) touch mistake; ` + evicted + `;;
			*2) rm mistake; ` + evicted + `;;
			esac; ls`)
		s.want("its files", s.ended(run, swarm.RunSucceeded).Answer, "lines")
	})

	// Both branches change the one line, and the agent's own has a commit after that.
	const diverged = `git checkout -qb side; echo theirs >lines; touch theirs; git add -A; git commit -qm Theirs; git checkout -q -
		echo ours >lines; git commit -qam Ours; touch later; git add later; git commit -qm Later; `
	moved := func(before, after string) string {
		return "if [ ! -e ~/moved ]; then touch ~/moved; { " + before + "; } >&2; " + evicted + "; fi; " + after
	}
	for _, operation := range []string{"merge", "rebase"} {
		scenario("half a "+operation+" is not delivered", "", func(s *shop) {
			s.contains(s.ended(s.run(moved(diverged+"git "+operation+" side", "true")), swarm.RunFailed).Reason, "conflict unresolved in lines")
		})
		scenario("half a "+operation+" can be finished", "", func(s *shop) {
			s.ended(s.run(moved(diverged+"git "+operation+" side; git update-ref -d refs/heads/side",
				"echo both >lines; git add lines; GIT_EDITOR=true git "+operation+" --continue >&2 && [ -z \"$(git status --short)\" ]")), swarm.RunSucceeded)
			s.want("what landed", s.sh("cd remote.git; git ls-tree --name-only trunk; git show trunk:lines; git log trunk --format=%s --grep=^Theirs"),
				".gitignore\nlater\nlines\ntheirs\nboth\nTheirs")
		})
	}

	scenario("its branches, stash and staged files come along", "", func(s *shop) {
		run := s.run(moved(diverged+`for n in 1 2; do echo $n >lines; git stash push -m $n; done; touch 'é *.tmp' draft; git add -f ./*.tmp`,
			"git show side:lines stash@{1}:lines; git stash list | sed 's/.*: //'; git status --short"))
		s.want("the answer", s.ended(run, swarm.RunSucceeded).Answer, "theirs\n1\n2\n1\n"+`A  "\303\251 *.tmp"`+"\n?? draft")
	})

	scenario("a parked agent keeps what a visitor changed", `{"agents": {"parkAfter": "2s"}}`, func(s *shop) {
		run := s.run(`[ $OVERSTORY_TURN = 2 ] || { echo before >~/session; ` + asks + `; }; cat ~/session visit`)
		s.await("agent.idle")
		visit := swarm.ShellRequest{Command: []string{"sh", "-c", "echo visited >visit"}}
		s.want("the shell's status", must(s.Shell(s.ctx, run.Agent, visit, nil, func(swarm.ShellOutput) error { return nil })), 0)
		s.await("agent.parked")
		s.want("sandboxes", len(must(s.apart.List(s.ctx, "shop"))), 0)
		s.answer()
		s.want("the answer", s.ended(run, swarm.RunSucceeded).Answer, "before\nvisited")
	})

	scenario("work that cannot be saved keeps its sandbox, and is not lost in silence", `{"agents": {"parkAfter": "1ms"}}`, func(s *shop) {
		run := s.run(`[ $OVERSTORY_TURN = 2 ] || { git init -q nested; touch nested/file; ` + asks + `; }`)
		s.await("agent.idle")
		s.ended(s.run("true"), swarm.RunSucceeded) // by when it would have been parked
		visit := swarm.ShellRequest{Command: []string{"sh", "-c", "test -e nested/file"}}
		s.want("the shell's status", must(s.Shell(s.ctx, run.Agent, visit, nil, func(swarm.ShellOutput) error { return nil })), 0)
		for _, id := range must(s.apart.List(s.ctx, "shop")) {
			check(s.apart.Remove(s.ctx, id))
		}
		s.await("agent.parked")
		s.answer()
		s.contains(s.ended(run, swarm.RunFailed).Reason, "work of an earlier turn that could not be saved")
	})

	scenario("nor is it when its sandbox goes in the next turn", "", func(s *shop) {
		run := s.run(`[ $OVERSTORY_TURN = 2 ] || { git init -q nested; touch nested/file; ` + asks + `; }; if [ -e nested ]; then ` + killed + `; fi`)
		s.await("agent.idle")
		s.answer()
		s.contains(s.ended(run, swarm.RunFailed).Reason, "work of an earlier turn that could not be saved")
	})

	scenario("an agent that fails says what was kept, and its heir has that", `{"watchdog": {"maxRestarts": 0}}`, func(s *shop) {
		run := s.ended(s.run(`[ -e ~/session ] || { touch ~/session kept; git add kept; git commit -qm Kept; git push -q; touch lost; `+killed+`; }; ls`), swarm.RunFailed)
		s.contains(run.Reason, "its work is kept as of its last save, refs/saves/")
		heir := must(s.ResumeRun(s.ctx, run.ID, swarm.ResumeRequest{}))
		s.want("the heir's files", s.ended(heir, swarm.RunSucceeded).Answer, "kept\nlines")
	})

	scenario("a spare has the plugins, and fetches what is new", `{"sandbox": {"spares": 1}}`, func(s *shop) {
		s.sh(`mkdir -p kit/skills/greet; cd kit; printf '%s\n' --- 'description: Greets.' --- Hello. >skills/greet/SKILL.md
			echo 'echo hello' >skills/greet/hello; chmod +x skills/greet/hello; git init -q; git add -A; git commit -qm Kit; git tag v1.0.0`)
		must(s.fleet.InstallPlugin(s.ctx, swarm.PluginRequest{PluginSource: swarm.PluginSource{Source: "file://" + filepath.Join(s.dir, "kit")}}))
		s.ended(s.run("true"), swarm.RunSucceeded)
		for activity, err := range s.FollowActivity(s.ctx, swarm.FeedQuery{}) {
			if check(err); strings.Contains(activity.Text, "is ready") {
				break
			}
		}
		s.sh("cd clone; echo new >lines; git commit -qam New; git push -q ../remote.git trunk trunk:other")
		answer := s.ended(s.run("$OVERSTORY_PLUGINS/kit/skills/greet/hello; cat lines; git show origin/other:lines; pwd"), swarm.RunSucceeded).Answer
		s.contains(answer, "hello\nnew\nnew\n")
		s.contains(answer, "/spare-")
	})

	scenario("the doctor does not wait for a sandbox that is held up", "", func(s *shop) {
		const why = "0/3 nodes are available"
		s.apart.Admit = func(ctx context.Context, waiting func(string)) { waiting(why); <-ctx.Done() }
		diagnosis := must(s.fleet.Doctor(s.ctx, swarm.DoctorRequest{Category: swarm.CategoryDependencies}))
		s.contains(string(must(json.Marshal(diagnosis))), "does not work: "+why)
	})

	scenario("a booting agent shows why it waits", "", func(s *shop) {
		const why = "0/3 nodes are available"
		s.apart.Admit = func(_ context.Context, waiting func(string)) {
			waiting(why)
			s.want("the reason", must(s.Agent(s.ctx, "worker", 0)).Reason, why)
		}
		must(s.StartAgent(s.ctx, swarm.AgentRequest{Name: "worker", Prompt: "true"}))
		s.want("the reason at work", s.await("agent.working").Reason, "")
	})
}

// A shop is a swarm in a fleet of its own, whose sandboxes are apart.
type shop struct {
	*client.Swarm
	t       *testing.T
	ctx     context.Context
	dir     string
	fleet   *client.Client
	manager *fleet.Manager
	apart   *fleet.Apart
}

func openShop(t *testing.T, ov, config string) *shop {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	s := &shop{t: t, ctx: ctx, dir: t.TempDir()}
	s.sh(`mkdir apart; git init -qb trunk clone; cd clone; echo old >lines; echo '*.tmp' >.gitignore; git add -A; git commit -qm First
		git tag -am One v1; git clone -q --bare . ../remote.git; cd ..
		echo 'defaults: {runtime: {default: shell}, sandbox: {spares: 0}, watchdog: {restartBackoffMs: 0}}' >fleet.yaml`)
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	s.manager = must(fleet.Open(ctx, fleet.Options{
		DataDir: filepath.Join(s.dir, "data"), ConfigFile: filepath.Join(s.dir, "fleet.yaml"), Sandbox: "process", Binary: ov, Log: log,
	}))
	s.apart = must(s.manager.SetApart(filepath.Join(s.dir, "apart")))
	listener, served := must(net.Listen("tcp", "127.0.0.1:0")), make(chan error)
	serving, stop := context.WithCancel(context.Background())
	go func() { served <- api.Serve(serving, s.manager, listener, api.Options{AdminToken: "admin", Log: log}) }()
	s.fleet = client.New("http://"+listener.Addr().String(), "admin")
	s.Swarm = s.fleet.Swarm("shop")
	t.Cleanup(func() {
		cancel()
		check(s.Delete(serving, true))
		stop()
		check(<-served)
		check(s.manager.Close())
	})
	must(s.fleet.AddSwarm(ctx, swarm.Request{ID: "shop", Repo: filepath.Join(s.dir, "remote.git"), Config: json.RawMessage(cmp.Or(config, "{}"))}))
	return s
}

func (s *shop) run(script string) swarm.Run {
	return must(s.StartRun(s.ctx, swarm.RunRequest{Prompt: script}))
}

func (s *shop) answer() {
	for question := range s.Mailbox(s.ctx, swarm.MailQuery{Type: swarm.MailQuestion}) {
		must(s.Reply(s.ctx, question.ID, swarm.MailRequest{Body: "That."}))
	}
}

func (s *shop) ended(run swarm.Run, want swarm.RunStatus) swarm.Run {
	s.t.Helper()
	run, err := s.Run(s.ctx, run.ID, patience)
	if err != nil || run.Status != want {
		s.t.Fatalf("the run is %s, want %s: %s %v", run.Status, want, run.Reason, err)
	}
	return run
}

// await returns the agent in the first event of that type.
func (s *shop) await(eventType string) (agent swarm.Agent) {
	s.t.Helper()
	for event, err := range s.FollowEvents(s.ctx, swarm.FeedQuery{}) {
		if err != nil {
			s.t.Fatalf("waiting for %s: %v", eventType, err)
		}
		if event.Type == eventType {
			check(json.Unmarshal(event.Data, &agent))
			break
		}
	}
	return agent
}

func (s *shop) sh(script string) string {
	s.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = s.dir, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=person", "GIT_COMMITTER_NAME=person", "EMAIL=person@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (s *shop) want(what string, got, want any) {
	s.t.Helper()
	if got != want {
		s.t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func (s *shop) contains(text, part string) {
	s.t.Helper()
	if !strings.Contains(text, part) {
		s.t.Errorf("%q is not in %q", part, text)
	}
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
