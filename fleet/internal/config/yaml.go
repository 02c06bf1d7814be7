package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"

	"gopkg.in/yaml.v3"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// aliasGrowth is how many times the size limit a file's aliases may add.
	aliasGrowth = 4
	// nodeCost is what a value counts for beyond its text, so that a bomb of
	// empty lists runs out too.
	nodeCost = 16
)

// loneBang is a '!' that stands alone. At the start of a value the library drops it
// without a trace, which would turn the gate "! grep -r TODO ." into its opposite.
var loneBang = lazyre.New(`!([\s\x{85}\x{2028}\x{2029}]|$)`)

func parseYAML(source string, data []byte, limit int64) (*node, error) {
	root, err := parseDocument(source, data, limit)
	if text := asUTF8(data); err == nil && loneBang().Match(text) {
		// With a name, each one that the library took for a tag is refused as one.
		_, err = parseDocument(source, loneBang().ReplaceAll(text, []byte("!tag$1")), limit)
	}
	return root, err
}

// asUTF8 undoes UTF-16, which the library takes too, and PowerShell writes.
func asUTF8(data []byte) []byte {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(data) >= 2 && order.Uint16(data) == '\ufeff' {
			units := make([]uint16, len(data)/2)
			_, _ = binary.Decode(data, order, units) // there are enough bytes
			return []byte(string(utf16.Decode(units)))
		}
	}
	return data
}

func parseDocument(source string, data []byte, limit int64) (*node, error) {
	var root *node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, swarm.Errorf(swarm.Invalid, "%s is not valid YAML: %.200s", source, strings.TrimPrefix(err.Error(), "yaml: ")).
				WithHint("use UTF-8 with no tabs, no-break spaces or ``` lines, and quote text that holds ': ' or starts with a symbol")
		case doc.Content[0].ShortTag() == "!!null":
			continue // as after a stray "---"
		}
		n := &node{source: source, line: doc.Line}
		if root != nil {
			return nil, n.wrong(invalid("a second document starts here", "remove the '---' and join the two"))
		}
		root = n
		e := expander{budget: aliasGrowth * limit}
		if err := e.fill(root, doc.Content[0], false); err != nil {
			return nil, err
		}
	}
}

// An expander copies YAML's graph into a tree. The library does that only when
// it decodes into Go values, which loses the lines.
type expander struct {
	budget int64 // what aliases may still add
}

// fill gives n, which has its place in the tree, the value of from.
func (e *expander) fill(n *node, from *yaml.Node, aliased bool) error {
	if from.Kind == yaml.AliasNode {
		from, aliased = from.Alias, true
	}
	if aliased {
		e.budget -= int64(nodeCost + len(n.name) + len(from.Value))
	}
	switch tag := from.ShortTag(); {
	case e.budget < 0:
		return n.wrong(swarm.Errorf(swarm.TooLarge, "the file's aliases expand too far").WithHint("use fewer"))
	case n.depth() > maxDepth:
		return n.wrong(errTooDeep)
	case !strings.HasPrefix(tag, "!!") || tag == "!!binary":
		return n.wrong(invalid("YAML reads a leading '!' as a tag, and tags are not supported", "put the value in quotes"))
	case from.Kind == yaml.MappingNode:
		return e.fillMap(n, from, aliased)
	case from.Kind == yaml.SequenceNode:
		n.kind = listKind
		for _, item := range from.Content {
			child := &node{source: n.source, line: item.Line}
			n.adopt(child)
			if err := e.fill(child, item, aliased); err != nil {
				return err
			}
		}
	case tag == "!!null":
		n.kind = nullKind
	default:
		n.kind, n.text, n.literal = scalarKind, from.Value, tag == "!!int" || tag == "!!float" || tag == "!!bool"
	}
	return nil
}

func (e *expander) fillMap(n *node, from *yaml.Node, aliased bool) error {
	n.kind = mapKind
	seen := map[string]*node{}
	var merged []*node
	for i := 0; i < len(from.Content); i += 2 {
		name, value := from.Content[i], from.Content[i+1]
		child := &node{source: n.source, line: name.Line, parent: n}
		if name.Kind == yaml.AliasNode {
			name, aliased = name.Alias, true
		}
		if name.Kind != yaml.ScalarNode {
			return n.wrong(invalid("a key must be text", "put text that starts with '{' in quotes"))
		}
		child.name = name.Value
		if first := seen[child.name]; first != nil {
			return child.wrong(invalid(fmt.Sprintf("it is already set on line %d", first.line), "keep one of the two"))
		}
		seen[child.name] = child
		if err := e.fill(child, value, aliased); err != nil {
			return err
		}
		switch {
		case name.ShortTag() != "!!merge":
			n.adopt(child)
		case child.kind == listKind:
			merged = child.children
		default:
			merged = []*node{child}
		}
	}
	// A map's own keys win over merged ones, and earlier merged ones over later.
	for _, other := range merged {
		if err := other.expect(mapKind); err != nil {
			return err
		}
		for _, child := range other.children {
			if seen[child.name] == nil {
				seen[child.name] = child
				n.adopt(child)
			}
		}
	}
	return nil
}
