// Package runner is the process inside each sandbox. It calls the fleet over the
// link, makes the worktree, sets it up, and runs an agent's turns or a merge's gates.
//
// It has no rights that the agent lacks. It is there to be dependable, not
// trusted: it outlasts a restart of the fleet, and saves the work however a
// turn ends.
package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spf13/pflag"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

// A runner is one sandbox's job, and the means to do it.
type runner struct {
	paths sandbox.Paths
	job   link.Job
	fleet *fleetClient
	url   string   // the link, on this sandbox's loopback
	env   []string // of all that it starts
	tree  worktree

	inquiry inquiry
	fetched map[string]bool // the ids of objects that it has asked for, where it borrows none

	travelling atomic.Bool       // it takes orders for an agent that may go on elsewhere
	saving     sync.Mutex        // held by the one save or delivery that may run, and guards the rest
	announced  bool              // the fleet knows that there is a save
	sent       [sha256.Size]byte // the sum of the session that the fleet has
	leftOut    string            // of that, as the feed was last told
}

// Main runs a sandbox's job, given the arguments after "ov runner". When ctx
// ends, it stops what is running, saves and returns.
func Main(ctx context.Context, args []string) error {
	err := run(ctx, args)
	if ctx.Err() != nil {
		return errStopped
	}
	return err
}

var errStopped = errors.New("it was told to stop")

func run(ctx context.Context, args []string) error {
	var r runner
	flags := pflag.NewFlagSet("runner", pflag.ContinueOnError)
	flags.StringVar(&r.paths.Link, "link", "", "the folder of the link's socket, or tls://HOST:PORT")
	flags.StringVar(&r.paths.Work, "work", "", "the worktree")
	flags.StringVar(&r.paths.Home, "home", "", "the home folder")
	flags.StringVar(&r.paths.Objects, "objects", "", "the swarm's git objects, if they can be borrowed")
	flags.StringVar(&r.paths.Plugins, "plugins", "", "the plugins' files")
	volume := flags.String("install", "", "only copy ov into that folder, for a sandbox to start from")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *volume != "" {
		return install(*volume)
	}
	secret := os.Getenv(sandbox.SecretEnv)
	if secret == "" {
		return errors.New("the fleet starts ov runner inside each sandbox; it is not for use by hand")
	}
	connect, err := connectorFor(r.paths.Link)
	if err := errors.Join(err, shield(), os.Unsetenv(sandbox.SecretEnv)); err != nil {
		return err
	}

	r.fleet = newFleetClient(secret, connect)
	if strings.HasPrefix(r.paths.Link, link.TLSScheme) {
		defer r.fleet.startPulse(ctx)()
	}
	url, stop, err := r.fleet.offerOnLoopback(r.beforePush)
	if err != nil {
		return err
	}
	defer stop()
	r.url = url
	for again := true; again; again = r.job.Spare {
		if err := r.takeJob(ctx); err != nil {
			return err
		}
	}
	if r.job.Agent != nil {
		defer r.offerShells(ctx)()
	}
	if err := r.getReady(ctx); err != nil {
		return unready{err}
	}
	if r.job.Chore != nil {
		return r.runChore(ctx)
	}
	if r.job.Agent == nil {
		return r.runGates(ctx)
	}
	return r.takeOrders(ctx)
}

// takeJob asks for one, and makes its environment and its worktree.
func (r *runner) takeJob(ctx context.Context) (err error) {
	has := link.Standby{Commit: r.job.Commit}
	r.job = link.Job{}
	if err := r.fleet.call(ctx, link.JobPath, has, &r.job); err != nil {
		return fmt.Errorf("ask for the job: %w", err)
	}
	if err := r.recallSession(ctx); err != nil {
		r.say(ctx, "going on without the last session: "+err.Error()) // a CLI that misses it is given a new one
	}
	if r.env, err = r.environment(); err != nil {
		return err
	}
	if err := errors.Join(r.fetchPlugins(ctx), r.linkPlugins()); err != nil {
		return fmt.Errorf("offer the plugins: %w", err)
	}
	if err := r.checkOut(ctx, has.Commit); err != nil {
		return fmt.Errorf("make the worktree: %w", err)
	}
	return nil
}

// An unready error is the project's to mend, and no fault of the runner's.
type unready struct{ error }

// ExitStatus returns the status by which the fleet learns what kind of error Main returned.
func ExitStatus(err error) int {
	if _, ok := errors.AsType[unready](err); ok {
		return link.ExitUnready
	}
	if errors.Is(err, errStopped) {
		return link.ExitStopped
	}
	return 1
}

// environment returns the sandbox's own variables, then the swarm's, then the fleet's.
func (r *runner) environment() ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	network, err := r.networkEnv()
	if err != nil {
		return nil, err
	}
	env, path := slices.Concat(os.Environ(), toolEnv(r.paths.Home), network), os.Getenv("PATH")
	for name, value := range r.job.Env {
		if env = append(env, name+"="+value); name == "PATH" {
			path = value
		}
	}
	// In the fleet's own image ov is among other programs, which must not come ahead of the swarm's choice.
	if own := filepath.Dir(self); !slices.Contains(filepath.SplitList(path), own) {
		path = own + string(filepath.ListSeparator) + path
	}
	env = append(env,
		"PATH="+strings.Join(append([]string{path}, toolDirs(r.paths.Home)...), string(filepath.ListSeparator)),
		"HOME="+r.paths.Home,
		"PWD="+r.paths.Work,
		"OVERSTORY_URL="+r.url,
		"OVERSTORY_TOKEN="+r.job.Token,
		"OVERSTORY_SWARM="+r.job.SwarmID,
		"OVERSTORY_WORKTREE_PATH="+r.paths.Work,
	)
	if a := r.job.Agent; a != nil {
		env = append(env, "OVERSTORY_AGENT_NAME="+a.Name, "OVERSTORY_TASK_ID="+a.Task)
		if len(a.Input) > 0 {
			dir := filepath.Join(r.paths.Home, ".overstory", "input")
			env, err = append(env, "OVERSTORY_INPUT="+dir), writeInput(dir, a.Input)
		}
	}
	return env, err
}

// writeInput gives a step its values as files, in which they cannot be taken for commands.
func writeInput(dir string, files map[string]string) error {
	err := os.MkdirAll(dir, 0o700)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return err
}
