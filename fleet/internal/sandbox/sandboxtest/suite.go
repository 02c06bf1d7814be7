// Package sandboxtest holds every back end to the contract of [sandbox.Backend].
package sandboxtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

// Run runs the suite. It changes the umask and the environment, so t must not be parallel.
func Run(t *testing.T, subject Subject) {
	probe(t) // built before the umask can touch Go's cache
	defer syscall.Umask(syscall.Umask(0o077))
	t.Setenv("FLEET_KEY", "not-for-agents")
	var tests sync.WaitGroup
	defer tests.Wait()
	for _, test := range []struct {
		name string
		run  func(*testing.T, *Fleet)
	}{
		{"Info", testInfo},
		{"Inside", testInside},
		{"ExitAndLog", testExitAndLog},
		{"Stop", testStop},
		{"VitalsCountWork", testVitalsCountWork},
		{"Frozen", testFrozen},
		{"Unknown", testUnknown},
		{"RemoveKillsAll", testRemoveKillsAll},
		{"RemoveAfterRunnerWasKilled", testRemoveAfterRunnerWasKilled},
		{"RemoveAtOnce", testRemoveAtOnce},
		{"FailedStart", testFailedStart},
		{"CancelledStart", testCancelledStart},
		{"Adoption", testAdoption},
		{"List", testList},
		{"Workspace", testWorkspace},
	} {
		tests.Go(func() { t.Run(test.name, func(t *testing.T) { test.run(t, NewFleet(t, subject)) }) })
		if subject.LinkHost == "" { // those of a cluster spend their time waiting for it
			tests.Wait()
		}
	}
}

// leaveChildren leaves processes that ignore SIGTERM: in the runner's process
// group, in another with a cleared environment, and orphaned in a new session.
const leaveChildren = `trap '' TERM
sleep 600 &
"$PROBE" group env -i sleep 600
"$PROBE" session sleep 600`

func testInfo(t *testing.T, f *Fleet) {
	if info := f.Info(); info.Name == "" || info.Isolation == "" {
		t.Errorf("Info() = %+v, want a name and a sentence", info)
	}
}

func testInside(_ *testing.T, f *Fleet) {
	sh := f.Shell(f.Spec("a"))
	sh.Want("echo $"+sandbox.SecretEnv, "secret-of-a")
	sh.Want(`test "$HOME" = "$ARG_HOME"`, "")
	if f.Info().Remote { // its runner fetches both
		sh.Want(`test -z "$ARG_OBJECTS"; touch "$ARG_PLUGINS/skill"`, "")
	} else {
		sh.Want(`cat "$ARG_OBJECTS/pack"`, "an object")
		sh.Want(`cat "$ARG_PLUGINS/skill"`, "a skill")
	}
	sh.Want(`touch "$ARG_WORK/a" "$HOME/a" "${TMPDIR:-/tmp}/a"`, "")
	sh.Want(`env | grep not-for-agents || echo clean`, "clean")
}

func testExitAndLog(t *testing.T, f *Fleet) {
	f.Shell(f.Spec("long")).Send(`printf '%05000d\n' 0; echo the end; exit 7`)
	want := sandbox.Exit{Code: 7, Log: strings.Repeat("0", 2048-len("\nthe end\n")) + "\nthe end\n"}
	for range 2 { // the second time, it has already exited
		if got := f.Exit("long"); got != want {
			t.Errorf("exit = %+v, want %+v", got, want)
		}
	}
	f.Shell(f.Spec("short")).Send(`echo a warning >&2; exit 0`)
	if got, want := f.Exit("short"), (sandbox.Exit{Log: "a warning\n"}); got != want {
		t.Errorf("exit = %+v, want %+v", got, want)
	}
}

func testStop(t *testing.T, f *Fleet) {
	// This runner outlasts SIGTERM until it is told to go, so Stop cannot have waited.
	sh := f.Shell(f.Spec("tidy"))
	sh.Send(`trap 'printf "saving\0" >&3; read code <&3; exit $code' TERM; sleep 600 & printf 'ready\0' >&3; wait`)
	sh.answer()
	Must(t, f.Stop(t.Context(), "tidy"))
	sh.answer()
	sh.Send("3")
	wantCode(t, f.Exit("tidy"), 3)
	Must(t, f.Stop(t.Context(), "tidy"))

	f.Shell(f.Spec("plain")).Want("true", "")
	Must(t, f.Stop(t.Context(), "plain"))
	wantCode(t, f.Exit("plain"), 128+int(syscall.SIGTERM))
}

