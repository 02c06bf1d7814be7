package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/creack/pty"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// hangUpGrace is the time from SIGHUP to SIGKILL, and how long what a shell
	// has left running may hold its output open.
	hangUpGrace = time.Second
	// shellPulse keeps proxies from closing a quiet shell, and finds out a caller
	// that has gone while its input was not being read.
	shellPulse = 2 * time.Second
	// shellChunk must stay under swarm.MaxShellMessage once it is base64.
	shellChunk = 32 << 10

	// launcher looks a command up in the agent's PATH, and fails as shells do.
	launcher = `[ $# -gt 0 ] || set -- "$(command -v bash || echo sh)"; exec "$@"`
)

// offerShells keeps one request waiting at the fleet, which answers it when
// someone wants a shell. The function that it returns hangs up on them all.
func (r *runner) offerShells(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	options := &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: &http.Transport{DialContext: r.fleet.transport.DialContext}},
		HTTPHeader: http.Header{"Authorization": {"Bearer " + r.fleet.secret}},
	}
	var shells sync.WaitGroup
	shells.Go(func() {
		for ctx.Err() == nil {
			conn, _, err := websocket.Dial(ctx, "http://fleet"+link.ShellPath, options) //nolint:bodyclose // the library does
			if err != nil {
				pause(ctx)
				continue
			}
			shells.Go(func() { r.serveShell(ctx, conn) })
		}
	})
	return func() { cancel(); shells.Wait() }
}

func (r *runner) serveShell(ctx context.Context, conn *websocket.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(2 * swarm.MaxShellMessage)
	send := func(out swarm.ShellOutput) {
		if wsjson.Write(ctx, conn, out) != nil {
			hangUp()
		}
	}
	var req swarm.ShellRequest
	if wsjson.Read(ctx, conn, &req) != nil {
		return
	}
	sh, err := r.startShell(ctx, req)
	if err != nil {
		send(swarm.ShellOutput{Problem: &swarm.Problem{Detail: err.Error()}})
		return
	}
	go func() {
		defer hangUp()
		for {
			var in swarm.ShellInput
			if wsjson.Read(ctx, conn, &in) != nil {
				return
			}
			sh.take(in)
		}
	}()
	go func() {
		for pulse := time.Tick(shellPulse); ctx.Err() == nil; {
			select {
			case <-pulse:
				send(swarm.ShellOutput{})
			case <-ctx.Done():
			}
		}
	}()
	code := sh.wait(ctx, send)
	send(swarm.ShellOutput{ExitCode: &code})
}

// A shell is a running program, and our ends of its streams. With a terminal
// stdin and stdout are one file, and there is no stderr.
type shell struct {
	cmd                   *exec.Cmd
	stdin, stdout, stderr *os.File
}

func (r *runner) startShell(ctx context.Context, req swarm.ShellRequest) (sh shell, err error) {
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", launcher, "sh"}, req.Command...)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.paths.Work, r.env, hangUpGrace
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGHUP) }
	if sh.cmd = cmd; req.Size != nil {
		cmd.Env = append(slices.Clip(r.env), "TERM=xterm-256color")
		sh.stdin, err = pty.StartWithSize(cmd, &pty.Winsize{Cols: req.Size.Columns, Rows: req.Size.Rows})
		sh.stdout = sh.stdin
		return sh, err
	}
	// With pipes of our own, Wait waits for the program alone.
	stdin, toStdin, inErr := os.Pipe()
	fromStdout, stdout, outErr := os.Pipe()
	fromStderr, stderr, errErr := os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	sh.stdin, sh.stdout, sh.stderr = toStdin, fromStdout, fromStderr
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdin, stdout, stderr, &syscall.SysProcAttr{Setsid: true}
	if err = cmp.Or(inErr, outErr, errErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		closeAll(sh.stdin, sh.stdout, sh.stderr)
	}
	return sh, err
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // it may be nil, or closed
	}
}

// take ignores failures: a program need not read its input, and its exit is told apart.
func (sh shell) take(in swarm.ShellInput) {
	_, _ = sh.stdin.Write(in.Stdin)
	switch terminal := sh.stderr == nil; {
	case terminal && in.Size != nil:
		_ = pty.Setsize(sh.stdin, &pty.Winsize{Cols: in.Size.Columns, Rows: in.Size.Rows})
	case terminal && in.EOF:
		_, _ = io.WriteString(sh.stdin, "\x04")
	case in.EOF:
		_ = sh.stdin.Close()
	}
}

// wait sends the program's output, and returns its exit code.
func (sh shell) wait(ctx context.Context, send func(swarm.ShellOutput)) int {
	defer closeAll(sh.stdin, sh.stdout, sh.stderr)
	outputs, exited := make(chan swarm.ShellOutput), make(chan error, 1)
	var readers sync.WaitGroup
	read := func(f *os.File, as func([]byte) swarm.ShellOutput) {
		for buffer := make([]byte, shellChunk); ; {
			n, err := f.Read(buffer)
			if err != nil {
				return
			}
			select {
			case outputs <- as(slices.Clone(buffer[:n])):
			case <-ctx.Done():
				return
			}
		}
	}
	readers.Go(func() { read(sh.stdout, func(p []byte) swarm.ShellOutput { return swarm.ShellOutput{Stdout: p} }) })
	readers.Go(func() { read(sh.stderr, func(p []byte) swarm.ShellOutput { return swarm.ShellOutput{Stderr: p} }) })
	go func() { readers.Wait(); close(outputs) }()
	go func() {
		err := sh.cmd.Wait()
		_ = syscall.Kill(-sh.cmd.Process.Pid, syscall.SIGKILL) // fails if none is left
		exited <- err
	}()

	for {
		select {
		case out, more := <-outputs:
			if !more {
				return exitCode(<-exited)
			}
			send(out)
		case err := <-exited:
			drain(outputs, send)
			return exitCode(err)
		}
	}
}

// drain sends what a program wrote before it exited. The time that a slow
// caller takes does not count against the grace.
func drain(outputs <-chan swarm.ShellOutput, send func(swarm.ShellOutput)) {
	for left := hangUpGrace; left > 0; {
		began := time.Now()
		select {
		case out, more := <-outputs:
			if left -= time.Since(began); !more {
				return
			}
			send(out)
		case <-time.After(left):
			return
		}
	}
}

func exitCode(err error) int {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0
	}
	if status, _ := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return exit.ExitCode()
}
