package config

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/role"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// WithRoles returns a layer of defaults under which those roles lie, as the built-in ones do.
func (l Layer) WithRoles(roles role.Set) Layer {
	l.roles = roles
	return l
}

// readStrictly reads a file in which a key that is not known is a mistake.
func readStrictly(file string, data []byte, limit int64, read rule) error {
	if err := checkSize(file, data, limit); err != nil {
		return err
	}
	root, err := parseYAML(file, data, limit)
	if err != nil || root == nil {
		return err
	}
	r := reader{report: new(report), level: repoLevel}
	if err := read(r, root); err != nil || len(r.lines()) == 0 {
		return err
	}
	return swarm.Errorf(swarm.Invalid, "%s", strings.Replace(r.lines()[0], " and ignored", "", 1))
}

// ParseRole reads a plugin's role, which has the keys of one in a repository's configuration.
func ParseRole(file, name string, data []byte, limit int64) (swarm.Role, error) {
	top := &node{source: file, line: 1}
	name, err := roleName(name)
	if err != nil {
		return swarm.Role{}, top.wrong(err)
	}
	if _, taken := role.BuiltIn()[name]; taken {
		return swarm.Role{}, top.wrong(invalid("a plugin cannot change the built-in role "+name, "rename the file"))
	}
	s := Swarm{Roles: role.Set{}}
	err = readStrictly(file, data, limit, func(r reader, n *node) error {
		n.name = name
		return s.readRole(r, n)
	})
	if err == nil && s.Roles[name].Instructions == "" {
		err = top.wrong(invalid("it has no instructions", "say under that key what its agents do"))
	}
	return s.Roles[name], err
}

// ParseCases reads a skill's evaluation cases.
func ParseCases(file string, data []byte, limit int64) (cases []swarm.SkillCase, _ error) {
	readCase := func(r reader, n *node) error {
		c := swarm.SkillCase{Name: n.name}
		err := keys{"prompt": set(repoLevel, &c.Prompt, text), "check": set(repoLevel, &c.Check, text)}.allVital().read(r, n)
		if err == nil && (strings.TrimSpace(c.Prompt) == "" || strings.TrimSpace(c.Check) == "") {
			err = n.wrong(invalid("it needs both a prompt and a check", "give the task, and a sh script that succeeds only if that was done"))
		}
		if wrong := swarm.CheckName("case name", c.Name); wrong != nil {
			err = n.wrong(wrong)
		}
		cases = append(cases, c)
		return err
	}
	if err := readStrictly(file, data, limit, keys{"cases": {lowest: repoLevel, read: each(readCase)}}.allVital().read); err != nil {
		return nil, err
	}
	if len(cases) == 0 { // or a file that was emptied by mistake would pass
		return nil, (&node{source: file, line: 1}).wrong(invalid("it has no cases", "write some under that key, or remove the file"))
	}
	return cases, nil
}

// A SkillHeader is what the fleet reads of the front matter of a SKILL.md.
type SkillHeader struct {
	Description string
	OnRequest   bool // a model is not to choose it by itself
}

var (
	frontMatter = lazyre.New(`(?s)\A\s*---[ \t]*\n(?:.*?\n)??---[ \t]*(?:\n|\z)`)
	plainValue  = lazyre.New(`(?m)^([\w-]+):[ \t]+([^"'|>\s].*)$`)
)

// ParseSkill reads the front matter of a SKILL.md. Its other keys are each CLI's own affair.
func ParseSkill(file string, data []byte, limit int64) (h SkillHeader, _ error) {
	top := &node{source: file, line: 1}
	front := frontMatter().FindString(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(data)))
	if front == "" {
		return h, top.wrong(invalid("it has no front matter", "start it with a line of ---, a description: line, and another line of ---"))
	}
	root, err := parseYAML(file, []byte(front), limit)
	if err != nil { // many a published description has a bare ": " in it
		var again error
		if root, again = parseYAML(file, []byte(plainValue().ReplaceAllStringFunc(front, quoteValue)), limit); again != nil {
			return h, err
		}
	}
	known := keys{"description": set(repoLevel, &h.Description, text), "disable-model-invocation": set(repoLevel, &h.OnRequest, trueOrFalse)}
	if root != nil {
		root.children = slices.DeleteFunc(root.children, func(n *node) bool { return known[n.name].read == nil })
	}
	err = reader{report: new(report), level: repoLevel}.document(known, root)
	if h.Description = strings.Join(strings.Fields(h.Description), " "); h.Description == "" {
		err = cmp.Or(err, top.wrong(invalid("its front matter has no description", "say there what the skill does, and when to use it")))
	}
	return h, err
}

func quoteValue(line string) string {
	key, value, _ := strings.Cut(line, ":")
	quoted, _ := json.Marshal(strings.TrimSpace(value)) // a string always can be
	return key + ": " + string(quoted)
}
