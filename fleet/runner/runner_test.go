package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheSwarmsPathKeepsItsOrder(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	own := filepath.Dir(self)
	for given, want := range map[string]string{"/tools": own + ":/tools:", "/tools:" + own: "/tools:" + own + ":"} {
		var r runner
		r.paths.Home, r.job.Env = t.TempDir(), map[string]string{"PATH": given}
		env, err := r.environment()
		if err != nil {
			t.Fatal(err)
		}
		slices.Reverse(env) // the last of a name counts
		got := env[slices.IndexFunc(env, func(v string) bool { return strings.HasPrefix(v, "PATH=") })]
		if !strings.HasPrefix(got, "PATH="+want) {
			t.Errorf("given %s, it has %s, want it to start with %s", given, got, want)
		}
	}
}
