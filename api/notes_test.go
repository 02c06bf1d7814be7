package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const withNotes = "mulch: {enabled: true}\n"

func records(domain, text string, flags ...string) string {
	return fmt.Sprintf("ov expertise record %s %s %s >&2\n", domain, quoted(text), strings.Join(flags, " "))
}

func (p *project) apiNotes() string {
	p.t.Helper()
	return p.git("show trunk:.mulch/expertise/api.jsonl")
}

// briefed returns the instructions of a new agent.
func (p *project) briefed(req swarm.AgentRequest) string {
	p.t.Helper()
	req.Prompt = "ov prime"
	return p.agentEnded(try(p.StartAgent(p.ctx, req)).ok(p.t).Name, swarm.AgentCompleted).Answer
}

func TestParallelNotesLandAndReachLaterAgents(t *testing.T) {
	p := newFleet(t, "").newProject("shop", withNotes)
	p.push("mkdir api web; touch api/a web/a; echo '.mulch/expertise/*.jsonl merge=union' >.gitattributes")
	var runs []swarm.Run
	var barriers []*barrier
	for _, folder := range []string{"api", "web"} {
		b := p.newBarrier()
		runs = append(runs, p.startRun("set -e\n"+records("style", "Mind "+folder, "--files", folder)+records(folder, "All of "+folder)+b.String()))
		barriers = append(barriers, b.reached())
	}
	for i, run := range runs {
		barriers[i].release()
		run = p.ended(run, swarm.RunSucceeded)
		equal(t, "the tier", try(p.Merge(p.ctx, run.MergeID, 0)).ok(t).Tier, swarm.TierClean)
	}
	contains(t, p.git("show trunk:.mulch/mulch.config.yaml"), "api: {}", "style: {}", "web: {}")

	told := p.briefed(swarm.AgentRequest{Files: []string{"web/*.css"}})
	contains(t, told, "Mind web (web)", "All of web", "All of api", "ov expertise record")
	lacks(t, told, "Mind api")
	found := p.ended(p.startRun("ov expertise search mind --domain style --files api"), swarm.RunSucceeded).Answer
	contains(t, found, "Mind api")
	lacks(t, found, "web")
}

func TestARevertTakesOutOnlyItsOwnNotes(t *testing.T) {
	p := newFleet(t, "").newProject("shop", withNotes)
	first := p.ended(p.startRun(records("api", "Wrong")), swarm.RunSucceeded)
	p.ended(p.startRun(records("api", "Right")), swarm.RunSucceeded)
	revert := try(p.Merge(p.ctx, try(p.RevertRun(p.ctx, first.ID)).ok(t).ID, patience)).ok(t)
	equal(t, "the revert: "+revert.Reason, revert.Status, swarm.MergeMerged)
	contains(t, p.apiNotes(), "Right")
	lacks(t, p.apiNotes(), "Wrong")
	contains(t, p.git("show trunk:.mulch/mulch.config.yaml"), "api: {}")
}

func TestAScopeLetsAnAgentOnlyAddAFewNotes(t *testing.T) {
	p := newFleet(t, "").newProject("shop", withNotes)
	p.ended(p.startRun(records("api", "Old")), swarm.RunSucceeded)
	const file, onlyAdd = ".mulch/expertise/api.jsonl", "it may only add"
	for name, tt := range map[string]struct{ script, refusal string }{
		"adds":      {records("api", "New") + records("web", "New"), ""},
		"edits":     {"sed -i s/Old/Odd/ " + file, onlyAdd},
		"deletes":   {"rm " + file, onlyAdd},
		"floods":    {"seq 10000 >>" + file, onlyAdd},
		"scatters":  {"for i in $(seq 11); do echo {} >.mulch/expertise/d$i.jsonl; done", onlyAdd},
		"links":     {"ln -s api.jsonl .mulch/expertise/web.jsonl", onlyAdd},
		"configure": {"echo 'hooks: {}' >>.mulch/mulch.config.yaml", "outside the agent's files"},
	} {
		try(p.StartAgent(p.ctx, swarm.AgentRequest{Name: name, Files: []string{"lines"}, Prompt: "set -e\n" + tt.script})).ok(t)
		if tt.refusal == "" {
			contains(t, p.fetch(p.agentEnded(name, swarm.AgentCompleted).Branch, "show FETCH_HEAD:"+file), "Old", "New")
		} else {
			contains(t, p.agentEnded(name, swarm.AgentFailed).Reason, tt.refusal)
		}
	}
}

