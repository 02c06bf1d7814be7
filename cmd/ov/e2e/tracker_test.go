package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/giteatest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// claim waits until a task's claim has that event.
func (p *project) claim(task, eventType string) (c swarm.Claim) {
	p.t.Helper()
	for event, err := range p.FollowEvents(p.ctx, swarm.FeedQuery{}) {
		if try(event, err).ok(p.t).Type == eventType && json.Unmarshal(event.Data, &c) == nil && c.Task == task {
			break
		} else if event.Type == "task.failed" {
			p.t.Fatalf("waiting for %s: %s", eventType, event.Data)
		}
	}
	return c
}

// operator is a user whose commands go to the project's fleet.
func (p *project) operator() user {
	return p.with("OVERSTORY_URL="+p.url(), "OVERSTORY_TOKEN="+adminToken)
}

func TestATaskOfSeedsIsPickedLandedAndClosed(t *testing.T) {
	needProgram(t, "sd")
	p := newFleet(t).newProjectWith("shop", `{"taskTracker": {"pick": true, "pollInterval": "200ms", "runtime": "shell"}}`)
	id := p.sh(`cd shop; sd init >&2; sd create --title ': Mend the sum' --description "$1" >&2; sd list --format ids
		git add -A; git -c user.name=person -c user.email=person@example.com commit -qm 'Add a task'; git push -q origin main`, fix)
	p.claim(id, "task.landed")
	p.server.stop(syscall.SIGKILL)
	p.boot()

	claim := p.claim(id, "task.closed")
	contains(t, p.sh(`cd shop; git pull -q origin main; sh test.sh; sd show "$1" --json`, id), "PASS", `"closed"`, claim.Commit)
	contains(t, p.operator().ov("task", "show", id), "Mend the sum", "closed ("+claim.RunID)
	equal(t, "runs", strings.Count(p.operator().ov("run", "list"), "run-"), 1)
}

func TestIssuesOnGiteaArePickedLandedAndClosed(t *testing.T) {
	t.Parallel()
	gitea := giteatest.Start(t)
	u := newUser(t).with("GITEA_TOKEN=" + gitea.Fleet.Token)
	f := u.serve(u.path("data"))
	p := &project{f, f.api.Swarm("shop"), "shop", gitea.URL + "/" + giteatest.Repo + ".git"}
	deliverBy := func(deliver swarm.Deliver) {
		try(p.Put(p.ctx, swarm.Request{Repo: p.remote, Config: fmt.Appendf(nil, `{"git": {"tokenEnv": "GITEA_TOKEN"}, "deliver": %q,
			"forge": {"kind": "gitea", "pollInterval": "300ms"},
			"taskTracker": {"backend": "forge", "pick": true, "pollInterval": "300ms", "runtime": "shell"}}`, deliver)})).ok(t)
	}
	state := func(number int) string {
		var issue struct{ State string }
		gitea.Owner.Call(t, "GET", fmt.Sprint(giteatest.API, "/issues/", number), nil, &issue)
		return issue.State
	}
	gitea.OpenIssue(t, gitea.Stranger, ": From a stranger", "touch wrong", "overstory")
	gitea.OpenIssue(t, gitea.Writer, ": For people", "touch wrong", "bug")
	gitea.OpenIssue(t, gitea.Writer, ": Greet", "echo hello >greeting\r\n(ov task list; ov task show 1) >seen 2>&1\r\nov task create ': Found' --description 'Ask @someone.'", "overstory")

	deliverBy(swarm.DeliverMerge)
	claim := p.claim("#3", "task.closed")
	equal(t, "the work", (&hosted{project: p}).file(claim.Commit, "greeting"), "hello")
	seen := (&hosted{project: p}).file(claim.Commit, "seen")
	contains(t, seen, ": Greet", "only a person can give it")
	equal(t, "an agent saw a stranger's words", strings.Contains(seen, "From a stranger"), false)
	equal(t, "the issue", state(3), "closed")
	contains(t, strings.Join(gitea.IssueComments(t, 3), ""), claim.Commit)
	contains(t, p.operator().ov("task", "list"), "its author may not write", "it has the label proposed")
	contains(t, p.operator().ov("task", "show", "4"), "```text\nAsk @someone.")
	_, refusal := p.ChangeTask(p.ctx, "#2", swarm.TaskChange{Status: swarm.TrackedClosed})
	contains(t, fmt.Sprint(refusal), "not an issue with the label overstory")

	deliverBy(swarm.DeliverPullRequest)
	contains(t, p.operator().ov("task", "create", ": Propose", "--description", "touch proposal"), "#5")
	run := p.ended(swarm.Run{ID: p.claim("#5", "task.claimed").RunID}, swarm.RunSucceeded)
	equal(t, "while its pull request is open", try(p.Task(p.ctx, "#5")).ok(t).Claim.Status, swarm.ClaimWorking)
	gitea.Owner.Merge(t, run.Pull.Number, "squash")
	equal(t, "what it landed as", p.claim("#5", "task.closed").Commit, try(p.Run(p.ctx, run.ID, 0)).ok(t).Pull.Commit)
	equal(t, "the issues", state(1)+" "+state(5), "open closed")
	equal(t, "runs", strings.Count(p.operator().ov("run", "list"), "run-"), 2)
}
