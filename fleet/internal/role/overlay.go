package role

import (
	_ "embed"
	"strings"
	"sync"
	"text/template"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// An Overlay is what is particular to one agent. The fleet holds all that it
// says; telling the agent only spares it finding out by being refused.
type Overlay struct {
	Agent swarm.Agent
	swarm.Rights
	Spec   string // of its task, unless that is its prompt
	Schema string
	Gates  []swarm.Gate

	Gated       bool     // its team's branches go through the queue,
	Target      string   // into this one
	Unattended  bool     // a question to the operator fails its run
	Tracker     bool     // the swarm has one
	MaxChildren int      // 0 for any number
	Swarms      []string // those that an orchestrator reaches
}

//go:embed overlay.md
var overlayText string

var overlay = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("overlay").Funcs(template.FuncMap{"join": strings.Join}).Parse(overlayText))
})

// Instructions returns a role's instructions, followed by the overlay.
func Instructions(r swarm.Role, o Overlay) (string, error) {
	var text strings.Builder
	err := overlay().Execute(&text, struct {
		Overlay
		Duty string
	}{o, strings.TrimSpace(r.Instructions)})
	return text.String(), err
}
