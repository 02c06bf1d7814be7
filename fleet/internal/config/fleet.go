package config

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/slots"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// defaultMaxAgents lets two swarms work at their default limit.
	defaultMaxAgents = 2 * defaultMaxConcurrent
	// defaultMaxSpares lets eight swarms have theirs, which take about 10 MB of memory each.
	defaultMaxSpares = 8 * defaultSpares
	// maxFleetFile holds thousands of swarms. The file cannot set its own limit.
	maxFleetFile Size = 4 << 20
)

// A Fleet is what the operator set in fleet.yaml.
type Fleet struct {
	Network   Network
	NATS      NATS
	Providers map[string]Provider
	Prices    Prices // over the gateway's own table
	Gateway   Gateway
	Runtimes  Runtimes
	Budget    FleetBudget
	Limits    swarm.Limits
	MaxAgents int // working agents in the whole fleet
	MaxSpares int
	FreeDisk  int64 // the bytes below which it refuses new work; 0 goes by the size of the disk
	Host      slots.Bounds
	Floods    Floods
	OIDC      []Trust
	Telegram  Telegram
	Defaults  Layer
	Swarms    []swarm.Request
	Warnings  []string
	Outline   swarm.Outline
}

// LoadFleet reads fleet.yaml, or returns the defaults if path is "". Paths in
// the result are absolute.
func LoadFleet(path string) (Fleet, error) { return loadFleet(path, func(*reader) {}) }

func loadFleet(path string, adjust func(*reader)) (Fleet, error) {
	f := Fleet{
		Providers: builtInProviders(),
		Gateway:   Gateway{defaultRequestsPerMinute, defaultProviderWait},
		Host:      slots.DefaultBounds(),
		Floods:    defaultFloods(),
		Limits:    swarm.DefaultLimits(),
		MaxAgents: defaultMaxAgents,
		MaxSpares: defaultMaxSpares,
	}
	if path == "" {
		return f, nil
	}
	r, root, err := openFile(path)
	if err != nil {
		return Fleet{}, err
	}
	adjust(&r)
	if err := r.document(f.keys(), root); err != nil {
		return Fleet{}, err
	}
	for _, s := range f.Swarms { // only now, since limits may follow swarms
		if err := checkSize(path+": the config of the swarm "+s.ID, s.Config, f.Limits.ConfigFile); err != nil {
			return Fleet{}, err
		}
	}
	f.Warnings, f.Outline = r.lines(), f.outline(r.dir, root)
	return f, nil
}

// LoadSwarm checks a swarm's own layer in a YAML file, and returns it as the
// JSON that the API takes.
func LoadSwarm(path string) (json.RawMessage, error) {
	r, root, err := openFile(path)
	if err != nil || root == nil {
		return nil, err
	}
	if err := checkLayer(r, root); err != nil {
		return nil, err
	}
	return json.Marshal(root)
}

// openFile parses one of the operator's files, whose paths are relative to it.
func openFile(path string) (reader, *node, error) {
	data, err := ReadFile(path)
	if err != nil {
		return reader{}, nil, err
	}
	root, err := parseYAML(path, data, int64(maxFleetFile))
	if err != nil {
		return reader{}, nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	return reader{level: fleetLevel, dir: dir, report: new(report)}, root, err
}

// ReadFile reads as much of a file as may be a configuration, and a byte more.
func ReadFile(path string) ([]byte, error) {
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, int64(maxFleetFile)+1))
	}
	if err != nil {
		return nil, swarm.Errorf(swarm.Invalid, "cannot read the configuration: %v", err).
			WithHint("give --config, or the command, the path of a YAML file")
	}
	if Size(len(data)) > maxFleetFile {
		return nil, swarm.Errorf(swarm.TooLarge, "%s is past the limit of %v", path, maxFleetFile).
			WithHint("shorten it, and add swarms through the API")
	}
	return data, nil
}

