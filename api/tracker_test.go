package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// seeded returns a project whose tasks are in seeds. The script adds one with:
// task NAME SCRIPT [FLAGS]. Its title does nothing in sh, and $NAME is then its id.
func (f *testFleet) seeded(repoConfig, script string) (_ *project, ids map[string]string) {
	needProgram(f.t, "sd")
	p := f.newProject("shop", repoConfig)
	p.push(`sd init; task() { n=$1 d=$2; shift 2; eval "$n=$(sd create --title ": $n" --description "$d" --json "$@" | jq -r .id)"; }` + "\n" + script)
	ids = map[string]string{}
	for line := range strings.Lines(p.git("show trunk:.seeds/issues.jsonl")) {
		ids[strings.TrimPrefix(gjson.Get(line, "title").Str, ": ")] = gjson.Get(line, "id").Str
	}
	return p, ids
}

// seed returns a task as it has landed.
func (p *project) seed(id string) gjson.Result {
	return gjson.Get(p.git("show trunk:.seeds/issues.jsonl"), fmt.Sprintf("..#(id==%q)", id))
}

func (p *project) claim(status string, nth int) swarm.Claim {
	p.t.Helper()
	return await[swarm.Claim](p, "task."+status, swarm.FeedQuery{}, nth)
}

func (p *project) changeLands(task swarm.TrackedTask) {
	p.t.Helper()
	if m := try(p.Merge(p.ctx, task.MergeID, patience)).ok(p.t); m.Status != swarm.MergeMerged {
		p.t.Fatalf("the change to %s is %s: %s", task.ID, m.Status, m.Reason)
	}
}

func (p *project) need(title string) (found swarm.Need) {
	p.t.Helper()
	p.awaitOverview(func(o swarm.Overview) bool {
		for _, n := range o.Needs {
			if strings.Contains(n.Title, title) {
				found = n
			}
		}
		return found.ID != ""
	})
	return found
}

// With an hour between looks, only what the swarm itself does can lead to another.
const picking = `{"taskTracker": {"pick": true, "pollInterval": "1h" %s}}`

func TestASwarmWorksThroughItsReadyTasks(t *testing.T) {
	f := newFleet(t, "")
	b := (&project{testFleet: f}).newBarrier()
	p, id := f.seeded("", `task later 'test -e first; echo later >>log' --priority 0
		task first "`+b.String()+`; touch first; echo \$OVERSTORY_TASK_ID >>log; ov task create ': found' --description 'echo found >>log'"
		task epic 'touch wrong' --type epic; task taken 'touch wrong'
		sd dep add $later $first; sd update $taken --status in_progress`)
	p.configure(fmt.Sprintf(picking, `, "maxConcurrent": 2`))
	b.reached()
	p.restart(func() {})
	try(p.StartTask(p.ctx, id["first"])).refused(t, swarm.Conflict, "is claimed")
	equal(t, "while it is at work", p.seed(id["first"]).Get("status").Str, "open")
	b.release()

	first, later := p.claim("closed", 1), p.claim("closed", 2)
	equal(t, "the order", first.Task+later.Task, id["first"]+id["later"])
	equal(t, "the work", p.git("show trunk:log"), id["first"]+"\nlater")
	contains(t, p.seed(later.Task).Raw, `"closed"`, p.ended(swarm.Run{ID: later.RunID}, swarm.RunSucceeded).Commit)
	var holds []string
	for _, task := range all(t, p.Tasks(p.ctx, swarm.TaskQuery{Paging: swarm.Paging{Limit: 2}})) {
		if holds = append(holds, task.Hold); task.Title == ": found" {
			id["found"] = task.ID
		}
	}
	contains(t, fmt.Sprint(len(holds), holds), "3 [", "it is an epic", "it is in_progress", "it has the label proposed")
	equal(t, "runs", len(all(t, p.Runs(p.ctx, swarm.RunQuery{}))), 2)

	try(p.ChangeTask(p.ctx, id["found"], swarm.TaskChange{RemoveLabels: []string{"Proposed"}})).ok(t)
	equal(t, "what a person has accepted", p.claim("closed", 3).Task, id["found"])
}

