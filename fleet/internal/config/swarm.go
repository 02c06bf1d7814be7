// Package config reads the three layers of configuration: the operator's
// fleet.yaml, a swarm's own layer from the API, and the repository's file.
//
// YAML and JSON are both parsed into a tree of nodes. A reader walks that tree
// beside a table of keys, which says for each key who may set it, how its value
// is checked and where the value goes.
package config

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/overstory-swarm/overstory/fleet/internal/expertise"
	"github.com/overstory-swarm/overstory/fleet/internal/role"
	"github.com/overstory-swarm/overstory/fleet/internal/schedule"
	"github.com/overstory-swarm/overstory/fleet/internal/tracker"
	"github.com/overstory-swarm/overstory/fleet/internal/watchdog"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// RepositoryFile is where a repository keeps its layer.
const RepositoryFile = ".overstory/config.yaml"

// A Swarm is the configuration in force for one swarm.
type Swarm struct {
	Project struct {
		CanonicalBranch string // "" is the remote's default
		QualityGates    []swarm.Gate
		DefaultProfile  string // a canopy prompt
	}
	Agents       Agents
	Roles        role.Set
	Watchdog     watchdog.Settings
	Retention    Retention
	Expertise    expertise.Settings
	ExitTriggers struct{ AllAgentsDone, TaskTrackerEmpty, OnShutdownSignal bool }
	Reach        []string // the swarms whose coordinators its orchestrator may mail
	Forge        Forge
	Merge        Merge
	Runtime      Runtime
	Models       map[string]string // role to model
	Routing      Routing
	Deliver      swarm.Deliver
	Sandbox      Sandbox
	Egress       Egress
	Webhooks     []Webhook
	Schedules    []schedule.Schedule
	Tracker      tracker.Settings
	Budget       Budget
	Accounts     []string // the providers that it may use; nil for all
	Git          struct {
		TokenEnv       string
		SSHKeyFile     string // absolute
		KnownHostsFile string // absolute

		Name, Email    string // of the fleet's commits
		SigningKeyFile string // absolute
	}

	mentioned map[string]*node // the roles that keys name, which a later layer may yet define
}

func defaultSwarm() *Swarm {
	var s Swarm
	s.Agents = defaultAgents()
	s.Roles = role.BuiltIn()
	s.Watchdog = watchdog.Defaults()
	s.Retention = defaultRetention()
	s.Expertise = expertise.Defaults()
	s.Forge = defaultForge()
	s.Tracker = defaultTracker()
	s.Merge = defaultMerge()
	s.Runtime = defaultRuntime()
	s.Models = map[string]string{}
	s.Routing.Mode = RoutingSuggest
	s.Deliver = swarm.DeliverMerge
	s.Sandbox = defaultSandbox()
	s.Budget = defaultBudget()
	return &s
}

// A Layer is one source of a swarm's configuration, parsed and checked. It
// never changes, so goroutines may share it. The zero value is empty.
type Layer struct {
	level level
	root  *node
	roles role.Set // the plugins'
}

// ParseSwarm parses the layer that a swarm is given through the API.
func ParseSwarm(config json.RawMessage, limit int64) (Layer, error) {
	return parseLayer(parseJSON, "the swarm's config", swarmLevel, config, limit)
}

// ParseRepository parses the contents of RepositoryFile.
func ParseRepository(data []byte, limit int64) (Layer, error) {
	return parseLayer(parseYAML, RepositoryFile, repoLevel, data, limit)
}

func parseLayer(parse parser, source string, level level, data []byte, limit int64) (Layer, error) {
	if err := checkSize(source, data, limit); err != nil {
		return Layer{}, err
	}
	root, err := parse(source, data, limit)
	if err != nil {
		return Layer{}, err
	}
	layer := Layer{level: level, root: root}
	if err := layer.apply(defaultSwarm(), new(report)); err != nil {
		return Layer{}, err
	}
	return layer, nil
}

func checkSize(what string, data []byte, limit int64) error {
	if int64(len(data)) <= limit {
		return nil
	}
	return swarm.Errorf(swarm.TooLarge, "%s is past the limit of %d bytes", what, limit).
		WithHint("shorten it, or raise limits.configFile in fleet.yaml")
}

// apply writes what the layer sets over s.
func (l Layer) apply(s *Swarm, report *report) error {
	return reader{level: l.level, report: report}.document(s.keys(), l.root)
}

// Resolve lays the repository's layer over the defaults, and the swarm's own
// over both. It also returns what it ignored in each, and why.
func Resolve(defaults, repository, own Layer) (Swarm, []string) {
	return lay(defaults, repository, own, nil)
}

// lay is Resolve, and fills fates unless that is nil.
func lay(defaults, repository, own Layer, fates map[*node]fate) (Swarm, []string) {
	s := defaultSwarm()
	maps.Copy(s.Roles, defaults.roles)
	apply := func(l Layer) []string {
		report := report{fates: fates}
		_ = l.apply(s, &report) // it was checked when it was parsed
		return report.lines()
	}
	// The swarm's layer goes on twice: first so that the repository's limits
	// are judged against it, and last so that it wins.
	ofDefaults := apply(defaults)
	apply(own)
	ofRepository := apply(repository)
	ofOwn := apply(own)
	return *s, slices.Concat(ofDefaults, ofRepository, ofOwn, s.unknownRoles())
}
