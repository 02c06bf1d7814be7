package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/workflow"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A stepPlanning is one look at what a step is to do next. It is taken with the
// state held, and then works without it, since expressions and git take time.
type stepPlanning struct {
	*Supervisor
	run  run
	def  *workflow.Step
	step step
	last bool

	earlier map[string]step  // those that its expressions read
	known   map[string]agent // their agents and its own, by id

	round  int
	plan   workflow.Plan
	jobs   []stepJob
	handed map[string]string // if it is skipped
	done   bool              // it needs no further round
}

// A stepJob is a job with the commit on which it starts.
type stepJob struct {
	workflow.Job
	start   string
	sources map[string]string
}

func (s *Supervisor) planStep(r run, def *workflow.Step, st step, last bool) {
	task := r.ID + "." + def.Name
	if s.busy[task] != nil {
		return
	}
	p := &stepPlanning{Supervisor: s, run: r, def: def, step: st, last: last, earlier: map[string]step{}, known: map[string]agent{}}
	ids := slices.Clone(st.Agents)
	for _, name := range def.Uses {
		p.earlier[name] = s.stepOf(r, name)
		ids = append(ids, p.earlier[name].Agents...)
	}
	for _, id := range ids {
		if a, hired := s.agents.rows[id]; hired {
			p.known[id] = a
		}
	}
	s.spawn(task, func(ctx context.Context) func() error {
		failure := p.evaluate(ctx)
		return func() error {
			// After an append that failed this is called again, and may find its own work.
			if p.run, p.step = s.runs.rows[r.ID], s.stepOf(r, def.Name); !p.run.live() || p.run.Ending != nil || p.step.Status.Ended() {
				return nil
			}
			err := failure
			if err == nil {
				if err = p.commit(); swarm.CodeOf(err) == swarm.Internal || swarm.CodeOf(err) == swarm.DiskFull {
					return err
				}
			}
			if err != nil {
				return p.fail(err)
			}
			return nil
		}
	})
}

// fail also stops the agents that a fan-out had hired before one was refused.
func (p *stepPlanning) fail(why error) error {
	for _, id := range p.step.Agents {
		if a, hired := p.agents.rows[id]; hired && p.active(a) {
			if err := p.endAgent(a, swarm.AgentStopped, "its step has failed", swarm.Fleet); err != nil {
				return err
			}
		}
	}
	p.step.Final = errors.Is(why, errClash)
	return p.moveStep(p.step, swarm.StepFailed, why.Error())
}

func (p *stepPlanning) evaluate(ctx context.Context) error {
	scope, err := p.scope(ctx)
	if err != nil {
		return err
	}
	if p.def.Repeats() {
		ended := slices.DeleteFunc(slices.Clone(p.step.Agents), func(id string) bool { return p.known[id].ID == "" })
		if scope.Round = len(ended); scope.Round > 0 {
			result, err := p.resultOf(ctx, p.known[ended[scope.Round-1]])
			if scope.Last = &result; err == nil {
				p.done, err = p.def.Done(scope)
			}
			if p.done || err != nil {
				return err
			}
		}
		scope.Round++
	}
	p.round = scope.Round
	if p.plan, err = p.def.Plan(scope, p.opts.Limits); err != nil {
		return err
	}
	if p.plan.Skip {
		p.handed, err = p.commitsOf(p.plan.HandsOn)
	}
	for _, job := range p.plan.Jobs {
		j := stepJob{Job: job}
		err = cmp.Or(err, p.gather(ctx, &j))
		p.jobs = append(p.jobs, j)
	}
	return err
}

func (p *stepPlanning) scope(ctx context.Context) (workflow.Scope, error) {
	prompt, err := p.view(ctx).text(p.run.PromptText)
	scope := p.openingScope(prompt, p.run.Base)
	for name, st := range p.earlier {
		whole := workflow.Holding(st.Sources)
		items := []workflow.Result{}
		for _, id := range st.Agents {
			result, readErr := p.resultOf(ctx, p.known[id])
			if items, err = append(items, result), cmp.Or(err, readErr); p.known[id].ItemText == 0 {
				whole = result // the last round's
			} else {
				whole.Branches = append(whole.Branches, result.Branches...)
			}
		}
		if whole.Branches = distinct(whole.Branches); whole.Branch == nil && len(whole.Branches) > 0 {
			whole.Branch = whole.Branches
		}
		whole.Status, whole.Items = string(st.Status), items
		scope.Steps[name] = whole
	}
	return scope, err
}

// distinct drops repeats, as of items that push nothing and so all hand on the branch that they started from.
func distinct(branches []any) []any {
	seen := map[any]bool{}
	return slices.DeleteFunc(branches, func(branch any) bool {
		defer func() { seen[branch] = true }()
		return seen[branch]
	})
}

func (p *stepPlanning) resultOf(ctx context.Context, a agent) (workflow.Result, error) {
	result := workflow.Holding(a.work())
	result.Status = string(swarm.StepSucceeded)
	answer, output, err := p.view(ctx).answer(a.AnswerText, a.OutputText)
	item, itemErr := p.view(ctx).text(a.ItemText)
	result.Answer = answer
	return result, cmp.Or(err, itemErr, json.Unmarshal(output, &result.Output), json.Unmarshal([]byte(cmp.Or(item, "null")), &result.Item))
}

// work is the commit of each branch that a step's agent hands on: its own, or else those that it started on.
func (a agent) work() map[string]string {
	if a.Commit == "" {
		return a.Sources
	}
	return map[string]string{a.Branch: a.Commit}
}

