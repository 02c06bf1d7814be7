package workflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
)

const holeStart, holeEnd = "${{", "}}"

// A Scope is what expressions can read.
type Scope struct {
	Prompt    string            `expr:"prompt"`
	Base      string            `expr:"base"`
	Canonical string            `expr:"canonical"`
	Gates     []Gate            `expr:"gates"`
	Steps     map[string]Result `expr:"steps"`

	Item  any     `expr:"item"`
	Index int     `expr:"index"`
	Round int     `expr:"round"`
	Last  *Result `expr:"last"`

	Meter func(any) (any, error) `expr:"_meter"`
}

// A Gate is one of the project's.
type Gate struct {
	Name    string `expr:"name" json:"name"`
	Command string `expr:"command" json:"command"`
	Retries int    `expr:"retries" json:"retries"`
}

// A Result is what a step came to, or one of its agents. Its values are JSON's, or nil.
type Result struct {
	Status   string   `expr:"status" json:"status"`
	Answer   string   `expr:"answer" json:"answer"`
	Output   any      `expr:"output" json:"output"`
	Branch   any      `expr:"branch" json:"branch"`
	Branches []any    `expr:"branches" json:"branches"`
	Item     any      `expr:"item" json:"item,omitempty"`
	Items    []Result `expr:"items" json:"items,omitzero"`
}

// Holding returns a result whose work is on the branches that are the map's keys.
func Holding(commits map[string]string) Result {
	r := Result{Branches: []any{}}
	for _, branch := range slices.Sorted(maps.Keys(commits)) {
		r.Branch, r.Branches = branch, append(r.Branches, branch)
	}
	if len(commits) > 1 {
		r.Branch = r.Branches
	}
	return r
}

// An expression is in the language of github.com/expr-lang/expr.
type expression struct {
	source  string
	line    int
	program *vm.Program
}

// A place is where in a step an expression stands, and so what it may name.
type place struct {
	*checker
	step   *Step
	before map[string]bool
	locals []string
}

// expression returns nil for a text that is empty or wrong. It may stand in a hole, as people are used to.
func (p place) expression(t Text, want ...expr.Option) *expression {
	source := strings.TrimSpace(t.Value)
	if inner, ok := strings.CutPrefix(source, holeStart); ok {
		source = strings.TrimSpace(strings.TrimSuffix(inner, holeEnd))
	}
	if t.Value == "" {
		return nil
	}
	// Once as it is written, while its types can still be told, and then as it is run.
	names := &namer{place: p}
	_, err := expr.Compile(source, append(options(expr.Patch(names)), want...)...)
	e := &expression{source: source, line: t.Line}
	if err == nil {
		e.program, err = expr.Compile(source, options(expr.Patch(meterer{}))...)
	}
	if err = errors.Join(brief(err), names.wrong()); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		p.fault(t, "in %.80q: %s", source, first)
		return nil
	}
	return e
}

// brief leaves out the library's drawing of where the error is.
func brief(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return errors.New(located.Message)
	}
	return err
}

// A namer checks the names in an expression, and notes the steps that it reads.
type namer struct {
	place
	loose int // mentions of steps that are not followed by a name
	err   error
}

func (n *namer) Visit(node *ast.Node) {
	switch node := (*node).(type) {
	case *ast.IdentifierNode:
		if key, local := map[string]string{"item": "each", "index": "each", "round": "repeat", "last": "repeat"}[node.Value]; local && !slices.Contains(n.locals, node.Value) {
			n.err = fmt.Errorf("%s has a value only for the agents of a step with %s", node.Value, key)
		} else if node.Value == "steps" {
			n.loose++
		}
	case *ast.MemberNode:
		of, _ := node.Node.(*ast.IdentifierNode)
		name, _ := node.Property.(*ast.StringNode)
		if of == nil || of.Value != "steps" || name == nil {
			return
		}
		if n.loose--; !n.before[name.Value] {
			n.err = fmt.Errorf("%s needs no step %.40q; check the name, and add it to needs", n.step.Name, name.Value)
		} else if !slices.Contains(n.step.Uses, name.Value) {
			n.step.Uses = append(n.step.Uses, name.Value)
		}
	}
}

func (n *namer) wrong() error {
	if n.loose > 0 {
		return errors.New("steps must be followed by a step's name, like steps.plan.answer")
	}
	return n.err
}

// value evaluates the expression, against the allowance that the scope's meter has left.
func (e *expression) value(scope Scope) (any, error) {
	value, err := expr.Run(e.program, scope)
	if err == nil {
		value, err = scope.Meter(value)
	}
	if err != nil {
		return nil, e.wrong("%v", brief(err))
	}
	return value, nil
}

func (e *expression) wrong(format string, args ...any) error {
	return fmt.Errorf("on line %d, in %.80q: %.300s", e.line, e.source, fmt.Sprintf(format, args...))
}

func (e *expression) truth(scope Scope) (bool, error) {
	value, err := e.value(scope)
	truth, ok := value.(bool)
	if err == nil && !ok {
		err = e.wrong("it must be true or false, and is %s", show(value))
	}
	return truth, err
}

// list takes nil for an empty one.
func (e *expression) list(scope Scope) (items []any, _ error) {
	value, err := e.value(scope)
	if data, _ := json.Marshal(value); err == nil && json.Unmarshal(data, &items) != nil {
		err = e.wrong("it must be a list, and is %s", show(value))
	}
	return items, err
}

// texts takes a text for a list of one, and no expression for an empty list.
func (e *expression) texts(scope Scope) (texts []string, _ error) {
	if e == nil {
		return nil, nil
	}
	value, err := e.value(scope)
	if text, single := value.(string); single {
		value = []string{text}
	}
	if data, _ := json.Marshal(value); err == nil && json.Unmarshal(data, &texts) != nil {
		err = e.wrong("it must be a text or a list of them, and is %s", show(value))
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" }), err
}

// show writes a text as it is, nil as nothing, and anything else as JSON.
func show(value any) string {
	if text, ok := value.(string); ok || value == nil {
		return text
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil { // such as a division by zero
		return fmt.Sprint(value)
	}
	return strings.TrimSpace(out.String())
}

// A template is text with holes for expressions. It has one more part than holes.
type template struct {
	parts []string
	holes []*expression
}

func (p place) template(t Text) *template {
	if t.Value == "" {
		return nil
	}
	var parsed template
	for rest := t.Value; ; {
		part, after, found := strings.Cut(rest, holeStart)
		if parsed.parts, t.Line = append(parsed.parts, part), t.Line+strings.Count(part, "\n"); !found {
			return &parsed
		}
		source, after, closed := strings.Cut(after, holeEnd)
		if !closed {
			p.fault(t, "a %s is not closed with %s", holeStart, holeEnd)
			return nil
		}
		parsed.holes = append(parsed.holes, p.expression(Text{source + " ", t.Line}))
		rest, t.Line = after, t.Line+strings.Count(source, "\n")
	}
}

func (t *template) fill(scope Scope) (string, error) {
	var text strings.Builder
	text.WriteString(t.parts[0])
	for i, hole := range t.holes {
		value, err := hole.value(scope)
		if err != nil {
			return "", err
		}
		text.WriteString(show(value) + t.parts[i+1])
	}
	return text.String(), nil
}