func TestReadOnlyAgentsLandTheirNotesAndNothingElse(t *testing.T) {
	p := newFleet(t, "").newProject("shop", withNotes)
	b := p.newBarrier()
	run := p.startTeam(turns(
		slings("builder", "cart", "mkdir cart; touch cart/rejected"),
		slingsOn("cart", "reviewer", "critic", "set -e; touch scratch\n"+strings.Repeat(records("api", "Carts need tests", "--files cart"), 2)+b.String()),
		records("team", "Review the cart first"),
	))
	b.reached()
	p.restart(b.release)
	run = p.ended(run, swarm.RunSucceeded)

	equal(t, "what landed", p.git("diff --name-only trunk~2 trunk"), ".mulch/expertise/api.jsonl\n.mulch/expertise/team.jsonl\n.mulch/mulch.config.yaml")
	equal(t, "copies", strings.Count(p.apiNotes(), `"content":"Carts need tests","dir_anchors":["cart"]`), 1)
	equal(t, "the run's commit and merge", run.Commit+run.MergeID, "")
}

func TestAScoutsNotesAreHeldToThePolicy(t *testing.T) {
	p := newFleet(t, "").newProject("shop", withNotes+gate("! grep -r Forbidden .mulch"))
	tip := p.git("rev-parse trunk")
	run := p.ended(p.startTeam(turns(slings("scout", "ann", records("api", "Forbidden")))), swarm.RunSucceeded)
	equal(t, "their merge", await[swarm.Merge](p, "merge.failed", swarm.FeedQuery{}, 1).RunID, run.ID)

	for _, deliver := range []swarm.Deliver{swarm.DeliverNone, swarm.DeliverBranch} {
		run := try(p.StartRun(p.ctx, swarm.RunRequest{Workflow: swarm.WorkflowTeam, Deliver: deliver, Prompt: "exec 2>&1\n" + records("api", "Lost") + "true"})).ok(t)
		contains(t, p.ended(run, swarm.RunSucceeded).Answer, "would never be merged")
	}

	try(p.StartAgent(p.ctx, swarm.AgentRequest{Name: "bob", Role: swarm.RoleScout, Prompt: "exec 2>&1\n" + records("api", "Lost", "--files nowhere") +
		"for i in $(seq 11); do ov expertise record api \"Fact $i\"; done; true"})).ok(t)
	bob := p.agentEnded("bob", swarm.AgentCompleted)
	contains(t, bob.Answer, `no file or folder "nowhere"`, "the limit of 10 notes")
	equal(t, "the branch, before anyone asks", p.git("rev-parse trunk"), tip)
	try(p.Merge(p.ctx, try(p.QueueMerge(p.ctx, swarm.MergeRequest{Branch: bob.Branch})).ok(t).ID, patience)).ok(t)
	equal(t, "notes", strings.Count(p.apiNotes(), "Fact"), 10)
}

func TestProtectedNotesWaitForAPerson(t *testing.T) {
	p := newFleet(t, "").newProject("shop", withNotes+"merge: {protectedPaths: [.mulch]}")
	run := p.startTeam(records("api", "Read me first"))
	contains(t, await[swarm.Run](p, "run.waiting", swarm.FeedQuery{}, 1).WaitingFor, ".mulch/expertise/api.jsonl")
	lacks(t, p.briefed(swarm.AgentRequest{}), "Read me first")
	try(p.ApproveMerge(p.ctx, await[swarm.Merge](p, "merge.held", swarm.FeedQuery{}, 1).ID)).ok(t)
	p.ended(run, swarm.RunSucceeded)
	contains(t, p.briefed(swarm.AgentRequest{}), "Read me first")
}

