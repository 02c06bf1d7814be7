package supervisor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// StartRun records a run, whose first agent starts as soon as it has a slot.
func (s *Supervisor) StartRun(ctx context.Context, by swarm.Caller, req swarm.RunRequest) (swarm.Run, error) {
	return s.startRun(ctx, by, req, func(*hiring) error { return nil })
}

// startRun lets amend change or refuse the run's first agent, with the state held until that is recorded.
func (s *Supervisor) startRun(ctx context.Context, by swarm.Caller, req swarm.RunRequest, amend func(*hiring) error) (swarm.Run, error) {
	if err := cmp.Or(req.Check(s.opts.Limits), checkLabels(req.Labels)); err != nil {
		return swarm.Run{}, err
	}
	if err := s.checkStreak(ctx, req); err != nil {
		return swarm.Run{}, err
	}
	p, err := s.prospectFor(ctx, by)
	if p.run = true; err != nil {
		return swarm.Run{}, err
	}
	flow, err := s.findWorkflow(ctx, p.View, cmp.Or(req.Workflow, swarm.WorkflowSolo))
	if err != nil {
		return swarm.Run{}, err
	}
	first, err := s.debutOf(flow.Graph, req)
	if err != nil {
		return swarm.Run{}, err
	}
	var r run
	if err := s.considerIn(ctx, p, by, first.AgentRequest, func(h hiring) (err error) {
		switch parent := s.agents.rows[by.AgentID]; {
		case h.From != "":
			return swarm.Errorf(swarm.Invalid, "the remote has no branch %q", h.From).WithHint("to build on an agent's branch, use ov sling --base-branch")
		case parent.ID != "" && !parent.Rights.Standing:
			return swarm.Errorf(swarm.Forbidden, "only a coordinator starts runs").WithHint("start a child in your own run, with ov sling")
		case parent.ID != "" && !flow.Graph.Direct():
			return swarm.Errorf(swarm.Forbidden, "a coordinator starts only workflows of one step, whose role it may start").WithHint("use solo or team")
		case flow.Graph.Main().Quotes() && !h.usesModel():
			return errQuoted(flow.Graph.Main().Name, h.Runtime)
		case req.Approve && (parent.ID != "" || by.Role == swarm.TokenRun):
			return swarm.Errorf(swarm.Forbidden, "only the operator or an admin approves merges").WithHint("leave approve out")
		case parent.ID != "" && req.Replace:
			return swarm.Errorf(swarm.Forbidden, "a coordinator replaces no runs").WithHint("cancel your own with ov run cancel")
		case parent.ID != "" && !matches(req.Deliver, s.config().Deliver) && req.Deliver != swarm.DeliverNone:
			return swarm.Errorf(swarm.Forbidden, "a coordinator's runs deliver as the swarm's do, or not at all").WithHint("leave deliver out")
		}
		if h.Task, h.input, h.Title = "", first.input, title(s.mask(req.Prompt)); !flow.Graph.Direct() {
			h.Step, h.graph = flow.Graph.Last().Name, flow.Source
		}
		// Work that nobody can push goes nowhere, whatever the swarm's default is.
		if last := s.config().Roles[swarm.RoleName(flow.Graph.Last().Role)]; !last.Pushes && !last.Merges {
			if req.Deliver = cmp.Or(req.Deliver, swarm.DeliverNone); req.Deliver != swarm.DeliverNone && h.graph != "" {
				return swarm.Errorf(swarm.Invalid, "the last step of %s is a %s's, who has no branch to deliver", flow.Name, last.Name).WithHint("leave deliver out")
			}
		}
		if err := amend(&h); err != nil {
			return err
		}
		r, err = s.openRun(by, h, req)
		return err
	}); err != nil {
		return swarm.Run{}, err
	}
	return s.Run(ctx, r.ID, 0)
}

