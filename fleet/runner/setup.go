package runner

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// probeEvery is the pause between looks at a service that is not ready.
	probeEvery = 100 * time.Millisecond
	// maxQuoted leaves room for the rest of an error in the log that the fleet reads.
	maxQuoted = sandbox.LogSize * 3 / 4
)

// getReady waits for the services, and runs the project's set-up.
func (r *runner) getReady(ctx context.Context) (err error) {
	if err := expireTestResults(r.paths.Home); err != nil && r.job.Agent == nil {
		return err
	}
	r.withFeed(ctx, func(emit emitter) {
		if err = r.awaitServices(ctx, emit); err != nil || r.job.Setup == "" {
			return
		}
		err = r.setUp(ctx, emit)
		// It may be the agent's own change that broke set-up, and only a turn can mend that.
		if a := r.job.Agent; err != nil && a != nil && (a.Resumed || (a.Travel != nil && a.Travel.Moved)) && ctx.Err() == nil {
			emit(swarm.ActivityError, "going on without set-up, since the agent has work in hand: "+err.Error())
			a.Instructions += "\n\nThe project's set-up failed in this sandbox, so what it provides may be missing: " + err.Error()
			err = nil
		}
	})
	return err
}

func (r *runner) awaitServices(ctx context.Context, emit emitter) error {
	ctx, cancel := context.WithTimeoutCause(ctx, r.job.SetupTimeout, fmt.Errorf("sandbox.setupTimeout (%v) had passed", r.job.SetupTimeout))
	defer cancel()
	for _, service := range r.job.Services {
		emit(swarm.ActivityProgress, fmt.Sprintf("waiting for the service %s on port %d", service.Name, service.Port))
		for why := r.probe(ctx, service); why != nil; {
			select {
			case <-ctx.Done():
				return fmt.Errorf("the wait for the service %s ended, as %w: %w", service.Name, context.Cause(ctx), why)
			case <-time.After(probeEvery):
			}
			if latest := r.probe(ctx, service); latest == nil || ctx.Err() == nil {
				why = latest
			}
		}
	}
	return nil
}

// probe says why a service is not ready, if it is not.
func (r *runner) probe(ctx context.Context, service link.Service) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("localhost", strconv.Itoa(service.Port)))
	if err != nil {
		return fmt.Errorf("nothing listens on port %d; check its port in sandbox.services", service.Port)
	}
	_ = conn.Close() // nothing was sent
	if service.Ready == "" {
		return nil
	}
	ready := script{"its ready command", service.Ready, r.job.SetupTimeout, "sandbox.setupTimeout"}
	return quoting(r.runScript(ctx, ready, func(swarm.ActivityKind, string) {}))
}

func (r *runner) setUp(ctx context.Context, emit emitter) error {
	before, err := r.tree.mark(ctx)
	if err != nil {
		return fmt.Errorf("look at the worktree before sandbox.setup: %w", err)
	}
	defer before.discard()
	failure := quoting(r.runScript(ctx, script{"sandbox.setup", r.job.Setup, r.job.SetupTimeout, "sandbox.setupTimeout"}, emit))
	// What a failed or stopped set-up leaves is no more the agent's.
	if err := before.disown(context.WithoutCancel(ctx), emit); err != nil && failure == nil {
		return fmt.Errorf("clear up after sandbox.setup: %w", err)
	}
	return failure
}

// quoting adds the end of a script's output to its error, if it has one.
func quoting(output string, err error) error {
	if err == nil || output == "" {
		return err
	}
	return fmt.Errorf("%w\n%s", err, lastLines(output, maxQuoted))
}
