package docker

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/images"
)

// The labels of every sandbox's container.
const (
	fleetLabel   = "overstory.fleet"
	swarmLabel   = "overstory.swarm"
	sandboxLabel = "overstory.sandbox"
	serviceLabel = "overstory.service" // only on a service's
	aloneLabel   = "overstory.alone"   // only on that of a runner that has no services
)

const (
	// defaultMemory and defaultCPUs fit an agent CLI beside a compiler.
	defaultMemory = 4 << 30
	defaultCPUs   = 2
	// minCPUs is the least that an engine accepts.
	minCPUs = 0.01
	// maxProcesses stops a fork bomb. Threads count, and parallel builds have many.
	maxProcesses = 4096
	// logFileSize bounds each of a container's two log files. Only the tail is read.
	logFileSize = "1m"
)

const (
	hostname = "sandbox"
	binDir   = "/ov/bin"
)

// inside is where things are in every container.
var inside = sandbox.Paths{Link: "/ov/link", Work: "/work", Home: sandbox.ImageHome, Objects: "/ov/objects", Plugins: "/ov/plugins"}

// A template is what all of a fleet's containers have in common.
type template struct {
	opts    sandbox.Options
	user    sandbox.User // inside the container
	maxCPUs float64      // 0 if the engine cannot limit CPU
}

// settings describes spec's container. The sources of its mounts are paths as
// the fleet sees them.
func (t template) settings(spec sandbox.Spec) (*container.Config, *container.HostConfig) {
	config := &container.Config{
		Image:       cmp.Or(spec.Image, images.Default()),
		Entrypoint:  []string{path.Join(binDir, filepath.Base(t.opts.Binary))},
		Cmd:         inside.Args(),
		Env:         []string{"HOME=" + inside.Home, sandbox.SecretEnv + "=" + spec.Secret},
		User:        fmt.Sprintf("%d:%d", t.user.UID, t.user.GID),
		WorkingDir:  inside.Work,
		Hostname:    hostname,
		StopSignal:  "SIGTERM",
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		Labels:      t.labels(spec),
		// With mode "none" alone the engine still sets up networking, which
		// takes longer than all the rest of a start.
		NetworkDisabled: true,
	}
	if len(spec.Services) == 0 {
		config.Labels[aloneLabel] = "true"
	}
	memory := cmp.Or(spec.Memory, defaultMemory)
	host := &container.HostConfig{
		NetworkMode:    "none",
		CapDrop:        []string{"ALL"},
		ReadonlyRootfs: true,
		Init:           new(true),
		// An SELinux label would bar the link's socket, and a remapped uid the workspace.
		SecurityOpt: []string{"no-new-privileges", "label=disable"},
		UsernsMode:  "host",
		// Files in /tmp count as memory, so a full /tmp must leave some.
		Tmpfs:     map[string]string{"/tmp": fmt.Sprintf("rw,exec,nosuid,nodev,mode=1777,size=%d", memory/2)},
		LogConfig: boundedLog(),
		Resources: t.resources(memory, spec.CPUs),
		Mounts: []mount.Mount{
			writable(filepath.Join(spec.Workspace, sandbox.WorkDir), inside.Work),
			writable(filepath.Join(spec.Workspace, sandbox.HomeDir), inside.Home),
			readOnly(t.opts.LinkDir, inside.Link),
			readOnly(spec.Objects, inside.Objects),
			readOnly(t.opts.Plugins, inside.Plugins),
			readOnly(filepath.Dir(t.opts.Binary), binDir),
		},
	}
	for _, file := range t.etcFiles() {
		host.Mounts = append(host.Mounts, readOnly(file.source, file.target))
	}
	return config, host
}

// serviceSettings describes the container of one of spec's services, given the
// name of the sandbox's own.
func (t template) serviceSettings(spec sandbox.Spec, service sandbox.Service, beside string) (*container.Config, *container.HostConfig) {
	config := &container.Config{
		Image:       service.Image,
		Cmd:         service.Command,
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		Labels:      t.labels(spec),
	}
	config.Labels[serviceLabel] = service.Name
	for _, name := range slices.Sorted(maps.Keys(service.Env)) {
		config.Env = append(config.Env, name+"="+service.Env[name])
	}
	memory := cmp.Or(service.Memory, defaultMemory)
	return config, &container.HostConfig{
		NetworkMode: container.NetworkMode("container:" + beside),
		// Stock images start as root, hand their folders to a user and become that
		// user. They write all over their root, so that is not read-only.
		CapDrop:     []string{"ALL"},
		CapAdd:      []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID", "NET_BIND_SERVICE"},
		SecurityOpt: []string{"no-new-privileges", "label=disable"},
		UsernsMode:  "host",     // that of the network which it joins
		ShmSize:     memory / 2, // Postgres outgrows the usual 64 MB
		LogConfig:   boundedLog(),
		Resources:   t.resources(memory, spec.CPUs),
		Mounts:      []mount.Mount{readOnly(filepath.Join(t.opts.Dir, "hosts"), "/etc/hosts")},
	}
}

func (t template) labels(spec sandbox.Spec) map[string]string {
	return map[string]string{fleetLabel: t.opts.FleetID, swarmLabel: spec.SwarmID, sandboxLabel: spec.ID}
}

func (t template) resources(memory int64, cpus float64) container.Resources {
	return container.Resources{
		Memory:     memory,
		MemorySwap: memory, // the sum of both, so no swap
		NanoCPUs:   int64(min(max(cmp.Or(cpus, defaultCPUs), minCPUs), t.maxCPUs) * 1e9),
		PidsLimit:  new(int64(maxProcesses)),
	}
}

func boundedLog() container.LogConfig {
	return container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": logFileSize, "max-file": "2"}}
}

type etcFile struct{ source, target, text string }

// etcFiles returns the files that take the place of the image's own: with
// networking disabled nothing would resolve localhost, and no image knows the uid.
func (t template) etcFiles() []etcFile {
	file := func(name, format string, args ...any) etcFile {
		return etcFile{filepath.Join(t.opts.Dir, name), "/etc/" + name, fmt.Sprintf(format, args...)}
	}
	return []etcFile{
		file("hosts", "127.0.0.1 localhost %s\n::1 localhost ip6-localhost\n", hostname),
		file("passwd", "%s", t.user.Passwd()),
		file("group", "%s", t.user.Group()),
	}
}

func writable(source, target string) mount.Mount {
	return mount.Mount{Type: mount.TypeBind, Source: source, Target: target}
}

func readOnly(source, target string) mount.Mount {
	return mount.Mount{Type: mount.TypeBind, Source: source, Target: target, ReadOnly: true}
}
