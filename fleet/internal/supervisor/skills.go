package supervisor

import (
	"context"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Skills lists the repository's and the plugins', with those that are refused.
func (s *Supervisor) Skills(ctx context.Context, by swarm.Caller) (page swarm.Page[swarm.Skill], err error) {
	view, _ := s.opts.Project.Last()
	if by.AgentID == "" { // an agent cannot make the fleet call the remote at will
		if view, _, err = s.glance(ctx); err != nil {
			return page, err
		}
	}
	err = s.Hold(ctx, func(ctx context.Context) (err error) {
		page.Items, err = s.opts.Project.Skills(ctx, view)
		return err
	})
	return page, err
}
