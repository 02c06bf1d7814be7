package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/internal/workflow"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestAWorkflowsProblemsHaveTheirLines(t *testing.T) {
	for source, want := range map[string]string{
		"":                                           "line 1: it has no steps",
		"steps:\n a: {prompt: x\n":                   "not valid YAML",
		"steps:\n a: {prompt: x, aprove: y}":         `line 2: "steps.a.aprove": there is no such key here; the nearest known key is "approve"`,
		"steps:\n a: {prompt: x, approve: }":         `line 2: "steps.a.approve": it is empty`,
		"steps:\n a: {role: scout}":                  "line 2: a needs either a prompt or a script",
		"steps:\n A-b: {prompt: x}":                  `line 2: "A-b" is not a step's name`,
		"steps:\n a: {prompt: x, each: '[1]'}":       "line 2: the last step gives the run's one answer",
		"steps:\n a: {script: 'echo ${{ base }}'}":   "line 2: nothing is ever put into a script's text",
		"steps:\n a: {prompt: x, schema: {type: 5}}": "line 2: the schema is not valid",

		"steps:\n a: {prompt: x, needs: b}\n b: {prompt: x, needs: [a]}\n c: {prompt: x}": "line 3: the steps need each other in a cycle: a, b, a",
		"steps:\n a: {prompt: x, needs: c}\n c: {prompt: x}":                              "line 2: a needs c, which as the last step",
		"steps:\n a:\n  prompt: x\n  needs:\n   - nosuch":                                 `line 5: a needs "nosuch", and there is no such step`,
		"steps:\n a:\n  prompt: |\n   one\n   ${{ 1 + }}\n   ${{ promt }}":                `line 5: in "1 +": unexpected token EOF|line 6: in "promt": unknown name promt`,
		"steps:\n a: {prompt: x}\n b: {prompt: '${{ steps.a.answer }}'}\n c: {prompt: x}": `line 3: in "steps.a.answer": b needs no step "a"`,
		"steps:\n a: {prompt: x}\n b: {prompt: '${{ steps.a.anser }}'}":                   `line 3: in "steps.a.anser": type workflow.Result has no field anser`,
		"steps:\n a: {prompt: '${{ steps[prompt] }} ${{ item }} ${{ base'}":               "followed by a step's name|only for the agents of a step with each|is not closed",
		"steps:\n a: {prompt: x, if: prompt}\n b: {prompt: x}":                            `line 2: in "prompt": expected bool, but got string`,
		"steps:\n a: {prompt: '${{ now() }}'}":                                            "unknown name now",
	} {
		w, problems := ParseWorkflow("w.yaml", []byte(source), 1000)
		wanted := strings.Split(want, "|")
		if w != nil || len(problems) != len(wanted) {
			t.Errorf("%q has the problems %q, want %q", source, problems, wanted)
			continue
		}
		for i, problem := range problems {
			if !strings.HasPrefix(problem, "w.yaml") || !strings.Contains(problem, wanted[i]) {
				t.Errorf("%q has the problem %q, want %q", source, problem, wanted[i])
			}
		}
	}
}

func planOf(t *testing.T, step string, scope workflow.Scope) (workflow.Plan, error) {
	t.Helper()
	source := "\uFEFF# as Windows saves it\r\ndescription:\r\nsteps:\r\n  a: {prompt: x}\r\n  b: {needs: a, " + step + "}\r\n  c: {prompt: x}\r\n"
	w, problems := ParseWorkflow("w.yaml", []byte(source), 10_000)
	if w == nil {
		t.Fatalf("%s: %q", step, problems)
	}
	return w.Step("b").Plan(scope, swarm.DefaultLimits())
}

func TestWhatAStepComesTo(t *testing.T) {
	scope := workflow.Scope{Prompt: "<p>", Steps: map[string]workflow.Result{"a": {Answer: "yes", Output: map[string]any{"list": []any{"x", 2.0}}}}}
	for step, want := range map[string]string{
		`prompt: "${{ prompt }} ${{ steps.a.output }}${{ steps.a.branch }}"`:            `{false []  [{<p> {"list":["x",2]} [] [] map[] <nil>}]}`,
		`prompt: "${{ index }}:${{ item }}", each: steps.a.output.list`:                 `{false []  [{0:x [] [] map[] x} {1:2 [] [] map[] 2}]}`,
		`prompt: x, if: '${{ steps.a.answer == "no" }}'`:                                `{true []  []}`,
		`script: cat, with: {v: steps.a.answer}, approve: "${{ prompt }}?"`:             `{false [] <p>? [{cat [] [] map[v:yes] <nil>}]}`,
		`prompt: x, from: 'steps.a.branch ?? ["m", "n"]', files: '"src"'`:               `{false []  [{x [m n] [src] map[] <nil>}]}`,
		`prompt: x, if: first(steps.a.output.list)`:                                     `it must be true or false, and is x`,
		`prompt: x, each: steps.a.output`:                                               `it must be a list`,
		`prompt: x, each: 1..33`:                                                        `its 33 items are past the limit of 32`,
		`prompt: x, files: steps.a.output.none`:                                         `it names no file`,
		`prompt: "${{ steps.a.output.none.deeper }}"`:                                   `on line 5, in "steps.a.output.none.deeper"`,
		`prompt: "${{ join(map(1..1100, '` + strings.Repeat("x", 1000) + `'), ',') }}"`: `past the limit of 1048576`,
		`prompt: "${{ join(1..9, join(1..99, '')) }}"`:                                  `a short text`,
		`prompt: "${{ let a0 = prompt; ` + doubling("%s + %s") + ` a40 }}"`:             `memory`,
		`prompt: "${{ let a0 = prompt; ` + doubling("[%s, {k: %s}]") + ` a40 }}"`:       `memory`,
	} {
		plan, err := planOf(t, step, scope)
		got := fmt.Sprint(plan)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.80s comes to %.200s, want %s", step, got, want)
		}
	}
}

func doubling(twice string) (lets string) {
	for i := range 40 {
		before := fmt.Sprint("a", i)
		lets += fmt.Sprintf("let a%d = "+twice+"; ", i+1, before, before)
	}
	return lets
}

func TestMintTriesAGateAsOftenAsTheQueueWould(t *testing.T) {
	source, _ := workflow.BuiltIn.ReadFile("builtin/mint.yaml")
	mint, _ := ParseWorkflow("mint.yaml", source, int64(len(source)))
	plan, err := mint.Step("verify").Plan(workflow.Scope{Gates: []workflow.Gate{{Command: "a", Retries: 1}, {Command: "b"}}}, swarm.DefaultLimits())
	if want := "(\na\n) || (\na\n) || exit\n(\nb\n) || exit"; err != nil || plan.Jobs[0].Input["gates"] != want {
		t.Errorf("the plan is %q (%v), want the script %q", fmt.Sprint(plan), err, want)
	}
}
