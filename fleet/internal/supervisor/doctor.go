package supervisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/overstory-swarm/overstory/fleet/internal/doctor"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// exams are the doctor's checks of one swarm, less those that start a sandbox.
var exams = []struct {
	category swarm.Category
	run      func(*checker, context.Context)
}{
	{swarm.CategoryConfig, (*checker).settings},
	{swarm.CategoryDatabases, (*checker).journal},
	{swarm.CategoryMerge, (*checker).landing},
	{swarm.CategoryAgents, (*checker).agents},
	{swarm.CategoryLogs, (*checker).activity},
	{swarm.CategoryWatchdog, (*checker).watchdog},
}

// Diagnose runs the doctor's checks of the swarm. Unlike Check it runs nothing
// of the project's, so it is quick.
func (s *Supervisor) Diagnose(ctx context.Context, req swarm.DoctorRequest) (d swarm.Diagnosis, err error) {
	err = s.Hold(ctx, func(ctx context.Context) error {
		for _, exam := range exams {
			if req.Wants(exam.category) {
				c := checker{s: s}
				exam.run(&c, ctx)
				d.Add(exam.category, s.opts.ID, c.Findings...)
			}
		}
		if req.Wants(swarm.CategoryConsistency) {
			leftovers, err := s.leftovers(ctx)
			d.Join(doctor.Sweep(ctx, s.opts.ID, leftovers, err, req.Fix))
		}
		return ctx.Err()
	})
	return d, err
}

func (c *checker) settings(ctx context.Context) {
	view, _, err := c.s.glance(ctx)
	if err != nil {
		c.found("config", swarm.FindingFailed, err.Error())
		return
	}
	c.found("config", swarm.FindingOK, "its configuration can be read; ov config shows it, and ov swarm check runs its set-up and gates")
	c.warnings(view)
	c.registries(view)
	if _, err := c.s.variables(view.Config.Sandbox); err != nil {
		c.found("secrets", swarm.FindingFailed, err.Error())
	}
	if len(view.Config.Project.QualityGates) == 0 {
		c.gates(nil, nil)
	}
}

func (c *checker) journal(ctx context.Context) {
	end, err := c.s.journal.End(ctx)
	c.stream("journal", end, err)
}

func (c *checker) activity(ctx context.Context) {
	end, err := c.s.activity.End(ctx)
	c.stream("activity", end, err)
}

func (c *checker) stream(name string, end uint64, err error) {
	if err != nil {
		c.found(name, swarm.FindingFailed, fmt.Sprintf("its %s cannot be read: %v; check the data folder's disk, and restart the fleet", name, err))
	} else {
		c.found(name, swarm.FindingOK, fmt.Sprintf("its %s answers, and is at entry %d", name, end))
	}
}

func (c *checker) landing(ctx context.Context) {
	if view, ok := c.repository(ctx); ok {
		c.push(ctx, view)
		c.forge(ctx, view)
	}
	c.s.mu.Lock()
	merges := c.s.merges.liveRows()
	c.s.mu.Unlock()
	for _, m := range merges {
		if m.Status == swarm.MergeHeld {
			c.found("queue", swarm.FindingWarning, fmt.Sprintf("the merge %s of %s is held; %s", m.ID, m.Branch, m.Reason))
		}
	}
}

func (c *checker) agents(context.Context) {
	view, _ := c.s.opts.Project.Last()
	if runtime, ok := c.builder(view); ok {
		c.found("runtime", swarm.FindingOK, runtime+" is the builder's, and a run with it would be accepted")
	}
}

func (c *checker) watchdog(context.Context) {
	if c.s.config().Watchdog.Tier0 {
		c.found("watchdog", swarm.FindingOK, "the watchdog is on")
	} else {
		c.found("watchdog", swarm.FindingWarning, "the watchdog is off, so a stuck agent works until its turn times out; set watchdog.tier0Enabled")
	}
	c.s.mu.Lock()
	agents := c.s.agents.liveRows()
	c.s.mu.Unlock()
	for _, a := range agents {
		if a.Status == swarm.AgentStalled {
			c.found("stalled", swarm.FindingWarning, fmt.Sprintf("%s has stalled; see ov inspect %[1]s, then ov nudge or ov stop it", a.Name))
		}
	}
}

// leftovers returns the swarm's sandboxes and workspaces that nothing looks after.
func (s *Supervisor) leftovers(ctx context.Context) (found []doctor.Leftover, _ error) {
	ctx, cancel := context.WithTimeout(ctx, doctor.Patience)
	defer cancel()
	claimed := func() (names []string, err error) {
		err = s.read(func() error {
			names = slices.Collect(maps.Keys(s.boxes))
			for _, a := range s.agents.rows {
				if names = append(names, a.folder()); a.Sandbox != nil {
					names = append(names, a.Sandbox.ID)
				}
			}
			return nil
		})
		return names, err
	}
	ids, listErr := doctor.Unclaimed(func() ([]string, error) { return s.opts.Backend.List(ctx, s.opts.ID) }, claimed)
	for _, id := range ids {
		found = append(found, doctor.Sandbox(s.opts.Backend, id))
	}
	folders, err := doctor.Unclaimed(func() ([]string, error) { return doctor.Names(s.opts.Dir) }, claimed)
	for _, name := range folders {
		found = append(found, doctor.Folder(s.workspace(name), isScratch(name)))
	}
	return found, errors.Join(listErr, err)
}
