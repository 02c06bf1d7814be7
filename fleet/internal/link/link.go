// Package link is the protocol between a sandbox's runner and the fleet: JSON
// over HTTP on a unix socket, or on TLS from another machine. It is the sandbox's only way out.
//
// The runner asks for its Job. For an agent it then takes an Order, carries it
// out and sends a Report, over and over, until the fleet ends the sandbox. For
// gates it sends their results and exits. Every call is safe to repeat.
//
// A fleet serves the runners that an older one started, so fields are only
// ever added.
package link

import (
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Socket is the socket's name in the link's folder.
const Socket = "link.sock"

// The runner's routes. All are POST, and take the sandbox's secret.
const (
	Prefix       = "/link/v1/"
	JobPath      = Prefix + "job"      // takes a Standby, and answers a Job
	OrderPath    = Prefix + "order"    // answers an Order, once there is one
	ReportPath   = Prefix + "report"   // takes a Report
	ActivityPath = Prefix + "activity" // takes a list of Output
	SavedPath    = Prefix + "saved"    // says that a checkpoint is on the save ref
	GatesPath    = Prefix + "gates"    // takes a list of swarm.GateResult
	VersionPath  = Prefix + "version"  // takes what the agent's CLI gives as its version
)

// ShellPath also takes the secret. It is a WebSocket that opens once someone wants
// a shell, and then has the messages of the API's own route, with the runner as the server.
const ShellPath = Prefix + "shell"

// The routes of whatever the runner starts, which take Job.Token.
const (
	GitPrefix     = "/git/" // followed by the swarm's id
	GatewayPrefix = "/gateway"
)

// The exit statuses by which a runner says more than that it failed.
const (
	ExitUnready = 3   // its services or set-up failed, and what it printed says why
	ExitStopped = 143 // it was told to stop, as a shell says of SIGTERM
)

// A Job is what a sandbox is for: an Agent, a Chore, or else its Gates.
type Job struct {
	Token   string            `json:"token"`
	SwarmID string            `json:"swarmId"`
	Commit  string            `json:"commit"` // what a new worktree starts at
	Env     map[string]string `json:"env"`
	MaxLine int64             `json:"maxLine"`
	Network Network           `json:"network"`

	// What a new worktree knows of its origin until it fetches: objects' ids, by short name.
	Branches map[string]string `json:"branches,omitempty"`
	Tags     map[string]string `json:"tags,omitempty"`
	// Plugins are the folders to get from PluginPath, for a sandbox that has no mount of them.
	Plugins []string `json:"plugins,omitempty"`

	Services     []Service     `json:"services,omitempty"`
	Setup        string        `json:"setup,omitempty"`
	SetupTimeout time.Duration `json:"setupTimeout,omitempty"` // for Services, and again for Setup

	Spare bool   `json:"spare,omitempty"` // it is only to check Commit out, and ask again
	Agent *Agent `json:"agent,omitempty"`
	Chore *Chore `json:"chore,omitempty"` // it has GateTimeout

	Gates       []swarm.Gate  `json:"gates,omitempty"`
	GateTimeout time.Duration `json:"gateTimeout,omitempty"`
}

// A Standby is what a runner has ready when it asks for its job.
type Standby struct {
	Commit string `json:"commit,omitempty"` // that is checked out
}

// A Service is something on the sandbox's loopback for the runner to wait for.
type Service struct {
	Name  string `json:"name"`
	Port  int    `json:"port"`
	Ready string `json:"ready,omitempty"` // a script that succeeds once it is
}

// An OrderKind says what the runner is to do.
type OrderKind string

// The kinds of order.
const (
	Turn   OrderKind = "turn"   // run the agent CLI, then save
	Finish OrderKind = "finish" // commit what is left, and push the branch
	Save   OrderKind = "save"   // save what a dead runner left
)

// An Order is the runner's next piece of work.
type Order struct {
	Number  int       `json:"number"`
	Kind    OrderKind `json:"kind"`
	Turn    int       `json:"turn,omitempty"`
	Session string    `json:"session,omitempty"`
	// Handoff is what the fleet knows of the work so far, for a new session in place of an old one.
	Handoff string       `json:"handoff,omitempty"`
	Mail    []swarm.Mail `json:"mail,omitempty"`
}

// A Report is how the order with the same number went.
type Report struct {
	Number  int    `json:"number"`
	Answer  string `json:"answer,omitempty"`
	Session string `json:"session,omitempty"`
	Failure string `json:"failure,omitempty"`
	Killed  bool   `json:"killed,omitempty"` // the failure is no fault of the turn's own

	Saved       bool   `json:"saved,omitempty"` // whether there was work to put on the save ref
	SaveFailure string `json:"saveFailure,omitempty"`
	Unsent      bool   `json:"unsent,omitempty"` // whether its session was to be sent, and could not be
}

// MaxBatch is the most Output in one call.
const MaxBatch = 256

// Output is one piece of activity.
type Output struct {
	Kind swarm.ActivityKind `json:"kind"`
	Text string             `json:"text"`
}
