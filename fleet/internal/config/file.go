package config

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Format is a kind of configuration file: fleet, swarm or repository.
type Format struct {
	Name  string
	title string
	level level
}

var (
	fleetFormat      = Format{"fleet", "fleet.yaml", fleetLevel}
	swarmFormat      = Format{"swarm", "A swarm's own config", swarmLevel}
	repositoryFormat = Format{"repository", RepositoryFile, repoLevel}
)

// FormatNamed returns the format of that name.
func FormatNamed(name string) (Format, error) {
	for _, f := range []Format{fleetFormat, swarmFormat, repositoryFormat} {
		if f.Name == name {
			return f, nil
		}
	}
	return Format{}, swarm.Errorf(swarm.Invalid, "%.40q is not a kind of configuration", name).WithHint("use fleet, swarm or repository")
}

// FormatOf tells a file's format by its name, or else by its keys.
func FormatOf(path string) Format {
	switch name := strings.ToLower(filepath.Base(path)); {
	case strings.Contains(name, "fleet"):
		return fleetFormat
	case name == filepath.Base(RepositoryFile):
		return repositoryFormat
	}
	_, root, _ := openFile(path) // Check says why it cannot be read
	ofFleet, ofSwarm := fleetFormat.keys(), swarmFormat.keys()
	if root != nil && slices.ContainsFunc(root.children, func(n *node) bool {
		_, known := ofFleet[n.name]
		k := ofSwarm[n.name]
		return known && (k.lowest == fleetLevel || k.inert)
	}) {
		return fleetFormat
	}
	return swarmFormat
}

// keys returns the format's keys, bound to the fields of a new value.
func (f Format) keys() keys {
	if f.level == fleetLevel {
		fleet, _ := LoadFleet("") // the defaults cannot be wrong
		return fleet.keys()
	}
	return defaultSwarm().keys()
}

// Check reads a file as a fleet would, but no other layer, and no file that it names.
// It returns what a layer's file sets, and what it ignored in any.
func (f Format) Check(path string) (settings []swarm.Setting, warnings []string, err error) {
	if f.level == fleetLevel {
		warnings, err = checkFleet(path)
		return nil, warnings, err
	}
	layer, err := f.loadLayer(path)
	if err != nil {
		return nil, nil, err
	}
	t := tracer{fates: map[*node]fate{}}
	_, warnings = lay(Layer{}, layer, Layer{}, t.fates)
	t.layer(swarm.Layer(f.Name), "", layer.root)
	return t.settings(), warnings, nil
}

func (f Format) loadLayer(path string) (Layer, error) {
	if f.level == swarmLevel {
		r, root, err := openFile(path)
		if err != nil {
			return Layer{}, err
		}
		return Layer{level: swarmLevel, root: root}, checkLayer(r, root)
	}
	data, err := ReadFile(path)
	if err != nil {
		return Layer{}, err
	}
	return parseLayer(parseYAML, path, repoLevel, data, swarm.DefaultLimits().ConfigFile)
}

func checkFleet(path string) (warnings []string, err error) {
	fleet, err := LoadFleetFor(path, "")
	for _, declared := range fleet.Swarms {
		if err := repo.CheckURL(declared.Repo); err != nil {
			return nil, fmt.Errorf("%s: the swarm %s: %w", path, declared.ID, err)
		}
	}
	return fleet.Warnings, err
}

// Untouched reports whether a provider is built in, and fleet.yaml has left it as it was.
func (f Fleet) Untouched(provider string) bool {
	return reflect.DeepEqual(f.Providers[provider], builtInProviders()[provider])
}
