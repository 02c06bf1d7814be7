package sandboxtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

const (
	probePackage = "github.com/overstory-swarm/overstory/fleet/internal/sandbox/sandboxtest/testdata/probe"
	// probeEnv names a probe that is already built, for a user who cannot build one.
	probeEnv = "OVERSTORY_TEST_PROBE"
	// plainUID has no account, and is none of the uids that agents get.
	plainUID = 60900
)

var buildProbe = sync.OnceValues(func() ([]byte, error) {
	if path := os.Getenv(probeEnv); path != "" {
		return os.ReadFile(path)
	}
	dir, err := os.MkdirTemp("", "probe")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "probe")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, probePackage)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the probe: %w\n%s", err, output)
	}
	return os.ReadFile(path)
})

// probe returns the program that stands in for ov.
func probe(t *testing.T) []byte {
	t.Helper()
	program, err := buildProbe()
	Must(t, err)
	return program
}

// Probe returns the path of that program, for a back end that needs it in an image.
func Probe(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ov")
	writeFile(t, path, probe(t), 0o755)
	return path
}

// WithoutRoot runs the named tests of this test binary again as a plain user in
// groups, if they have so far run as root.
func WithoutRoot(t *testing.T, groups []uint32, tests ...string) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run without root")
	}
	self, err := os.Executable()
	Must(t, err)
	program, err := os.ReadFile(self)
	Must(t, err)
	dir := tempDir(t)
	writeFile(t, filepath.Join(dir, "test"), program, 0o755)
	writeFile(t, filepath.Join(dir, "probe"), probe(t), 0o755)

	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "test"), "-test.v", "-test.run=^("+strings.Join(tests, "|")+")$")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), probeEnv+"="+filepath.Join(dir, "probe"), "HOME="+dir, "TMPDIR=/tmp")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: plainUID, Gid: plainUID, Groups: groups}}
	output, err := cmd.CombinedOutput()
	for _, test := range tests {
		if err != nil || !strings.Contains(string(output), "--- PASS: "+test+" ") {
			t.Fatalf("%s as uid %d: %v\n%s", test, plainUID, err, output)
		}
	}
}

// tempDir returns a folder that, unlike t.TempDir, other users can pass through
// and that has a path short enough for a socket.
func tempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "ovtest")
	Must(t, err)
	t.Cleanup(func() { Must(t, sandbox.RemoveWorkspace(dir)) })
	Must(t, os.Chmod(dir, 0o711))
	return dir
}

func writeFile(t *testing.T, path string, data []byte, mode os.FileMode) {
	t.Helper()
	Must(t, os.WriteFile(path, data, mode))
	Must(t, os.Chmod(path, mode))
}
