package link

import (
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/runtimes"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// An Agent is the part of a Job that says who works, and on what.
type Agent struct {
	Name         string        `json:"name"`
	Task         string        `json:"task"`
	Branch       string        `json:"branch"`
	SaveRef      string        `json:"saveRef"`
	Pushes       bool          `json:"pushes"`            // whether its role may push
	Resumed      bool          `json:"resumed"`           // whether the worktree is already there
	Restore      string        `json:"restore,omitempty"` // a commit or a save with which to fill a new one
	Runtime      string        `json:"runtime"`
	Instructions string        `json:"instructions"`
	Prompt       string        `json:"prompt"`
	MaxAnswer    int64         `json:"maxAnswer"`
	Checkpoint   time.Duration `json:"checkpoint,omitempty"` // between saves in a turn
	Travel       *Travel       `json:"travel,omitempty"`     // nil if its workspace stays where it is

	Input   map[string]string `json:"input,omitempty"`   // files for the folder OVERSTORY_INPUT, by name
	Plugins map[string]string `json:"plugins,omitempty"` // those that are on, by name: their folders in the mount

	Adapter runtimes.Adapter `json:"adapter"`
	runtimes.Choice
	Options swarm.RuntimeOptions `json:"options"`
	Key     string               `json:"key,omitempty"` // of an unmetered CLI
	// Refusal is why it can take no turn. Its work can still be saved.
	Refusal string `json:"refusal,omitempty"`
}
