package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/internal/slots"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// load writes fleet.yaml to a new folder, which it returns, beside corp-ca.pem.
func load(t *testing.T, text string) (Fleet, string, error) {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "fleet.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(text, "corp-ca.pem") {
		serveTLS(t, filepath.Join(dir, "corp-ca.pem"))
	}
	f, err := LoadFleet(path)
	return f, dir, err
}

func mustLoad(t *testing.T, text string) (Fleet, string) {
	t.Helper()
	f, dir, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return f, dir
}

func TestFleetDefaults(t *testing.T) {
	f, err := LoadFleet("")
	equal(t, err, nil)
	equal(t, f.Limits, swarm.DefaultLimits())
	equal(t, f.MaxAgents, 50)
	empty, dir := mustLoad(t, "")
	f.Outline.Dir = dir
	equal(t, empty, f)
}

func TestBoundsOnResources(t *testing.T) {
	f, _ := mustLoad(t, "limits: {freeMemory: 3g, agentMemory: 1MiB, cpuPressure: 50, outputPerHour: 2k, mailPerHour: 5, workspace: 1t}")
	equal(t, f.Host, slots.Bounds{FreeMemory: 3 << 30, AgentMemory: 1 << 20, CPUPressure: 50})
	equal(t, f.Floods, Floods{OutputPerHour: 2 << 10, MailPerHour: 5, Workspace: 1 << 40})
	f, _ = mustLoad(t, "limits: {freeMemory: 0, agentMemory: 0, cpuPressure: 0, outputPerHour: 0, mailPerHour: 0, workspace: 0}")
	equal(t, f.Host, slots.Bounds{})
	equal(t, f.Floods, Floods{})
}

func TestFleet(t *testing.T) {
	f, dir := mustLoad(t, `
network: {noProxy: "a.example.com, b.example.com"}
limits: {agents: 7, prompt: 1, mailBody: 2k, configFile: 3KiB, requestBody: 4 MB, modelRequest: 5m, push: 1.5GiB, outputLine: 7, page: 8, callsPerMinute: 9, fanOut: 10}
sandbox: {memory: 1g}
defaults: {git: {knownHostsFile: hosts}}
swarms:
  - id: 1
    repo: repos/a:b
    config:
      <<: {deliver: none}
      git: {sshKeyFile: &key keys/a}
      project: {qualityGates: []}
      sandbox: {cpus: .5, memory: 8388608, imag: x, env: {KEY: *key, MODE: 0644, V: 1.10, ON: True}}
  - {id: b, repo: "https://example.com/b.git"}
`)
	equal(t, f.Network.NoProxy, "a.example.com,b.example.com")
	equal(t, f.MaxAgents, 7)
	equal(t, f.Limits, swarm.Limits{
		Prompt: 1, MailBody: 2 << 10, ConfigFile: 3 << 10, RequestBody: 4 << 20,
		ModelRequest: 5 << 20, Push: 3 << 29, OutputLine: 7, Page: 8, CallsPerMinute: 9, FanOut: 10,
	})
	wantWarnings(t, f.Warnings, `the nearest known key is "defaults.sandbox"`, `line 13: "swarms[0].config.sandbox.imag"`)
	equal(t, f.Swarms[0].Repo, filepath.Join(dir, "repos/a:b"))
	equal(t, f.Swarms[1], swarm.Request{ID: "b", Repo: "https://example.com/b.git"})

	// The JSON means what the YAML did.
	own, err := ParseSwarm(f.Swarms[0].Config, testLimit)
	equal(t, err, nil)
	got, _ := Resolve(f.Defaults, Layer{}, own)
	want := defaultSwarm()
	want.Deliver = swarm.DeliverNone
	want.Git.SSHKeyFile, want.Git.KnownHostsFile = filepath.Join(dir, "keys/a"), filepath.Join(dir, "hosts")
	want.Sandbox.CPUs, want.Sandbox.Memory = 0.5, 8<<20
	want.Sandbox.Env = map[string]string{"KEY": "keys/a", "MODE": "0644", "V": "1.10", "ON": "True"}
	equal(t, got, *want)
	if !strings.Contains(string(f.Swarms[0].Config), `"qualityGates":[]`) {
		t.Errorf("the empty list, which clears the repository's gates, is not in %s", f.Swarms[0].Config)
	}
}