// openRun records a run that begins with a planned agent, on the terms of req.
func (s *Supervisor) openRun(by swarm.Caller, h hiring, req swarm.RunRequest) (run, error) {
	cfg := s.config()
	r := run{terms: terms{Asked: req.BudgetRequest}, Named: choice{req.Runtime, req.Model}, Run: swarm.Run{
		ID: newID("run"), Title: h.Title, Status: swarm.RunQueued, Workflow: swarm.WorkflowSolo, Parent: h.Parent,
		Runtime: h.Runtime, Model: h.Model, Provider: h.Provider, Unmetered: h.Unmetered, RuntimeOptions: h.RuntimeOptions,
		Base: h.Base, Deliver: cmp.Or(req.Deliver, cfg.Deliver), Budget: s.runBudget(req.BudgetRequest),
		Timeout: req.Timeout, Labels: req.Labels, ConcurrencyKey: req.ConcurrencyKey, StartedBy: by.Name, CreatedAt: now(),
	}}
	if err := cmp.Or(r.permit(by), permitBudget(by, req.BudgetRequest, cfg.Budget.Run)); err != nil {
		return r, err
	}
	if r.Replaces, r.Bounds = req.Replace, boundsOf(by); r.Replaces {
		if err := s.permitReplacing(by, r); err != nil {
			return r, err
		}
	}
	r.holdTo(cmp.Or(h.Allowance, s.agents.rows[h.ParentID].Allowance))
	r.Questions, r.QuestionTimeout = questionTerms(cfg.Agents, req)
	if r.Deliver == swarm.DeliverPullRequest {
		if _, err := s.forge(); err != nil {
			return r, err
		}
		r.PullID = r.ID
	}
	if req.Approve {
		r.ApprovedBy = by.Name
	}
	if len(h.Rights.Starts) > 0 {
		r.Workflow = swarm.WorkflowTeam
	}
	r.Workflow = cmp.Or(req.Workflow, r.Workflow)
	if r.Routing = h.routing; r.Routing != "" {
		r.Named = choice{h.Runtime, h.Model}
	} else if r.Named.Runtime == "" {
		r.Named.Runtime = s.agents.rows[h.ParentID].choice().Runtime
	}
	if h.Task == "" {
		h.Name, h.Task = firstFree(cmp.Or(h.Step, h.Role)+"-"+shortID(r.ID), s.nameTaken), r.ID
	}
	h.ID, h.RootID, h.RunID, h.Asked = r.rootID(), r.rootID(), r.ID, swarm.BudgetRequest{}
	if err := s.place(&h, r); err != nil {
		return r, err
	}
	r.Agent, r.Branch, r.PromptText, r.SchemaText = h.Name, h.Branch, h.PromptText, h.SchemaText
	if h.graph != "" {
		var err error
		if r.GraphText, err = s.putText(r.ID, h.graph); err != nil {
			return r, err
		}
		r.Options = req.RuntimeOptions
	}
	r.Receipt = receiptOf(by, r.ID, r.rootID())
	r.Root = post{seat: h.seat, Role: h.Role, Task: h.Task, From: h.From, Files: h.Files, Depth: h.Depth}
	if err := s.putRun("run.queued", by.Name, r); err != nil {
		return r, err
	}
	return r, s.announceRouting(r, h)
}

// root returns the agent that a new run starts with.
func (r run) root() agent {
	return agent{PromptText: r.PromptText, terms: terms{SchemaText: r.SchemaText}, seat: r.Root.seat, Unfinished: true, Routed: r.Routing != "", Agent: swarm.Agent{
		ID: r.rootID(), Name: r.Agent, Role: r.Root.Role, Task: r.Root.Task, Title: r.Title, RunID: r.ID,
		Parent: r.Parent, Depth: r.Root.Depth, Files: r.Root.Files, Branch: r.Branch, Base: r.Base, From: r.Root.From,
		Runtime: r.Runtime, Model: r.Model, Provider: r.Provider, Unmetered: r.Unmetered, RuntimeOptions: r.RuntimeOptions,
	}}
}

