package api_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// addWorkflow pushes a workflow, whose tabs are for the test's own indentation.
func (p *project) addWorkflow(name, source string) {
	p.t.Helper()
	dir := filepath.Join(p.clone, ".overstory", "workflows")
	check(os.MkdirAll(dir, 0o755))
	check(os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(strings.ReplaceAll(source, "\t", "")), 0o600))
	p.push("true")
}

func (p *project) follow(workflow, prompt string) swarm.Run {
	p.t.Helper()
	return try(p.StartRun(p.ctx, swarm.RunRequest{Workflow: workflow, Prompt: prompt})).ok(p.t)
}

// stepsOf is like "a:succeeded*2 b:failed".
func (p *project) stepsOf(run swarm.Run) string {
	var steps []string
	for _, st := range try(p.Steps(p.ctx, run.ID)).ok(p.t) {
		if steps = append(steps, fmt.Sprintf("%s:%s", st.Name, st.Status)); len(st.Agents) > 1 {
			steps[len(steps)-1] += fmt.Sprint("*", len(st.Agents))
		}
	}
	return strings.Join(steps, " ")
}

func TestAWorkflowFromFanOutToApprovalAcrossARestart(t *testing.T) {
	f := newFleet(t, "")
	p := f.newProject("shop", gate("test -e count"))
	hold, log := p.newBarrier(), filepath.Join(f.dir, "log")
	p.addWorkflow("all", `
		steps:
		  list:
		    role: scout
		    script: echo list >>`+log+`; echo '{"names":["a","$(touch pwned)"]}'
		    schema: {type: object}
		  write:
		    needs: list
		    each: steps.list.output.names
		    files: '"file" + join([index], "")'
		    with: {name: item, number: index}
		    script: echo write >>`+log+`; cd "$OVERSTORY_INPUT"; cp name "$OLDPWD/file$(cat number)"
		  never:
		    needs: write
		    if: len(steps.list.output.names) > 2
		    from: steps.write.branch
		    script: exit 1
		  count:
		    needs: never
		    from: steps.never.branch
		    repeat: {max: 5, until: last.answer == "2"}
		    script: echo count >>`+log+`; [ -e count ] || `+hold.String()+`; echo x >>count; wc -l <count
		  ship:
		    from: steps.count.branch
		    approve: Ship ${{ len(steps.write.items) }} files for ${{ prompt }}?
		    with: {skipped: steps.never.status}
		    script: cat "$OVERSTORY_INPUT/skipped"`)
	run := p.follow("all", "the shop")
	hold.reached()
	equal(t, "the steps", p.stepsOf(run), "list:succeeded write:succeeded*2 never:skipped count:running ship:pending")
	p.addWorkflow("all", "steps: {a: {script: exit 1}}") // the run keeps the one that it began with
	f.restart(func() {})
	hold.release()

	contains(t, await[swarm.Run](p, "run.waiting", swarm.FeedQuery{Run: run.ID}, 1).WaitingFor, "ov workflow approve "+run.ID+" ship")
	equal(t, "what is asked", try(f.Overview(f.ctx, swarm.OverviewQuery{})).ok(t).Needs[0].Detail, "Ship 2 files for the shop?")
	try(p.ApproveStep(p.ctx, run.ID, "count")).refused(t, swarm.Conflict, "no step")
	admin, page := f.signIn(adminToken), "/swarms/shop/runs/"+run.ID
	contains(t, admin.get(page, http.StatusOK), `id="step-ship" class="waiting"`, `id="step-never" class="skipped"`, page+"/steps/ship/approve")
	admin.post(page+"/steps/ship/approve", http.StatusSeeOther)

	run = p.ended(run, swarm.RunSucceeded)
	equal(t, "the steps", p.stepsOf(run), "list:succeeded write:succeeded*2 never:skipped count:succeeded*2 ship:succeeded")
	equal(t, "the run", fmt.Sprint(run.Workflow, " ", run.Answer, run.Unmerged), "all skipped[]")
	equal(t, "what landed", p.git("ls-tree --name-only trunk"), ".gitignore\n.overstory\ncount\nfile0\nfile1\nlines")
	equal(t, "an answer, as data", p.git("show trunk:file1"), "$(touch pwned)")
	equal(t, "what ran", sh(t, f.dir, "cat log"), "list\nwrite\nwrite\ncount\ncount")

	more := p.ended(try(p.ResumeRun(p.ctx, run.ID, swarm.ResumeRequest{Message: "Again."})).ok(t), swarm.RunSucceeded)
	equal(t, "the agents of a resumed run that had reached its last step", len(all(t, p.Agents(p.ctx, swarm.AgentQuery{Run: more.ID}))), 1)
	equal(t, "its steps", p.stepsOf(more), p.stepsOf(run))
}

