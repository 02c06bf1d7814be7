package supervisor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// endPatience is how long a stop or a cancel waits to answer with the ended
// record. It must stay above stopGrace.
const endPatience = 30 * time.Second

// StartAgent records an agent, which starts as soon as it has a slot. What a
// coordinator starts is an objective, and gets a run of its own.
func (s *Supervisor) StartAgent(ctx context.Context, by swarm.Caller, req swarm.AgentRequest) (swarm.Agent, error) {
	if err := req.Check(s.opts.Limits); err != nil {
		return swarm.Agent{}, err
	}
	tracked, err := s.readTask(ctx, by, &req)
	if err != nil {
		return swarm.Agent{}, err
	}
	var id string
	if err := s.consider(ctx, by, req, func(h hiring) error {
		h.Claims = tracked && s.mayClaim(h.agent)
		if err := cmp.Or(s.permitAgent(by, h.agent), s.permitAgentBudget(by, h.agent)); err != nil {
			return err
		}
		if id = h.ID; !s.agents.rows[h.ParentID].Rights.Standing {
			h.Receipt, h.Bounds = receiptOf(by, id), boundsOf(by)
			if err := s.meddle(by, h.RunID); err != nil {
				return err
			}
			return s.employ(by.Name, h)
		}
		r, err := s.openRun(by, h, swarm.RunRequest{Runtime: req.Runtime, Model: req.Model, BudgetRequest: req.BudgetRequest})
		id = r.rootID()
		return err
	}); err != nil {
		return swarm.Agent{}, err
	}
	return s.Agent(ctx, id, 0)
}

// findAgent returns the agent with that id, or the newest holder of that name.
func (s *Supervisor) findAgent(name string) (agent, error) {
	a, ok := s.agents.rows[name]
	if !ok {
		a, ok = s.agentNamed(name)
	}
	if !ok {
		return a, swarm.Errorf(swarm.NotFound, "the swarm %s has no agent %.80q", s.opts.ID, name).WithHint("ov status --all lists its agents")
	}
	return a, nil
}

// Agent returns an agent, once it has ended or wait has passed.
func (s *Supervisor) Agent(ctx context.Context, name string, wait time.Duration) (swarm.Agent, error) {
	var a agent
	if err := s.read(func() (err error) { a, err = s.findAgent(name); return err }); err != nil {
		return swarm.Agent{}, err
	}
	if err := s.awaitFor(ctx, wait, func() bool {
		a = s.agents.rows[a.ID]
		return a.Status.Ended() && a.Ending == nil
	}); err != nil {
		return swarm.Agent{}, err
	}
	view, _, err := s.view(ctx).ofAgent(a)
	return view, err
}

// Agents lists agents.
func (s *Supervisor) Agents(ctx context.Context, q swarm.AgentQuery) (swarm.Page[swarm.Agent], error) {
	among := func() index { return s.agents.narrowed(s.agentsOf, q.Run, q.Live) }
	return listAmong(s, &s.agents, among, q.Paging, func(a agent) bool {
		return matches(q.Run, a.RunID) && (!q.Live || !a.Status.Ended())
	}, s.view(ctx).ofAgent)
}

// StopAgent saves the work of an agent and of all below it, and ends them. One
// that has ended, with all below it, stays as it is.
func (s *Supervisor) StopAgent(ctx context.Context, by swarm.Caller, name string) (swarm.Agent, error) {
	var a agent
	if err := s.change(func() (err error) {
		a, err = s.findCharge(by, name)
		if err := cmp.Or(err, s.permitAgent(by, a)); err != nil || !s.anyActiveFrom(a) {
			return err
		}
		return s.endAgent(a, swarm.AgentStopped, "stopped by "+by.Name, by.Name)
	}); err != nil {
		return swarm.Agent{}, err
	}
	if err := s.awaitFor(ctx, endPatience, func() bool { return a.doomed() && a.Status.Ended() || !s.anyActiveFrom(a) }); err != nil {
		return swarm.Agent{}, err
	}
	return s.Agent(ctx, a.ID, 0)
}

// anyActiveFrom reports whether an agent, or one below it, has more to do.
func (s *Supervisor) anyActiveFrom(a agent) bool {
	return slices.ContainsFunc(s.agents.liveRows(), func(other agent) bool {
		return s.active(other) && (other.ID == a.ID || s.descends(other, a.ID))
	})
}

// Nudge sends an agent urgent mail, and may end its turn so that it gets that now.
func (s *Supervisor) Nudge(_ context.Context, by swarm.Caller, name string, req swarm.NudgeRequest) (sent swarm.Sent, err error) {
	err = s.change(func() error {
		a, err := s.findCharge(by, name)
		if err != nil {
			return err
		}
		nudge := swarm.MailRequest{To: a.Name, Priority: swarm.PriorityUrgent, Subject: "Nudge", Body: cmp.Or(req.Message, "Carry on with your task.")}
		if req.Interrupt {
			nudge.Subject = "New directions, which come before your task"
		}
		if sent, err = s.send(by, nudge, a.ID, ""); err != nil || !req.Interrupt {
			return err
		}
		return s.interrupt(a)
	})
	return sent, err
}

// matches reports whether a value passes a filter, which may be unset.
func matches[T ~string](filter, value T) bool {
	return filter == "" || strings.EqualFold(string(filter), string(value))
}
