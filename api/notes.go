package api

import (
	"context"
	"net/http"

	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (s *server) noteRoutes() {
	handle(s, route{"POST /{swarmId}/notes", agents, http.StatusOK, "recordNote", "Add to the project's expertise, as an agent that cannot push"},
		func(ctx context.Context, sup fleet.Supervisor, by swarm.Caller, in *body[swarm.Note]) (swarm.Note, error) {
			return sup.RecordNote(ctx, by, in.Body)
		})
}
