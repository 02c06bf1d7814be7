package docker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// createTimeout bounds the one call that ctx cannot cancel. A create takes
// well under a second, unless the engine is swamped or copies a large volume.
const createTimeout = 2 * time.Minute

// Start implements [sandbox.Backend].
func (b *Backend) Start(ctx context.Context, spec sandbox.Spec) error {
	if err := sandbox.MakeWorkspace(spec.Workspace, b.owner); err != nil {
		return err
	}
	config, host := b.template.settings(spec)
	runner, err := b.provide(ctx, b.name(spec.ID), config, host, "sandbox.image", spec.Progress)
	if err != nil {
		return err
	}
	// All are made before any starts, so that Wait sees a start that was cut short.
	services, err := b.provideServices(ctx, spec)
	if err != nil {
		return err
	}
	if err := b.engine.ContainerStart(ctx, runner, container.StartOptions{}); err != nil {
		return failure("start a container of "+config.Image, err)
	}
	return b.startServices(ctx, spec, services)
}

// provide creates a container, and first gets its image if that is missing. key is
// the setting that names the image.
func (b *Backend) provide(ctx context.Context, name string, config *container.Config, host *container.HostConfig, key string, progress func(string)) (string, error) {
	for i, m := range host.Mounts {
		source, err := b.view.source(m.Source)
		if err != nil {
			return "", fmt.Errorf("mount %s: %w", m.Target, err)
		}
		host.Mounts[i].Source = source
	}
	id, err := b.create(ctx, name, config, host)
	if cerrdefs.IsNotFound(err) {
		if err := b.images.Ensure(ctx, config.Image, progress); err != nil {
			return "", fmt.Errorf("%s: %w", key, err)
		}
		id, err = b.create(ctx, name, config, host)
	}
	if err != nil {
		return "", failure("create a container of "+config.Image, err)
	}
	return id, nil
}

// create sees its request through even if ctx ends. The engine would finish it
// anyway, and the container might appear after Remove had looked for it.
func (b *Backend) create(ctx context.Context, name string, config *container.Config, host *container.HostConfig) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), createTimeout)
	defer cancel()
	created, err := b.engine.ContainerCreate(ctx, config, host, nil, nil, name)
	return created.ID, err
}

// Wait implements [sandbox.Backend].
func (b *Backend) Wait(ctx context.Context, id string) (sandbox.Exit, error) {
	c, err := b.find(ctx, id)
	if err != nil {
		return sandbox.Exit{}, err
	}
	if c.State.Status == container.StateCreated {
		// The start failed, or a fleet died before it.
		return sandbox.Exit{Code: -1, Log: sandbox.Tail([]byte(c.State.Error))}, nil
	}
	services, err := b.services(ctx, id, c)
	if err != nil {
		return sandbox.Exit{}, err
	}
	defer b.watchServices(ctx, id, services)()
	result, err := b.await(ctx, c.ID, container.WaitConditionNotRunning)
	if cerrdefs.IsNotFound(err) {
		return sandbox.Exit{}, sandbox.ErrNotFound
	}
	if err != nil {
		return sandbox.Exit{}, failure("wait for a container", err)
	}
	exit := sandbox.Exit{Code: int(result.StatusCode), Log: b.logTail(ctx, c.ID)}
	c, err = b.find(ctx, id)
	if errors.Is(err, sandbox.ErrNotFound) {
		return exit, nil // it was Remove that ended it
	}
	if err != nil {
		return sandbox.Exit{}, err
	}
	exit.OutOfMemory, exit.Lost = c.State.OOMKilled, b.lostService(ctx, services)
	return exit, nil
}

