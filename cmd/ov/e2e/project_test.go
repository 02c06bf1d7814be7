package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// makeSample makes the bare repository $1.git and its clone $1. Its test, which
// is also its gate, fails until fix has been run.
const makeSample = `git init -qb main "$1"; cd "$1"; mkdir .overstory
echo 'project: {qualityGates: [{name: tests, command: sh test.sh}]}' >.overstory/config.yaml
echo 'echo $(($1 - $2))' >add.sh
echo '[ "$(sh add.sh 2 3)" = 5 ] && echo PASS || { echo "FAIL: 2 + 3 is not 5"; exit 1; }' >test.sh
echo "` + houseRule + `" >CLAUDE.md
git add -A; git -c user.name=person -c user.email=person@example.com commit -qm "Begin $1"
git clone -q --bare . "$PWD.git"; git remote add origin "$PWD.git"; git -C "$PWD.git" config core.logAllRefUpdates true
`

const (
	houseRule = "In this project, sums are written in POSIX sh."
	fix       = `echo 'echo $(($1 + $2))' >add.sh` + "\n"
)

// hold keeps a script in its turn until the test releases it, and puts what the
// test then says in $word.
const hold = `mkfifo ~/hold; exec 3<>~/hold; echo holding; read -r word <&3; rm ~/hold` + "\n"

// A project is a swarm, and the sample repository that is its remote.
type project struct {
	*fleet
	*client.Swarm
	id, remote string
}

// sample makes a project's repository, and does not add its swarm.
func (f *fleet) sample(id string) *project {
	f.t.Helper()
	f.sh(makeSample, id)
	return &project{f, f.api.Swarm(id), id, f.path(id + ".git")}
}

func (f *fleet) newProject(id string) *project {
	f.t.Helper()
	return f.newProjectWith(id, "")
}

// newProjectWith gives the swarm a config, in JSON.
func (f *fleet) newProjectWith(id, config string) *project {
	f.t.Helper()
	p := f.sample(id)
	try(f.api.AddSwarm(f.ctx, swarm.Request{ID: id, Repo: p.remote, Config: []byte(config)})).ok(f.t)
	return p
}

// git runs git in the remote.
func (p *project) git(args ...string) string {
	p.t.Helper()
	return p.run(append([]string{"git", "-C", p.remote}, args...)...)
}

// fleetGit runs git in the clone, with the fleet's repository as the remote "fleet".
func (p *project) fleetGit(args ...string) string {
	p.t.Helper()
	return p.run(append([]string{
		"git", "-C", p.id, "-c", "http.extraHeader=Authorization: Bearer " + adminToken,
		"-c", fmt.Sprintf("remote.fleet.url=%s/api/v1/swarms/%s/git", p.url(), p.id),
	}, args...)...)
}

// saved returns a file as it is on one of the fleet's refs.
func (p *project) saved(ref, file string) string {
	p.t.Helper()
	p.fleetGit("fetch", "--quiet", "fleet", ref)
	return p.fleetGit("show", "FETCH_HEAD:"+file)
}

func (p *project) startRun(script string) swarm.Run {
	p.t.Helper()
	return try(p.StartRun(p.ctx, swarm.RunRequest{Prompt: script})).ok(p.t)
}

// ended waits for a run, which must end with that status.
func (p *project) ended(run swarm.Run, want swarm.RunStatus) swarm.Run {
	p.t.Helper()
	if run = try(p.Run(p.ctx, run.ID, patience)).ok(p.t); run.Status != want {
		p.t.Fatalf("the run is %s, want %s: %s", run.Status, want, run.Reason)
	}
	return run
}

