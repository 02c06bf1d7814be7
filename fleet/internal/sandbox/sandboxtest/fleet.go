package sandboxtest

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

// patience turns a hang into a failure. Nothing that works comes near it.
const patience = 2 * time.Minute

// A Subject is a back end under test.
type Subject struct {
	Open  func(context.Context, sandbox.Options) (sandbox.Backend, error)
	Image string // with sh, for back ends that run images
	// Freeze pauses a sandbox from outside, as an operator might.
	Freeze func(ctx context.Context, b sandbox.Backend, id string) error

	// These are for a Remote back end.
	LinkHost  string // this machine, as its sandboxes have it
	Placement sandbox.Placement
}

// A Fleet is a data folder laid out as a real fleet's is, with a back end open
// on it. The test's end removes it and its sandboxes.
type Fleet struct {
	sandbox.Backend
	Data    string
	Options sandbox.Options

	t       *testing.T
	subject Subject
	link    linkListener
	ids     []string
}

type linkListener interface {
	net.Listener
	SetDeadline(time.Time) error
}

// NewFleet returns a Fleet that shares nothing with any other.
func NewFleet(t *testing.T, subject Subject) *Fleet {
	t.Helper()
	data := tempDir(t)
	f := &Fleet{t: t, subject: subject, Data: data, Options: sandbox.Options{
		FleetID: rand.Text(),
		Dir:     filepath.Join(data, "sandbox"),
		Binary:  filepath.Join(data, "bin", "ov"),
		LinkDir: filepath.Join(data, "link"),
		Plugins: filepath.Join(data, "plugins"),
	}}
	for name, mode := range map[string]os.FileMode{"bin": 0o755, "link": 0o755, "objects": 0o755, "plugins": 0o755, "workspaces": 0o711} {
		Must(t, os.Mkdir(filepath.Join(data, name), mode))
		Must(t, os.Chmod(filepath.Join(data, name), mode))
	}
	writeFile(t, f.Options.Binary, probe(t), 0o755)
	writeFile(t, filepath.Join(data, "objects", "pack"), []byte("an object"), 0o444)
	writeFile(t, filepath.Join(data, "plugins", "skill"), []byte("a skill"), 0o444)

	f.listen()
	var err error
	f.Backend, err = subject.Open(t.Context(), f.Options)
	Must(t, err)
	t.Cleanup(func() {
		var removals sync.WaitGroup
		for _, id := range f.ids {
			removals.Go(func() {
				if err := f.Remove(context.Background(), id); err != nil {
					t.Errorf("remove %s: %v", id, err)
				}
			})
		}
		removals.Wait()
		Must(t, errors.Join(f.Close(), f.link.Close()))
	})
	return f
}

func (f *Fleet) listen() {
	var err error
	if host := f.subject.LinkHost; host != "" {
		f.link, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(host)})
		Must(f.t, err)
		f.Options.LinkAddress = f.link.Addr().String()
		return
	}
	socket := filepath.Join(f.Options.LinkDir, "link.sock")
	f.link, err = net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	Must(f.t, err)
	Must(f.t, os.Chmod(socket, 0o666))
}

// Reopen closes the back end and opens another, as a restart does.
func (f *Fleet) Reopen() {
	f.t.Helper()
	Must(f.t, f.Close())
	backend, err := f.subject.Open(f.t.Context(), f.Options)
	Must(f.t, err)
	f.Backend = backend
}

// Spec returns the spec of a sandbox in the swarm "shop", with a workspace of its own.
func (f *Fleet) Spec(id string) sandbox.Spec {
	f.ids = append(f.ids, id)
	return sandbox.Spec{
		ID:        id,
		SwarmID:   "shop",
		Secret:    "secret-of-" + id,
		Workspace: filepath.Join(f.Data, "workspaces", id),
		Objects:   filepath.Join(f.Data, "objects"),
		Image:     f.subject.Image,
		Placement: f.subject.Placement,
	}
}

// Shell starts a sandbox, and returns when its runner has called in.
func (f *Fleet) Shell(spec sandbox.Spec) *Shell {
	f.t.Helper()
	Must(f.t, f.Start(f.t.Context(), spec))
	Must(f.t, f.link.SetDeadline(time.Now().Add(patience)))
	conn, err := f.link.Accept()
	if err != nil {
		f.t.Fatalf("the runner did not call in: %v; its exit: %+v", err, f.Exit(spec.ID))
	}
	f.t.Cleanup(func() { _ = conn.Close() })
	Must(f.t, conn.SetDeadline(time.Now().Add(patience)))
	return &Shell{t: f.t, conn: conn, answers: bufio.NewReader(conn)}
}

// Exit waits for a runner to exit.
func (f *Fleet) Exit(id string) sandbox.Exit {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	exit, err := f.Wait(ctx, id)
	Must(f.t, err)
	return exit
}

// A Shell is a sandbox's runner, which is sh, in its worktree. It has the
// runner's arguments in ARG_LINK, ARG_WORK, ARG_HOME, ARG_OBJECTS and ARG_PLUGINS.
type Shell struct {
	t       *testing.T
	conn    net.Conn
	answers *bufio.Reader
}

// Send has the runner itself run a script, and does not wait.
func (s *Shell) Send(script string) {
	s.t.Helper()
	_, err := fmt.Fprintln(s.conn, script)
	Must(s.t, err)
}

// Try runs a script in a subshell until a command fails, and returns what it printed.
func (s *Shell) Try(script string) (output string, ok bool) {
	s.t.Helper()
	s.Send("(set -e\n" + script + "\n) </dev/null >&3 2>&3; printf '\\0%s\\0' $? >&3")
	return strings.TrimSpace(s.answer()), s.answer() == "0"
}

// Want fails the test unless a script succeeds and prints want.
func (s *Shell) Want(script, want string) {
	s.t.Helper()
	if got, ok := s.Try(script); !ok || got != want {
		s.t.Errorf("%s\nprinted %q (success: %t), want %q", script, got, ok, want)
	}
}

// Output returns what a script prints, which must succeed.
func (s *Shell) Output(script string) string {
	s.t.Helper()
	output, ok := s.Try(script)
	if !ok {
		s.t.Fatalf("%s\nfailed: %s", script, output)
	}
	return output
}

// Refused fails the test if a script succeeds.
func (s *Shell) Refused(script string) {
	s.t.Helper()
	if _, ok := s.Try(script); ok {
		s.t.Errorf("%s\nsucceeded, want it refused", script)
	}
}

// WantAllDead fails the test unless every process of the sandbox has already
// ended. Each holds the link's connection, which closes with the last of them.
func (s *Shell) WantAllDead() {
	s.t.Helper()
	raw, err := s.conn.(syscall.Conn).SyscallConn()
	Must(s.t, err)
	Must(s.t, raw.Control(func(fd uintptr) {
		if n, err := syscall.Read(int(fd), make([]byte, 1)); n != 0 {
			s.t.Errorf("a process of the sandbox still runs: reading the link gave %d, %v; want %v", n, err, io.EOF)
		}
	}))
}

func (s *Shell) answer() string {
	s.t.Helper()
	text, err := s.answers.ReadString(0)
	if err != nil {
		s.t.Fatalf("the runner gave no answer after %q: %v", text, err)
	}
	return strings.TrimSuffix(text, "\x00")
}

// Must ends the test if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
