package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

var compiled = sync.OnceValue(func() map[Format]*jsonschema.Schema {
	all := map[Format]*jsonschema.Schema{}
	for _, f := range []Format{fleetFormat, swarmFormat, repositoryFormat} {
		doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(f.Schema()))
		compiler := jsonschema.NewCompiler()
		if err := errors.Join(err, compiler.AddResource(f.Name, doc)); err != nil {
			panic(err)
		}
		all[f] = compiler.MustCompile(f.Name)
	}
	return all
})

// validate reads YAML as an editor does, and not through the reader.
func validate(f Format, text string) error {
	var doc any
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
		return err
	}
	return compiled()[f].Validate(doc)
}

// saved writes a file, beside the certificate that the examples name.
func saved(t *testing.T, name, text string) string {
	t.Helper()
	_, dir, _ := load(t, text)
	path := filepath.Join(dir, name)
	if err := os.Rename(filepath.Join(dir, "fleet.yaml"), path); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryExampleInTheManualFitsItsSchema(t *testing.T) {
	for example, page := range manualExamples(t) {
		name := "example.yaml"
		if named := regexp.MustCompile(`\A# \S*?(\w+\.yaml)`).FindStringSubmatch(example); named != nil {
			name = named[1]
		}
		if err := validate(FormatOf(saved(t, name, example)), example); err != nil {
			t.Errorf("%s: %v\n%s", page, err, example)
		}
	}
}

func TestBuiltInRuntimesFitTheSchema(t *testing.T) {
	files, _ := filepath.Glob("../runtimes/builtin/*.yaml")
	equal(t, len(files), len(builtIn()))
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err := errors.Join(err, validate(fleetFormat, "runtimes:\n mine:\n  "+strings.ReplaceAll(string(text), "\n", "\n  "))); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestSchemaAgreesWithTheReader(t *testing.T) {
	for f, files := range map[Format]map[string]bool{
		repositoryFormat: {
			"":                                                     true,
			"agents:\nx-gate: &a {any: thing}":                     true,
			"deliver: pull-request":                                true,
			"sandbox: {setup: [a], cpus: 0.5}":                     true,
			"project: {canonicalBranch: 1.10}":                     true,
			"budget: {runTokens: '5_000'}":                         true,
			"[]":                                                   false,
			"agents: {maxConcurent: 2}":                            false,
			"agents: {maxConcurrent: 0}":                           false,
			"agents: {maxConcurrent: 1.5}":                         false,
			"agents: {maxConcurrent: many}":                        false,
			"agents: {turnTimeout: 90}":                            false,
			"agents: {turnTimeout: 2 hours}":                       false,
			"watchdog: {tier0Enabled: maybe}":                      false,
			"merge: {history: octopus}":                            false,
			"sandbox: {memory: lots}":                              false,
			"sandbox: {env: {A: b}}":                               false,
			"project: {qualityGates: [make]}":                      false,
			"roles: {builder: {pushess: true}}":                    false,
			"routing: {mode: best}":                                false,
			"routing: {candidates: [codex]}":                       false,
			"routing: {mode: off, candidates: [{runtime: codex}]}": true,
			"project: {qualityGates: [{name: a, command: true, retries: 0}]}": true,
		},
		swarmFormat: {
			"sandbox: {env: {A: 1}, memory: 2 GB}":                 true,
			"sandbox: {services: [redis]}":                         true,
			"sandbox: {services: {db: {image: a, port: 1}}}":       true,
			"retention: {worktrees: 0}":                            true,
			"retention: {worktrees: 7}":                            false,
			"deliver: mail":                                        false,
			"agents: {questions: ask}":                             false,
			"sandbox: {secrets: {A: hunter2}}":                     false,
			"sandbox: {services: {db: {image: redis, ports: []}}}": false,
			"egress: {allow: example.com}":                         false,
			"limits: {agents: 1}":                                  false,
		},
		fleetFormat: {
			"providers: {openai: {protocols: chat}}":               true,
			"prices: {m: {input: $3, output: 0}}":                  true,
			"providers: {openai: {protocols: [smtp]}}":             false,
			"prices: {m: {input: -1, output: 0}}":                  false,
			"budget: {runUsd: 1}":                                  false,
			"defaults: {network: {}}":                              false,
			"swarms: {a: {repo: /a}}":                              false,
			"swarms: [{id: a, repo: /a, config: {deliver: mail}}]": false,
		},
	} {
		for text, good := range files {
			if err := validate(f, text); (err == nil) != good {
				t.Errorf("the %s schema on %q: %v", f.Name, text, err)
			}
			if _, warnings, err := f.Check(saved(t, "file.yaml", text)); (err == nil && len(warnings) == 0) != good {
				t.Errorf("the %s reader on %q: %v %q", f.Name, text, err, warnings)
			}
		}
	}
}

func TestNoBreakSpaceIsNamed(t *testing.T) {
	_, err := ParseRepository([]byte("agents:\n  turnLimit:\u00a03\n"), testLimit)
	wantError(t, err, swarm.Invalid, "no-break space")
}

// The schema learns nothing of a key whose rule looks at its node by itself.
func TestSchemaKnowsEveryKey(t *testing.T) {
	var walk func(path string, s *schema)
	walk = func(path string, s *schema) {
		if s == nil || s.Description != "" { // it has no effect
			return
		}
		if len(s.Type) < 2 { // null is always one
			t.Errorf("%s has no type: read it with scalar, list, each or keys, and let a map of names take %q", path, anyName)
		}
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			walk(dotted(path, name), s.Properties[name])
		}
		entry, _ := s.AdditionalProperties.(*schema)
		walk(path+".*", entry)
		walk(path+"[]", s.Items)
	}
	walk("", fleetFormat.describe(nil))
}

func TestSettingsNameTheirLayer(t *testing.T) {
	fleet, _ := mustLoad(t, `defaults:
  sandbox: {memory: 8g, env: {A: a, B: b}, secrets: {S: {env: OLD}}}
  models: {scout: haiku}
`)
	repository, repoErr := ParseRepository([]byte(`agents: {maxConcurrent: 99, turnLimit: 7}
sandbox: {memory: 6g, env: {A: ignored}}
merge: {protectedPaths: [Makefile]}
models: {scout: sonnet, builder: }
logging: {verbose: true}
x-anchor: 1
typo: 1
`), testLimit)
	own, ownErr := ParseSwarm(json.RawMessage(`{"models": {"scout": "opus"}, "merge": {"protectedPaths": []},
		"sandbox": {"env": {"B": 2}, "secrets": {"S": {"file": "/new"}}}}`), testLimit)
	equal(t, errors.Join(repoErr, ownErr), nil)

	var set, builtIn []string
	for _, s := range Settings(fleet.Defaults, repository, own) {
		if row := s.Key + "=" + string(s.Value); s.Layer == "built-in" {
			builtIn = append(builtIn, row)
		} else {
			set = append(set, row+" "+string(s.Layer))
		}
	}
	equal(t, set, []string{
		"agents.turnLimit=7 repository", "merge.protectedPaths=[] swarm", `merge.protectedPaths=["Makefile"] repository`,
		`models.scout="opus" swarm`, `sandbox.env.A="a" defaults`, "sandbox.env.B=2 swarm", `sandbox.memory="6g" repository`,
		`sandbox.secrets.S={"file":"/new"} swarm`,
	})
	for _, row := range []string{"agents.maxConcurrent=25", "budget.runUsd=25", `deliver="merge"`, `sandbox.cacheSize="2GiB"`, "watchdog.staleThresholdMs=300000"} {
		if !slices.Contains(builtIn, row) {
			t.Errorf("%s is not in %q", row, builtIn)
		}
	}
}