// keys is every key of fleet.yaml, bound to the fields of f.
func (f *Fleet) keys() keys {
	return keys{
		"network": section(keys{
			"proxy":   set(fleetLevel, &f.Network.Proxy, optional(proxyURL)),
			"noProxy": {read: f.Network.readNoProxy},
			"caFile":  {read: f.Network.readCAFile},
		}),
		"nats":      f.NATS.key(),
		"providers": {vital: true, read: each(f.readProvider)},
		"prices":    f.Prices.key(),
		"runtimes":  f.Runtimes.key(),
		"budget":    f.Budget.key(),
		"limits": section(keys{
			"agents":         set(fleetLevel, &f.MaxAgents, count),
			"spares":         set(fleetLevel, &f.MaxSpares, orZero(count)),
			"freeDisk":       set(fleetLevel, &f.FreeDisk, size),
			"prompt":         set(fleetLevel, &f.Limits.Prompt, size),
			"mailBody":       set(fleetLevel, &f.Limits.MailBody, size),
			"configFile":     set(fleetLevel, &f.Limits.ConfigFile, size),
			"requestBody":    set(fleetLevel, &f.Limits.RequestBody, size),
			"modelRequest":   set(fleetLevel, &f.Limits.ModelRequest, size),
			"push":           set(fleetLevel, &f.Limits.Push, size),
			"outputLine":     set(fleetLevel, &f.Limits.OutputLine, size),
			"page":           set(fleetLevel, &f.Limits.Page, count),
			"fanOut":         set(fleetLevel, &f.Limits.FanOut, count),
			"callsPerMinute": set(fleetLevel, &f.Limits.CallsPerMinute, count),

			"requestsPerMinute": set(fleetLevel, &f.Gateway.RequestsPerMinute, count),
			"providerWait":      set(fleetLevel, &f.Gateway.ProviderWait, duration),

			"freeMemory":    set(fleetLevel, &f.Host.FreeMemory, orZero(size)),
			"agentMemory":   set(fleetLevel, &f.Host.AgentMemory, orZero(size)),
			"cpuPressure":   set(fleetLevel, &f.Host.CPUPressure, orZero(percentage)),
			"outputPerHour": set(fleetLevel, &f.Floods.OutputPerHour, orZero(size)),
			"mailPerHour":   set(fleetLevel, &f.Floods.MailPerHour, orZero(count)),
			"workspace":     set(fleetLevel, &f.Floods.Workspace, orZero(size)),
		}),
		"defaults": {vital: true, read: f.readDefaults, under: defaultSwarm().keys()},
		"oidc":     {vital: true, read: list(&f.OIDC, readTrust)},
		"telegram": {vital: true, read: f.Telegram.read},
		"swarms":   {read: list(&f.Swarms, f.readSwarm)},
	}
}

// checkLayer checks a layer that is written in fleet.yaml.
func checkLayer(r reader, n *node) error {
	r.level = swarmLevel
	return r.document(defaultSwarm().keys(), n)
}

func (f *Fleet) readDefaults(r reader, n *node) error {
	f.Defaults = Layer{level: swarmLevel, root: n}
	return checkLayer(r, n)
}

// remote is git's own test for a URL: a colon before any slash.
var remote = lazyre.New(`^[^/]*:`)

func (f *Fleet) readSwarm(r reader, n *node) (s swarm.Request, err error) {
	err = keys{
		"id": set(fleetLevel, &s.ID, f.newID),
		"repo": {read: func(r reader, n *node) (err error) {
			if !remote().MatchString(n.text) {
				return file(&s.Repo)(r, n)
			}
			s.Repo, err = scalar(n, label)
			return err
		}},
		"config": {vital: true, read: func(r reader, n *node) (err error) {
			if err = checkLayer(r, n); err == nil {
				s.Config, err = json.Marshal(n)
			}
			return err
		}},
	}.read(r, n)
	if err == nil && (s.ID == "" || s.Repo == "") {
		err = n.wrong(invalid("a swarm needs an id and a repo", "write it like {id: shop, repo: https://example.com/shop.git}"))
	}
	return s, err
}

// newID ignores case, as some file systems do.
func (f *Fleet) newID(id string) (string, error) {
	for _, other := range f.Swarms {
		if strings.EqualFold(other.ID, id) {
			return "", swarm.Errorf(swarm.Invalid, "an earlier swarm has the id %q", other.ID).WithHint("give each its own")
		}
	}
	return id, swarm.CheckName("swarm id", id)
}
