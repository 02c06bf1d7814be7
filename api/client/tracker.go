package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Tasks yields the tracker's tasks that are not closed, in the order in which they are picked.
func (s *Swarm) Tasks(ctx context.Context, q swarm.TaskQuery) iter.Seq2[swarm.TrackedTask, error] {
	return list[swarm.TrackedTask](ctx, s.client, s.path("tasks"), values(q))
}

// Task returns one of the tracker's tasks.
func (s *Swarm) Task(ctx context.Context, id string) (swarm.TrackedTask, error) {
	return get[swarm.TrackedTask](ctx, s, 0, "tasks", id)
}

// CreateTask adds a task to the tracker.
func (s *Swarm) CreateTask(ctx context.Context, req swarm.TaskRequest) (swarm.TrackedTask, error) {
	return post[swarm.TrackedTask](ctx, s, req, "tasks")
}

// ChangeTask changes or closes a task.
func (s *Swarm) ChangeTask(ctx context.Context, id string, change swarm.TaskChange) (swarm.TrackedTask, error) {
	return call[swarm.TrackedTask](ctx, s.client, http.MethodPatch, s.path("tasks", id), change)
}

// StartTask claims a task and starts its run, whether or not it is ready or has failed before.
func (s *Swarm) StartTask(ctx context.Context, id string) (swarm.Run, error) {
	return post[swarm.Run](ctx, s, nil, "tasks", id, "start")
}
