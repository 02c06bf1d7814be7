package swarm

import (
	"fmt"
	"strings"
)

// A Skill is a folder of instructions that agents are offered, and read when a task calls for it.
type Skill struct {
	Name        string   `json:"name" doc:"NAME for a project's own, and PLUGIN:NAME for a plugin's."`
	Description string   `json:"description" doc:"What it does, and when to use it."`
	Plugin      string   `json:"plugin" doc:"The plugin that brings it; empty for a project's own."`
	File        string   `json:"file" doc:"The path of its SKILL.md, in that plugin or on the canonical branch."`
	Cases       int      `json:"cases" doc:"How many evaluation cases it has."`
	Problems    []string `json:"problems" nullable:"false" doc:"Why it is refused, each with its file and line."`
}

// Prompt returns the words that have an agent of any runtime use the skill on a task, which may be empty.
func (s Skill) Prompt(task string) string {
	return strings.TrimSpace(fmt.Sprintf("Use the skill %s: load it before anything else, and follow it.\n\n%s", s.Name, task))
}

const (
	// WorkflowSkillEval runs the cases of the skill that its prompt names.
	WorkflowSkillEval = "skill-eval"
	// AllSkills stands for every skill that has cases.
	AllSkills = "*"
)

// A SkillCase is a task on which a skill is tried, and how the outcome is judged.
type SkillCase struct {
	Skill  string `json:"skill"`
	Name   string `json:"name"`
	Prompt string `json:"prompt"`
	Check  string `json:"check"` // a sh script, which succeeds if the task was done
}
