package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/rules"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// standingPrompt is the task of a standing agent that was given none.
const standingPrompt = "Deal with your mail, as your instructions say."

// A hiring is an agent that has been planned, and has yet to be recorded.
type hiring struct {
	agent
	prompt, schema string
	graph          string            // the workflow of the run that it stands for, if that has steps to go through
	item           string            // of its step's list, as JSON
	input          map[string]string // files for it to read, by name
	routable       bool              // it is to do the work of a run whose request names no runtime and no model
	routing        string            // why the fleet has chosen those, if it has
}

// A prospect is the project as a request for an agent finds it.
type prospect struct {
	project.View
	run   bool // the request is for a run
	fresh bool // the remote has just answered, so a branch that it lacks is missing
}

// prospectFor returns the project as a caller's request finds it.
func (s *Supervisor) prospectFor(ctx context.Context, by swarm.Caller) (p prospect, err error) {
	if err := s.opts.Disk.Admit(); err != nil {
		return p, err
	}
	if by.AgentID != "" { // an agent cannot make the fleet call the remote at will
		p.View, _ = s.opts.Project.Last()
	} else {
		p.View, p.fresh, err = s.glance(ctx)
	}
	return p, err
}

// consider plans an agent, and calls record with the state still held, so that
// simultaneous requests pass no limit.
func (s *Supervisor) consider(ctx context.Context, by swarm.Caller, req swarm.AgentRequest, record func(hiring) error) error {
	p, err := s.prospectFor(ctx, by)
	if err != nil {
		return err
	}
	return s.considerIn(ctx, p, by, req, record)
}

func (s *Supervisor) considerIn(ctx context.Context, p prospect, by swarm.Caller, req swarm.AgentRequest, record func(hiring) error) error {
	role, err := p.Config.Roles.Lookup(cmp.Or(req.Role, swarm.RoleBuilder))
	if err != nil {
		return err
	}
	schema, err := checkSchema(req.Schema)
	if err := cmp.Or(err, s.checkProfile(ctx, p.View, req.Profile)); err != nil {
		return err
	}
	return s.change(func() error {
		if err := s.admitFrom(by); err != nil {
			return err
		}
		h, err := s.draft(p, s.agents.rows[by.AgentID], role, req)
		if h.schema = schema; err != nil {
			return err
		}
		if err := p.Config.Agents.AdmitSession(len(s.byTeam[h.team()])); err != nil {
			return err
		}
		return record(h)
	})
}

// summon plans an agent that the fleet itself has a use for.
func (s *Supervisor) summon(req swarm.AgentRequest) (hiring, error) {
	view, _ := s.opts.Project.Last()
	h, err := s.draft(prospect{View: view}, agent{}, view.Config.Roles[req.Role], req)
	if h.schema = string(req.Schema); err == nil && !h.usesModel() && req.Runtime == "" {
		err = swarm.Errorf(swarm.Invalid, "the runtime of the role %s is %s, which asks no model", req.Role, h.Runtime).
			WithHint("set roles.%s.runtime", req.Role)
	}
	return h, err
}

// draft plans an agent. parent is the zero agent unless one asks for it.
func (s *Supervisor) draft(p prospect, parent agent, role swarm.Role, req swarm.AgentRequest) (h hiring, err error) {
	id := newID("agent")
	h.agent = agent{
		Agent: swarm.Agent{ID: id, Name: req.Name, Role: role.Name, Task: cmp.Or(req.Task, shortID(id)), RunID: req.RunID},
		seat:  seat{RootID: id, Rights: role.Rights, Profile: cmp.Or(req.Profile, parent.Profile)}, terms: terms{Asked: req.BudgetRequest},
	}
	if h.Files, err = rules.ParseScope(req.Files); err != nil {
		return h, err
	}
	if parent.ID != "" {
		if err := s.seatUnder(&h.agent, parent, role, req); err != nil {
			return h, err
		}
	}
	if err := cmp.Or(s.checkName(&h.agent, p), s.checkJoin(h.agent), s.chooseStart(&h.agent, parent, p, req.Base), s.brief(&h, req.Prompt)); err != nil {
		return h, err
	}
	if err = s.chooseRuntime(&h, parent, p, role, req); err == nil && h.prompt == standingPrompt && !h.usesModel() && !s.nameTaken(h.Name) {
		err = swarm.Errorf(swarm.Invalid, "the %s has no script, and its runtime %s asks no model", role.Name, h.Runtime).
			WithHint("give it a prompt, or another runtime, as with roles.%s.runtime", role.Name)
	}
	return h, err
}

