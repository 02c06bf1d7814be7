package client

import (
	"context"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// RecordNote adds to the project's expertise, as an agent that cannot push. It is safe to repeat.
func (s *Swarm) RecordNote(ctx context.Context, n swarm.Note) (swarm.Note, error) {
	return post[swarm.Note](ctx, s, n, "notes")
}
