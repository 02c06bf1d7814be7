package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

// Overstory is not installed for the tests. A script in its place does what counts here: it starts the claude on its PATH.
func TestOverstoryGetsOnlyTheStandIn(t *testing.T) {
	dir, err := os.MkdirTemp("", "ovbench-test-") // nobody cannot enter a test's own folder
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	for name, script := range map[string]string{
		"overstory": `case $1 in init) git init --quiet .overstory ;; sling) claude ;; *) export -p; command -v codex || : ;; esac`,
		"bun":       "",
		"claude":    "exit 1",
		"codex":     "exit 1",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
	t.Setenv("ANTHROPIC_API_KEY", "the-callers-key")
	r := &rig{overstory: filepath.Join(dir, "overstory"), remote: filepath.Join(dir, "sample.git")}
	if err := cmp.Or(os.Chmod(dir, 0o755), makeRepository(t.Context(), r.remote, 1)); err != nil {
		t.Fatal(err)
	}
	o, err := r.openOverstory(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = o.close() })
	if took, err := o.sling(t.Context()); err != nil || took <= 0 {
		t.Errorf("the stand-in ran after %v ms: %v", took, err)
	}
	if seen, err := output(o.command(t.Context(), "look")); err != nil || strings.Contains(seen, "the-callers-key") || strings.Contains(seen, "codex") {
		t.Errorf("Overstory sees %q (%v), want none of the caller's keys or programs", seen, err)
	}
}

func TestOverstorysSamplesAreSpreadOverTheRounds(t *testing.T) {
	for most, want := range map[uint][]float64{2: {2, 4}, 9: {1, 2, 3, 4}} {
		round := -1.0
		count := func(ctx context.Context) (float64, error) { round++; return round, ctx.Err() }
		tell := func(ctx context.Context) (float64, error) { return round, ctx.Err() }
		synctest.Test(t, func(t *testing.T) {
			res, err := figure{samples: 4, overstory: comparison{samples: most}}.sample(t.Context(), probes{count, tell}, tell, func() {})
			if err != nil || !slices.Equal(res.overstorys, want) {
				t.Errorf("with at most %d it was sampled in the rounds %v (%v), want %v", most, res.overstorys, err, want)
			}
		})
	}
}
