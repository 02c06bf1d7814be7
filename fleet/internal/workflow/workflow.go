// Package workflow is graphs of steps: how one is checked, which steps may start,
// and what each one's agents are given. It does no I/O, and keeps no progress.
//
// The last step of a file needs all the others. Its answer is the run's, and its
// branch is what the run delivers.
package workflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr"

	"github.com/overstory-swarm/overstory/fleet/internal/answer"
	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// These bound how many agents one file can ask for, beside the limit on a fan-out.
const maxSteps, maxRounds = 500, 20

// A Text is a value of a file, and the line on which it starts.
type Text struct {
	Value string
	Line  int
}

// A Definition is a workflow as it is written.
type Definition struct {
	Description string
	Steps       []StepDefinition
}

// A StepDefinition is a step as it is written.
type StepDefinition struct {
	Name                 Text
	Needs                []Text
	Role, Runtime, Model string
	Schema               Text

	Prompt, Approve              Text // templates
	Script                       Text
	If, Each, Until, From, Files Text // expressions
	With                         map[string]Text
	Rounds                       int
}

// A Workflow has been checked. It may be used from several goroutines.
type Workflow struct {
	Description string
	Steps       []*Step // each after those that it needs
	byName      map[string]*Step
}

// A Step is one of a Workflow.
type Step struct {
	Name                 string
	Needs                []string
	Uses                 []string // the steps that its expressions read
	Role, Runtime, Model string
	Schema               json.RawMessage
	Rounds               int // the most; 1 unless it repeats

	script                         string
	prompt, approve                *template
	when, each, until, from, files *expression
	with                           map[string]*expression
}

// Step returns the step of that name, or nil.
func (w *Workflow) Step(name string) *Step { return w.byName[name] }

// Last returns the step whose answer and branch are the run's.
func (w *Workflow) Last() *Step { return w.Steps[len(w.Steps)-1] }

// Main returns the step by whose runtime and model a run goes: the last that is not a script, if any.
func (w *Workflow) Main() *Step {
	for _, s := range slices.Backward(w.Steps) {
		if !s.IsScript() {
			return s
		}
	}
	return w.Last()
}

// Direct reports whether the workflow is one agent that can start at once.
func (w *Workflow) Direct() bool { return len(w.Steps) == 1 && w.Last().approve == nil }

// IsScript reports whether the step has a script in the place of a prompt.
func (s *Step) IsScript() bool { return s.script != "" }

// Repeats reports whether the step may have another round, or fail for want of one.
func (s *Step) Repeats() bool { return s.Rounds > 1 || s.until != nil }

// FansOut reports whether the step has an agent for each item of a list.
func (s *Step) FansOut() bool { return s.each != nil }

// Quotes reports whether the step's prompt has more than its own words and the run's
// prompt. Such a prompt must never be run as a script.
func (s *Step) Quotes() bool {
	return s.prompt != nil && slices.ContainsFunc(s.prompt.holes, func(e *expression) bool { return e.source != "prompt" })
}

var validName = lazyre.New(`^[a-z][a-z0-9_]{0,29}$`)

// A checker collects all that is wrong with a file, so that one round mends it.
type checker struct {
	file     string
	problems []problem
}

type problem struct {
	line int
	text string
}

func (c *checker) fault(at Text, format string, args ...any) {
	c.problems = append(c.problems, problem{at.Line, fmt.Sprintf("%s, line %d: %s", c.file, at.Line, fmt.Sprintf(format, args...))})
}

// Compile checks a definition. It returns a workflow, or else what is wrong with it.
func Compile(file string, d Definition) (_ *Workflow, problems []string) {
	c := &checker{file: file}
	w := &Workflow{Description: d.Description, byName: map[string]*Step{}}
	switch {
	case len(d.Steps) == 0:
		c.fault(Text{Line: 1}, "it has no steps; write them under steps, each with a name and a prompt")
	case len(d.Steps) > maxSteps:
		c.fault(d.Steps[maxSteps].Name, "it has more than %d steps; split it", maxSteps)
	default:
		ordered, before := c.order(d.Steps)
		for i, def := range ordered {
			step := c.step(def, before[def.Name.Value], i == len(ordered)-1)
			w.Steps, w.byName[step.Name] = append(w.Steps, step), step
		}
	}
	slices.SortStableFunc(c.problems, func(a, b problem) int { return a.line - b.line })
	for _, p := range c.problems {
		problems = append(problems, p.text)
	}
	if problems != nil {
		return nil, problems
	}
	return w, nil
}