// chooseRuntime gives a hiring its runtime and model. Routing has a say only where the request has had none.
func (s *Supervisor) chooseRuntime(h *hiring, parent agent, p prospect, role swarm.Role, req swarm.AgentRequest) error {
	open := req.Runtime == "" && req.Model == ""
	h.routable = open && (p.run || parent.Rights.Standing) && (role.Pushes || len(role.Starts) > 0)
	if h.routable && routes(p.Config) {
		chosen, err := s.routeRun(p.Config, h.agent, req)
		chosen.applyTo(&h.Agent)
		h.routing = s.mask(chosen.reason)
		return err
	}
	r := s.runs.rows[h.RunID]
	chosen, err := s.planRuntime(p.Config, role, cmp.Or(r.Named, parent.choice()), plan{runtime: req.Runtime, model: req.Model, options: req.RuntimeOptions})
	chosen.applyTo(&h.Agent)
	h.Routed = open && r.Routing != "" && h.Runtime == r.Runtime && h.Model == r.Model
	return err
}

// choice is the runtime of an agent that has no run, which its children have by default.
func (a agent) choice() choice {
	if a.RunID != "" {
		return choice{}
	}
	return choice{Runtime: a.Runtime}
}

// checkName gives a standing agent its role's name, and keeps that from any other.
func (s *Supervisor) checkName(a *agent, p prospect) error {
	if !a.Rights.Standing {
		if p.Config.Roles[strings.ToLower(a.Name)].Standing {
			return swarm.Errorf(swarm.Invalid, "the name %s is for the agent in that role", a.Name).WithHint("choose another")
		}
		return nil
	}
	if a.RunID != "" || !matches(a.Name, a.Role) {
		return swarm.Errorf(swarm.Invalid, "a swarm has one %s, which has that name and no run", a.Role).WithHint("leave out name and runId")
	}
	a.Name, a.Task = a.Role, a.Role
	return nil
}

// checkJoin reports whether the agent's run is open to it.
func (s *Supervisor) checkJoin(a agent) error {
	if a.RunID != "" {
		r, err := s.findRun(a.RunID)
		if err != nil {
			return err
		}
		if !r.live() || r.Ending != nil {
			return swarm.Errorf(swarm.Conflict, "the run %s has ended", r.ID).WithHint("leave runId out, or start a new run")
		}
	}
	return nil
}

// chooseStart settles which branch an agent's work is for, and whether it starts on another agent's.
func (s *Supervisor) chooseStart(a *agent, parent agent, p prospect, base string) error {
	a.Base = cmp.Or(parent.Base, s.runs.rows[a.RunID].Base, p.Canonical)
	_, missing := p.Tip(cmp.Or(base, a.Base))
	author := s.authorOf(base)
	switch {
	case base == "":
		author = s.builderOf(*a, parent)
	case author.ID != "" && (missing != nil || parent.ID != ""):
	case parent.ID != "" && base != parent.Base:
		return swarm.Errorf(swarm.Forbidden, "the work of %s and its children is for %s", parent.Name, parent.Base).WithHint("leave the base out, or name an agent's branch")
	default:
		a.Base, author = base, agent{}
	}
	switch {
	case author.ID == "" && p.fresh:
		return missing
	case author.ID == "":
		return nil
	case parent.ID != "" && (a.Rights.Pushes || len(a.Rights.Starts) > 0) && !s.mayBuildOn(parent, author):
		return swarm.Errorf(swarm.Forbidden, "%s is not the work of an agent below %s", author.Branch, parent.Name).WithHint("start from %s", parent.Base)
	case author.Commit == "" || s.active(author):
		return swarm.Errorf(swarm.Conflict, "%s is %s, and has delivered no change on %s", author.Name, author.Status, author.Branch).
			WithHint("wait for it or start another builder; to start from %[1]s all the same, give the base %[1]s", a.Base)
	case parent.ID == "" && a.RunID == "":
		a.Base = author.Base
	}
	a.From, a.Start = author.Branch, author.Commit
	return nil
}

// mayBuildOn reports whether an agent's team may take in another's work, which would then land with its own.
func (s *Supervisor) mayBuildOn(a, author agent) bool {
	return author.Branch == a.From || (s.descends(author, a.ID) && author.Base == a.Base)
}

