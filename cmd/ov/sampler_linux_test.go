package main

import (
	"fmt"
	"os"
	"testing"
)

// The linker says nothing if a new version of NATS has no such variable.
func TestTheSamplerIsWhereItWas(t *testing.T) {
	if want := fmt.Sprintf("/proc/%d/stat", os.Getpid()); sampledFile != want {
		t.Errorf("NATS samples %q, want %q; see whether an idle runner still needs stopSampler", sampledFile, want)
	}
}