func testVitalsCountWork(t *testing.T, f *Fleet) {
	if runtime.GOOS == "darwin" && f.Info().Name == "process" {
		t.Skip("the table of processes has no CPU time on macOS")
	}
	sh := f.Shell(f.Spec("a"))
	sh.Want("true", "")
	before, err := f.Vitals(t.Context(), "a")
	if f.Info().Remote && errors.Is(err, sandbox.ErrNoVitals) {
		return // its runner tells them
	}
	Must(t, err)
	// This child ends after a second of CPU, however long that takes. (ulimit -t goes by sampled ticks, which a busy machine overcounts.)
	sh.Want(`sh -c 'until read -r stat </proc/$$/stat; set -- $stat; [ $((${14} + ${15})) -ge 100 ]; do :; done'`, "")
	after, err := f.Vitals(t.Context(), "a")
	if used := after.CPU - before.CPU; err != nil || after.Frozen || used < 800*time.Millisecond || used > 5*time.Second {
		t.Errorf("vitals went from %+v to %+v (%v), want about a second more of CPU", before, after, err)
	}
}

func testFrozen(t *testing.T, f *Fleet) {
	if f.Info().Remote {
		t.Skip("only its runner's silence shows that")
	}
	sh := f.Shell(f.Spec("a"))
	sh.Want(leaveChildren, "")
	Must(t, f.subject.Freeze(t.Context(), f.Backend, "a"))
	if vitals, err := f.Vitals(t.Context(), "a"); err != nil || !vitals.Frozen {
		t.Errorf("Vitals = %+v, %v; want it frozen", vitals, err)
	}
	Must(t, f.Remove(t.Context(), "a"))
	sh.WantAllDead()
}

func testUnknown(t *testing.T, f *Fleet) { wantGone(t, f, "never-started") }

func testRemoveKillsAll(t *testing.T, f *Fleet) {
	sh, other := f.Shell(f.Spec("a")), f.Shell(f.Spec("b"))
	sh.Want(leaveChildren, "")
	Must(t, f.Remove(t.Context(), "a"))
	sh.WantAllDead()
	wantGone(t, f, "a")
	other.Want("echo unharmed", "unharmed")
}

func testRemoveAfterRunnerWasKilled(t *testing.T, f *Fleet) {
	sh := f.Shell(f.Spec("a"))
	sh.Want(leaveChildren, "")
	sh.Send("kill -KILL $$")
	if exit := f.Exit("a"); exit.Code != 128+int(syscall.SIGKILL) || exit.OutOfMemory {
		t.Errorf("exit = %+v, want a plain kill", exit)
	}
	Must(t, f.Remove(t.Context(), "a"))
	sh.WantAllDead()
}

func testRemoveAtOnce(t *testing.T, f *Fleet) {
	f.Shell(f.Spec("a")).Want(leaveChildren, "")
	var calls sync.WaitGroup
	calls.Go(func() {
		if _, err := f.Wait(t.Context(), "a"); err != nil && !errors.Is(err, sandbox.ErrNotFound) {
			t.Errorf("Wait during Remove: %v", err)
		}
	})
	for range 4 {
		calls.Go(func() {
			if err := errors.Join(f.Stop(t.Context(), "a"), f.Remove(t.Context(), "a")); err != nil {
				t.Error(err)
			}
			if ids, err := f.List(t.Context(), "shop"); err != nil || len(ids) > 0 {
				t.Errorf("List after Remove = %v, %v", ids, err)
			}
		})
	}
	calls.Wait()
}

func testFailedStart(t *testing.T, f *Fleet) {
	Must(t, os.RemoveAll(filepath.Dir(f.Options.Binary)))
	spec := f.Spec("a")
	if f.Info().Remote { // which has its binary from elsewhere
		spec.Image = "NOT::AN::IMAGE"
	}
	if err := f.Start(t.Context(), spec); err == nil {
		t.Fatal("Start succeeded with nothing to run")
	}
	Must(t, f.Remove(t.Context(), "a"))
	wantGone(t, f, "a")
}

func testCancelledStart(t *testing.T, f *Fleet) {
	if err := f.Start(cancelled(), f.Spec("a")); !errors.Is(err, context.Canceled) {
		t.Errorf("Start = %v, want it cancelled", err)
	}
	Must(t, f.Remove(t.Context(), "a"))
	wantGone(t, f, "a")
}

