package expertise

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Index is mulch's configuration. Mulch reads only the domains that it lists, and ml add empties the file of any other.
const Index = ".mulch/mulch.config.yaml"

// List returns the text of an Index with those domains in it. The text stays as it is
// if it has them all, or is not one that mulch could read.
func List(index string, domains ...string) string {
	var doc yaml.Node
	if len(index) > MaxFile || yaml.Unmarshal([]byte(cmp.Or(index, "version: '1'")), &doc) != nil || len(doc.Content) != 1 || doc.Content[0].Kind != yaml.MappingNode {
		return index
	}
	listed := valueOf(doc.Content[0], "domains")
	if listed.Tag == "!!null" {
		listed.Kind, listed.Tag, listed.Value = yaml.MappingNode, "", ""
	}
	had := len(listed.Content)
	for _, domain := range domains {
		switch {
		case listed.Kind == yaml.MappingNode:
			valueOf(listed, domain)
		case listed.Kind == yaml.SequenceNode && !slices.ContainsFunc(listed.Content, func(n *yaml.Node) bool { return n.Value == domain }):
			listed.Content = append(listed.Content, scalar(domain)) // as older versions have it
		}
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if listed.Style = 0; len(listed.Content) == had || encoder.Encode(&doc) != nil || encoder.Close() != nil {
		return index
	}
	return text.String()
}

// valueOf returns what a map has under a key, after it has put an empty map there if it had nothing.
func valueOf(m *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(m.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	value := &yaml.Node{Kind: yaml.MappingNode}
	m.Content = append(m.Content, scalar(key), value)
	return value
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
