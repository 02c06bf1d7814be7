package config

import (
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// defaultMemory and defaultCPUs fit an agent CLI beside a compiler.
	defaultMemory Size = 4 << 30
	defaultCPUs        = 2
	// defaultSetupTimeout fits a large project's dependencies with nothing cached.
	defaultSetupTimeout = swarm.Duration(15 * time.Minute)
	// defaultCacheSize fits the modules and build cache of a large Go project.
	// Every sandbox gets a copy.
	defaultCacheSize Size = 2 << 30
	// defaultSpares are for a run's agent and its gates.
	defaultSpares = 2
)

// Sandbox is what a swarm's agents and gates run in.
type Sandbox struct {
	Image   string // "" is the default agent image
	Memory  Size
	CPUs    float64
	Env     map[string]string
	Secrets map[string]Secret // by the variable that holds it in the sandbox

	Setup        string         // a script for sh, or ""
	SetupTimeout swarm.Duration // for the services to get ready, and then for Setup
	Services     []Service
	CacheSize    Size // 0 for no cache
	Spares       int

	Placement sandbox.Placement // on Kubernetes
}

func defaultSandbox() Sandbox {
	return Sandbox{
		Memory: defaultMemory, CPUs: defaultCPUs, Env: map[string]string{}, Secrets: map[string]Secret{},
		SetupTimeout: defaultSetupTimeout, CacheSize: defaultCacheSize, Spares: defaultSpares,
		Placement: sandbox.Placement{NodeSelector: map[string]string{}},
	}
}

func (s *Sandbox) key() key {
	return section(keys{
		"image":        set(repoLevel, &s.Image, optional(image)),
		"memory":       limit(&s.Memory, memory),
		"cpus":         limit(&s.CPUs, cpus),
		"env":          {lowest: swarmLevel, read: each(variable(s.Env))},
		"secrets":      {lowest: swarmLevel, read: each(secretVariable(s.Secrets))},
		"setup":        {lowest: repoLevel, read: s.readSetup},
		"setupTimeout": limit(&s.SetupTimeout, duration),
		"cacheSize":    limit(&s.CacheSize, cacheSize),
		"spares":       limit(&s.Spares, orZero(count)),
		"kubernetes":   placementKey(&s.Placement),
		// A service starts as root and has memory of its own, which is more than a sandbox may.
		"services": {lowest: swarmLevel, read: s.readServices},
	})
}

// readSetup takes a script, or a list of its lines.
func (s *Sandbox) readSetup(r reader, n *node) (err error) {
	lines := make([]string, 1)
	if n.kind == listKind {
		err = list(&lines, textItem)(r, n)
	} else {
		lines[0], err = textItem(r, n)
	}
	s.Setup = strings.TrimSpace(strings.Join(lines, "\n"))
	return err
}

func textItem(_ reader, n *node) (string, error) { return scalar(n, text) }

func cacheSize(s string) (Size, error) {
	if s == "0" {
		return 0, nil
	}
	n, err := size(s)
	return Size(n), err
}

// variable reads one entry of sandbox.env.
func variable(env map[string]string) rule {
	return func(_ reader, n *node) (err error) {
		if err := checkVariable(n); err != nil {
			return err
		}
		env[n.name], err = scalar(n, text)
		return err
	}
}

// secretVariable reads one entry of sandbox.secrets.
func secretVariable(secrets map[string]Secret) rule {
	return func(r reader, n *node) (err error) {
		if err := checkVariable(n); err != nil {
			return err
		}
		secrets[n.name], err = readSecret(r, n)
		return err
	}
}

func checkVariable(n *node) error {
	if !validEnvName().MatchString(n.name) {
		return n.wrong(errEnvName)
	}
	if strings.HasPrefix(n.name, "OVERSTORY_") {
		return n.wrong(invalid("names that start with OVERSTORY_ are the fleet's own", "choose another"))
	}
	return nil
}
