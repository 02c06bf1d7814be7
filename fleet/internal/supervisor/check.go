package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Check tries what a run depends on, and calls no model.
func (s *Supervisor) Check(ctx context.Context) (swarm.Check, error) {
	if !s.checking.TryLock() {
		return swarm.Check{}, swarm.Errorf(swarm.Conflict, "the swarm %s is being checked already", s.opts.ID).WithHint("wait for that check to end")
	}
	defer s.checking.Unlock()
	c := checker{s, swarm.Check{Findings: []swarm.Finding{}, RefusedHosts: []string{}}}
	err := s.Hold(ctx, func(ctx context.Context) error {
		if view, ok := c.repository(ctx); ok {
			c.warnings(view)
			c.runtime(ctx, view)
			c.registries(view)
			c.push(ctx, view)
			c.forge(ctx, view)
			c.sandbox(ctx, view)
		}
		return ctx.Err()
	})
	c.Passed = !slices.ContainsFunc(c.Findings, func(f swarm.Finding) bool { return f.Status == swarm.FindingFailed })
	return c.Check, err
}

// A checker gathers the findings of one Check.
type checker struct {
	s *Supervisor
	swarm.Check
}

func (c *checker) found(name string, status swarm.FindingStatus, detail string) {
	c.Findings = append(c.Findings, swarm.Finding{Name: name, Status: status, Detail: c.s.mask(detail)})
}

func (c *checker) repository(ctx context.Context) (_ project.View, ok bool) {
	view, err := c.s.opts.Project.Look(ctx, time.Now())
	if err == nil {
		c.Branch = view.Canonical
		c.Commit, err = view.Tip(view.Canonical)
	}
	if err != nil {
		c.found("repository", swarm.FindingFailed, err.Error())
		return view, false
	}
	c.found("repository", swarm.FindingOK, fmt.Sprintf("%s is at %.12s", c.Branch, c.Commit))
	return view, true
}

func (c *checker) warnings(view project.View) {
	for _, warning := range view.Warnings {
		c.found("config", swarm.FindingWarning, warning)
	}
}

// builder returns the runtime of a run that names none, and warns if that run
// would be refused. It only warns, since a run may choose another.
func (c *checker) builder(view project.View) (runtime string, ok bool) {
	if routes(view.Config) {
		return c.candidates(view.Config)
	}
	p, err := c.s.planRuntime(view.Config, view.Config.Roles[swarm.RoleBuilder], choice{}, plan{})
	if err == nil {
		r := run{Run: swarm.Run{Runtime: p.runtime, Model: p.model, Provider: p.provider, Unmetered: p.unmetered, Budget: c.s.runBudget(swarm.BudgetRequest{})}}
		err = c.s.read(func() error { return c.s.checkFunds(r.root(), r) })
	}
	if err != nil {
		c.found("runtime", swarm.FindingWarning, "a run that names no runtime would be refused: "+err.Error())
	}
	return p.runtime, err == nil
}

func (c *checker) runtime(ctx context.Context, view project.View) {
	switch runtime, ok := c.builder(view); {
	case !ok:
	case c.lacks(ctx, view, runtime):
		c.found("runtime", swarm.FindingWarning, runtime+" is the builder's, and is not installed in the sandbox; add it to sandbox.image")
	default:
		c.found("runtime", swarm.FindingOK, runtime+" is the builder's")
	}
}

// lacks reports whether a sandbox that has been set up is known not to have a runtime's program.
func (c *checker) lacks(ctx context.Context, view project.View, runtime string) bool {
	adapter, err := c.s.opts.Runtimes.Lookup(runtime)
	if err != nil || !adapter.UsesModel() || strings.ContainsAny(adapter.Command[0], "{'") {
		return false
	}
	view.Config.Project.QualityGates = []swarm.Gate{{Name: runtime, Command: "command -v '" + adapter.Command[0] + "'"}}
	b, secret, err := c.s.gateBox(ctx, view, c.Commit, "", fromCache)
	if err != nil {
		return false
	}
	defer c.s.clearAway(b)
	results, _ := c.s.runGates(b, secret, view) // the trial that follows says why it could not run
	return anyFailed(results)
}

func (c *checker) registries(view project.View) {
	for _, registry := range view.Config.Egress.Registries {
		if _, err := registry.Secret(); err != nil {
			c.found("egress", swarm.FindingFailed, "a registry's secret cannot be read: "+err.Error())
		}
	}
}

func (c *checker) push(ctx context.Context, view project.View) {
	switch err := c.s.opts.Repo.CheckPush(ctx, view.Remote, c.Branch, c.Commit); {
	case err == nil:
		c.found("push", swarm.FindingOK, "the remote lets the fleet write; its hooks and branch rules show only at a real push")
	case view.Config.Deliver == swarm.DeliverNone:
		c.found("push", swarm.FindingWarning, err.Error())
	default:
		c.found("push", swarm.FindingFailed, err.Error())
	}
}

func (c *checker) forge(ctx context.Context, view project.View) {
	if view.Config.Deliver != swarm.DeliverPullRequest && view.Config.Forge.Kind == "" {
		return
	}
	f, err := c.s.forge()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, callLimit)
		defer cancel()
		_, _, err = f.Find(ctx, pullPrefix+"check")
	}
	if err != nil {
		c.found("forge", swarm.FindingFailed, err.Error())
	} else {
		c.found("forge", swarm.FindingOK, "the fleet can read pull requests; whether it may open one shows only then")
	}
}

func (c *checker) sandbox(ctx context.Context, view project.View) {
	// A warm cache would hide a host that cannot be reached.
	t, err := c.s.tryCanonical(ctx, view, false)
	if err != nil {
		c.found("sandbox", swarm.FindingFailed, err.Error())
	} else {
		c.found("sandbox", swarm.FindingOK, readiness(view))
		c.gates(view.Config.Project.QualityGates, t.gates)
	}
	// Each has its own reason, since a host that is allowed may still be refused.
	for _, refusal := range t.refused {
		c.RefusedHosts = append(c.RefusedHosts, refusal.Host)
		c.found("egress", swarm.FindingWarning, "refused: "+refusal.Reason)
	}
	if err == nil && !anyFailed(t.gates) {
		c.Findings = append(c.Findings, t.cacheFinding())
	}
}

// readiness says what it took for a sandbox to get ready.
func readiness(view project.View) string {
	steps := []string{"it started"}
	for _, service := range view.Config.Sandbox.Services {
		steps = append(steps, service.Name+" got ready")
	}
	if view.Config.Sandbox.Setup != "" {
		steps = append(steps, "set-up passed")
	}
	return strings.Join(steps, ", ")
}

func (c *checker) gates(gates []swarm.Gate, results []swarm.GateResult) {
	if len(gates) == 0 {
		c.found("gates", swarm.FindingWarning, "work lands unchecked, as there are no gates; set project.qualityGates")
	}
	for i, gate := range gates {
		switch {
		case i >= len(results):
			c.found("gate", swarm.FindingFailed, gate.Name+" did not run")
		case results[i].Passed:
			c.found("gate", swarm.FindingOK, fmt.Sprintf("%s passed in %v", gate.Name, results[i].Duration))
		default:
			c.found("gate", swarm.FindingFailed, fmt.Sprintf("%s failed on %s as it stands\n%s", gate.Name, c.Branch, results[i].Output))
		}
	}
}