func TestWrongFleet(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		{"network:\n  proxy: me:secret@proxy:3128", `fleet.yaml, line 2: "network.proxy": expected the http, https or socks5 URL of a proxy; write`},
		{"network: {caFile: missing.pem}", `line 1: "network.caFile": cannot read the CA file`},
		{"network: {caFile: fleet.yaml}", "there is no certificate"},
		{"limits: {cpuPressure: 101}", "a percentage"},
		{"limits: {push: -1}", "a size above zero"},
		{"limits: {spares: -1}", "0 is allowed too"},
		{"defaults:\n  git: {sshKeyFile: ~/.ssh/key}", `line 2: "defaults.git.sshKeyFile": expected an absolute path`},
		{"swarms:\n- id: a", `line 2: "swarms[0]": a swarm needs an id and a repo`},
		{"swarms:\n- {id: ../a, repo: /a}", "not a valid swarm id"},
		{"swarms:\n- {id: a, repo: /a}\n- {id: A, repo: /b}", `line 3: "swarms[1].id": an earlier swarm has the id "a"`},
		{"swarms:\n- id: a\n  repo: /a\n  config:\n    deliver: post", `line 5: "swarms[0].config.deliver"`},
	} {
		_, _, err := load(t, c.file)
		wantError(t, err, swarm.Invalid, c.want)
	}
	_, err := LoadFleet(filepath.Join(t.TempDir(), "missing.yaml"))
	wantError(t, err, swarm.Invalid, "missing.yaml")
	_, _, err = load(t, strings.Repeat("#", int(maxFleetFile)+1))
	wantError(t, err, swarm.TooLarge, "4MiB")
	_, _, err = load(t, "swarms: [{id: a, repo: /a, config: {deliver: none}}]\nlimits: {configFile: 5}")
	wantError(t, err, swarm.TooLarge, "the swarm a")
}

func TestExamplesInTheDocs(t *testing.T) {
	doc, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```(?:yaml|json)\n(.*?)```").FindAllStringSubmatch(string(doc), -1)
	if len(examples) != 4 {
		t.Fatalf("found %d examples, want the repository's, the swarm's, that of secrets and the fleet's", len(examples))
	}
	repository, own, fleet := examples[0][1], examples[1][1], examples[3][1]

	f, dir := mustLoad(t, fleet)
	wantWarnings(t, f.Warnings)
	equal(t, f.Network, Network{"http://proxy.example.com:3128", ".corp.example.com,10.0.0.0/8", filepath.Join(dir, "corp-ca.pem")})
	equal(t, f.Swarms[0].Repo, "git@git.corp.example.com:web/shop.git")
	got, warnings := resolve(t, fleet, repository, own)
	wantWarnings(t, warnings)
	equal(t, got.Sandbox.Memory, 2<<30)
	equal(t, got.Git.TokenEnv, "SHOP_GIT_TOKEN")
}

// Every example in the manual is a fleet.yaml or a swarm's layer, with no key misspelt or misplaced.
func TestEveryExampleInTheManualLoads(t *testing.T) {
	for example, page := range manualExamples(t) {
		if strings.Contains(example, "\nsteps:") {
			if _, problems := ParseWorkflow(page, []byte(example), 1<<20); problems != nil {
				t.Errorf("%q", problems)
			}
			continue
		}
		asFleet, _, fleetErr := load(t, example)
		asLayer, _, layerErr := load(t, "defaults:\n  "+strings.ReplaceAll(example, "\n", "\n  "))
		if (fleetErr != nil || len(asFleet.Warnings) > 0) && (layerErr != nil || len(asLayer.Warnings) > 0) {
			t.Errorf("%s:\n%s\nas fleet.yaml: %v %q\nas a layer: %v %q", page, example, fleetErr, asFleet.Warnings, layerErr, asLayer.Warnings)
		}
	}
}

// manualExamples returns the manual's YAML, each piece with its page, less that for CI services and Kustomize.
// A skill's cases are no configuration, so it checks those itself.
func manualExamples(t *testing.T) map[string]string {
	forOthers := regexp.MustCompile(`(?m)^(on|jobs|include|permissions|configMapGenerator| *(- )?(uses|extends|script|id_tokens)):`)
	pages, _ := filepath.Glob("../../../docs/*.md")
	examples := map[string]string{}
	for _, page := range append(pages, "../../../README.md") {
		doc, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(doc), -1) {
			if strings.HasPrefix(match[1], "cases:") {
				if _, err := ParseCases(page, []byte(match[1]), 1<<20); err != nil {
					t.Error(err)
				}
			} else if !forOthers.MatchString(match[1]) {
				examples[match[1]] = page
			}
		}
	}
	if len(examples) < 20 {
		t.Fatalf("found only %d examples", len(examples))
	}
	return examples
}
