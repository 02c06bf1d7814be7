package e2e

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// patience only ends a test that would otherwise hang.
	patience = 5 * time.Minute
	// grace is how long a program has to clean up after SIGTERM.
	grace = 30 * time.Second
)

// A user runs programs, with a new home folder and none of this machine's keys,
// proxies or git configuration.
type user struct {
	t    *testing.T
	ctx  context.Context // lasts through the test's clean-up
	home string          // also the working folder
	env  []string
	as   *syscall.Credential // nil for whoever runs the test
}

func newUser(t *testing.T) user {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	u := user{t: t, ctx: ctx, home: t.TempDir()}
	check(os.Chmod(filepath.Dir(u.home), 0o755)) // for those with another uid
	engine := "unix://" + u.path("no-engine.sock")
	if hasEngine {
		engine = os.Getenv("DOCKER_HOST")
	}
	return u.with(
		"PATH="+os.Getenv("PATH"), "HOME="+u.home, "DOCKER_HOST="+engine, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=person", "GIT_AUTHOR_EMAIL=person@example.com", "GIT_COMMITTER_NAME=person", "GIT_COMMITTER_EMAIL=person@example.com",
	)
}

// with returns the user with more variables.
func (u user) with(env ...string) user {
	u.env = slices.Concat(u.env, env)
	return u
}

// in returns the user for the use of a subtest.
func (u user) in(t *testing.T) user {
	u.t = t
	return u
}

func (u user) path(names ...string) string { return filepath.Join(u.home, filepath.Join(names...)) }

func (u user) write(name, text string) (path string) {
	path = u.path(name)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (u user) command(args ...string) *exec.Cmd {
	// A clean-up must still work in a test that has run out of patience.
	ctx := u.ctx
	if u.t.Context().Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.Background(), patience)
		u.t.Cleanup(cancel)
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = u.home, u.env, &syscall.SysProcAttr{Credential: u.as}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, grace
	return cmd
}

// exits runs a program that must exit with that status.
func (u user) exits(status int, args ...string) (stdout, stderr string) {
	u.t.Helper()
	var out, log strings.Builder
	cmd := u.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		u.t.Fatalf("%q: %v, want exit status %d\n%s%s", args, err, status, &out, &log)
	}
	return strings.TrimSpace(out.String()), log.String()
}

// run runs a program that must succeed, and returns its standard output.
func (u user) run(args ...string) string {
	u.t.Helper()
	stdout, _ := u.exits(0, args...)
	return stdout
}

// sh runs a script, with args as $1 and so on.
func (u user) sh(script string, args ...string) string {
	u.t.Helper()
	return u.run(append([]string{"sh", "-ec", script, "sh"}, args...)...)
}

// A daemon is a program that runs beside the test, at most until its end.
type daemon struct {
	t      *testing.T
	cmd    *exec.Cmd
	exited chan struct{}
	wrote  chan struct{} // has a value once output has grown

	mu     sync.Mutex
	output bytes.Buffer
}

func (u user) start(args ...string) *daemon {
	u.t.Helper()
	d := &daemon{t: u.t, cmd: u.command(args...), exited: make(chan struct{}), wrote: make(chan struct{}, 1)}
	output := io.MultiWriter(u.t.Output(), d)
	d.cmd.Stdout, d.cmd.Stderr = output, output
	if err := d.cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	go func() {
		defer close(d.exited)
		_ = d.cmd.Wait() // wait returns the status
	}()
	u.t.Cleanup(func() { d.stop(syscall.SIGTERM) })
	return d
}

func (d *daemon) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	select {
	case d.wrote <- struct{}{}:
	default:
	}
	return d.output.Write(p)
}

func (d *daemon) printed() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.output.String()
}

// await waits for output that matches, and returns the pattern's first group.
func (d *daemon) await(pattern string) string {
	d.t.Helper()
	return d.awaitAfter(0, pattern)
}

// awaitAfter is await, for what follows that many bytes of output.
func (d *daemon) awaitAfter(seen int, pattern string) string {
	d.t.Helper()
	for wanted, running := regexp.MustCompile(pattern), true; ; {
		if match := wanted.FindStringSubmatch(d.printed()[seen:]); match != nil {
			return match[1]
		}
		if !running {
			d.t.Fatalf("%q ended without printing %s", d.cmd.Args, pattern)
		}
		select {
		case <-d.wrote:
		case <-d.exited:
			running = false
		}
	}
}

// stop sends a signal, and returns the exit status.
func (d *daemon) stop(signal syscall.Signal) int {
	_ = d.cmd.Process.Signal(signal) // it may have ended
	return d.wait()
}

func (d *daemon) wait() int {
	<-d.exited
	return d.cmd.ProcessState.ExitCode()
}
