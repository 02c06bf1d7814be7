package runner

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/internal/tarball"
)

func TestASessionThatIsTooLargeLosesItsLargestFoldersWhole(t *testing.T) {
	const limit = 20_000
	home, next := t.TempDir(), t.TempDir()
	files := []struct {
		path    string
		size    int
		travels bool
	}{
		{".claude/projects/work/log", 5000, true},
		{".local/share/opencode/db", 5000, true},
		{".local/share/tool/bin", 30_000, false},
		{".venv/lib/large", 20_000, false},
		{".venv/marker", 1, false},
		{".cache/pip", 50_000, false},
		{".config/git/config", 1, false}, // it has the token
	}
	for _, f := range files {
		if err := writeFile(filepath.Join(home, f.path), strings.Repeat("x", f.size)); err != nil {
			t.Fatal(err)
		}
	}
	s, packErr := packSession(home, limit)
	unzip, err := gzip.NewReader(bytes.NewReader(s.data))
	if err := errors.Join(packErr, err); err != nil {
		t.Fatal(err)
	}
	if err := tarball.Extract(unzip, next, limit); err != nil {
		t.Fatal(err)
	}
	if want := []string{".local/share/tool", ".venv"}; !slices.Equal(s.leftOut, want) {
		t.Errorf("it left out %q, want %q", s.leftOut, want)
	}
	for _, f := range files {
		if _, err := os.Stat(filepath.Join(next, f.path)); (err == nil) != f.travels {
			t.Errorf("%s: got %v, and whether it should travel is %t", f.path, err, f.travels)
		}
	}
}
