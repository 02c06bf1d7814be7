package main

import (
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheHeapsSlackFollowsTheStartAndThenWhatIsLive(t *testing.T) {
	// In a process of its own, since the pacing never ends.
	if os.Getenv("TEST_PACE_HEAP") == "" {
		alone := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		alone.Env = append(os.Environ(), "TEST_PACE_HEAP=1", "GOGC=")
		if out, err := alone.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	await := func(least, most uint64, when string) {
		t.Helper()
		set := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); ; runtime.GC() {
			if metrics.Read(set); least <= set[0].Value.Uint64() && set[0].Value.Uint64() <= most {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%s the heap may grow by %d%%, want %d to %d", when, set[0].Value.Uint64(), least, most)
			}
		}
	}
	started := paceHeap()
	wide := startingSlack()
	held := make([]byte, 64<<20)
	await(100*wide.bytes/(80<<20), max(100*wide.bytes/(64<<20), wide.least), "during the start")
	runtime.KeepAlive(held)
	started()
	await(100, 100, "after the start")
	large := make([]byte, 2*servingSlack.bytes)
	await(50, 50, "with much that is live")
	runtime.KeepAlive(large)
	await(100, 100, "once that has gone")
}
