package config

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

var testLimit = swarm.DefaultLimits().ConfigFile

// resolve takes the text of fleet.yaml, the repository's file and the swarm's JSON.
func resolve(t *testing.T, fleet, repository, own string) (Swarm, []string) {
	t.Helper()
	f, _ := mustLoad(t, fleet)
	repo, err := ParseRepository([]byte(repository), testLimit)
	if err != nil {
		t.Fatal(err)
	}
	layer, err := ParseSwarm([]byte(own), testLimit)
	if err != nil {
		t.Fatal(err)
	}
	return Resolve(f.Defaults, repo, layer)
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// wantWarnings checks that there is one warning for each part, which holds it.
func wantWarnings(t *testing.T, got []string, parts ...string) {
	t.Helper()
	if len(got) != len(parts) {
		t.Fatalf("got %d warnings, want %d:\n%s", len(got), len(parts), strings.Join(got, "\n"))
	}
	for i, part := range parts {
		if !strings.Contains(got[i], part) {
			t.Errorf("the warning\n%s\nlacks\n%s", got[i], part)
		}
	}
}

func wantError(t *testing.T, err error, code swarm.Code, part string) {
	t.Helper()
	if swarm.CodeOf(err) != code || !strings.Contains(err.Error(), part) {
		t.Errorf("got %s: %v\nwant %s with: %s", swarm.CodeOf(err), err, code, part)
	}
}

func TestEmptyLayersGiveTheDefaults(t *testing.T) {
	want, warnings := Resolve(Layer{}, Layer{}, Layer{})
	wantWarnings(t, warnings)
	equal(t, fmt.Sprint(want.Project, want.Agents, want.Merge.GateTimeout, want.Models, want.Git), "{ [] } {25 {2 5 0} 0s 2h0m0s 100 2m0s 5m0s wait 0s} 30m0s map[] {     }")
	equal(t, fmt.Sprintln(want.Runtime.Default, want.Deliver, want.Sandbox.Memory, want.Sandbox.CPUs), "claude merge 4GiB 2\n")

	for file, own := range map[string]string{
		"":            "",
		"# nothing\n": "null",
		"---\n":       "{}",
		"models:\nagents:\n  maxConcurrent:\nbudget:\n  runUsd: ~\n": `{"deliver": null, "sandbox": {"env": {"A": null}, "services": []}}`,
	} {
		got, warnings := resolve(t, "defaults:", file, own)
		equal(t, got, want)
		wantWarnings(t, warnings)
	}
}

func TestLayersMerge(t *testing.T) {
	got, warnings := resolve(t, `
defaults:
  project: {canonicalBranch: trunk, qualityGates: [{name: a, command: a}, {name: b, command: b}]}
  models: {builder: default, scout: default, reviewer: default}
  sandbox: {image: base, env: {A: default, B: default}}
`, `
project: {qualityGates: [{name: c, command: c}]}
models: {builder: repo, scout: repo}
runtime: {default: shell, capabilities: {scout: claude}}
`, `{"models": {"builder": "own"}, "deliver": "none", "sandbox": {"image": "", "env": {"B": "\ud83d\ude00", "N": 1.10}}}`)

	want := defaultSwarm()
	want.Project.CanonicalBranch = "trunk"
	want.Project.QualityGates = []swarm.Gate{{Name: "c", Command: "c"}}
	want.Models = map[string]string{"builder": "own", "scout": "repo", "reviewer": "default"}
	want.Runtime.Default, want.Runtime.Capabilities["scout"] = "shell", "claude"
	want.Deliver = swarm.DeliverNone
	want.Sandbox.Env = map[string]string{"A": "default", "B": "😀", "N": "1.10"}
	equal(t, got, *want)
	wantWarnings(t, warnings)

	got, _ = resolve(t, "", "project: {qualityGates: [{name: c, command: c}]}", `{"project": {"qualityGates": []}}`)
	equal(t, got.Project.QualityGates, nil)
}

func TestRepositoryCannotWiden(t *testing.T) {
	got, warnings := resolve(t, "", `agents: {maxConcurrent: 26, turnTimeout: 3h}
merge: {gateTimeout: 31m}
deliver: branch
sandbox: {memory: 5g, cpus: 2.5, env: {A: b}}
git: {tokenEnv: ANTHROPIC_API_KEY, sshKeyFile: /key, knownHostsFile: hosts}
network: {proxy: "http://proxy.example.com"}
providers: {anthropic: {baseUrl: "https://llm.example.com"}}
`, "")
	equal(t, got, *defaultSwarm())
	wantWarnings(t, warnings,
		`.overstory/config.yaml, line 1: "agents.maxConcurrent" is ignored, as a repository cannot raise it above 25`,
		"above 2h", "above 30m", `line 3: "deliver" is ignored here; set it in the swarm's config`,
		"above 4GiB", "above 2;", "sandbox.env", "git.tokenEnv", "git.sshKeyFile", "git.knownHostsFile",
		`"network" is ignored here; set it at the top of fleet.yaml`, "providers.anthropic.baseUrl", "no effect")
}

func TestRepositoryLowersLimits(t *testing.T) {
	got, warnings := resolve(t,
		"defaults: {agents: {maxConcurrent: 100}, sandbox: {cpus: 1}}",
		"agents: {maxConcurrent: 40, turnTimeout: 1h}\nmerge: {gateTimeout: 90s}\nsandbox: {memory: 512m, cpus: 4}",
		`{"agents": {"turnTimeout": "5h"}, "sandbox": {"cpus": 8}}`)
	want := defaultSwarm()
	want.Agents.MaxConcurrent = 40
	want.Agents.TurnTimeout = swarm.Duration(5 * time.Hour)
	want.Merge.GateTimeout = swarm.Duration(90 * time.Second)
	want.Sandbox.Memory, want.Sandbox.CPUs = 512<<20, 8
	equal(t, got, *want)
	wantWarnings(t, warnings)
}

func TestOverstoryFile(t *testing.T) {
	data, err := os.ReadFile("testdata/overstory.yaml")
	if err != nil {
		t.Fatal(err)
	}
	got, warnings := resolve(t, "", string(data), "")
	equal(t, got.Project.CanonicalBranch, "develop")
	equal(t, fmt.Sprint(got.Project.DefaultProfile, got.Expertise), "careful{false [] xml 16384}")
	equal(t, got.Project.QualityGates, []swarm.Gate{{Name: "Unit", Command: "npm run test:unit", Description: "no failures"}})
	equal(t, fmt.Sprint(got.Agents.Hierarchy, got.Agents.Stagger, got.Watchdog.Stale, got.ExitTriggers), "{2 4 0} 500ms 2m0s {true false false}")
	wantWarnings(t, warnings, `"agents.maxDepth" is ignored, as a repository cannot raise it above 2`,
		`no effect in this version: "worktrees", "providers", "logging", `+
			`"project.name", "project.root", "agents.manifestPath", "agents.baseDir", "watchdog.tier0IntervalMs", `+
			`"watchdog.tier1IntervalMs", "watchdog.rpcTimeoutMs", "watchdog.maxEscalationLevel", "runtime.shellInitDelayMs", `+
			`"runtime.claudeHeadlessByDefault", "runtime.printCommand", "runtime.pi"`)
}

func TestUnknownKeys(t *testing.T) {
	_, warnings := resolve(t, "defaults: {sandbx: {}}", `agents:
  maxConcurent: 2
qualityGates: []
sandbox.memory: 1g
models: {buidler: opus}
watchdog: {tier0enabled: true}
"\e[2J": 1
`, `{"Deliver": "none"}`)
	const is = " is unknown and ignored; the nearest known key is "
	wantWarnings(t, warnings,
		`fleet.yaml, line 1: "defaults.sandbx"`+is+`"sandbox"`,
		`.overstory/config.yaml, line 2: "agents.maxConcurent"`+is+`"maxConcurrent"`,
		is+`"project.qualityGates"`, is+`"sandbox.memory"`, is+`"tier0Enabled"`, `"\x1b[2J"`,
		`the swarm's config: "Deliver"`+is+`"deliver"`, `line 5: "models.buidler" is ignored, since no role "buidler" has instructions; the nearest role is "builder"`)
}

func TestWarningsAreBounded(t *testing.T) {
	var file strings.Builder
	for i := range maxWarnings + 80 {
		fmt.Fprintf(&file, "%s%d: 1\n", strings.Repeat("k", 1000), i)
	}
	_, warnings := resolve(t, "", file.String(), "")
	equal(t, len(warnings), maxWarnings+1)
	wantWarnings(t, warnings[maxWarnings:], "80 more keys")
	if len(warnings[0]) > 200 {
		t.Errorf("the warning repeats the whole key: %s", warnings[0])
	}
}

func TestWrongSwarmConfig(t *testing.T) {
	for config, want := range map[string]string{
		`{`:                                               "not valid JSON",
		`[]`:                                              "the swarm's config: expected a map of keys, found a list",
		`{"deliver": "none", "deliver": 1}`:               `"deliver": it is set twice`,
		`{"deliver": "mail"}`:                             `the swarm's config: "deliver": "mail" is not a way to deliver; use merge`,
		`{"git": {"sshKeyFile": "key"}}`:                  `"git.sshKeyFile": expected an absolute path`,
		`{"git": {"tokenEnv": "glpat-secret"}}`:           `"git.tokenEnv": expected the name of an environment variable; use`,
		`{"sandbox": {"env": {"A=B": "c"}}}`:              `"sandbox.env.A=B": expected the name`,
		`{"sandbox": {"env": {"A": "\u0000"}}}`:           "NUL",
		`{"sandbox": {"env": {"OVERSTORY_URL": 1}}}`:      "the fleet's own",
		strings.Repeat("[", 99) + strings.Repeat("]", 99): "nested too deeply",
	} {
		_, err := ParseSwarm([]byte(config), testLimit)
		wantError(t, err, swarm.Invalid, want)
	}
}

func TestSizeLimit(t *testing.T) {
	_, err := ParseSwarm([]byte("{}"), 2)
	equal(t, err, nil)
	_, err = ParseSwarm([]byte("{ }"), 2)
	wantError(t, err, swarm.TooLarge, "limits.configFile")
	_, err = ParseRepository([]byte("{ }"), 2)
	wantError(t, err, swarm.TooLarge, RepositoryFile)
}
