package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

// A child is a runner that this process started, and so can wait for.
type child struct {
	done chan struct{}
	code int // set before done is closed
}

// launch starts the runner as the leader of a new session, which keeps the
// fleet's terminal and its signals from it.
func (b *Backend) launch(spec sandbox.Spec, rec record, user sandbox.User) error {
	// A file, since a pipe would break when the fleet exits.
	log, err := os.OpenFile(b.records.logPath(spec.ID), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	paths := sandbox.Paths{
		Link:    b.opts.LinkDir,
		Work:    filepath.Join(spec.Workspace, sandbox.WorkDir),
		Home:    filepath.Join(spec.Workspace, sandbox.HomeDir),
		Objects: spec.Objects,
		Plugins: b.opts.Plugins,
	}
	cmd := exec.Command(b.opts.Binary, paths.Args()...)
	cmd.Dir = paths.Work
	cmd.Env = append(inherited(), "HOME="+paths.Home, rec.mark(), sandbox.SecretEnv+"="+spec.Secret)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if b.uids != nil {
		// With no Groups given, the fleet's are dropped.
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(user.UID), Gid: uint32(user.GID)}
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the runner: %w", err)
	}

	// Until it is reaped, the pid is the runner's even if it has exited.
	rec.Runner = identify(cmd.Process.Pid)
	c := &child{done: make(chan struct{})}
	b.children.Store(spec.ID, c)
	go c.reap(cmd, rec)
	return b.records.write(spec.ID, rec)
}

// inherited returns the little of the fleet's environment that a sandbox gets.
func inherited() []string {
	var env []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if name == "PATH" || name == "TZ" || name == "LANG" || name == "LANGUAGE" || strings.HasPrefix(name, "LC_") {
			env = append(env, entry)
		}
	}
	return env
}

// reap waits for the runner, and then ends the rest of the sandbox as a
// container would. This is the last moment at which the runner's pid is proof
// enough that a session is the sandbox's.
func (c *child) reap(cmd *exec.Cmd, rec record) {
	defer close(c.done)
	_ = cmd.Wait() // the state says it all
	c.code = exitCode(cmd.ProcessState)
	_ = rec.kill(context.Background(), pids{cmd.Process.Pid: true}) // Remove tries again, and reports
}

func (c *child) wait(ctx context.Context) (code int, err error) {
	select {
	case <-c.done:
		return c.code, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func exitCode(state *os.ProcessState) int {
	if state == nil {
		return -1
	}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