// commitsOf pins branches, which must be among those that the step's expressions can read.
func (p *stepPlanning) commitsOf(branches []string) (map[string]string, error) {
	known, commits := map[string]string{}, map[string]string{}
	for _, st := range p.earlier {
		maps.Copy(known, st.Sources)
	}
	for _, a := range p.known {
		maps.Copy(known, a.work())
	}
	for _, branch := range branches {
		if commits[branch] = known[branch]; known[branch] == "" {
			return nil, fmt.Errorf("it would start from %.80q, which is not the branch of a step that it reads", branch)
		}
	}
	return commits, nil
}

var errClash = errors.New("merge them by hand, or start a new run whose steps share no files")

// gather finds the commit that has the work of all the branches that a job starts from.
func (p *stepPlanning) gather(ctx context.Context, j *stepJob) (err error) {
	if j.sources, err = p.commitsOf(j.From); err != nil {
		return err
	}
	for i, branch := range j.From {
		commit := j.sources[branch]
		if i == 0 {
			j.start = commit
			continue
		}
		tree, conflicts, err := p.opts.Repo.MergeTrees(ctx, j.start, commit)
		if err != nil {
			return err
		}
		if len(conflicts) > 0 {
			return fmt.Errorf("%s conflicts with %s in %.200q; %w", branch, strings.Join(j.From[:i], " and "), conflicts[0].Path, errClash)
		}
		git := p.config().Git
		both := repo.Commit{Tree: tree, Parents: []string{j.start, commit}, Message: "Merge " + branch}
		if j.start, err = p.opts.Repo.Commit(ctx, repo.Committer{Name: git.Name, Email: git.Email}, both); err != nil {
			return err
		}
	}
	return nil
}

// commit records what evaluate has found. The step's record is the intent, and its agents follow from that.
func (p *stepPlanning) commit() error {
	switch {
	case p.done:
		return p.moveStep(p.step, swarm.StepSucceeded, "")
	case p.plan.Skip:
		p.step.Sources = p.handed
		return p.moveStep(p.step, swarm.StepSkipped, "")
	case p.plan.Approval != "" && p.step.ApprovedBy == "":
		return p.moveStep(p.step, swarm.StepWaiting, p.plan.Approval)
	}
	first := p.round - 1
	if want := first + len(p.jobs); len(p.step.Agents) < want || p.step.Status != swarm.StepRunning {
		p.step.Agents = slices.Clone(p.step.Agents)
		for i := len(p.step.Agents); i < want; i++ {
			p.step.Agents = append(p.step.Agents, p.agentID(i))
		}
		if err := p.moveStep(p.step, swarm.StepRunning, ""); err != nil {
			return err
		}
		p.step = p.stepOf(p.run, p.def.Name)
	}
	for i, job := range p.jobs {
		if _, hired := p.agents.rows[p.step.Agents[first+i]]; !hired {
			if err := p.hireFor(job, first+i); err != nil {
				return err
			}
		}
	}
	return nil
}

// agentID is that of the step's ith agent. An item that was completed in a run that this one resumes keeps its agent.
func (p *stepPlanning) agentID(i int) string {
	if before := p.earlierTry(p.run, p.def.Name).Agents; !p.def.Repeats() && i < len(before) && p.agents.rows[before[i]].Status == swarm.AgentCompleted {
		return before[i]
	}
	if p.last {
		return p.run.rootID()
	}
	return newID("agent")
}

func (p *stepPlanning) hireFor(job stepJob, i int) error {
	r, def := p.run, p.def
	name := def.Name
	if def.FansOut() || def.Repeats() {
		name = fmt.Sprintf("%s-%d", name, i+1)
	}
	req := swarm.AgentRequest{
		Name: firstFree(name+"-"+shortID(r.ID), p.nameTaken), Task: r.ID + "." + name, RunID: r.ID, Prompt: job.Prompt, Files: job.Files,
		Runtime: def.Runtime, Model: def.Model,
	}
	if !def.IsScript() {
		req.RuntimeOptions = r.Options
	}
	view, _ := p.opts.Project.Last()
	role, err := p.roleOf(def, p.last)
	if err := cmp.Or(err, view.Config.Agents.AdmitSession(len(p.byTeam[r.ID]))); err != nil {
		return err
	}
	h, err := p.draft(prospect{View: view}, agent{}, role, req)
	if err == nil && def.Quotes() && !h.usesModel() {
		err = errQuoted(def.Name, h.Runtime)
	}
	note, noteErr := p.view(p.ctx).text(r.NoteText)
	if err := cmp.Or(err, noteErr); err != nil {
		return err
	}
	if note != "" && h.usesModel() { // a script would run it
		h.prompt += "\n\nAn earlier try of this run did not finish. The operator writes:\n\n" + note
	}
	h.ID, h.RootID, h.Step, h.schema, h.input = p.step.Agents[i], p.step.Agents[i], def.Name, string(def.Schema), job.Input
	if h.Start, h.Sources = job.start, job.sources; job.start != "" {
		h.From = job.From[0]
	}
	if def.FansOut() {
		item, _ := json.Marshal(job.Item) // it was made from JSON
		h.item = string(item)
	}
	if p.last {
		asked, err := p.view(p.ctx).text(r.SchemaText)
		if h.Name, h.Task, h.schema = r.Agent, r.Root.Task, cmp.Or(asked, h.schema); err != nil {
			return err
		}
		h.Branch = r.Branch
	}
	return p.employ(swarm.Fleet, h)
}