// Stop implements [sandbox.Backend].
func (b *Backend) Stop(ctx context.Context, id string) error {
	c, err := b.find(ctx, id)
	if errors.Is(err, sandbox.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	err = b.engine.ContainerKill(ctx, c.ID, "SIGTERM")
	if err != nil && !cerrdefs.IsNotFound(err) && !cerrdefs.IsConflict(err) { // a conflict: it is not running
		return failure("signal a container", err)
	}
	return nil
}

// Remove implements [sandbox.Backend].
func (b *Backend) Remove(ctx context.Context, id string) error {
	c, missing := b.find(ctx, id)
	if missing != nil && !errors.Is(missing, sandbox.ErrNotFound) {
		return missing
	}
	services, err := b.services(ctx, id, c)
	if err != nil {
		return err
	}
	for _, service := range services {
		if err := b.remove(ctx, service.ID); err != nil {
			return err
		}
	}
	if missing != nil {
		return nil
	}
	return b.remove(ctx, c.ID)
}

func (b *Backend) remove(ctx context.Context, containerID string) error {
	err := b.engine.ContainerRemove(ctx, containerID, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if cerrdefs.IsConflict(err) { // another removal is in progress
		var result container.WaitResponse
		if result, err = b.await(ctx, containerID, container.WaitConditionRemoved); err == nil && result.Error != nil {
			err = errors.New(result.Error.Message)
		}
	}
	if err != nil && !cerrdefs.IsNotFound(err) {
		return failure("remove a container", err)
	}
	return nil
}

// List implements [sandbox.Backend].
func (b *Backend) List(ctx context.Context, swarmID string) ([]string, error) {
	label := swarmLabel
	if swarmID != "" {
		label += "=" + swarmID
	}
	found, err := b.labelled(ctx, label)
	var ids []string
	for _, c := range found {
		ids = append(ids, c.Labels[sandboxLabel])
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// labelled returns the fleet's containers that have all of the labels.
func (b *Backend) labelled(ctx context.Context, labels ...string) ([]container.Summary, error) {
	wanted := filters.NewArgs(filters.Arg("label", fleetLabel+"="+b.template.opts.FleetID))
	for _, label := range labels {
		wanted.Add("label", label)
	}
	found, err := b.engine.ContainerList(ctx, container.ListOptions{All: true, Filters: wanted})
	if err != nil {
		return nil, failure("list containers", err)
	}
	return found, nil
}

// name returns the name of a sandbox's container, which two fleets do not share.
func (b *Backend) name(id string) string {
	fleet := sha256.Sum256([]byte(b.template.opts.FleetID))
	return fmt.Sprintf("ov-%x-%s", fleet[:4], id)
}

// find returns a sandbox's container. One that has only the name is not ours.
func (b *Backend) find(ctx context.Context, id string) (container.InspectResponse, error) {
	c, err := b.engine.ContainerInspect(ctx, b.name(id))
	switch {
	case cerrdefs.IsNotFound(err):
		return c, sandbox.ErrNotFound
	case err != nil:
		return c, failure("describe a container", err)
	case c.Config.Labels[fleetLabel] != b.template.opts.FleetID:
		return container.InspectResponse{}, sandbox.ErrNotFound
	}
	return c, nil
}

func (b *Backend) await(ctx context.Context, containerID string, condition container.WaitCondition) (container.WaitResponse, error) {
	results, errs := b.engine.ContainerWait(ctx, containerID, condition)
	select {
	case result := <-results:
		return result, nil
	case err := <-errs:
		return container.WaitResponse{}, cmp.Or(ctx.Err(), err)
	}
}

// logTail returns what it can get: an exit is worth reporting without its log.
func (b *Backend) logTail(ctx context.Context, containerID string) string {
	// The engine counts lines, and each has a byte at least.
	stream, err := b.engine.ContainerLogs(ctx, containerID,
		container.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: strconv.Itoa(sandbox.LogSize)})
	if err != nil {
		return ""
	}
	defer func() { _ = stream.Close() }()
	var log bytes.Buffer
	_, _ = stdcopy.StdCopy(&log, &log, stream)
	return sandbox.Tail(log.Bytes())
}

// failure explains an error from the engine, which could not do what.
func failure(what string, err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s: %w", what, err)
	}
	e := swarm.Errorf(swarm.Unavailable, "the Docker engine could not %s: %v", what, err)
	switch {
	case client.IsErrConnectionFailed(err):
		return e.WithHint("check that it is running, with: docker info")
	case strings.Contains(err.Error(), "bind source path does not exist"):
		return e.WithHint("the engine does not see the fleet's files, so " + shareHint)
	case cerrdefs.IsInvalidArgument(err):
		return e.WithHint("check sandbox.image, sandbox.memory and sandbox.cpus")
	}
	return e
}
