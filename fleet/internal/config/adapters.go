package config

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/overstory-swarm/overstory/fleet/internal/runtimes"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Runtimes are the agent CLIs of a fleet. The zero value has the built-in ones.
type Runtimes struct {
	own map[string]runtimes.Adapter // what the operator has added or changed
}

// builtIn panics at a mistake in ov's own files, which any test then shows.
var builtIn = sync.OnceValue(func() map[string]runtimes.Adapter {
	adapters := map[string]runtimes.Adapter{}
	files, _ := fs.Glob(runtimes.BuiltIn, "builtin/*.yaml") // the pattern is well formed
	for _, file := range files {
		a, err := readBuiltIn(file)
		if err != nil {
			panic(err)
		}
		adapters[a.Name] = a
	}
	return adapters
})

func readBuiltIn(file string) (runtimes.Adapter, error) {
	a := runtimes.Adapter{Name: strings.TrimSuffix(path.Base(file), ".yaml"), Origin: swarm.OriginDocs}
	data, err := runtimes.BuiltIn.ReadFile(file)
	if err != nil {
		return a, err
	}
	root, err := parseYAML(file, data, int64(maxFleetFile))
	if err != nil {
		return a, err
	}
	r := reader{level: fleetLevel, report: new(report)}
	if err := readAdapter(r, root, &a); err != nil {
		return a, err
	}
	if a.Version != "" {
		a.Origin = swarm.OriginRun
	}
	if warnings := r.lines(); len(warnings) > 0 {
		return a, fmt.Errorf("%s", warnings[0])
	}
	return a, nil
}

// All returns the runtimes, sorted by name.
func (rs Runtimes) All() []runtimes.Adapter {
	all := maps.Clone(builtIn())
	maps.Copy(all, rs.own)
	return slices.SortedFunc(maps.Values(all), func(a, b runtimes.Adapter) int { return strings.Compare(a.Name, b.Name) })
}

// Lookup returns the runtime of that name.
func (rs Runtimes) Lookup(name string) (runtimes.Adapter, error) {
	if a, ok := rs.own[name]; ok {
		return a, nil
	}
	if a, ok := builtIn()[name]; ok {
		return a, nil
	}
	var names []string
	for _, a := range rs.All() {
		names = append(names, a.Name)
	}
	return runtimes.Adapter{}, swarm.Errorf(swarm.Invalid, "%.40q is not a runtime", name).
		WithHint("use one of %s, or add it to runtimes in fleet.yaml", strings.Join(names, ", "))
}

// key reads runtimes in fleet.yaml. An entry with a built-in's name changes that one.
func (rs *Runtimes) key() key {
	return key{read: each(func(r reader, n *node) error {
		if _, err := runtime(n.name); err != nil {
			return n.wrong(err)
		}
		usual := builtIn()[n.name]
		a := usual
		a.Name, a.Origin, a.Version = n.name, swarm.OriginOperator, ""
		err := readAdapter(r, n, &a)
		if err == nil && len(usual.Command) > 0 && a.Command[0] != usual.Command[0] && slices.Equal(a.VersionCommand, usual.VersionCommand) {
			a.VersionCommand = nil // that is another program's
		}
		put(&rs.own, n.name, a)
		return err
	})}
}

func readAdapter(r reader, n *node, a *runtimes.Adapter) error {
	a.Env, a.Files, a.Tools = maps.Clone(a.Env), maps.Clone(a.Files), maps.Clone(a.Tools)
	err := keys{
		"version":        set(fleetLevel, &a.Version, label),
		"versionCommand": {read: texts(&a.VersionCommand)},
		"called":         set(fleetLevel, &a.Called, label),
		"protocols":      {read: texts(&a.Protocols)},
		"provider":       set(fleetLevel, &a.Provider, label),
		"model":          set(fleetLevel, &a.Model, optional(model)),
		"unmetered":      set(fleetLevel, &a.Unmetered, trueOrFalse),
		"fixedModel":     set(fleetLevel, &a.FixedModel, trueOrFalse),
		"command":        {read: texts(&a.Command)},
		"start":          {read: texts(&a.Start)},
		"resume":         {read: texts(&a.Resume)},
		"stdin":          set(fleetLevel, &a.Stdin, text),
		"env":            {read: textsByName(&a.Env)},
		"files":          {read: textsByName(&a.Files)},
		"ignore":         {read: texts(&a.Ignore)},
		"namesSession":   set(fleetLevel, &a.NamesSession, trueOrFalse),
		"mcp":            set(fleetLevel, &a.MCP, trueOrFalse),
		"skills":         set(fleetLevel, &a.Skills, trueOrFalse),
		"tools": {read: each(func(r reader, n *node) error {
			var names []string
			err := texts(&names)(r, n)
			put(&a.Tools, n.name, names)
			return err
		})},
		"instructions": {read: list(&a.Instructions, readInstructionSource)},
		"reader":       set(fleetLevel, &a.Reader, label),
		"output":       {read: list(&a.Output, readOutputRule)},
	}.read(r, n)
	if err != nil {
		return err
	}
	if err := a.Check(); err != nil {
		return n.wrong(err)
	}
	return nil
}

func readInstructionSource(r reader, n *node) (s runtimes.Source, err error) {
	if err := (keys{
		"files":    {read: texts(&s.Files)},
		"fallback": set(fleetLevel, &s.Fallback, trueOrFalse),
		"nested":   set(fleetLevel, &s.Nested, trueOrFalse),
		"imports":  set(fleetLevel, &s.Imports, trueOrFalse),
	}).read(r, n); err != nil {
		return s, err
	}
	if err := s.Check(); err != nil {
		return s, n.wrong(err)
	}
	return s, nil
}

func readOutputRule(r reader, n *node) (rule runtimes.Rule, err error) {
	ks := keys{"when": {read: textsByName(&rule.When)}, "done": set(fleetLevel, &rule.Done, trueOrFalse)}
	for name, into := range map[string]*string{
		"match": &rule.Match, "session": &rule.Session, "said": &rule.Said, "saying": &rule.Saying,
		"tool": &rule.Tool, "input": &rule.Input, "ran": &rule.Ran, "edited": &rule.Edited,
		"output": &rule.Output, "error": &rule.Error, "failed": &rule.Failed,
	} {
		ks[name] = set(fleetLevel, into, text)
	}
	err = ks.read(r, n)
	return rule, err
}

func texts(into *[]string) rule {
	return list(into, func(_ reader, n *node) (string, error) { return scalar(n, text) })
}

func textsByName(into *map[string]string) rule {
	return each(func(_ reader, n *node) error {
		value, err := scalar(n, text)
		put(into, n.name, value)
		return err
	})
}

// put sets an entry of a map that may not have been made yet.
func put[T any](into *map[string]T, name string, value T) {
	if *into == nil {
		*into = map[string]T{}
	}
	(*into)[name] = value
}
