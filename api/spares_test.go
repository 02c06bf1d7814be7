package api_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// whereItRuns prints the name of the script's workspace.
const whereItRuns = `basename "$(dirname "$PWD")"`

// awaitSpares returns the next two that become ready, after that seq of activity.
func (p *project) awaitSpares(after *uint64) (ids string) {
	p.t.Helper()
	for line, err := range p.FollowActivity(p.ctx, swarm.FeedQuery{After: *after}) {
		if id, _, ready := strings.Cut(try(line, err).ok(p.t).Text, " is ready, at "); ready && !strings.Contains(ids, id) {
			if *after, ids = line.Seq, ids+" "+id; len(strings.Fields(ids)) == 2 {
				break
			}
		}
	}
	return ids
}

func TestASpareIsBroughtUpToDateAndUsedOnce(t *testing.T) {
	f := newFleet(t, "")
	p, other := f.newProject("shop", gate(whereItRuns+" >>"+f.dir+"/gates; test -e made -a ! -e lines")), f.newProject("other", "")
	var seen uint64
	p.sling("first", "true")
	spares := p.awaitSpares(&seen)
	other.sling("stranger", whereItRuns)
	contains(t, other.agentEnded("stranger", swarm.AgentCompleted).Answer, "agent-")

	p.push("git mv lines moved")
	run := p.ended(p.startRun(`set -e; test -e moved -a -z "$(git status --porcelain)"; git rev-parse --verify -q origin/trunk >made; `+whereItRuns), swarm.RunSucceeded)
	equal(t, "the workspaces of the agent and its gates", sh(t, f.dir, "(cat gates; echo "+run.Answer+") | sort | xargs"), sh(t, f.dir, "printf '%s\\n' "+spares+" | sort | xargs"))
	equal(t, "the commit that it began on", p.git("show trunk:made"), p.git("log --format=%H --grep Change trunk"))
}

func TestASpareGivesWhatANewSandboxWould(t *testing.T) {
	f := newFleet(t, "")
	p := f.newProject("shop", "")
	var seen uint64
	p.sling("first", "true")
	p.awaitSpares(&seen)
	p.push("echo 'lines eol=crlf' >.gitattributes")
	p.sling("second", whereItRuns+"; wc -c <lines")
	contains(t, p.agentEnded("second", swarm.AgentCompleted).Answer, "spare-", "\n9")

	p.configure(`{"sandbox": {"env": {"GIT_LFS_SKIP_SMUDGE": "1"}}}`)
	p.sling("third", whereItRuns)
	contains(t, p.agentEnded("third", swarm.AgentCompleted).Answer, "agent-")
}

func TestARestartKeepsOnlyTheSparesThatWereClaimed(t *testing.T) {
	f := newFleet(t, "")
	p, hold := f.newProject("shop", ""), (&project{testFleet: f}).newBarrier()
	var seen uint64
	p.sling("first", "true")
	p.awaitSpares(&seen)
	p.sling("second", "echo kept >file; "+hold.String()+"; cat file; "+whereItRuns)
	hold.reached()
	var left []string
	f.restart(func() { left = must(filepath.Glob(f.data("swarms", "shop", "workspaces", "spare-*"))) })
	hold.release()
	equal(t, "the spares' workspaces that the fleet left", len(left), 1)
	equal(t, "the answer", p.agentEnded("second", swarm.AgentCompleted).Answer, "kept\n"+filepath.Base(left[0]))
}

func TestNoSpareKeepsACacheThatWasCleared(t *testing.T) {
	f := newFleet(t, "")
	p := f.newProject("shop", gate("mkdir -p ~/.cache; cp lines ~/.cache"))
	try(p.Check(p.ctx)).ok(t)
	var seen uint64
	p.sling("first", "true")
	p.awaitSpares(&seen)
	p.push("echo mended >lines")
	try(p.Check(p.ctx)).ok(t)
	p.sling("second", "cat ~/.cache/lines")
	equal(t, "its copy of the cache", p.agentEnded("second", swarm.AgentCompleted).Answer, "mended")
}
