package link

import "time"

// The runner's routes for what it cannot leave on the fleet's disk, or take from there.
const (
	SessionPath = Prefix + "session" // takes a session, as a gzipped tar of the home folder
	RecallPath  = Prefix + "recall"  // answers the last one
	PluginPath  = Prefix + "plugin"  // takes one of Job.Plugins, and answers a tar of its files
	PulsePath   = Prefix + "pulse"   // takes a Pulse, and answers the time until the next
)

// MaxSession bounds a session's files together, as package tarball counts them.
const MaxSession = 64 << 20

// PulseEvery is the longest time between the pulses of a runner that calls over TCP.
const PulseEvery = 10 * time.Second

// A Pulse is the sign of life of a sandbox that the fleet cannot look at.
type Pulse struct {
	CPU time.Duration `json:"cpu"` // used so far, by all of its processes
}

// Travel is the part of an Agent that may go on in another workspace than this one.
type Travel struct {
	Moved   bool `json:"moved,omitempty"`   // its last workspace was another
	Session bool `json:"session,omitempty"` // whose session is at RecallPath
	Saved   bool `json:"saved,omitempty"`   // the fleet has work of its that a save must supersede
}
