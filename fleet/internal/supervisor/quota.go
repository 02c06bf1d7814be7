package supervisor

import (
	"github.com/overstory-swarm/overstory/fleet/internal/disk"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// workspaceLimit is the one that the fleet sees to. A remote back end is told its own.
func (s *Supervisor) workspaceLimit() int64 {
	if s.remote {
		return 0
	}
	return s.opts.Floods.Workspace
}

// quotaFor holds an agent's workspace to its limit, until the caller closes what it returns.
func (s *Supervisor) quotaFor(a agent, b *box) *disk.Quota {
	limit, dir := s.workspaceLimit(), s.workspace(a.folder())
	if limit > 0 && a.rescuing() { // it may be past that already, and a save adds no more than a push can carry
		limit = max(limit, disk.Size(b.ctx, dir)+s.opts.Limits.Push)
	}
	return s.opts.Disk.Quota(dir, limit, func(cause error) {
		_ = s.read(func() error { // after a restart it is measured again
			s.tasks.Go(func() { s.cutOff(b, cause) })
			return nil
		})
	})
}

// cutOff fails an agent, and gives its sandbox no time to write more. Another one saves its work.
func (s *Supervisor) cutOff(b *box, cause error) {
	s.record(func() error {
		switch a := s.agents.rows[b.agentID]; {
		case s.boxes[b.ID] == nil:
			return nil
		case a.rescuing():
			a.SaveFailure = "its changes are too large"
			return s.putAgent("", swarm.Fleet, a)
		default:
			return s.abandon(a, cause.Error())
		}
	})
	s.remove(b.ID)
}

// noteWork tells those who watch the host whether an agent's sandbox has something to do.
func (s *Supervisor) noteWork(a agent) {
	if a.Sandbox == nil {
		return
	}
	b := s.boxes[a.Sandbox.ID]
	if a.Order != nil {
		s.slots.Working(a.ID, b.ID, a.Order.Given)
	}
	if b.quota != nil {
		b.quota.SetInUse(!b.ready || a.Order != nil)
	}
}
