package kube

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox/sandboxtest"
)

const probeImage, otherImage = "cluster.test/probe:test", "cluster.test/other:test"

func run(t *testing.T, args ...string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), args[0], args[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, output)
	}
}

// newSubject returns a back end on a new namespace, which admits only restricted pods.
func newSubject(t *testing.T) (_ sandboxtest.Subject, namespace string) {
	node := os.Getenv("OVERSTORY_TEST_NODE")
	if node == "" {
		if os.Getenv("CI") == "true" {
			t.Fatal("CI needs a cluster: run `make test`")
		}
		t.Skip("needs a cluster: run `make test`")
	}
	namespace = strings.ToLower(rand.Text())
	run(t, "kubectl", "create", "namespace", namespace)
	run(t, "kubectl", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	run(t, "cluster-image", probeImage, sandboxtest.Probe(t))
	run(t, "cluster-image", otherImage, "/bin/false")
	run(t, "kubectl", "--namespace", namespace, "wait", "--for=create", "serviceaccount/default")
	small := sandbox.Placement{Memory: 16 << 20, CPUs: 0.01} // so that one node holds all of the pods at once
	return sandboxtest.Subject{LinkHost: node, Placement: small, Open: func(ctx context.Context, opts sandbox.Options) (sandbox.Backend, error) {
		return Open(ctx, opts, Cluster{namespace, probeImage, slog.New(slog.NewTextHandler(t.Output(), nil))})
	}}, namespace
}

func TestClusterConformance(t *testing.T) {
	subject, _ := newSubject(t)
	sandboxtest.Run(t, subject)
}

func TestClusterPods(t *testing.T) {
	subject, namespace := newSubject(t)
	for name, test := range map[string]func(*testing.T, *sandboxtest.Fleet, string){
		"Confined": testConfined, "Deleted": testDeleted, "OutOfMemory": testOutOfMemory,
		"Services": testServices, "Unpullable": testUnpullable, "DeletedWhileItWaits": testDeletedWhileItWaits,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, sandboxtest.NewFleet(t, subject), namespace)
		})
	}
}

func testConfined(_ *testing.T, f *sandboxtest.Fleet, _ string) {
	spec := f.Spec("a")
	spec.Image = otherImage // whose own ov is of no use
	sh := f.Shell(spec)
	sh.Want("id -un; grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2", "agent\n0000000000000000\n1\n2")
	sh.Refused("ls /var/run/secrets/kubernetes.io")
	sh.Refused("touch /var/tmp/a")
	sh.Refused(`touch "${PROBE%/*}/a"`)
}

func testDeleted(t *testing.T, f *sandboxtest.Fleet, namespace string) {
	f.Shell(f.Spec("deleted")).Send(`trap 'exit 1' TERM; sleep 600 & wait`)
	ended := make(chan error)
	go func() {
		exit, err := f.Wait(t.Context(), "deleted")
		if err == nil && (!exit.Killed() || exit.Log != "its pod was deleted") {
			t.Errorf("exit = %+v, want it killed by the deletion", exit)
		}
		ended <- err
	}()
	run(t, "kubectl", "--namespace", namespace, "delete", "pod", "--selector", sandboxLabel+"=deleted")
	if err := <-ended; err != nil && !errors.Is(err, sandbox.ErrNotFound) {
		t.Error(err)
	}
}

func testOutOfMemory(t *testing.T, f *sandboxtest.Fleet, _ string) {
	spec := f.Spec("a")
	spec.Memory = 64 << 20
	f.Shell(spec).Send("exec tail /dev/zero")
	if exit := f.Exit("a"); !exit.OutOfMemory {
		t.Errorf("exit = %+v, want it out of memory", exit)
	}
}

func testServices(t *testing.T, f *sandboxtest.Fleet, _ string) {
	spec := f.Spec("a")
	spec.Services = []sandbox.Service{{
		Name: "My_DB", Image: probeImage, Memory: 32 << 20, Env: map[string]string{"WORD": "$$(HOME)"},
		Command: []string{"exec", "/bin/sh", "-c", `id -u; echo "$WORD"; grep -ls secret-of /proc/*/environ
			until [ -e /dev/shm/end ]; do sleep 0.1; done; exit 4`},
	}}
	f.Shell(spec).Want("touch /dev/shm/end", "")
	want := sandbox.ServiceExit{Name: "My_DB", Exit: sandbox.Exit{Code: 4, Log: "999\n$$(HOME)\n"}}
	if exit := f.Exit("a"); exit.Lost == nil || *exit.Lost != want {
		t.Errorf("exit = %+v, having lost %+v; want %+v", exit, exit.Lost, want)
	}
}

// startHeld starts a sandbox that cannot, and returns once the back end has given a reason with those words.
func startHeld(t *testing.T, f *sandboxtest.Fleet, spec sandbox.Spec, words string) (started <-chan error) {
	t.Helper()
	told, result := make(chan struct{}), make(chan error, 1)
	tell := sync.OnceFunc(func() { close(told) })
	spec.Waiting = func(reason string) {
		if strings.Contains(reason, words) {
			tell()
		}
	}
	var start sync.WaitGroup
	t.Cleanup(start.Wait)
	start.Go(func() { result <- f.Start(t.Context(), spec) })
	select {
	case <-told:
	case err := <-result:
		t.Fatalf("Start = %v, before any reason had %q", err, words)
	case <-time.After(2 * time.Minute):
		t.Fatalf("no reason had %q", words)
	}
	return result
}

func testUnpullable(t *testing.T, f *sandboxtest.Fleet, _ string) {
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	spec := f.Spec("a")
	spec.Image = registry.Listener.Addr().String() + "/missing:1"
	startHeld(t, f, spec, spec.Image+": not found")
}

func testDeletedWhileItWaits(t *testing.T, f *sandboxtest.Fleet, namespace string) {
	spec := f.Spec("waiting")
	spec.Placement.NodeSelector = map[string]string{"pool": "none"}
	started := startHeld(t, f, spec, "didn't match Pod's node affinity/selector")
	run(t, "kubectl", "--namespace", namespace, "delete", "pod", "--selector", sandboxLabel+"=waiting")
	sandboxtest.Must(t, <-started)
	if _, err := f.Wait(t.Context(), "waiting"); !errors.Is(err, sandbox.ErrNotFound) {
		t.Errorf("Wait = %v, want ErrNotFound", err)
	}
}

func TestClusterQuotaHoldsAPodUntilThereIsRoom(t *testing.T) {
	subject, namespace := newSubject(t)
	t.Parallel()
	run(t, "kubectl", "--namespace", namespace, "create", "quota", "full", "--hard=pods=0")
	run(t, "kubectl", "--namespace", namespace, "wait", "--for=jsonpath={.status.used.pods}", "quota/full")
	f := sandboxtest.NewFleet(t, subject)
	started := startHeld(t, f, f.Spec("a"), "exceeded quota: full")
	run(t, "kubectl", "--namespace", namespace, "delete", "quota", "full")
	sandboxtest.Must(t, <-started)
}
