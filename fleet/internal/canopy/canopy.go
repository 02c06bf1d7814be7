// Package canopy renders the prompts of canopy's file, which a project gives its agents as profiles.
package canopy

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/jsonl"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// File has every version of every prompt.
	File = ".canopy/prompts.jsonl"
	// MaxFile bounds what is held in memory.
	MaxFile = 8 << 20
	// maxProfile keeps a profile to a small part of a model's context.
	maxProfile = 64 << 10
	// maxDepth is how many prompts canopy lets build on each other, and maxParts bounds the work of one rendering.
	maxDepth, maxParts = 5, 1000
	maxWarnings        = 20
)

type section struct{ Name, Body string }

type prompt struct {
	ID, Name, Extends string
	Version           int
	Mixins            []string
	Sections          []section
}

// Prompts are the newest version of each. They never change.
type Prompts struct {
	Warnings []string // each names a line that was skipped
	byName   map[string]prompt
	unread   error
}

// Unreadable stands for a File that cannot be read, and gives that cause for every profile.
func Unreadable(cause error) Prompts { return Prompts{unread: cause} }

// Parse reads File.
func Parse(text string) Prompts {
	all := Prompts{byName: map[string]prompt{}}
	var ids []string
	byID := map[string]prompt{}
	for number, line := range jsonl.Lines(text) {
		var p prompt
		if json.Unmarshal([]byte(line), &p) != nil || p.Name == "" {
			if len(all.Warnings) < maxWarnings {
				all.Warnings = append(all.Warnings, fmt.Sprintf("%s:%d is skipped, as it is not a prompt; mend or remove the line", File, number))
			}
		} else if old, ok := byID[p.ID]; !ok || p.Version >= old.Version {
			byID[p.ID], ids = p, append(ids, p.ID)
		}
	}
	for _, id := range ids { // a later version may have another name
		p := byID[id]
		if old, ok := all.byName[p.Name]; !ok || p.Version > old.Version {
			all.byName[p.Name] = p
		}
	}
	return all
}

// Render returns the bodies of a prompt's sections, with those that it inherits.
func (all Prompts) Render(name string) (string, error) {
	if all.unread != nil {
		return "", all.unread
	}
	sections, err := all.resolve(name, nil, new(maxParts))
	var bodies []string
	for _, s := range sections {
		bodies = append(bodies, s.Body)
	}
	text := strings.Join(bodies, "\n\n")
	if len(text) > maxProfile {
		return "", swarm.Errorf(swarm.TooLarge, "the profile %.80q is past the limit of %d KiB", name, maxProfile>>10).WithHint("shorten it")
	}
	return text, err
}

// resolve lays a prompt's mixins over its parent, and its own sections over those.
func (all Prompts) resolve(name string, heirs []string, partsLeft *int) (sections []section, err error) {
	p, ok := all.byName[name]
	*partsLeft--
	switch chain := append(slices.Clip(heirs), name); {
	case !ok:
		return nil, all.missing(name)
	case slices.Contains(heirs, name), len(chain) > maxDepth, *partsLeft < 0:
		return nil, swarm.Errorf(swarm.Invalid, "the prompts %.80q build on each other in a circle, more than %d deep or more than %d times", chain, maxDepth, maxParts).
			WithHint("change their extends and mixins in %s", File)
	default:
		heirs = chain
	}
	for _, base := range append([]string{p.Extends}, p.Mixins...) {
		if base == "" {
			continue
		}
		inherited, err := all.resolve(base, heirs, partsLeft)
		if err != nil {
			return nil, err
		}
		sections = overlay(sections, inherited)
	}
	return overlay(sections, p.Sections), nil
}

func (all Prompts) missing(name string) error {
	err := swarm.Errorf(swarm.Invalid, "%s on the canonical branch has no prompt %.80q", File, name)
	if len(all.byName) == 0 {
		return err.WithHint("make it with canopy, and commit it")
	}
	return err.WithHint("it has %.400s", strings.Join(slices.Sorted(maps.Keys(all.byName)), ", "))
}

// overlay puts each section in the place of the one of its name, or at the end. An empty one only removes.
func overlay(under, over []section) []section {
	at := map[string]int{}
	for i, s := range under {
		at[s.Name] = i
	}
	for _, s := range over {
		if i, ok := at[s.Name]; ok {
			under[i] = s
		} else {
			at[s.Name], under = len(under), append(under, s)
		}
	}
	return slices.DeleteFunc(under, func(s section) bool { return s.Body == "" })
}
