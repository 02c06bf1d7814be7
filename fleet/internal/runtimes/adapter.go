package runtimes

import (
	"cmp"
	"embed"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// BuiltIn holds builtin/NAME.yaml for each runtime that needs no setting up,
// in the form of an entry of runtimes in fleet.yaml.
//
//go:embed builtin
var BuiltIn embed.FS

// An Adapter says how to run an agent CLI and how to read what it prints.
// docs/runtimes.md describes each field, and what its templates are given.
type Adapter struct {
	Name    string       `json:"name"`
	Called  string       `json:"called,omitempty"` // in a failure, if not by Name
	Origin  swarm.Origin `json:"origin"`
	Version string       `json:"version,omitempty"`
	// VersionCommand prints the version that is really there, for a run's audit record.
	VersionCommand []string `json:"versionCommand,omitempty"`

	// With no Protocols it is Unmetered, or else takes no model.
	Protocols  []string `json:"protocols,omitempty"`
	Provider   string   `json:"provider,omitempty"` // of a model whose name does not tell
	Model      string   `json:"model,omitempty"`    // "" leaves the choice to the CLI
	Unmetered  bool     `json:"unmetered,omitempty"`
	FixedModel bool     `json:"fixedModel,omitempty"` // the CLI cannot be told its model

	// Templates. Each makes one value, and an empty argument is left out.
	Command []string          `json:"command"`
	Start   []string          `json:"start,omitempty"`  // follows Command in a new session
	Resume  []string          `json:"resume,omitempty"` // follows it in an old one; if empty, the CLI keeps none
	Stdin   string            `json:"stdin,omitempty"`  // by default the message
	Env     map[string]string `json:"env,omitempty"`
	Files   map[string]string `json:"files,omitempty"` // by path in the agent's home

	Ignore       []string            `json:"ignore,omitempty"`       // gitignore patterns for what it writes in the worktree
	NamesSession bool                `json:"namesSession,omitempty"` // Start tells the CLI its session's id
	MCP          bool                `json:"mcp,omitempty"`          // the templates honour MCP servers
	Skills       bool                `json:"skills,omitempty"`       // the CLI finds the project's skills and the plugins' by itself
	Tools        map[string][]string `json:"tools,omitempty"`        // the CLI's names for read, edit and shell; if any, they honour allowed tools

	Instructions []Source `json:"instructions,omitempty"` // what it reads of a project's, when it is started like this

	Reader string `json:"reader,omitempty"` // by default rules if there are any, or else text
	Output []Rule `json:"output,omitempty"`
}

// protocols are those of the gateway.
var protocols = []string{"anthropic", "responses", "chat", "gemini"}

// Describe returns the API's view of a.
func (a Adapter) Describe() swarm.Runtime {
	return swarm.Runtime{
		Name: a.Name, Origin: a.Origin, Version: a.Version, Protocols: append([]string{}, a.Protocols...),
		Model: a.Model, Unmetered: a.Unmetered, MCPServers: a.MCP, AllowedTools: len(a.Tools) > 0,
	}
}

// Check finds the mistakes in a that would otherwise show only in a sandbox.
func (a Adapter) Check() error {
	invalid := func(format string, args ...any) *swarm.Error { return swarm.Errorf(swarm.Invalid, format, args...) }
	switch {
	case len(a.Command) == 0:
		return invalid("it has no command").WithHint("write it like command: [my-agent, --json]")
	case a.Unmetered && len(a.Protocols) > 0:
		return invalid("it is unmetered, yet speaks to the gateway").WithHint("keep one of unmetered and protocols")
	case len(a.Protocols) > 0 && a.Provider == "":
		return invalid("it has protocols and no provider").WithHint("name the provider of its usual models")
	}
	for _, name := range a.Protocols {
		if !slices.Contains(protocols, name) {
			return invalid("%.40q is not a protocol", name).WithHint("choose from %s", strings.Join(protocols, ", "))
		}
	}
	for path := range a.Files {
		if !filepath.IsLocal(path) {
			return invalid("the file %.80q is outside the agent's home", path).WithHint("write it like .my-agent/config.json")
		}
	}
	if _, err := a.newReader(Turn{}, nil); err != nil {
		return invalid("%v", err).WithHint("see the section on output in docs/runtimes.md")
	}
	// Two turns, so that both sides of the usual conditions are tried.
	full := Turn{Session: "s", Choice: Choice{Model: "m"}, Options: swarm.RuntimeOptions{
		AllowedTools: []string{"read"}, MCPServers: map[string]swarm.MCPServer{"a": {Command: "a"}, "b": {URL: "b"}},
	}}
	_, bareErr := a.render(a.facts(Turn{}))
	_, fullErr := a.render(a.facts(full))
	if err := cmp.Or(bareErr, fullErr); err != nil {
		return invalid("%v", err).WithHint("see the section on templates in docs/runtimes.md")
	}
	return nil
}

// errNoProgram is for a command whose templates all came out empty.
var errNoProgram = errors.New("its command is empty")