func testAdoption(t *testing.T, f *Fleet) {
	stopped, removed := f.Shell(f.Spec("stopped")), f.Shell(f.Spec("removed"))
	removed.Want(leaveChildren, "")
	f.Shell(f.Spec("ended")).Send("echo last words; exit 5")
	f.Exit("ended")
	f.Reopen()

	wantList(t, f, "shop", "ended", "removed", "stopped")
	if exit := f.Exit("ended"); exit.Log != "last words\n" || exit.Code != 5 && exit.Code != -1 {
		t.Errorf("exit = %+v, want its log, and code 5 or -1", exit)
	}

	if _, err := f.Wait(cancelled(), "stopped"); !errors.Is(err, context.Canceled) {
		t.Errorf("Wait on a running sandbox = %v, want it cancelled", err)
	}
	stopped.Want("echo still here", "still here")
	Must(t, f.Stop(t.Context(), "stopped"))
	if exit := f.Exit("stopped"); exit.Code != -1 {
		wantCode(t, exit, 128+int(syscall.SIGTERM))
	}

	Must(t, f.Remove(t.Context(), "removed"))
	removed.WantAllDead()
	wantGone(t, f, "removed")
}

func testList(t *testing.T, f *Fleet) {
	f.Shell(f.Spec("exited")).Send("exit")
	f.Exit("exited")
	sh := f.Shell(f.Spec("running"))
	blog := f.Spec("writer")
	blog.SwarmID = "blog"
	f.Shell(blog)

	other := NewFleet(t, f.subject)
	wantGone(t, other, "running")
	other.Shell(other.Spec("exited")) // one id in two fleets

	sh.Want("echo unharmed", "unharmed")
	wantList(t, f, "shop", "exited", "running")
	wantList(t, f, "blog", "writer")
	wantList(t, f, "empty")
	wantList(t, other, "shop", "exited")
}

func testWorkspace(t *testing.T, f *Fleet) {
	if f.Info().Remote {
		t.Skip("it goes with its sandbox")
	}
	first := f.Spec("first")
	f.Shell(first).Want(`echo draft >file; echo session >"$HOME/file"
		mkdir -p "$HOME/mod/pkg"; touch "$HOME/mod/pkg/go.mod"; chmod -R a-w "$HOME/mod"`, "")
	Must(t, f.Remove(t.Context(), "first"))
	if got, err := os.ReadFile(filepath.Join(first.Workspace, sandbox.WorkDir, "file")); string(got) != "draft\n" {
		t.Errorf("the worktree's file = %q, %v; want it kept", got, err)
	}

	f.Reopen()
	second := f.Spec("second")
	second.Workspace = first.Workspace
	f.Shell(second).Want(`echo more >>file; echo more >>"$HOME/file"; cat file "$HOME/file"`, "draft\nmore\nsession\nmore")
	Must(t, f.Remove(t.Context(), "second"))
	Must(t, sandbox.RemoveWorkspace(first.Workspace))
}

func wantCode(t *testing.T, exit sandbox.Exit, code int) {
	t.Helper()
	if exit.Code != code {
		t.Errorf("exit = %+v, want code %d", exit, code)
	}
}

func wantList(t *testing.T, f *Fleet, swarmID string, want ...string) {
	t.Helper()
	got, err := f.List(t.Context(), swarmID)
	slices.Sort(got)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("List(%s) = %v, %v; want %v", swarmID, got, err, want)
	}
}

// wantGone checks how each method answers for a sandbox that does not exist.
func wantGone(t *testing.T, f *Fleet, id string) {
	t.Helper()
	if _, err := f.Wait(t.Context(), id); !errors.Is(err, sandbox.ErrNotFound) {
		t.Errorf("Wait(%s) = %v, want ErrNotFound", id, err)
	}
	if _, err := f.Image(t.Context(), id); !errors.Is(err, sandbox.ErrNotFound) {
		t.Errorf("Image(%s) = %v, want ErrNotFound", id, err)
	}
	if _, err := f.Vitals(t.Context(), id); !errors.Is(err, sandbox.ErrNotFound) {
		t.Errorf("Vitals(%s) = %v, want ErrNotFound", id, err)
	}
	if ids, err := f.List(t.Context(), "shop"); err != nil || slices.Contains(ids, id) {
		t.Errorf("List = %v, %v; want it without %s", ids, err, id)
	}
	Must(t, f.Stop(t.Context(), id))
	Must(t, f.Remove(t.Context(), id))
}

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
