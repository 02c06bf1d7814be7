package main

import (
	"context"
	"errors"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

// bareStart returns the milliseconds from creating a bare container until its process runs.
func (r *rig) bareStart(ctx context.Context) (took float64, err error) {
	start := time.Now()
	err = r.withBare(ctx, printTime, func(ctx context.Context, id string) error {
		printed, err := r.containerOutput(ctx, id)
		if err == nil {
			took, err = untilPrinted(start, printed)
		}
		return err
	})
	return took, err
}

// withBare starts a script in a container, calls use, and removes it. It has no
// network, mounts or limits, so none starts faster.
func (r *rig) withBare(ctx context.Context, script string, use func(ctx context.Context, id string) error) (err error) {
	// The engine would finish a cancelled create, and leave a container whose id nobody has.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
	defer cancel()

	created, err := r.engine.ContainerCreate(ctx,
		&container.Config{Image: r.image, Entrypoint: []string{"/bin/sh", "-c", script}, NetworkDisabled: true},
		&container.HostConfig{NetworkMode: "none", LogConfig: container.LogConfig{Type: "json-file"}},
		nil, nil, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.removeContainer(ctx, created.ID)) }()
	if err := r.engine.ContainerStart(ctx, created.ID, container.StartOptions{}); err != nil {
		return err
	}
	return use(ctx, created.ID)
}

// containerOutput waits for a container to exit, and returns what it printed.
func (r *rig) containerOutput(ctx context.Context, id string) (string, error) {
	exited, failed := r.engine.ContainerWait(ctx, id, container.WaitConditionNotRunning)
	select {
	case <-exited:
	case err := <-failed:
		return "", err
	}
	return r.printedBy(ctx, id)
}

// printedBy returns what a container has printed so far.
func (r *rig) printedBy(ctx context.Context, id string) (string, error) {
	log, err := r.engine.ContainerLogs(ctx, id, container.LogsOptions{ShowStdout: true, ShowStderr: true})
	if err != nil {
		return "", err
	}
	defer log.Close()
	var printed strings.Builder
	_, err = stdcopy.StdCopy(&printed, &printed, log)
	return printed.String(), err
}

// removeContainer also sees out a removal that a fleet began before it stopped.
func (r *rig) removeContainer(ctx context.Context, id string) error {
	err := r.engine.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if cerrdefs.IsConflict(err) {
		removed, failed := r.engine.ContainerWait(ctx, id, container.WaitConditionRemoved)
		select {
		case <-removed:
			return nil
		case err = <-failed:
		}
	}
	if cerrdefs.IsNotFound(err) {
		return nil
	}
	return err
}
