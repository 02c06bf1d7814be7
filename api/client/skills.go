package client

import (
	"context"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Skills returns the project's and the enabled plugins', also those that are refused.
func (s *Swarm) Skills(ctx context.Context) ([]swarm.Skill, error) {
	page, err := get[swarm.Page[swarm.Skill]](ctx, s, 0, "skills")
	return page.Items, err
}
