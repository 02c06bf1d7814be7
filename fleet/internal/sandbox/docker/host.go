package docker

import (
	"context"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// shareHint is the way out wherever the engine cannot see the fleet's files.
const shareHint = "run the fleet in a container on that engine with its data on a volume, " +
	"as compose/compose.yaml does, or pass --sandbox process"

// agent is who a root fleet's agents are. Distroless images know it as
// "nonroot", and no distribution gives it to a person.
var agent = sandbox.User{UID: 65532, GID: 65532}

// users returns who agents are inside their containers, and who must own their
// folders as the fleet sees them.
func users(fleet sandbox.User, engine system.Info, contained bool) (inside, owner sandbox.User) {
	rootless := slices.Contains(engine.SecurityOptions, "name=rootless")
	switch {
	case rootless && !contained:
		return sandbox.User{}, fleet // the engine maps root to the user
	case rootless || fleet.UID != 0:
		return fleet, fleet
	default:
		return agent, agent
	}
}

// checkLocal refuses an engine that cannot share folders and a unix socket with
// a fleet that is not one of its containers.
func checkLocal(goos, address string, engine system.Info) error {
	var cause string
	switch {
	case !isLocal(address):
		cause = "DOCKER_HOST names an engine on another machine"
	case goos == "darwin":
		cause = "on macOS the Docker engine is in a virtual machine"
	case engine.OperatingSystem == "Docker Desktop":
		cause = "Docker Desktop's engine is in a virtual machine"
	default:
		return nil
	}
	return swarm.Errorf(swarm.Unsupported, "%s, where sandboxes cannot reach the fleet's socket", cause).WithHint(shareHint)
}

func isLocal(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "unix" || u.Hostname() == "localhost" || ip.IsLoopback()
}

var (
	// With cgroup v1, a container's cgroups are named after it.
	idInCgroup = lazyre.New(`(?m)[/-]([0-9a-f]{64})(?:\.scope)?(?:/container)?$`)
	// With v2 they are hidden, but /etc/hostname is mounted from a folder that is.
	idInMounts = lazyre.New(`/([0-9a-f]{64})/(?:userdata/)?hostname /etc/hostname `)
)

// ownIDs returns the ids that the container around a process may have, given
// its /proc/self/cgroup and /proc/self/mountinfo.
func ownIDs(cgroup, mountinfo string) []string {
	var ids []string
	for _, match := range slices.Concat(idInCgroup().FindAllStringSubmatch(cgroup, -1), idInMounts().FindAllStringSubmatch(mountinfo, -1)) {
		ids = append(ids, match[1])
	}
	return slices.Compact(ids)
}

// A view turns paths as the fleet sees them into paths as the engine does.
// In the zero view they are the same.
type view struct {
	contained bool              // whether the fleet is one of the engine's containers
	sources   map[string]string // that container's mounts, by destination; "" for a tmpfs
}

// ownView asks the engine about the container that the fleet is in, if any.
func ownView(ctx context.Context, engine *client.Client) (view, error) {
	// Where these are missing there is no container.
	cgroup, _ := os.ReadFile("/proc/self/cgroup")
	mountinfo, _ := os.ReadFile("/proc/self/mountinfo")
	for _, id := range ownIDs(string(cgroup), string(mountinfo)) {
		self, err := engine.ContainerInspect(ctx, id)
		if cerrdefs.IsNotFound(err) {
			continue // another engine's, as when this one runs in it too
		}
		if err != nil {
			return view{}, failure("describe the fleet's own container", err)
		}
		return viewFrom(self.Mounts, self.HostConfig), nil
	}
	return view{}, nil
}

func viewFrom(mounts []container.MountPoint, host *container.HostConfig) view {
	sources := map[string]string{}
	for _, m := range mounts {
		sources[filepath.Clean(m.Destination)] = m.Source
	}
	for _, m := range host.Mounts {
		if m.VolumeOptions != nil {
			target := filepath.Clean(m.Target)
			sources[target] = filepath.Join(sources[target], m.VolumeOptions.Subpath)
		}
	}
	for target := range host.Tmpfs {
		sources[filepath.Clean(target)] = ""
	}
	return view{contained: true, sources: sources}
}

// source returns where the engine finds path, which must exist.
func (v view) source(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || !v.contained {
		return path, err
	}
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		source, mounted := v.sources[dir]
		if source != "" {
			return filepath.Join(source, path[len(dir):]), nil
		}
		if mounted {
			break
		}
	}
	return "", swarm.Errorf(swarm.Unsupported, "the fleet is in a container and %s is on none of its volumes, so sandboxes cannot mount it", path).
		WithHint("put the data folder on a volume, as compose/compose.yaml does, or pass --sandbox process")
}
