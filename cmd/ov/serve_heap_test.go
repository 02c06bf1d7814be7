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
	await := func(want uint64, when string) {
		t.Helper()
		set := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); ; runtime.GC() {
			if metrics.Read(set); set[0].Value.Uint64() == want {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%s the heap may grow by %d%%, want %d%%", when, set[0].Value.Uint64(), want)
			}
		}
	}
	started := paceHeap()
	await(startingSlack.most, "during the start")
	started()
	await(servingSlack.most, "after the start")
	large := make([]byte, 2*servingSlack.bytes)
	await(servingSlack.least, "with much that is live")
	runtime.KeepAlive(large)
	await(servingSlack.most, "once that has gone")
}