func TestAFailedStepEndsWhatNeedsItAndTheRestIsKept(t *testing.T) {
	f := newFleet(t, "")
	p := f.newProject("shop", "")
	slow := p.newBarrier()
	p.addWorkflow("some", `
		steps:
		  try:
		    each: '[1, 2]'
		    with: {n: item}
		    script: n=$(cat "$OVERSTORY_INPUT/n"); echo $n >>`+f.dir+`/log; touch try$n; [ $n = 1 ] || [ -e `+f.dir+`/mended ]
		  after: {needs: try, runtime: shell, prompt: "true"}
		  other: {script: "echo other >>`+f.dir+`/log; `+slow.String()+`; touch other"}
		  end:
		    from: concat(steps.try.branches, steps.other.branches)
		    script: "true"`)
	run := p.follow("some", "x")
	await[swarm.Step](p, "step.cancelled", swarm.FeedQuery{Run: run.ID}, 2)
	equal(t, "the steps", p.stepsOf(run), "try:failed*2 after:cancelled other:running end:cancelled")
	slow.reached().release()
	run = p.ended(run, swarm.RunFailed)
	contains(t, run.Reason, "the step try failed: try-2-", "status 1", "ov run resume")
	equal(t, "the branches that are kept, and the saves", fmt.Sprint(len(run.Unmerged), len(run.Saves)), "2 1")

	run = p.ended(try(p.ResumeRun(p.ctx, run.ID, swarm.ResumeRequest{})).ok(t), swarm.RunFailed)
	equal(t, "the branches of a resumed run, and its own", fmt.Sprint(len(run.Unmerged), run.Branch), "2")

	sh(t, f.dir, "touch mended")
	run = p.ended(try(p.ResumeRun(p.ctx, run.ID, swarm.ResumeRequest{Message: "exit 1"})).ok(t), swarm.RunSucceeded)
	equal(t, "what is left unmerged", len(run.Unmerged), 0)
	equal(t, "what ran", sh(t, f.dir, "sort log | xargs"), "1 2 2 2 other")
	equal(t, "what landed", p.git("ls-tree --name-only trunk | xargs"), ".gitignore .overstory lines other try1 try2")

	stuck := p.newBarrier()
	p.addWorkflow("stuck", `steps: {a: {script: "touch half; `+stuck.String()+`"}, b: {script: "true"}}`)
	run = p.follow("stuck", "x")
	stuck.reached()
	run = try(p.CancelRun(p.ctx, run.ID)).ok(t)
	equal(t, "a cancelled run", fmt.Sprint(run.Status, " ", p.stepsOf(run), " ", len(run.Saves)), "cancelled a:cancelled b:cancelled 1")
}

func TestWorkflowsThatAreRefused(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	for name, source := range map[string]string{
		"broken": "steps:\n  a: {prompt: x, needs: nosuch}", "solo": "steps: {a: {prompt: x}}", "norole": "steps: {a: {prompt: x, role: cook}}",
		"quoting":  "steps: {a: {script: echo touch pwned}, b: {needs: a, prompt: '${{ steps.a.answer }}'}, c: {prompt: 'true'}}",
		"leading":  "steps: {a: {role: lead, prompt: x}, b: {prompt: x}}",
		"doomed":   "steps: {a: {script: exit 1}, b: {approve: 'Sure?', script: 'true'}, c: {script: 'true'}}",
		"clashing": "steps: {a: {each: '[1, 2]', script: echo $OVERSTORY_TASK_ID >lines}, b: {from: steps.a.branches, script: 'true'}}",
		"endless":  "steps: {a: {repeat: {max: 2, until: 'false'}, script: 'true'}, b: {script: 'true'}}",
	} {
		p.addWorkflow(name, source)
	}
	refused := 0
	for _, w := range try(p.Workflows(p.ctx)).ok(t) {
		refused += len(w.Problems)
	}
	equal(t, "problems, those of the built-in ones included", refused, 2)
	for name, words := range map[string]string{"broken": "broken.yaml, line 2", "nosuch": "there is no workflow", "norole": "cook", "leading": "only the last step", "mint": "would run as a script"} {
		try(p.StartRun(p.ctx, swarm.RunRequest{Workflow: name, Prompt: "x"})).refused(t, swarm.Invalid, words)
	}
	for name, words := range map[string]string{"quoting": "would run as a script", "clashing": `in "lines"`, "doomed": "the step a failed", "endless": "still false after 2 rounds"} {
		contains(t, p.ended(p.follow(name, "x"), swarm.RunFailed).Reason, words)
	}
	equal(t, "the built-in solo", p.stepsOf(p.ended(p.startRun("true"), swarm.RunSucceeded)), "builder:succeeded")
}

func TestAWorktreeStartsWithTheRefsThatConcernIt(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	p.ended(try(p.StartRun(p.ctx, swarm.RunRequest{Prompt: "touch other", Deliver: swarm.DeliverNone})).ok(t), swarm.RunSucceeded)
	p.git("branch topic trunk")
	p.git("tag v1 trunk")
	p.addWorkflow("two", `
		steps:
		  first: {script: touch first}
		  second:
		    script: |
		      agents() { git branch --remotes | grep -c "overstory/$1"; }
		      echo $(git tag) $(git rev-parse --abbrev-ref origin/topic) $(agents first) $(agents builder) $(git fetch -q; agents builder)`)
	equal(t, "a tag, a branch, its team's, a stranger's, and that once fetched", p.ended(p.follow("two", "x"), swarm.RunSucceeded).Answer, "v1 origin/topic 1 0 1")
}
