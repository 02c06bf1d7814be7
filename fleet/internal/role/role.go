// Package role holds the built-in roles, and writes what an agent is told.
package role

import (
	"embed"
	"maps"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

//go:embed builtin/*.md
var texts embed.FS

var rights = map[string]swarm.Rights{
	swarm.RoleOrchestrator: {Standing: true},
	swarm.RoleCoordinator:  {Standing: true, Starts: []string{swarm.RoleLead, swarm.RoleBuilder, swarm.RoleScout}},
	swarm.RoleLead:         {Merges: true, Starts: []string{swarm.RoleScout, swarm.RoleBuilder, swarm.RoleReviewer, swarm.RoleMerger}},
	swarm.RoleScout:        {},
	swarm.RoleBuilder:      {Pushes: true},
	swarm.RoleReviewer:     {},
	swarm.RoleMerger:       {Pushes: true},
	swarm.RoleMonitor:      {Standing: true, Watches: true},
	swarm.RoleChat:         {Standing: true, Starts: []string{swarm.RoleLead, swarm.RoleBuilder, swarm.RoleScout}},
	swarm.RoleTriage:       {},
}

// A Set is a swarm's roles, by name.
type Set map[string]swarm.Role

// BuiltIn returns the roles that every swarm starts with.
func BuiltIn() Set {
	set := Set{}
	for name, may := range rights {
		text, _ := texts.ReadFile("builtin/" + name + ".md") // a test holds that each has one
		set[name] = swarm.Role{Name: name, Instructions: string(text), Rights: may}
	}
	return set
}

// Names returns the names of the roles that can be asked for, sorted.
func (s Set) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(name string) bool { return name == swarm.RoleTriage })
}

// Lookup returns a role that can be asked for.
func (s Set) Lookup(name string) (swarm.Role, error) {
	r, ok := s[swarm.RoleName(name)]
	if !ok || r.Name == swarm.RoleTriage {
		return r, swarm.Errorf(swarm.Invalid, "there is no role %.80q", name).
			WithHint("use %s, or add it under roles in the configuration", strings.Join(s.Names(), ", "))
	}
	return r, nil
}
