package api

import (
	"context"
	"net/http"

	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (s *server) trackerRoutes() {
	type change struct {
		ID   string `path:"id"`
		Body swarm.TaskChange
	}
	type start struct {
		ID   string `path:"id"`
		Wait wait   `query:"wait" doc:"Answer when the run has ended, or after this long, such as 30m."`
	}
	handle(s, route{"GET /{swarmId}/tasks", readers | agents, http.StatusOK, "listTasks", "List the tracker's tasks that are not closed"},
		func(ctx context.Context, sup fleet.Supervisor, by swarm.Caller, q *swarm.TaskQuery) (swarm.Page[swarm.TrackedTask], error) {
			return sup.Tasks(ctx, by, *q)
		})
	handle(s, route{"POST /{swarmId}/tasks", runners | agents, http.StatusCreated, "createTask", "Add a task to the tracker"},
		func(ctx context.Context, sup fleet.Supervisor, by swarm.Caller, in *body[swarm.TaskRequest]) (swarm.TrackedTask, error) {
			return sup.CreateTask(ctx, by, in.Body)
		})
	handle(s, route{"GET /{swarmId}/tasks/{id}", readers | agents, http.StatusOK, "getTask", "Show one of the tracker's tasks, and its claim"},
		func(ctx context.Context, sup fleet.Supervisor, by swarm.Caller, in *byID) (swarm.TrackedTask, error) {
			return sup.Task(ctx, by, in.ID)
		})
	handle(s, route{"PATCH /{swarmId}/tasks/{id}", runners | agents, http.StatusOK, "changeTask", "Change or close one of the tracker's tasks"},
		func(ctx context.Context, sup fleet.Supervisor, by swarm.Caller, in *change) (swarm.TrackedTask, error) {
			return sup.ChangeTask(ctx, by, in.ID, in.Body)
		})
	handle(s, route{"POST /{swarmId}/tasks/{id}/start", runners, http.StatusCreated, "startTask", "Claim a task, and start its run now"},
		func(ctx context.Context, sup fleet.Supervisor, by swarm.Caller, in *start) (swarm.Run, error) {
			run, err := sup.StartTask(ctx, by, in.ID)
			return then(ctx, in.Wait, run, run.ID, sup.Run), err
		})
}
