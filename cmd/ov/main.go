// Command ov is the fleet, the client that talks to it, and the runner inside
// each of its sandboxes.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "github.com/overstory-swarm/overstory/cmd/ov/internal/lategc"
	"github.com/overstory-swarm/overstory/fleet/runner"
)

// version is set by the Makefile.
var version = "dev"

// signalEcho is how long further signals count as the first. timeout(1), for one, signals
// a process and then its group, and the second must not cut short the cancelling of a run.
const signalEcho = 500 * time.Millisecond

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(signalEcho, stop) }) // so that a second signal ends it at once

	if len(os.Args) > 1 && os.Args[1] == "runner" {
		stopSampler()
		if err := runner.Main(ctx, os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(runner.ExitStatus(err))
		}
		return
	}
	os.Exit(execute(ctx, os.Args[1:]))
}