func TestTasksThatFailStayOpenAndStopThePicking(t *testing.T) {
	p, id := newFleet(t, "").seeded(gate("test ! -e bad")+"merge: {healRounds: 0}", `task gated 'touch bad' --priority 0
		task idle true --priority 1; task good 'touch good'`)
	p.configure(fmt.Sprintf(picking, `, "maxFailures": 2`))
	contains(t, p.claim("failed", 1).Reason, "its merge failed")
	contains(t, p.claim("failed", 2).Reason, "changed nothing")
	p.restart(func() {})
	halt := p.need("the last 2 failed")
	p.need(id["idle"])
	equal(t, "what is ready", all(t, p.Tasks(p.ctx, swarm.TaskQuery{Ready: true}))[0].ID, id["good"])
	equal(t, "runs", len(all(t, p.Runs(p.ctx, swarm.RunQuery{}))), 2)

	check(p.Dismiss(p.ctx, halt.ID))
	equal(t, "the next", p.claim("closed", 1).Task, id["good"])
	equal(t, "a failed task", p.seed(id["gated"]).Get("status").Str, "open")

	try(p.ChangeTask(p.ctx, id["idle"], swarm.TaskChange{Status: swarm.TrackedClosed})).ok(t)
	equal(t, "what a person has closed", p.claim("closed", 2).Task, id["idle"])
	p.changeLands(try(p.ChangeTask(p.ctx, id["gated"], swarm.TaskChange{Description: new("touch mended")})).ok(t))
	again := try(p.StartTask(p.ctx, id["gated"])).ok(t)
	equal(t, "the second try", p.claim("closed", 3).RunID, again.ID)
	equal(t, "runs", len(all(t, p.Runs(p.ctx, swarm.RunQuery{}))), 4)
}

func TestFailuresAreCountedInTheOrderOfPicking(t *testing.T) {
	p, id := newFleet(t, "").seeded("", `task good 'touch good'; task idle true --priority 4`)
	try(p.StartTask(p.ctx, id["idle"])).ok(t)
	p.claim("failed", 1)
	try(p.StartTask(p.ctx, id["good"])).ok(t)
	p.claim("closed", 1)
	try(p.StartTask(p.ctx, id["idle"])).ok(t) // the older claim, and the newer failure
	p.claim("failed", 2)
	p.configure(fmt.Sprintf(picking, `, "maxFailures": 1`))
	p.need("the last 1 failed")
}

func TestAChangeToATaskThatDoesNotLandNeedsAPerson(t *testing.T) {
	p, _ := newFleet(t, "").seeded(gate("test -e mended"), `task first true; task second true`)
	made := try(p.CreateTask(p.ctx, swarm.TaskRequest{Title: ": third"})).ok(t)
	contains(t, p.need(made.ID).Detail, "ov merge retry "+made.MergeID)
	p.push("touch mended")
	made.MergeID = try(p.RetryMerge(p.ctx, made.MergeID)).ok(t).ID
	p.changeLands(made)
	p.awaitOverview(func(o swarm.Overview) bool { return len(o.Needs) == 0 })
	var titles string
	for _, task := range all(t, p.Tasks(p.ctx, swarm.TaskQuery{})) {
		titles += task.Title
	}
	equal(t, "the oldest first", titles, ": first: second: third")
}

func TestATaskThatAnAgentRewordsIsProposed(t *testing.T) {
	p, id := newFleet(t, "").seeded("", `task other true
		task own "ov task update $other --description 'touch wrong'; ov task update \$OVERSTORY_TASK_ID --description Noted"`)
	try(p.StartAgent(p.ctx, swarm.AgentRequest{Task: id["own"], Name: "own"})).ok(t)
	p.agentEnded("own", swarm.AgentCompleted)
	equal(t, "another", try(p.Task(p.ctx, id["other"])).ok(t).Hold, "it has the label proposed")
	own := try(p.Task(p.ctx, id["own"])).ok(t)
	equal(t, "its own", fmt.Sprint(own.Description, own.Labels), "Noted[]")
}

func TestTheDailyBudgetStopsThePicking(t *testing.T) {
	f, _ := newMeteredFleet(t, "")
	p, id := f.seeded("budget: {dailyUsd: 1}", fmt.Sprintf("task dear \"$(cat <<'END'\n%s; touch dear\nEND\n)\" --priority 0; task next 'touch next'", ask("dear")))
	p.configure(fmt.Sprintf(picking, ""))
	equal(t, "what the budget was enough for", p.claim("closed", 1).Task, id["dear"])
	contains(t, p.need("cannot be picked").Detail, "daily budget")
	equal(t, "the next is left unclaimed", try(p.Task(p.ctx, id["next"])).ok(t).Ready, true)
}

func TestSlingReadsATaskThatIsClosedOnceMerged(t *testing.T) {
	p, id := newFleet(t, "").seeded("coordinator: {exitTriggers: {taskTrackerEmpty: true}}", `task one 'touch one
		ov task close $OVERSTORY_TASK_ID 2>&1 || ov task update $OVERSTORY_TASK_ID --remove-label proposed 2>&1 || ov prime'`)
	empty := func() bool { return try(p.Completion(p.ctx)).ok(t).Triggers.TaskTrackerEmpty.Met }
	equal(t, "empty with a ready task", empty(), false)
	try(p.StartAgent(p.ctx, swarm.AgentRequest{Task: "shop-none"})).refused(t, swarm.NotFound, "seeds has no task", "ov task list")
	try(p.StartAgent(p.ctx, swarm.AgentRequest{Task: id["one"], Name: "one"})).ok(t)
	agent := p.agentEnded("one", swarm.AgentCompleted)
	contains(t, agent.Answer, "does not set a task's status", "does not change the labels", "ov task create")
	equal(t, "before its merge", try(p.Task(p.ctx, id["one"])).ok(t).Claim.Status, swarm.ClaimWorking)
	equal(t, "empty with none", empty(), true)
	try(p.StartAgent(p.ctx, swarm.AgentRequest{Task: id["one"], Name: "rival"})).ok(t)
	p.agentEnded("rival", swarm.AgentCompleted)

	try(p.QueueMerge(p.ctx, swarm.MergeRequest{Branch: agent.Branch})).ok(t)
	equal(t, "the task", p.seed(p.claim("closed", 1).Task).Get("status").Str, "closed")
	try(p.StartAgent(p.ctx, swarm.AgentRequest{Task: id["one"]})).refused(t, swarm.Conflict, "is closed")
}