// order puts each step after those that it needs, and returns with them all that each needs, however indirectly.
func (c *checker) order(steps []StepDefinition) (ordered []StepDefinition, before map[string]map[string]bool) {
	byName, needed := map[string]StepDefinition{}, map[string]bool{}
	for _, s := range steps {
		byName[s.Name.Value] = s
		for _, need := range s.Needs {
			needed[need.Value] = true
		}
	}
	last := steps[len(steps)-1]
	last.Needs = slices.Clone(last.Needs)
	for _, s := range steps[:len(steps)-1] {
		if !needed[s.Name.Value] {
			last.Needs = append(last.Needs, s.Name)
		}
	}
	byName[last.Name.Value] = last

	before = map[string]map[string]bool{}
	var visit func(name string, path []string)
	visit = func(name string, path []string) {
		if before[name] != nil {
			return
		}
		s, earlier, path := byName[name], map[string]bool{}, append(path, name)
		for _, need := range s.Needs {
			_, known := byName[need.Value]
			switch start := slices.Index(path, need.Value); {
			case !known:
				c.fault(need, "%.40s needs %.40q, and there is no such step", name, need.Value)
			case start >= 0:
				c.fault(need, "the steps need each other in a cycle: %s, %s", strings.Join(path[start:], ", "), need.Value)
			case need.Value == last.Name.Value:
				c.fault(need, "%.40s needs %s, which as the last step waits for all the others; put the step that ends the run last", name, need.Value)
			default:
				visit(need.Value, path)
				earlier[need.Value] = true
				maps.Copy(earlier, before[need.Value])
			}
		}
		ordered, before[name] = append(ordered, s), earlier
	}
	for _, s := range steps {
		visit(s.Name.Value, nil)
	}
	return ordered, before
}

func (c *checker) step(d StepDefinition, before map[string]bool, last bool) *Step {
	s := &Step{
		Name: d.Name.Value, Role: cmp.Or(d.Role, swarm.RoleBuilder), Runtime: d.Runtime, Model: d.Model,
		Rounds: max(d.Rounds, 1), script: d.Script.Value, with: map[string]*expression{},
	}
	for _, need := range d.Needs {
		s.Needs = append(s.Needs, need.Value)
	}
	switch hasPrompt := strings.TrimSpace(d.Prompt.Value) != ""; {
	case !validName().MatchString(s.Name):
		c.fault(d.Name, "%.40q is not a step's name; use up to 30 small letters, digits and '_', starting with a letter", s.Name)
	case hasPrompt == s.IsScript():
		c.fault(d.Name, "%s needs either a prompt or a script", s.Name)
	case s.IsScript() && d.Runtime+d.Model != "":
		c.fault(d.Name, "%s has a script, which takes no runtime or model", s.Name)
	case strings.Contains(s.script, holeStart):
		c.fault(d.Script, "nothing is ever put into a script's text; name the value under with, and read the file of that name in $OVERSTORY_INPUT")
	case last && (d.If.Value != "" || d.Each.Value != "" || d.Rounds > 0):
		c.fault(d.Name, "the last step gives the run's one answer, so it cannot have if, each or repeat; add a step after %s", s.Name)
	case d.Each.Value != "" && d.Rounds > 0:
		c.fault(d.Name, "%s has both each and repeat; keep one", s.Name)
	case d.Rounds > maxRounds, d.Until.Value != "" && d.Rounds == 0:
		c.fault(d.Name, "%s needs a repeat.max from 1 to %d", s.Name, maxRounds)
	}
	if s.IsScript() {
		s.Runtime = "shell"
	}
	if d.Schema.Value != "" {
		s.Schema = json.RawMessage(d.Schema.Value)
		if _, err := answer.Compile(s.Schema); err != nil {
			c.fault(d.Schema, "%v", err)
		}
	}

	// What decides whether and how often a step runs comes before any item or round.
	whole := place{c, s, before, nil}
	each := whole
	if d.Each.Value != "" {
		each.locals = []string{"item", "index"}
	} else if d.Rounds > 0 {
		each.locals = []string{"round", "last"}
	}
	s.when, s.each, s.approve = whole.expression(d.If, expr.AsBool()), whole.expression(d.Each), whole.template(d.Approve)
	s.until, s.from, s.files, s.prompt = each.expression(d.Until, expr.AsBool()), each.expression(d.From), each.expression(d.Files), each.template(d.Prompt)
	for _, name := range slices.Sorted(maps.Keys(d.With)) {
		if s.with[name] = each.expression(d.With[name]); !validName().MatchString(name) {
			c.fault(d.With[name], "%.40q is not an input's name; use small letters, digits and '_'", name)
		}
	}
	return s
}
