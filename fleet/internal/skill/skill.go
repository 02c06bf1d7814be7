// Package skill reads skills in Claude Code's layout, and writes the index by
// which they are offered to a CLI that would not find them.
package skill

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// ProjectFolder holds a folder for each of a repository's own skills.
	ProjectFolder = ".claude/skills"
	// File makes a folder a skill.
	File = "SKILL.md"
	// CasesFile is beside it, if the skill has cases.
	CasesFile = "evals.yaml"
	// MaxFile bounds each file that is parsed.
	MaxFile = 256 << 10
	// MaxSkills bounds those that are read of one repository or plugin.
	MaxSkills = 500

	// maxDescription is the limit of the Agent Skills specification. A longer one is cut.
	maxDescription = 1024
	// maxIndex keeps the index to a small part of a model's context.
	maxIndex = 24 << 10
)

// A Skill has been read, and may have problems.
type Skill struct {
	swarm.Skill
	onRequest bool
	cases     []swarm.SkillCase
	tested    bool   // it has a file of cases, whether or not that is good
	root      string // what File is relative to, if it was read from a disk
}

// Read reads the skill in a folder of a plugin, or with "" of a project.
func Read(plugin, folder string, read func(file string) ([]byte, error)) Skill {
	name := path.Base(path.Join(plugin, folder)) // one at the top goes by its plugin's name
	s := Skill{Skill: swarm.Skill{Name: strings.TrimPrefix(plugin+":"+name, ":"), Plugin: plugin, File: path.Join(folder, File), Problems: []string{}}}
	note := func(err error) {
		if err != nil {
			s.Problems = append(s.Problems, err.Error())
		}
	}
	if err := swarm.CheckName("skill name", name); err != nil && !strings.EqualFold(name, swarm.Fleet) && !strings.EqualFold(name, swarm.Operator) {
		note(fmt.Errorf("%q: %w", folder, err))
	}
	data, err := read(s.File)
	if err == nil {
		var header config.SkillHeader
		header, err = config.ParseSkill(s.File, data, MaxFile)
		s.Description, s.onRequest = fmt.Sprintf("%.*s", maxDescription, header.Description), header.OnRequest
	}
	note(err)

	file := path.Join(folder, CasesFile)
	if data, err = read(file); errors.Is(err, fs.ErrNotExist) {
		return s
	} else if err == nil {
		s.cases, err = config.ParseCases(file, data, MaxFile)
	}
	note(err)
	s.tested, s.Cases = true, len(s.cases)
	return s
}

// Cases returns those of the skill of that name, or of swarm.AllSkills, each with a prompt that names its skill.
// No name is like swarm.AllSkills, except that even a skill with no cases must be free of problems.
func Cases(skills []Skill, name string) ([]swarm.SkillCase, error) {
	cases, found := []swarm.SkillCase{}, false
	for _, s := range skills {
		if name != "" && s.Name != name && (name != swarm.AllSkills || !s.tested) {
			continue
		}
		if found = true; len(s.Problems) > 0 {
			return nil, swarm.Errorf(swarm.Invalid, "the skill %s is refused: %s", s.Name, strings.Join(s.Problems, "; "))
		}
		for _, c := range s.cases {
			c.Skill, c.Prompt = s.Name, s.Prompt(c.Prompt)
			cases = append(cases, c)
		}
	}
	switch {
	case name == swarm.AllSkills, name == "":
	case !found:
		return nil, swarm.Errorf(swarm.NotFound, "there is no skill %.80q", name).WithHint("ov skill list shows them; a project's own are in %s", ProjectFolder)
	case len(cases) == 0:
		return nil, swarm.Errorf(swarm.Invalid, "the skill %s has no cases", name).WithHint("write some in %s, beside its %s", CasesFile, File)
	}
	return cases, nil
}

// Index returns the part of an agent's instructions that offers skills, or "". A CLI that finds skills
// by itself is told only of those which it would hide from its model, since a task may name one.
func Index(skills []Skill, findsThem bool) string {
	var lines strings.Builder
	for _, s := range skills {
		if len(s.Problems) > 0 || (findsThem && !s.onRequest) {
			continue
		}
		if lines.Len() > maxIndex {
			fmt.Fprintf(&lines, "- There are more in %s and in $%s.\n", ProjectFolder, PluginsEnv)
			break
		}
		if s.onRequest {
			s.Description = "Only if you are told to use it."
		}
		fmt.Fprintf(&lines, "- %s (%s): %s\n", s.Name, path.Join(s.root, s.File), s.Description)
	}
	if lines.Len() == 0 {
		return ""
	}
	return "\n\n## Skills\n\nA skill is instructions for one kind of task. When your task fits one, or names it, load it by reading its file, and follow it. " +
		"The paths in a skill start at its folder, and CLAUDE_PLUGIN_ROOT in that of PLUGIN:NAME means $" + PluginsEnv + "/PLUGIN.\n\n" + lines.String()
}
