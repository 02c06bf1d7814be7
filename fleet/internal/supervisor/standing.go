package supervisor

import (
	"context"
	"fmt"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// standing returns the live agent of a standing role. With summon it starts
// one, unless the last failed or was stopped: that is for a person to undo.
func (s *Supervisor) standing(role string, summon bool) (agent, error) {
	last, _ := s.agentNamed(role)
	switch {
	case s.takesMail(last):
		return last, nil
	case !summon || last.doomed():
		return last, swarm.Errorf(swarm.Conflict, "the swarm %s has no live %s", s.opts.ID, role).WithHint("start one: ov %s start -s %s", role, s.opts.ID)
	}
	h, err := s.summon(swarm.AgentRequest{Role: role})
	if err == nil {
		err = s.employ(swarm.Fleet, h)
	}
	if err != nil {
		s.opts.Log.Warn("cannot start a standing agent", "role", role, "error", err)
	}
	return s.agents.rows[h.ID], err
}

// stays reports whether an agent with nothing to do goes on waiting for mail.
func (s *Supervisor) stays(a agent, w waits) bool {
	return a.Rights.Standing && (a.Role != swarm.RoleCoordinator || a.Turns == 0 || !s.completion(a, w).Complete)
}

// Completion says whether the coordinator's exit triggers let it end, which it
// then does once it has nothing in hand.
func (s *Supervisor) Completion(ctx context.Context) (c swarm.Completion, err error) {
	if s.config().ExitTriggers.TaskTrackerEmpty {
		if err := s.awaitLook(ctx); err != nil {
			return c, err
		}
	}
	err = s.read(func() error {
		coordinator, _ := s.agentNamed(swarm.RoleCoordinator)
		c = s.completion(coordinator, s.waits())
		return nil
	})
	return c, err
}

func (s *Supervisor) completion(coordinator agent, w waits) (c swarm.Completion) {
	enabled, live := s.config().ExitTriggers, len(w.children[coordinator.ID])
	t := &c.Triggers
	t.AllAgentsDone = swarm.Trigger{Enabled: enabled.AllAgentsDone, Detail: "it has handed out no run"}
	if s.parents[coordinator.ID] || live > 0 {
		t.AllAgentsDone.Met, t.AllAgentsDone.Detail = live == 0, fmt.Sprintf("%d of its runs are live", live)
	}
	if enabled.TaskTrackerEmpty {
		t.TaskTrackerEmpty = s.trackerEmpty()
	}
	t.OnShutdownSignal = swarm.Trigger{Enabled: enabled.OnShutdownSignal, Detail: `it has had no mail with "shutdown" in the subject`}
	if m, ok := s.mail.rows[s.shutdowns[coordinator.ID]]; ok {
		t.OnShutdownSignal.Met, t.OnShutdownSignal.Detail = true, fmt.Sprintf("%s wrote %q", m.From, m.Subject)
	}
	for _, trigger := range []swarm.Trigger{t.AllAgentsDone, t.TaskTrackerEmpty, t.OnShutdownSignal} {
		if trigger.Enabled && !trigger.Met {
			return swarm.Completion{Triggers: *t}
		}
		c.Complete = c.Complete || trigger.Enabled
	}
	return c
}
