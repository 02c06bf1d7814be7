package docker

import (
	"context"
	"sync"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

// provideServices creates the containers of a sandbox's services, and returns their ids.
func (b *Backend) provideServices(ctx context.Context, spec sandbox.Spec) (ids []string, err error) {
	for _, service := range spec.Services {
		config, host := b.template.serviceSettings(spec, service, b.name(spec.ID))
		id, err := b.provide(ctx, b.name(spec.ID)+"."+service.Name, config, host, "sandbox.services."+service.Name, spec.Progress)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// startServices follows the runner's start, which makes the loopback that they join.
func (b *Backend) startServices(ctx context.Context, spec sandbox.Spec, ids []string) error {
	for i, id := range ids {
		err := b.engine.ContainerStart(ctx, id, container.StartOptions{})
		if err == nil {
			continue
		}
		if runner, findErr := b.find(ctx, spec.ID); findErr == nil && !runner.State.Running {
			return nil // its exit is the cause, which Wait tells
		}
		return failure("start the service "+spec.Services[i].Name, err)
	}
	return nil
}

// services returns those of a sandbox, given its runner's container if that is there.
// To find them the engine looks at every container that it has.
func (b *Backend) services(ctx context.Context, id string, runner container.InspectResponse) ([]container.Summary, error) {
	if runner.Config != nil && runner.Config.Labels[aloneLabel] != "" {
		return nil, nil
	}
	return b.labelled(ctx, sandboxLabel+"="+id, serviceLabel)
}

// watchServices stops a sandbox's runner as soon as one of its services is not
// running, until the function that it returns is called.
func (b *Backend) watchServices(ctx context.Context, id string, services []container.Summary) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	var once sync.Once // a second signal would cut the runner's save short
	for _, service := range services {
		watchers.Go(func() {
			if _, err := b.await(ctx, service.ID, container.WaitConditionNotRunning); err == nil || cerrdefs.IsNotFound(err) {
				once.Do(func() { _ = b.Stop(ctx, id) }) // an engine that fails here fails Wait too
			}
		})
	}
	return func() {
		cancel()
		watchers.Wait()
	}
}

// lostService returns the first of the services that ran and has ended, or nil.
func (b *Backend) lostService(ctx context.Context, services []container.Summary) *sandbox.ServiceExit {
	for _, service := range services {
		lost := &sandbox.ServiceExit{Name: service.Labels[serviceLabel], Exit: sandbox.Exit{Code: -1}}
		switch c, err := b.engine.ContainerInspect(ctx, service.ID); {
		case cerrdefs.IsNotFound(err):
			return lost
		case err == nil && !c.State.Running && c.State.Status != container.StateCreated:
			lost.Exit = sandbox.Exit{Code: c.State.ExitCode, OutOfMemory: c.State.OOMKilled, Log: b.logTail(ctx, c.ID)}
			return lost
		}
	}
	return nil
}
