package api_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (p *project) queue(branch string) swarm.Merge {
	p.t.Helper()
	return try(p.QueueMerge(p.ctx, swarm.MergeRequest{Branch: branch})).ok(p.t)
}

// merged waits for a merge, which must end with that status.
func (p *project) merged(merge swarm.Merge, want swarm.MergeStatus) swarm.Merge {
	p.t.Helper()
	if merge = try(p.Merge(p.ctx, merge.ID, patience)).ok(p.t); merge.Status != want {
		p.t.Fatalf("the merge is %s, want %s: %s", merge.Status, want, merge.Reason)
	}
	return merge
}

// branch has a person push a branch off the first commit.
func (p *project) branch(name, script string) string {
	p.t.Helper()
	sh(p.t, p.clone, fmt.Sprintf(`git checkout -qb %s $(git rev-list --max-parents=0 trunk); %s
		git add -A; git commit -qm %[1]s; git push -q origin HEAD; git checkout -q trunk`, name, script))
	return name
}

func TestBranchesThatPassAloneAndFailTogether(t *testing.T) {
	p := newFleet(t, "").newProject("shop", gate(`seq 1000; ! { test -f a && test -f b && echo "a and b clash"; }`)+"sandbox: {spares: 0}")
	first, second, third := p.queue(p.branch("a", "touch a")), p.queue(p.branch("b", "touch b")), p.queue(p.branch("c", "touch c"))

	refused := p.merged(second, swarm.MergeFailed)
	contains(t, refused.Reason, `gate "check" failed`, "a and b clash", "exited with status 1")
	contains(t, refused.Gates[0].Output, "1\n2\n3\n", "a and b clash")
	first, third = p.merged(first, swarm.MergeMerged), p.merged(third, swarm.MergeMerged)
	equal(t, "tier", first.Tier, "clean-merge")
	equal(t, "where trunk has been", p.git("reflog --format=%H trunk"), third.Commit+"\n"+first.Commit)
	equal(t, "gates' workspaces left", len(must(os.ReadDir(p.data("swarms", "shop", "workspaces")))), 0)

	equal(t, "merging a again", p.merged(p.queue("a"), swarm.MergeMerged).Reason, "trunk already has it")
	equal(t, "trunk", p.git("rev-parse trunk"), third.Commit)
}

func TestAConflictFailsTheRunAndKeepsTheBranch(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	b := p.newBarrier()
	run := p.startRun(`printf '1\ntwo\n3\n' >lines; ` + b.String())
	b.reached()
	p.push(`printf '1\n3\n' >lines`)
	b.release()

	run = p.ended(run, swarm.RunFailed)
	contains(t, run.Reason, "conflicts with trunk in lines")
	equal(t, "conflicts", fmt.Sprint(try(p.Merge(p.ctx, run.MergeID, 0)).ok(t).Conflicts), "[lines]")
	equal(t, "trunk", p.git("show trunk:lines"), "1\n3")
	equal(t, "the branch", p.fetch(run.Branch, "show FETCH_HEAD:lines"), "1\ntwo\n3")
}

func TestATargetThatMovesDuringTheGatesIsGatedAgain(t *testing.T) {
	f := newFleet(t, "")
	for name, want := range map[string]swarm.MergeStatus{"fine": swarm.MergeMerged, "clash": swarm.MergeFailed} {
		p := f.newProject(name, "")
		b := p.newBarrier()
		p.setGate(b.String() + "; test ! -f clash")
		merge := p.queue(p.branch("mine", "touch mine"))
		b.reached()
		p.push("touch " + name)
		theirs := p.git("rev-parse trunk")
		b.release()
		if merge = p.merged(merge, want); want == swarm.MergeMerged {
			equal(t, "first parent", p.git("rev-parse "+merge.Commit+"^"), theirs)
		} else {
			equal(t, "trunk", p.git("rev-parse trunk"), theirs)
		}
	}
}

// setGate has a person replace the repository's gate.
func (p *project) setGate(command string) {
	p.t.Helper()
	sh(p.t, p.clone, "git pull -q origin trunk")
	check(os.WriteFile(filepath.Join(p.clone, ".overstory", "config.yaml"), []byte(gate(command)), 0o600))
	p.push("true")
}

func TestAMergePinsTheCommitThatWasQueued(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	b := p.newBarrier()
	p.setGate(b.String())
	p.queue(p.branch("first", "touch first"))
	b.reached()
	merge := p.queue(p.branch("second", "touch second"))
	try(p.QueueMerge(p.ctx, swarm.MergeRequest{Branch: "second"})).refused(t, swarm.Conflict, merge.ID)
	sh(t, p.clone, "git checkout -q second; touch later; git add .; git commit -qm Later; git push -q origin HEAD")
	b.release()
	equal(t, "merged", p.git("rev-parse "+p.merged(merge, swarm.MergeMerged).Commit+"^2"), p.git("rev-parse second~"))
}