func TestAStepsNotesWaitForTheRestOfItsWorkflow(t *testing.T) {
	p := newFleet(t, "").newProject("shop", withNotes)
	p.addWorkflow("ask", `
		steps:
		  look: {role: scout, with: {text: prompt}, script: 'ov expertise record api "$(cat "$OVERSTORY_INPUT/text")"'}
		  do: {approve: "Go on?", script: touch done}`)
	asked := func(run swarm.Run) swarm.Run {
		await[swarm.Run](p, "run.waiting", swarm.FeedQuery{Run: run.ID}, 1)
		return run
	}
	refused := asked(p.follow("ask", "Refused"))
	try(p.CancelRun(p.ctx, refused.ID)).ok(t)
	p.ended(refused, swarm.RunCancelled)

	run := asked(p.follow("ask", "Agreed"))
	equal(t, "the merges, before any approval", len(all(t, p.Merges(p.ctx, swarm.MergeQuery{}))), 0)
	try(p.ApproveStep(p.ctx, run.ID, "do")).ok(t)
	equal(t, "the run's commit", p.ended(run, swarm.RunSucceeded).Commit, p.git("rev-parse trunk"))
	contains(t, p.apiNotes(), "Agreed")
	lacks(t, p.apiNotes(), "Refused")

	run = asked(try(p.ResumeRun(p.ctx, refused.ID, swarm.ResumeRequest{})).ok(t))
	try(p.ApproveStep(p.ctx, run.ID, "do")).ok(t)
	p.ended(run, swarm.RunSucceeded)
	await[swarm.Merge](p, "merge.merged", swarm.FeedQuery{}, 3)
	contains(t, p.apiNotes(), "Refused")
}

func TestNotesAreOffUnlessAskedFor(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	contains(t, p.ended(p.startRun(records("api", "Lost")), swarm.RunFailed).Reason, "mulch.enabled")
	lacks(t, p.briefed(swarm.AgentRequest{}), "ov expertise")
}

func TestProfilesComeFromTheCanonicalBranch(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "project: {defaultProfile: careful}")
	contains(t, strings.Join(try(p.Configuration(p.ctx)).ok(t).Warnings, "\n"), "project.defaultProfile is ignored")
	lacks(t, p.briefed(swarm.AgentRequest{}), "Your profile")

	p.push("mkdir .canopy; echo " + quoted(`{"id":"1","name":"careful","version":1,"sections":[{"name":"pace","body":"Go slowly."}]}
{"id":"2","name":"quick","version":1,"sections":[{"name":"pace","body":"Go fast."}]}`) + " >.canopy/prompts.jsonl")
	try(p.FetchInstructions(p.ctx)).ok(t)
	p.push("git checkout -qb side; sed -i s/slowly/anyhow/ .canopy/prompts.jsonl")
	try(p.StartAgent(p.ctx, swarm.AgentRequest{Prompt: "true", Profile: "quik"})).refused(t, swarm.Invalid, "careful, quick")
	contains(t, p.briefed(swarm.AgentRequest{Base: "side"}), "## Your profile\n\nGo slowly.")

	try(p.StartAgent(p.ctx, swarm.AgentRequest{Name: "boss", Role: swarm.RoleLead, Profile: "quick", Prompt: turns(
		slings("scout", "heir", "ov prime") + slings("scout", "own", "ov prime", "--profile careful"))})).ok(t)
	p.agentEnded("boss", swarm.AgentCompleted)
	contains(t, p.agent("heir").Answer, "Go fast.")
	contains(t, p.agent("own").Answer, "Go slowly.")
}
