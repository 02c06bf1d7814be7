package docker

import (
	"slices"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/images"
)

var sample = template{
	opts:    sandbox.Options{FleetID: "f", Dir: "/data/docker", Binary: "/data/bin/1f/ov", LinkDir: "/data/link", Plugins: "/data/plugins"},
	user:    sandbox.User{UID: 1000, GID: 100},
	maxCPUs: 4,
}

func TestSettings(t *testing.T) {
	config, host := sample.settings(sandbox.Spec{ID: "a", SwarmID: "shop", Secret: "s", Workspace: "/data/w", Objects: "/data/o"})
	for what, holds := range map[string]bool{
		"the default image":  config.Image == images.Default(),
		"the user":           config.User == "1000:100",
		"ov as the program":  slices.Equal(config.Entrypoint, []string{"/ov/bin/ov"}) && config.Cmd[0] == "runner",
		"only two variables": slices.Equal(config.Env, []string{"HOME=/home/agent", sandbox.SecretEnv + "=s"}),
		"the labels":         config.Labels[fleetLabel] == "f" && config.Labels[swarmLabel] == "shop" && config.Labels[sandboxLabel] == "a",
		"no network":         config.NetworkDisabled && host.NetworkMode.IsNone(),
		"an init process":    *host.Init,
		"memory and no swap": host.Memory == defaultMemory && host.MemorySwap == host.Memory,
		"few processes":      *host.PidsLimit == maxProcesses,
		"a bounded /tmp":     strings.HasSuffix(host.Tmpfs["/tmp"], ",size=2147483648"),
		"a bounded log":      host.LogConfig.Config["max-size"] != "",
	} {
		if !holds {
			t.Errorf("want %s in\n%+v\n%+v", what, config, host)
		}
	}

	var mounts []string
	for _, m := range host.Mounts {
		mounts = append(mounts, m.Source+":"+m.Target+map[bool]string{true: ":ro"}[m.ReadOnly])
	}
	want := []string{
		"/data/w/work:/work", "/data/w/home:/home/agent",
		"/data/link:/ov/link:ro", "/data/o:/ov/objects:ro", "/data/plugins:/ov/plugins:ro", "/data/bin/1f:/ov/bin:ro",
		"/data/docker/hosts:/etc/hosts:ro", "/data/docker/passwd:/etc/passwd:ro", "/data/docker/group:/etc/group:ro",
	}
	if !slices.Equal(mounts, want) {
		t.Errorf("mounts = %q\nwant %q", mounts, want)
	}
}

func TestCPUs(t *testing.T) {
	for _, c := range []struct {
		asked, engine float64
		want          int64
	}{{0, 4, 2e9}, {0, 1, 1e9}, {0.5, 4, 5e8}, {64, 4, 4e9}, {0.001, 4, 1e7}, {1, 0, 0}} {
		if _, host := (template{maxCPUs: c.engine}).settings(sandbox.Spec{CPUs: c.asked}); host.NanoCPUs != c.want {
			t.Errorf("%v CPUs of %v = %d, want %d", c.asked, c.engine, host.NanoCPUs, c.want)
		}
	}
}
