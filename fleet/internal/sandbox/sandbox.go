// Package sandbox says what the fleet needs of a place to run agents and gates.
// The packages below it are the back ends, and the suite that they all pass.
package sandbox

import (
	"context"
	"errors"
	"time"
)

// SecretEnv is the variable in which the runner finds Spec.Secret.
const SecretEnv = "OVERSTORY_SANDBOX_SECRET"

// LinkCertEnv is the variable in which the runner of a Remote back end finds Options.LinkCert.
const LinkCertEnv = "OVERSTORY_LINK_CERT"

// ErrNoVitals means that a back end cannot look into its sandboxes, so their runners' pulses must do.
var ErrNoVitals = errors.New("the back end has no vitals")

// ErrNotFound means that a sandbox was never started, or has been removed.
var ErrNotFound = errors.New("no such sandbox")

// A Backend runs sandboxes. Each holds one process, the runner, which calls in
// over the link to learn its job. Sandboxes outlive the Backend that started
// them: one opened later with the same Options finds them again by id.
//
// All methods may be called at once, but for one id Start returns before any
// other is called.
type Backend interface {
	// Info describes the back end, for people.
	Info() Info

	// Start starts a sandbox, and returns once its runner has been launched.
	// It makes the workspace if that is missing, and else keeps what is in it.
	// A failed Start may leave remains for Remove. A back end that cannot run
	// services refuses a spec that has any.
	Start(ctx context.Context, spec Spec) error

	// Wait blocks until the runner has exited, and returns at once if it
	// already has. It returns ErrNotFound if there is no such sandbox. Any
	// other error means that ctx ended or the back end cannot be reached, and
	// says nothing of the sandbox. If a service exits first, Wait stops the runner.
	Wait(ctx context.Context, id string) (Exit, error)

	// Vitals looks at a running sandbox from outside. It may be slow, and fails
	// where the back end cannot tell: with ErrNotFound if there is no such sandbox.
	Vitals(ctx context.Context, id string) (Vitals, error)

	// Image returns what a sandbox was really started from, whatever its name
	// stands for by now: nothing, if the back end runs no images. It returns
	// ErrNotFound if there is no such sandbox, and with another error what it knows.
	Image(ctx context.Context, id string) (Image, error)

	// Stop sends the runner SIGTERM, and does not wait. It is no error if the
	// runner has exited or the sandbox is gone.
	Stop(ctx context.Context, id string) error

	// Remove kills all that runs in a sandbox, and returns when nothing of it
	// is left but its workspace. It is safe to repeat, and after a failed Start.
	Remove(ctx context.Context, id string) error

	// List returns the ids of a swarm's sandboxes, exited ones included. The
	// swarm "" stands for all of this fleet's.
	List(ctx context.Context, swarmID string) ([]string, error)

	// Close releases the back end and leaves its sandboxes running.
	Close() error
}

// Options are what every back end is opened with. Paths are absolute, as the
// fleet sees them.
type Options struct {
	FleetID string // tells this fleet's sandboxes from those of any other
	Dir     string // a folder for the back end's own files, which it makes
	Binary  string // the ov program, in a folder of its own
	LinkDir string // the folder that holds the link's socket
	Plugins string // the folder that holds the plugins' files, which every sandbox may read

	// These are for a Remote back end.
	LinkAddress string // the HOST:PORT at which sandboxes reach the link
	LinkCert    string // as PEM, by which they know it
}

// Info describes a back end.
type Info struct {
	Name      string // "docker", "kubernetes" or "process"
	Isolation string // one sentence on what it keeps from an agent, and what not
	Weak      bool   // whether it is less than a container with no network
	Remote    bool   // its sandboxes share no file with the fleet, and a workspace goes with its sandbox
}

// A Spec is all that a sandbox knows when it starts.
type Spec struct {
	ID      string // lower-case letters, digits and '-'
	SwarmID string
	Secret  string // with which the runner calls in

	// Workspace is the folder that holds the worktree and the home folder.
	// Its parent exists. No two sandboxes use one workspace at a time.
	Workspace string
	// Objects is the swarm's git objects, which the sandbox may read.
	Objects string

	// The rest is for back ends that run images. Zero means the default.
	Image    string
	Memory   int64 // bytes
	CPUs     float64
	Services []Service
	Progress func(line string) // hears of a pull or a build; may be nil

	// These are for a Remote back end.
	Placement Placement
	Disk      int64               // bytes that the workspace may hold; 0 for no limit
	Waiting   func(reason string) // hears, until Start returns, why the sandbox has not started; may be nil
}

// A Service is a program that runs beside a sandbox for as long as that does,
// on its loopback and with none of its files.
type Service struct {
	Name    string
	Image   string
	Env     map[string]string
	Command []string // in place of the image's CMD, if not empty
	Memory  int64    // bytes
}

// Paths are where things are, as the runner sees them.
type Paths struct {
	Link, Work, Home, Objects, Plugins string
}

// Args returns the arguments with which ov starts as a runner.
func (p Paths) Args() []string {
	return []string{"runner", "--link", p.Link, "--work", p.Work, "--home", p.Home, "--objects", p.Objects, "--plugins", p.Plugins}
}

// An Image is what a sandbox runs.
type Image struct {
	Name        string // as the spec or the default has it
	Digest      string
	RepoDigests []string
}

// Vitals are the signs of life that a sandbox shows without saying anything.
type Vitals struct {
	CPU    time.Duration // used so far, by all that runs in it and by its services
	Frozen bool          // it is paused, and will not answer a signal
}

// An Exit is how a runner ended.
type Exit struct {
	Code        int    // 128 plus the signal if one killed it; -1 if it cannot be known
	OutOfMemory bool   // something in the sandbox was killed at the memory limit
	Log         string // the last 2 KiB that the runner printed

	Lost *ServiceExit // a service that ended by itself, if any did
}

// Killed reports whether something from outside ended the runner, as far as can be known.
func (e Exit) Killed() bool { return e.Lost == nil && (e.Code < 0 || e.Code > 128) }

// A ServiceExit is how a service ended.
type ServiceExit struct {
	Name string
	Exit
}
