package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox/docker"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox/process"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/images"
)

// chooseSandbox returns its kind. An engine that is configured and
// fails is an error, never a reason to isolate less.
func chooseSandbox(ctx context.Context, opts Options) (string, error) {
	const hint = "use auto, docker, kubernetes or process"
	switch opts.Sandbox {
	case "process", "kubernetes":
		return opts.Sandbox, nil
	case "", "auto":
		if opts.Fallback && !docker.Configured() {
			return "process", nil
		}
	case "docker":
	default:
		return "", swarm.Errorf(swarm.Invalid, "there is no sandbox %q", opts.Sandbox).WithHint(hint)
	}
	engine, err := images.Connect(ctx)
	if e, ok := errors.AsType[*swarm.Error](err); ok {
		return "", e.WithHint("%s; or run agents without containers, with --sandbox process", e.Hint)
	} else if err != nil {
		return "", err
	}
	return "docker", engine.Close()
}

func (m *Manager) openBackend(ctx context.Context, kind string, given Options) (_ sandbox.Backend, err error) {
	binary := given.Binary
	if binary == "" {
		if binary, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	if m.binary, err = m.data.keepBinary(binary); err != nil {
		return nil, fmt.Errorf("copy ov into the data folder: %w", err)
	}
	opts := sandbox.Options{FleetID: cmp.Or(m.data.Site, m.data.FleetID), Dir: m.data.path("sandboxes"), Binary: m.binary, LinkDir: m.data.link(), Plugins: m.data.plugins()}
	if kind == "kubernetes" {
		return m.openKubernetes(ctx, opts, given.Cluster)
	}
	if kind == "docker" {
		return asBackend(docker.Open(ctx, opts, images.Network(m.config.Network)))
	}
	if os.Geteuid() == 0 {
		// Its agents have uids of their own, and no mounts to take them past this folder.
		if err := letPass(m.data.root); err != nil {
			return nil, err
		}
	}
	return asBackend(process.Open(opts))
}

// asBackend keeps a failed back end from becoming an interface that is not nil.
func asBackend(backend sandbox.Backend, err error) (sandbox.Backend, error) {
	if err != nil {
		return nil, err
	}
	return backend, nil
}

func letPass(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	return os.Chmod(dir, info.Mode()|passable)
}