// landed waits for a run, whose commit must be the remote's tip and have passed the gate.
func (p *project) landed(run swarm.Run) swarm.Run {
	p.t.Helper()
	run = p.ended(run, swarm.RunSucceeded)
	equal(p.t, "the remote's tip", p.git("rev-parse", "main"), run.Commit)
	if gates := try(p.Merge(p.ctx, run.MergeID, 0)).ok(p.t).Gates; len(gates) != 1 || !gates[0].Passed {
		p.t.Errorf("the run landed with the gates %+v, want one that passed", gates)
	}
	return run
}

func (p *project) sling(name, script string) swarm.Agent {
	p.t.Helper()
	return try(p.StartAgent(p.ctx, swarm.AgentRequest{Name: name, Task: name, Prompt: script})).ok(p.t)
}

// completed waits for an agent, which must complete.
func (p *project) completed(name string) swarm.Agent {
	p.t.Helper()
	agent := try(p.Agent(p.ctx, name, patience)).ok(p.t)
	if agent.Status != swarm.AgentCompleted {
		p.t.Fatalf("%s is %s: %s", name, agent.Status, agent.Reason)
	}
	return agent
}

// await waits for an agent's event, and fails if the agent does first.
func (p *project) await(name, eventType string) {
	p.t.Helper()
	for event, err := range p.FollowEvents(p.ctx, swarm.FeedQuery{Agent: name}) {
		switch try(event, err).ok(p.t).Type {
		case eventType:
			return
		case "agent.failed":
			p.t.Fatalf("waiting for %s, %s failed: %s", eventType, name, event.Data)
		}
	}
}

// A heldAgent is in the middle of a turn, at hold.
type heldAgent struct {
	swarm.Agent
	p         *project
	workspace string
}

// held waits until an agent has come to hold.
func (p *project) held(name string) heldAgent {
	p.t.Helper()
	p.await(name, "agent.working")
	for activity, err := range p.FollowActivity(p.ctx, swarm.FeedQuery{Agent: name}) {
		if try(activity, err).ok(p.t).Text == "holding" {
			break
		}
	}
	a, worktrees := try(p.Agent(p.ctx, name, 0)).ok(p.t), all(p.t, p.Worktrees(p.ctx))
	own := slices.IndexFunc(worktrees, func(w swarm.Worktree) bool { return w.AgentID == a.ID })
	return heldAgent{a, p, filepath.Dir(worktrees[own].Path)}
}

// incidents returns what the watchdog has done and why, as in "restarted died".
// It leaves out what was only noted, which a busy machine can cause.
func (p *project) incidents() (found []string) {
	p.t.Helper()
	for _, event := range all(p.t, p.Events(p.ctx, swarm.FeedQuery{})) {
		if strings.HasPrefix(event.Type, "watchdog.") && event.Type != "watchdog.noted" {
			incident := fromJSON[swarm.Incident](p.t, string(event.Data))
			p.t.Log(incident)
			found = append(found, fmt.Sprint(incident.Remedy, " ", incident.Cause))
		}
	}
	return found
}

// release fails unless the script is still there to read the word.
func (a heldAgent) release(word string) {
	a.p.t.Helper()
	fifo := try(os.OpenFile(filepath.Join(a.workspace, "home", "hold"), os.O_WRONLY|syscall.O_NONBLOCK, 0)).ok(a.p.t)
	defer fifo.Close()
	try(fifo.WriteString(word + "\n")).ok(a.p.t)
}

// container returns the swarm's container, of which there must be just one.
func (p *project) container() string {
	p.t.Helper()
	found := p.containers("label=overstory.swarm=" + p.id)
	if len(found) != 1 {
		p.t.Fatalf("%s has the containers %v, want one", p.id, found)
	}
	return found[0]
}

// activity returns the text of all that the swarm's agents and gates have printed.
func (p *project) activity() string {
	p.t.Helper()
	var text strings.Builder
	for _, activity := range all(p.t, p.Activity(p.ctx, swarm.FeedQuery{})) {
		fmt.Fprintf(&text, "%s: %s\n", activity.Kind, activity.Text)
	}
	return text.String()
}
