// Package docker runs each sandbox as a container with no network, on a Docker
// engine that can mount the fleet's folders.
package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/docker/docker/client"
	"github.com/moby/sys/atomicwriter"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/images"
)

// A Backend runs sandboxes as containers. It keeps no state of its own: the
// containers' names and labels are the record.
type Backend struct {
	engine   *client.Client
	images   *images.Store
	template template
	view     view
	owner    sandbox.User // of the workspaces' folders
	limited  bool         // whether the engine can enforce the limits

	described atomic.Pointer[sandbox.Image] // the last, which most sandboxes share
}

var _ sandbox.Backend = (*Backend)(nil)

// Configured reports whether this machine names an engine, working or not.
func Configured() bool {
	if os.Getenv(client.EnvOverrideHost) != "" {
		return true
	}
	_, err := os.Stat(strings.TrimPrefix(client.DefaultDockerHost, "unix://"))
	return err == nil
}

// Open connects to the engine, and checks that it can run this fleet's
// sandboxes. network serves the builds of missing images.
func Open(ctx context.Context, opts sandbox.Options, network images.Network) (*Backend, error) {
	engine, err := images.Connect(ctx)
	if err != nil {
		return nil, err
	}
	b := &Backend{engine: engine, template: template{opts: opts}}
	if err := b.prepare(ctx); err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	b.images = images.New(engine, network)
	return b, nil
}

// prepare does once all that Start would otherwise have to ask or write.
func (b *Backend) prepare(ctx context.Context) error {
	info, err := b.engine.Info(ctx)
	if err != nil {
		return failure("describe itself", err)
	}
	if b.view, err = ownView(ctx, b.engine); err != nil {
		return err
	}
	if !b.view.contained {
		if err := checkLocal(runtime.GOOS, b.engine.DaemonHost(), info); err != nil {
			return err
		}
	}
	b.template.user, b.owner = users(sandbox.Self(), info, b.view.contained)
	if info.CPUCfsQuota {
		b.template.maxCPUs = float64(info.NCPU)
	}
	b.limited = info.CPUCfsQuota && info.MemoryLimit && info.PidsLimit

	if err := os.MkdirAll(b.template.opts.Dir, 0o700); err != nil {
		return fmt.Errorf("open the docker sandbox: %w", err)
	}
	if _, err := b.view.source(b.template.opts.Dir); err != nil {
		return err
	}
	for _, file := range b.template.etcFiles() {
		// Replaced whole, so running containers keep the one that they have.
		if err := atomicwriter.WriteFile(file.source, []byte(file.text), 0o644); err != nil {
			return fmt.Errorf("open the docker sandbox: %w", err)
		}
	}
	return nil
}

// Info implements [sandbox.Backend].
func (b *Backend) Info() sandbox.Info {
	limits := "and has limits on memory, CPU and processes."
	if !b.limited {
		limits = "but this engine cannot enforce every limit on memory, CPU and processes."
	}
	return sandbox.Info{
		Name:      "docker",
		Isolation: "Each agent is in a container with no network and no capabilities, sees only its own files and its swarm's git objects, " + limits,
	}
}

// Close implements [sandbox.Backend].
func (b *Backend) Close() error {
	b.images.Close()
	return b.engine.Close()
}
