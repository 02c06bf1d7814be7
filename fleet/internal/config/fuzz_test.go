package config

import (
	"encoding/json"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/overstory-swarm/overstory/fleet/internal/workflow"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const fuzzedLimit = 64 << 10

// jsonOf returns the tree of a YAML file, or "" if it is refused or empty.
func jsonOf(t *testing.T, text string) string {
	root, err := parseYAML("f.yaml", []byte(text), fuzzedLimit)
	if err != nil || root == nil {
		return ""
	}
	data, err := json.Marshal(root)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func FuzzYAML(f *testing.F) {
	f.Add("a: &a {b: [1, 0x2, true, ~], c: 'd'}\ne:\n  <<: *a\n  c: |\n    f\n")
	f.Add("a: b\nc: ! grep TODO\n")
	f.Fuzz(func(t *testing.T, text string) {
		want := jsonOf(t, text)
		if want != "" { // a swarm's layer is stored as JSON
			root, err := parseJSON("f.json", []byte(want), fuzzedLimit)
			if got, _ := json.Marshal(root); err != nil || string(got) != want {
				t.Errorf("%s was read back as %s (%v)", want, got, err)
			}
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") {
			return
		}
		for _, saved := range []string{"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r")} {
			if got := jsonOf(t, saved); got != want {
				t.Errorf("it is %q, and saved as %q it is %q", want, saved, got)
			}
		}
	})
}

// A command that starts with '!' is refused or keeps it, or a gate would turn into its opposite.
func FuzzNegation(f *testing.F) {
	f.Add("a: b\ncommand: ", " ", "\n")
	f.Add("- {command: '", " ", "'}")
	f.Add("command: ", "\t", "")
	f.Add("command: &a ", " ", "")
	f.Add("a: b\rcommand: ", "\n  ", "")
	f.Fuzz(func(t *testing.T, before, gap, after string) {
		const command = "grep TODO"
		if strings.Trim(gap, " \t\r\n") != "" || strings.Contains(before+after, "TODO") {
			return
		}
		tree := jsonOf(t, before+"!"+gap+command+after)
		if head, _, found := strings.Cut(tree, command); found && strings.HasSuffix(head, `:"`) && !strings.Contains(head, "!") {
			t.Errorf("the ! is gone from %s", tree)
		}
	})
}

func FuzzRepositoryFile(f *testing.F) {
	sample, err := os.ReadFile("testdata/overstory.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Add([]byte("sandbox: {memory: 9g, cpus: 0.5, cacheSize: 0, secrets: {A: {env: B}}}\nagents: {maxConcurrent: 99}\nbudget: {runUsd: 26, dailyUsd: 1}\n" +
		"egress: {allow: ['*']}\ngit: {tokenEnv: A}\nretention: {records: 1s}\n"))
	operators, err := ParseSwarm([]byte(`{"budget": {"runUsd": 25}, "sandbox": {"cpus": 2}}`), fuzzedLimit)
	if err != nil {
		f.Fatal(err)
	}
	allowed, _ := Resolve(operators, Layer{}, Layer{})
	reserved := func(s Swarm) []any {
		return []any{s.Egress, s.Git.TokenEnv, s.Git.SSHKeyFile, s.Git.SigningKeyFile, s.Webhooks, s.Schedules, s.Reach, s.Accounts, s.Retention, s.Sandbox.Secrets, s.Sandbox.Services}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		layer, err := ParseRepository(data, fuzzedLimit)
		if code := swarm.CodeOf(err); err != nil && code != swarm.Invalid && code != swarm.TooLarge {
			t.Fatalf("its author is not told what is wrong: %v", err)
		}
		s, _ := Resolve(operators, layer, Layer{})
		if !reflect.DeepEqual(reserved(s), reserved(allowed)) ||
			s.Sandbox.Memory > allowed.Sandbox.Memory || s.Sandbox.CacheSize > allowed.Sandbox.CacheSize || s.Agents.MaxConcurrent > allowed.Agents.MaxConcurrent ||
			!(s.Sandbox.CPUs > 0 && s.Sandbox.CPUs <= allowed.Sandbox.CPUs) || !(s.Budget.Run.USD > 0 && s.Budget.Run.USD <= allowed.Budget.Run.USD) {
			t.Errorf("the repository has widened what the operator allowed, to %+v", s)
		}
	})
}

// plansOf plans each step in turn, as if all before it had answered alike.
func plansOf(w *workflow.Workflow, answer string) (plans []any) {
	result := workflow.Result{Answer: answer, Output: map[string]any{"a": 1.0, "b": "two", "c": []any{answer}, "d": nil, "e": true}}
	scope := workflow.Scope{Prompt: "Fix it.", Base: "main", Round: 1, Steps: map[string]workflow.Result{}}
	for _, step := range w.Steps {
		plan, err := step.Plan(scope, swarm.DefaultLimits())
		if plans, scope.Steps[step.Name] = append(plans, err == nil), result; err == nil {
			plans = append(plans, plan)
		}
	}
	return plans
}

func FuzzWorkflow(f *testing.F) {
	files, _ := fs.Glob(workflow.BuiltIn, "builtin/*")
	for _, file := range files {
		data, _ := workflow.BuiltIn.ReadFile(file)
		f.Add(string(data))
	}
	f.Add("steps:\n a: {prompt: x}\n b: {needs: a, each: '1..3', prompt: '${{ item }} ${{ steps.a.output }}'}\n c: {script: x, with: {n: len(steps.b.items)}}")
	f.Add("steps:\n a: {prompt: x}\n b: {prompt: '${{ map(1..9, keys(steps.a.output)) }} ${{ values(steps.a.output) }}'}")
	f.Fuzz(func(t *testing.T, text string) {
		w, problems := ParseWorkflow("w.yaml", []byte(text), fuzzedLimit)
		if (w == nil) == (len(problems) == 0) {
			t.Fatalf("got %v and the problems %q", w, problems)
		}
		if w == nil {
			return
		}
		earlier := map[string]bool{}
		for _, step := range w.Steps {
			for _, need := range append(step.Needs, step.Uses...) {
				if !earlier[need] {
					t.Fatalf("%s comes before %s, which it needs", step.Name, need)
				}
			}
			earlier[step.Name] = true
		}
		// A restart plans a step again, and must find the same agents.
		if first, second := plansOf(w, "Done."), plansOf(w, "Done."); !reflect.DeepEqual(first, second) {
			t.Errorf("it was planned as %v, and then as %v", first, second)
		}
	})
}

func TestNegationInUTF16(t *testing.T) {
	for text, want := range map[string]string{"a: ! b": "", "a: '! b'": `{"a":"! b"}`} {
		if got := jsonOf(t, "\xff\xfe"+strings.Join(strings.Split(text, ""), "\x00")+"\x00"); got != want {
			t.Errorf("%s is %s", text, got)
		}
	}
}