// builderOf returns the agent in another role whose work on an agent's task it is to look at or take on, if any.
func (s *Supervisor) builderOf(a, parent agent) agent {
	for _, other := range slices.Backward(s.agents.of(s.byTask[a.Task])) {
		inReach := other.RunID == a.RunID && (parent.ID == "" || s.descends(other, parent.ID))
		// A builder starts afresh after one that failed, but anyone else would find nothing there.
		if inReach && other.Role != a.Role && other.Rights.Pushes && (other.Commit != "" || (other.doomed() && a.Role != swarm.RoleBuilder)) {
			return other
		}
	}
	return agent{}
}

// brief gives a hiring its prompt and its task's spec.
func (s *Supervisor) brief(h *hiring, prompt string) (err error) {
	spec, _ := s.specOf(h.RunID, h.Task)
	h.Unfinished = true
	switch {
	case strings.TrimSpace(prompt) != "":
		h.prompt, h.SpecText = prompt, spec.BodyText
	case spec.BodyText != 0:
		h.prompt, err = s.view(s.ctx).text(spec.BodyText)
	case h.Rights.Standing: // it costs nothing until mail comes
		h.prompt, h.Unfinished = standingPrompt, false
	default:
		return swarm.Errorf(swarm.Invalid, "the prompt is empty, and the task has no spec").WithHint("say what the agent should do, or first: ov spec write %s", swarm.Slug(h.Task))
	}
	h.Title = title(s.mask(h.prompt))
	return err
}

// employ records a planned agent.
func (s *Supervisor) employ(actor string, h hiring) error {
	if err := s.place(&h, s.runs.rows[h.RunID]); err != nil {
		return err
	}
	// What was asked of a standing agent that failed is still wanted.
	if last, _ := s.agentNamed(h.Name); h.Rights.Standing && last.Status == swarm.AgentFailed {
		if err := s.handOnMail(last, h.agent); err != nil {
			return err
		}
	}
	return s.hire(actor, h.agent)
}

// place gives a planned agent of the run r its name and branch, and stores its texts.
func (s *Supervisor) place(h *hiring, r run) (err error) {
	if h.Name == "" {
		h.Name = firstFree(h.Role+"-"+swarm.Slug(h.Task), s.nameTaken)
	}
	if err := cmp.Or(s.checkVacancy(h.agent), s.checkFunds(h.agent, r)); err != nil {
		return err
	}
	if h.Branch == "" {
		h.Branch = s.freeBranch(h.Name, h.Task)
	}
	if h.ItemText, err = s.putText(h.ID, h.item); err != nil {
		return err
	}
	if len(h.input) > 0 {
		if h.InputText, err = s.putText(h.ID, string(s.maskJSON(payload(h.input)))); err != nil {
			return err
		}
	}
	if h.SchemaText, err = s.putText(h.ID, h.schema); err != nil {
		return err
	}
	h.PromptText, err = s.putText(h.ID, h.prompt)
	return err
}

func (s *Supervisor) hire(actor string, a agent) error {
	a.Status, a.CreatedAt, a.Budget = cmp.Or(a.Status, swarm.AgentQueued), now(), s.agentBudget(a)
	return s.putAgent("agent."+string(a.Status), actor, a)
}

// checkVacancy reports whether the agent's name and task are open to it.
func (s *Supervisor) checkVacancy(a agent) error {
	if s.nameTaken(a.Name) {
		return swarm.Errorf(swarm.Conflict, "the name %s is taken by a live agent or run", a.Name).
			WithHint("choose another, or free it: ov stop %s", a.Name)
	}
	for _, other := range s.agents.of(s.byTask[a.Task]) {
		if !other.Status.Ended() && other.ID != a.ParentID {
			return swarm.Errorf(swarm.Conflict, "%s is already working on the task %q", other.Name, a.Task).
				WithHint("wait for it, or give this task another id")
		}
	}
	return nil
}

// nameTaken also holds for an ended agent whose team is live, since that may still mail it.
func (s *Supervisor) nameTaken(name string) bool {
	holder, ok := s.agentNamed(name)
	if holder.RunID != "" {
		return s.runs.rows[holder.RunID].live()
	}
	return ok && (!holder.Status.Ended() || !s.agents.rows[holder.RootID].Status.Ended())
}

func (s *Supervisor) freeBranch(name, task string) string {
	view, _ := s.opts.Project.Last()
	return firstFree(swarm.BranchPrefix+name+"/"+swarm.Slug(task), func(branch string) bool {
		_, missing := view.Tip(branch)
		return missing == nil || s.byBranch[strings.ToLower(branch)] != "" || s.purge.takes(branch)
	})
}

// firstFree returns name, or if that is taken name-2, name-3 and so on.
func firstFree(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free
}
