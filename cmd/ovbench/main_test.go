package main

import (
	"cmp"
	"os"
	"testing"

	"github.com/overstory-swarm/overstory/images"
)

// testRig skips a test that has no engine, and fails one that leaves a file behind.
func testRig(t *testing.T) rigOptions {
	t.Helper()
	if os.Getenv("OVERSTORY_TEST_DOCKER") != "1" {
		if os.Getenv("CI") == "true" {
			t.Fatal("CI needs a Docker engine: run `make test`")
		}
		t.Skip("needs a Docker engine: run `make test`")
	}
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	t.Cleanup(func() {
		if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
			t.Errorf("left behind %v (%v)", left, err)
		}
	})
	return rigOptions{image: cmp.Or(os.Getenv("OVERSTORY_TEST_IMAGE"), images.Default())}
}

func TestEveryFigureCanBeMeasured(t *testing.T) {
	results, err := run(t.Context(), options{rigOptions: testRig(t), samples: 1, chain: 2, burst: 2, large: 40, shrink: 1000, queue: queueSize{branches: 4, singles: 1}}, t.Output())
	if err := cmp.Or(err, writeTable(t.Output(), results)); err != nil {
		t.Fatal(err)
	}
	if want := len(figures) + 6*4 + 1; len(results) != want { // dense and each growth figure have five rows, and dense-restart two
		t.Errorf("got %d results, want %d", len(results), want)
	}
	for _, r := range results {
		if len(r.values) != 1 || len(r.floors) != 1 || r.values[0] <= 0 || r.floors[0] <= 0 {
			t.Errorf("%s has the samples %v and the floors %v, want one positive number of each", r.name, r.values, r.floors)
		}
	}
}

func TestClusterFiguresCanBeMeasured(t *testing.T) {
	if clusterNode() == "" && os.Getenv("CI") != "true" {
		t.Skip("needs a cluster: run `make test`")
	}
	results, err := run(t.Context(), options{rigOptions: testRig(t), samples: 1, only: []string{podFirstTurnInit.name, podFirstTurnSpare.name}}, t.Output())
	if err := cmp.Or(err, writeTable(t.Output(), results)); err != nil {
		t.Fatal(err)
	}
	if len(results) != 2 || results[1].values[0] >= results[0].values[0] {
		t.Errorf("got %+v, want a spare to be sooner than a new pod", results)
	}
}

func TestScaleCanBeMeasured(t *testing.T) {
	results, err := runScale(t.Context(), scaleOptions{rigOptions: testRig(t), size: size{swarms: 2, runs: 40}, samples: 1}, t.Output())
	if err := cmp.Or(err, writeTable(t.Output(), results)); err != nil {
		t.Fatal(err)
	}
	if len(results) <= len(pages)+len(lists) {
		t.Errorf("got %d results for %d pages and %d lists", len(results), len(pages), len(lists))
	}
}
