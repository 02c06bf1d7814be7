package docker

import (
	"context"
	"errors"
	"net/http/httptrace"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/mount"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox/sandboxtest"
	"github.com/overstory-swarm/overstory/images"
)

var must = sandboxtest.Must

func subject(t *testing.T) sandboxtest.Subject {
	if os.Getenv("OVERSTORY_TEST_DOCKER") != "1" {
		if os.Getenv("CI") == "true" {
			t.Fatal("CI needs a Docker engine: set OVERSTORY_TEST_DOCKER=1")
		}
		t.Skip("needs a Docker engine: run make test")
	}
	return sandboxtest.Subject{
		Image: os.Getenv("OVERSTORY_TEST_IMAGE"),
		Open: func(ctx context.Context, opts sandbox.Options) (sandbox.Backend, error) {
			return Open(ctx, opts, images.Network{})
		},
		Freeze: func(ctx context.Context, backend sandbox.Backend, id string) error {
			b := backend.(*Backend)
			return b.engine.ContainerPause(ctx, b.name(id))
		},
	}
}

func newFleet(t *testing.T) (*sandboxtest.Fleet, *Backend) {
	f := sandboxtest.NewFleet(t, subject(t))
	return f, f.Backend.(*Backend)
}

func TestConformance(t *testing.T) { sandboxtest.Run(t, subject(t)) }

func TestWithoutRoot(t *testing.T) {
	_, b := newFleet(t)
	var groups []uint32
	if socket, ok := strings.CutPrefix(b.engine.DaemonHost(), "unix://"); ok {
		info, err := os.Stat(socket)
		must(t, err)
		groups = append(groups, info.Sys().(*syscall.Stat_t).Gid)
	}
	sandboxtest.WithoutRoot(t, groups, "TestConformance", "TestIsolation")
}

func TestIsolation(t *testing.T) {
	f, b := newFleet(t)
	if f.Info().Weak {
		t.Errorf("Info() = %+v, want it not weak", f.Info())
	}
	spec := f.Spec("a")
	spec.CPUs = 10000
	sh := f.Shell(spec)

	sh.Want("id -u; id -un; id -Gn", strconv.Itoa(b.template.user.UID)+"\nagent\nagent")
	sh.Want("echo $(grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status)",
		"CapEff: 0000000000000000 CapBnd: 0000000000000000 NoNewPrivs: 1")

	// A kernel with tunnel modules loaded gives every namespace their devices, down.
	sh.Want(`for d in /sys/class/net/*/flags; do [ $(($(cat $d) & 1)) = 0 ] || echo $d; done`, "/sys/class/net/lo/flags")
	sh.Want(`for h in localhost $(uname -n); do getent ahosts $h | grep -c "^127.0.0.1 *STREAM"; done`, "1\n1")

	for _, path := range []string{"/", inside.Objects, inside.Plugins, inside.Link, binDir, "/etc/hosts", "/etc/passwd", "/etc/group"} {
		sh.Want("grep -c '^[^ ]* "+path+" [^ ]* ro[, ]' /proc/mounts", "1")
	}
	sh.Want(`cp /bin/echo /tmp/echo; /tmp/echo ran`, "ran")
	sh.Refused("ls " + f.Data)
}

func TestOutOfMemory(t *testing.T) {
	f, _ := newFleet(t)
	spec := f.Spec("a")
	spec.Memory = 64 << 20
	// The runner outlives its child, as it would an agent CLI.
	sh := f.Shell(spec)
	sh.Refused("head -c 1G /dev/zero | tail")
	sh.Send("exit 1")
	if exit := f.Exit("a"); !exit.OutOfMemory {
		t.Errorf("exit = %+v, want out of memory", exit)
	}
}

func TestRefusedSettings(t *testing.T) {
	f, _ := newFleet(t)
	spec := f.Spec("a")
	spec.Memory = 1024
	if err := f.Start(t.Context(), spec); !mentions(err, "sandbox.memory") {
		t.Errorf("Start = %v, want it to name the setting", err)
	}
}

func TestImageSettings(t *testing.T) {
	f, b := newFleet(t)
	spec := f.Spec("a")
	base, err := b.engine.ContainerCreate(t.Context(), &container.Config{Image: spec.Image, Cmd: []string{"true"}}, nil, nil, nil, "")
	must(t, err)
	made, err := b.engine.ContainerCommit(t.Context(), base.ID, container.CommitOptions{Changes: []string{
		`ENTRYPOINT ["false"]`, `CMD ["false"]`, "USER 4242", "HEALTHCHECK CMD false", "ENV TOOL=kept HOME=/root", "VOLUME /cache",
	}})
	must(t, errors.Join(err, b.engine.ContainerRemove(t.Context(), base.ID, container.RemoveOptions{RemoveVolumes: true})))
	t.Cleanup(func() {
		_, err := b.engine.ImageRemove(context.Background(), made.ID, image.RemoveOptions{})
		must(t, errors.Join(err, f.Remove(context.Background(), "a")))
	})

	spec.Image = made.ID
	f.Shell(spec).Want("echo $TOOL $HOME $(id -un)", "kept /home/agent agent")
	c, err := b.find(t.Context(), "a")
	must(t, err)
	if c.State.Health != nil {
		t.Errorf("the image's health check runs: %+v", c.State.Health)
	}
	must(t, f.Remove(t.Context(), "a"))
	var volume string
	for _, m := range c.Mounts {
		if m.Type == mount.TypeVolume {
			volume = m.Name
		}
	}
	if _, err := b.engine.VolumeInspect(t.Context(), volume); volume == "" || !cerrdefs.IsNotFound(err) {
		t.Errorf("the volume %q was not removed: %v", volume, err)
	}
}

func TestCancelledDuringCreate(t *testing.T) {
	f, _ := newFleet(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { cancel() }})
	if err := f.Start(ctx, f.Spec("a")); !errors.Is(err, context.Canceled) {
		t.Fatalf("Start = %v, want it cancelled", err)
	}
	// The container is there by now for Remove to find, and never ran.
	if exit := f.Exit("a"); exit.Code != -1 {
		t.Errorf("exit = %+v, want code -1", exit)
	}
}

func TestAnothersContainerIsSpared(t *testing.T) {
	f, b := newFleet(t)
	config := &container.Config{Image: f.Spec("a").Image, Cmd: []string{"true"}}
	theirs, err := b.engine.ContainerCreate(t.Context(), config, nil, nil, nil, b.name("a"))
	must(t, err)
	must(t, f.Remove(t.Context(), "a"))
	if err := b.engine.ContainerRemove(t.Context(), theirs.ID, container.RemoveOptions{RemoveVolumes: true}); err != nil {
		t.Errorf("a container without the fleet's label did not survive Remove: %v", err)
	}
}
