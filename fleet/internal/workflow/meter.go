package workflow

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
)

// Expressions are a repository's, and are evaluated in the fleet's own process. So every
// value that one builds is weighed, and no function may multiply what it is given.

const (
	// These bound the expressions of one of a step's agents, together.
	maxWeight = 64 << 20
	maxTime   = 5 * time.Second

	maxSeparator = 100
)

const builtIn = "all any none count filter map find findIndex len first take reverse flatten concat sum min max int float split trim lower upper"

func options(patch expr.Option) []expr.Option {
	all := []expr.Option{
		expr.Env(Scope{}), expr.DisableAllBuiltins(), expr.Optimize(false), patch,
		expr.Function("join", join, new(func(any, string) string)),
		inOrder("keys", func(_, key reflect.Value) reflect.Value { return key }), inOrder("values", reflect.Value.MapIndex),
	}
	for name := range strings.FieldsSeq(builtIn) {
		all = append(all, expr.EnableBuiltin(name))
	}
	return all
}

// join takes the place of the library's, whose separator may be of any size.
func join(args ...any) (any, error) {
	list := reflect.ValueOf(args[0])
	separator, _ := args[1].(string)
	if list.Kind() != reflect.Slice || len(separator) > maxSeparator {
		return nil, errors.New("join takes a list, and a short text to put between its items")
	}
	var texts []string
	for _, item := range list.Seq2() {
		texts = append(texts, show(item.Interface()))
	}
	return strings.Join(texts, separator), nil
}

// inOrder takes the place of the library's keys or values, whose order differs from one plan to the next.
func inOrder(name string, pick func(of, key reflect.Value) reflect.Value) expr.Option {
	return expr.Function(name, func(args ...any) (any, error) {
		of := reflect.ValueOf(args[0])
		if of.Kind() != reflect.Map {
			return nil, fmt.Errorf("%s takes a map", name)
		}
		keys, list := of.MapKeys(), []any{}
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			list = append(list, pick(of, key).Interface())
		}
		return list, nil
	}, new(func(any) []any))
}

// A meterer passes each value that an expression builds through the scope's meter.
type meterer struct{}

func (meterer) Visit(node *ast.Node) {
	metered := func(n ast.Node) ast.Node {
		return &ast.CallNode{Callee: &ast.IdentifierNode{Value: "_meter"}, Arguments: []ast.Node{n}}
	}
	switch n := (*node).(type) {
	case *ast.PredicateNode:
		n.Node = metered(n.Node)
	case *ast.BinaryNode, *ast.BuiltinNode, *ast.CallNode, *ast.ArrayNode, *ast.MapNode:
		*node = metered(n)
	}
}

// metered returns the scope with a new allowance.
func (s Scope) metered() Scope {
	left, deadline := maxWeight, time.Now().Add(maxTime)
	s.Meter = func(value any) (any, error) {
		if left -= weight(reflect.ValueOf(value), left); left < 0 || time.Now().After(deadline) {
			return nil, errors.New("it takes too much memory or time; have a script do that work")
		}
		return value, nil
	}
	return s
}

// weight is about the bytes that a value would take, with nothing in it shared. It stops counting past most.
func weight(v reflect.Value, most int) int {
	sum := 16
	switch v.Kind() {
	case reflect.String:
		sum += v.Len()
	case reflect.Interface, reflect.Pointer:
		return weight(v.Elem(), most)
	case reflect.Struct:
		for _, field := range v.Fields() {
			sum += weight(field, most-sum)
		}
	case reflect.Slice, reflect.Map:
		for key, item := range v.Seq2() {
			if sum += weight(key, most) + weight(item, most-sum); sum > most {
				break
			}
		}
	}
	return sum
}
