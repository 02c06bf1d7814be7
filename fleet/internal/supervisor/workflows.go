package supervisor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/workflow"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Workflows lists those that a run can name, and the repository's that are refused.
func (s *Supervisor) Workflows(ctx context.Context) (page swarm.Page[swarm.Workflow], _ error) {
	view, _, err := s.glance(ctx)
	if err != nil {
		return page, err
	}
	all, err := s.workflows(ctx, view)
	for _, w := range all {
		page.Items = append(page.Items, w.Workflow)
	}
	return page, err
}

func (s *Supervisor) workflows(ctx context.Context, view project.View) (all []project.Workflow, err error) {
	err = s.Hold(ctx, func(ctx context.Context) (err error) {
		all, err = s.opts.Project.Workflows(ctx, view)
		return err
	})
	return all, err
}

// findWorkflow returns one that a run can follow.
func (s *Supervisor) findWorkflow(ctx context.Context, view project.View, name string) (project.Workflow, error) {
	if w, ok := project.BuiltInWorkflow(name); ok {
		return w, nil
	}
	all, err := s.workflows(ctx, view)
	switch i := slices.IndexFunc(all, func(w project.Workflow) bool { return w.Name == name }); {
	case err != nil:
		return project.Workflow{}, err
	case i < 0:
		return project.Workflow{}, swarm.Errorf(swarm.Invalid, "there is no workflow %.40q", name).
			WithHint("ov workflow list shows them; a repository's own are read from .overstory/workflows on its canonical branch")
	case all[i].Graph == nil:
		return all[i], swarm.Errorf(swarm.Invalid, "the workflow %s is refused: %s", name, strings.Join(all[i].Problems, "; ")).WithHint("mend it, and try it with ov workflow check")
	default:
		return all[i], nil
	}
}

// A debut is the agent by which a new run is planned. With several steps that is only a stand-in for the main one's.
type debut struct {
	swarm.AgentRequest
	input map[string]string
}

func (s *Supervisor) debutOf(w *workflow.Workflow, req swarm.RunRequest) (debut, error) {
	step := w.Main()
	d := debut{AgentRequest: swarm.AgentRequest{
		Role: step.Role, Prompt: req.Prompt, Schema: req.Schema, Base: req.Base, BudgetRequest: req.BudgetRequest,
		Runtime: cmp.Or(step.Runtime, req.Runtime), Model: cmp.Or(step.Model, req.Model), RuntimeOptions: req.RuntimeOptions,
	}}
	if step.IsScript() {
		d.Model, d.RuntimeOptions = "", swarm.RuntimeOptions{}
	}
	for _, each := range w.Steps {
		_, err := s.roleOf(each, each == w.Last())
		if err == nil && each.Runtime != "" {
			_, err = s.opts.Runtimes.Lookup(each.Runtime)
		}
		if err != nil {
			return d, swarm.Errorf(swarm.Invalid, "the step %s: %v", each.Name, err)
		}
	}
	if !w.Direct() {
		return d, nil
	}
	plan, err := step.Plan(s.openingScope(req.Prompt, req.Base), s.opts.Limits)
	if err != nil {
		return d, swarm.Errorf(swarm.Invalid, "the step %s: %v", step.Name, err)
	}
	if job := plan.Jobs[0]; len(job.From) == 0 {
		d.Prompt, d.Files, d.input = job.Prompt, job.Files, job.Input
	} else {
		return d, swarm.Errorf(swarm.Invalid, "the step %s has no earlier one to start from", step.Name).WithHint("leave from out, and give the run a base")
	}
	if len(req.Schema) == 0 {
		d.Schema = step.Schema
	}
	return d, nil
}

// roleOf keeps teams to the last step, or their work would land before the later steps and approvals.
func (s *Supervisor) roleOf(step *workflow.Step, last bool) (swarm.Role, error) {
	role, err := s.config().Roles.Lookup(step.Role)
	if err == nil && !last && (role.Merges || len(role.Starts) > 0) {
		err = swarm.Errorf(swarm.Invalid, "a %s merges or starts agents, which only the last step's role may", role.Name).WithHint("to have several agents, use each")
	}
	return role, err
}

// openingScope returns what a run's expressions can read before any step has ended.
func (s *Supervisor) openingScope(prompt, base string) workflow.Scope {
	view, _ := s.opts.Project.Last()
	scope := workflow.Scope{Prompt: prompt, Base: cmp.Or(base, view.Canonical), Canonical: view.Canonical, Steps: map[string]workflow.Result{}, Round: 1}
	for _, gate := range view.Config.Project.QualityGates {
		scope.Gates = append(scope.Gates, workflow.Gate{Name: gate.Name, Command: gate.Command, Retries: gate.Retries})
	}
	return scope
}

// errQuoted refuses to run as a script what may hold an agent's words.
func errQuoted(step, runtime string) error {
	return swarm.Errorf(swarm.Invalid, "the step %s puts values into its prompt, which the runtime %s would run as a script", step, runtime).
		WithHint("name a runtime that asks a model, or give the step a script and pass the values under with")
}

// graphOf returns the workflow that a run of several steps was started with.
func (s *Supervisor) graphOf(r run) (*workflow.Workflow, error) {
	if w := s.graphs[r.ID]; w != nil {
		return w, nil
	}
	source, err := s.view(s.ctx).text(r.GraphText)
	if err != nil {
		return nil, err
	}
	w := project.ReadWorkflow(r.Workflow, []byte(source), int64(len(source)))
	if w.Graph == nil {
		return nil, swarm.Errorf(swarm.Unsupported, "this version cannot follow its workflow: %s", w.Problems[0])
	}
	if r.live() {
		s.graphs[r.ID] = w.Graph
	}
	return w.Graph, nil
}