// changesTasks is what holds for every tracker whose tasks are files.
func changesTasks(p *project, file string) {
	t := p.t
	const text = "--help $(touch pwned) 'it' \"ñ\"\n\tmore"
	p.configure(`{"merge": {"requireApproval": true}}`)
	made := try(p.CreateTask(p.ctx, swarm.TaskRequest{Title: "--json", Description: text, Type: "bug", Priority: new(0), Labels: []string{"a b", "c"}})).ok(t)
	other := try(p.CreateTask(p.ctx, swarm.TaskRequest{Title: "Other"})).ok(t)
	// Neither has landed.
	changed := try(p.ChangeTask(p.ctx, made.ID, swarm.TaskChange{AddLabels: []string{"d"}, RemoveLabels: []string{"c"}})).ok(t)
	equal(t, "a repeat", try(p.ChangeTask(p.ctx, made.ID, swarm.TaskChange{AddLabels: []string{"d"}})).ok(t).MergeID, changed.MergeID)
	equal(t, "its hold", changed.Hold, "a change to it has yet to land")
	p.configure("{}")
	for _, task := range []swarm.TrackedTask{changed, other} {
		_, _ = p.ApproveMerge(p.ctx, task.MergeID) // unless it was not held in time
		p.changeLands(task)
	}
	got := all(t, p.Tasks(p.ctx, swarm.TaskQuery{Ready: true}))[0]
	equal(t, "the most urgent", fmt.Sprint(got.ID, got.Title, strings.TrimSpace(got.Description), got.Type, got.Labels), made.ID+"--json"+text+"bug[a b d]")
	equal(t, "what changed", p.git("diff --name-only trunk~2 trunk"), file)

	p.changeLands(try(p.ChangeTask(p.ctx, made.ID, swarm.TaskChange{Status: swarm.TrackedClosed, Reason: "Enough."})).ok(t))
	equal(t, "closed", try(p.Task(p.ctx, made.ID)).ok(t).Status, swarm.TrackedClosed)
	contains(t, p.git("show trunk:"+file), "Enough.")

	p.push("echo '{\"id\": \"half' >>" + file)
	try(p.ChangeTask(p.ctx, other.ID, swarm.TaskChange{Title: new("New")})).refused(t, swarm.Conflict, file+":", "is not JSON")
}

func TestTheTasksOfSeedsChangeThroughTheQueue(t *testing.T) {
	p, _ := newFleet(t, "").seeded("", `task old true; printf '\357\273\277%s\r\n\r\n' "$(cat .seeds/issues.jsonl)" >.seeds/issues.jsonl`)
	changesTasks(p, ".seeds/issues.jsonl")
}

func TestTheTasksOfBeadsChangeThroughTheQueue(t *testing.T) {
	needProgram(t, "bd")
	p := newFleet(t, "").newProject("shop", "")
	p.push(`export HOME=$PWD/..; bd --sandbox init -q --skip-hooks --prefix shop; bd --sandbox create ': old' -d 'touch old'; bd --sandbox export -o .beads/issues.jsonl`)
	p.configure(fmt.Sprintf(picking, ""))
	p.claim("closed", 1)
	changesTasks(p, ".beads/issues.jsonl")
}

func TestASwarmWithNoTrackerSaysSo(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "taskTracker: {backend: forge, pick: true}")
	contains(t, fmt.Sprint(try(p.Get(p.ctx)).ok(t).Warnings), "taskTracker.backend", "taskTracker.pick")
	try(p.Task(p.ctx, "#1")).refused(t, swarm.NotFound, "no task tracker")
	try(p.CreateTask(p.ctx, swarm.TaskRequest{Title: "two\nlines"})).refused(t, swarm.Invalid, "title")
	try(p.CreateTask(p.ctx, swarm.TaskRequest{Title: "Long", Description: strings.Repeat("x", 1<<20)})).refused(t, swarm.TooLarge, "limit")
	p.configure(`{"taskTracker": {"backend": "beads", "pick": true}}`)
	contains(t, p.need("cannot be picked").Detail, "has no .beads/issues.jsonl")
}