func TestAChangeToTheGatesIsHeldAndJudgedByTheOldOnes(t *testing.T) {
	p := newFleet(t, "").newProject("shop", gate("test ! -f bad"))
	held := func(script string) (swarm.Run, swarm.Merge) {
		run := p.startRun(script)
		merge := await[swarm.Merge](p, "merge.held", swarm.FeedQuery{Run: run.ID}, 1)
		contains(t, try(p.Run(p.ctx, run.ID, 0)).ok(t).WaitingFor, "config.yaml", "ov merge approve "+merge.ID)
		return run, merge
	}
	cheat, cheatMerge := held("git rm -qr .overstory; touch bad")
	honest, honestMerge := held("echo '# a note' >>.overstory/config.yaml")
	dropped, _ := held("mkdir -p .OverStory; touch .OverStory/config.yaml.new")

	broken := p.startRun("echo 'agents: {maxConcurrent: many}' >.overstory/config.yaml")
	contains(t, p.ended(broken, swarm.RunFailed).Reason, "would break the configuration", "line 1")

	// The queue goes on without them.
	passing := p.ended(p.startRun("touch other"), swarm.RunSucceeded)
	try(p.ApproveMerge(p.ctx, passing.MergeID)).refused(t, swarm.Conflict, "not held")

	try(p.ApproveMerge(p.ctx, cheatMerge.ID)).ok(t)
	contains(t, p.ended(cheat, swarm.RunFailed).Reason, `gate "check" failed`)
	equal(t, "approved by", try(p.ApproveMerge(p.ctx, honestMerge.ID)).ok(t).ApprovedBy, "operator")
	equal(t, "trunk", p.ended(honest, swarm.RunSucceeded).Commit, p.git("rev-parse trunk"))
	dropped = try(p.CancelRun(p.ctx, dropped.ID)).ok(t)
	contains(t, p.merged(swarm.Merge{ID: dropped.MergeID}, swarm.MergeFailed).Reason, "cancelled")
}

func TestACheckoutsUncommittedEditsHoldTheMerge(t *testing.T) {
	f := newFleet(t, "")
	_, checkout := f.newRemote("")
	try(f.AddSwarm(f.ctx, swarm.Request{ID: "local", Repo: checkout})).ok(t)
	p := &project{f.Swarm("local"), f, "local", checkout, checkout}
	sh(t, checkout, "echo mine >>lines; echo notes >untracked")

	run := p.startRun("touch theirs")
	merge := await[swarm.Merge](p, "merge.held", swarm.FeedQuery{}, 1)
	contains(t, merge.Reason, checkout, "commit, stash or move them, then: ov merge approve")
	equal(t, "the checkout", p.git("status --short"), "M lines\n?? untracked")

	p.git("commit -qam Mine")
	equal(t, "approved by", try(p.ApproveMerge(p.ctx, merge.ID)).ok(t).ApprovedBy, "")
	p.ended(run, swarm.RunSucceeded)
	equal(t, "the checkout's files", sh(t, checkout, "git status --short; ls; tail -1 lines"), "?? untracked\nlines\ntheirs\nuntracked\nmine")
}

func TestCancellingDuringTheGatesLandsNothing(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	b := p.newBarrier()
	p.setGate(b.String())
	trunk := p.git("rev-parse trunk")
	run := p.startRun("touch file")
	b.reached()
	equal(t, "status", try(p.CancelRun(p.ctx, run.ID)).ok(t).Status, swarm.RunCancelled)
	b.release()
	next := p.ended(p.startRun("touch next"), swarm.RunSucceeded)
	equal(t, "the next merge's base", p.git("rev-parse "+next.Commit+"^"), trunk)
}

func TestGatesThatDoNotPassHonestly(t *testing.T) {
	f := newFleet(t, "")
	for name, tt := range map[string]struct{ config, reason string }{
		"hangs":     {gate("sleep 600") + "merge: {gateTimeout: 1s}", "merge.gateTimeout"},
		"two-lines": {gate("false\ntrue"), "exited with status 1"},
		"kills":     {gate("kill -9 $PPID"), "did not finish"},
		"no-rights": {gate("ov mail send --to operator --body hello || git push origin HEAD:refs/heads/new"), "only for fetching"},
	} {
		p := f.newProject(name, tt.config)
		contains(t, p.merged(p.queue(p.branch("mine", "touch mine")), swarm.MergeFailed).Reason, tt.reason)
		equal(t, name+": commits on trunk", p.git("rev-list --count trunk"), "1")
	}
}

func TestBadMergesAreRefused(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	idle := p.agentEnded(p.sling("idle", "true").Name, swarm.AgentCompleted)
	for req, words := range map[swarm.MergeRequest]string{
		{}:                               "empty",
		{Branch: "--all"}:                "no branch",
		{Branch: "trunk"}:                "into itself",
		{Branch: "trunk", Into: "other"}: `no branch "other"`,
		{Branch: "../saves/" + idle.ID}:  "no branch",
	} {
		try(p.QueueMerge(p.ctx, req)).refused(t, swarm.Invalid, words)
	}
	try(p.QueueMerge(p.ctx, swarm.MergeRequest{Branch: idle.Branch})).refused(t, swarm.Conflict, "pushed nothing")

	sh(t, p.clone, "git checkout -q --orphan stranger; git commit -qm Other; git push -q origin HEAD")
	contains(t, strings.ToLower(p.merged(p.queue("stranger"), swarm.MergeFailed).Reason), "history")
}