func (s *Supervisor) findRun(id string) (run, error) {
	r, ok := s.runs.rows[id]
	if !ok {
		return r, swarm.Errorf(swarm.NotFound, "the swarm %s has no run %.80q", s.opts.ID, id).WithHint("ov run list shows its runs")
	}
	return r, nil
}

// Run returns a run, once it has ended or wait has passed.
func (s *Supervisor) Run(ctx context.Context, id string, wait time.Duration) (swarm.Run, error) {
	r, err := awaitEnd(ctx, s, s.findRun, id, wait)
	if err != nil {
		return swarm.Run{}, err
	}
	view, _, err := s.view(ctx).ofRun(r)
	return view, err
}

// Runs lists runs.
func (s *Supervisor) Runs(ctx context.Context, q swarm.RunQuery) (swarm.Page[swarm.Run], error) {
	among := func() (x index) {
		if q.ResumedFrom == "" {
			return s.runs.all
		}
		sequel, resumed := s.runs.rows[s.sequels[q.ResumedFrom]]
		return x.with(sequel.ID, sequel.Born, resumed)
	}
	return listAmong(s, &s.runs, among, q.Paging, func(r run) bool { return matches(q.Status, r.Status) && r.labelled(q.Label) }, s.view(ctx).ofRun)
}

// labelled reports whether a run has all the labels, each KEY=VALUE or KEY.
func (r run) labelled(labels []string) bool {
	return !slices.ContainsFunc(labels, func(label string) bool {
		key, want, valued := strings.Cut(label, "=")
		value, has := r.Labels[key]
		return !has || (valued && value != want)
	})
}

// CancelRun stops a run's agents and merges, and ends it. It is safe to repeat.
func (s *Supervisor) CancelRun(ctx context.Context, by swarm.Caller, id string) (swarm.Run, error) {
	return s.closeRun(ctx, by, id, swarm.RunCancelled, "cancelled by "+by.Name)
}

// CompleteRun declares a run done. It stops its agents, and lets the merges that
// are already queued go through. It is safe to repeat.
func (s *Supervisor) CompleteRun(ctx context.Context, by swarm.Caller, id string) (swarm.Run, error) {
	return s.closeRun(ctx, by, id, swarm.RunSucceeded, "completed by "+by.Name)
}

func (s *Supervisor) closeRun(ctx context.Context, by swarm.Caller, id string, status swarm.RunStatus, reason string) (swarm.Run, error) {
	if err := s.change(func() error {
		switch r, err := s.findRun(id); {
		case err != nil:
			return err
		case r.permit(by) != nil:
			return r.permit(by)
		case by.AgentID != "" && r.Root.ParentID != by.AgentID:
			return swarm.Errorf(swarm.Forbidden, "%s did not start the run %s", by.Name, id).WithHint("ask the operator by mail")
		case r.Status == status, r.Ending != nil && r.Ending.Status != swarm.RunSucceeded:
			return nil
		case !r.live():
			return swarm.Errorf(swarm.Conflict, "the run %s has already %s", id, r.Status).WithHint("an ended run never changes")
		default:
			if status == swarm.RunSucceeded {
				r.CompletedAt = now()
			}
			return s.endRun(r, status, reason, by.Name)
		}
	}); err != nil {
		return swarm.Run{}, err
	}
	return s.Run(ctx, id, endPatience)
}

// awaitEnd returns the record that find finds, once it is no longer live or wait has passed.
func awaitEnd[R row](ctx context.Context, s *Supervisor, find func(string) (R, error), id string, wait time.Duration) (R, error) {
	var r R
	var missing error
	if err := s.awaitFor(ctx, wait, func() bool {
		r, missing = find(id)
		return missing != nil || !r.live()
	}); err != nil {
		return r, err
	}
	return r, missing
}
