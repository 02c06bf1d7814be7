// Package plugin gets plugins from their sources, checks them, and reads what they
// bring. It only ever parses them: their programs are for sandboxes to run.
package plugin

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/role"
	"github.com/overstory-swarm/overstory/fleet/internal/skill"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxParts bounds a plugin's roles, and again its workflows.
const maxParts = 100

const nothingFound = "it has no skills/NAME/SKILL.md, roles/NAME.yaml or workflows/NAME.yaml; if the source holds several plugins, name one's folder with --path"

// Contents are what a plugin brings. One with problems is not to be offered.
type Contents struct {
	Description string
	Skills      []swarm.Skill
	Roles       role.Set
	Workflows   []project.Workflow
	Problems    []string // each with its file and line
}

// Load reads the plugin that a Bundle has written to dir.
func Load(name string, dir skill.Dir) Contents {
	c := Contents{Roles: role.Set{}, Problems: []string{}}
	data, err := dir.ReadFile(skill.ManifestFile)
	if err != nil {
		c.fault("its files cannot be read (%v); update it, or remove it", err)
		return c
	}
	manifest, _ := skill.ParseManifest(data) // a Bundle wrote it
	c.Description = fmt.Sprintf("%.1024s", manifest.Description)
	c.loadSkills(dir.OfPlugin(name))
	c.eachYAML(dir, "roles", func(file, stem string, data []byte) error {
		r, err := config.ParseRole(file, stem, data, skill.MaxFile)
		c.Roles[r.Name] = r
		return err
	})
	c.eachYAML(dir, "workflows", func(file, stem string, data []byte) error {
		w := project.ReadWorkflow(file, data, skill.MaxFile)
		w.Name, w.Plugin = name+":"+stem, name
		c.Workflows, c.Problems = append(c.Workflows, w), append(c.Problems, w.Problems...)
		if err := swarm.CheckName("workflow name", stem); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		return nil
	})
	if len(c.Skills)+len(c.Roles)+len(c.Workflows)+len(c.Problems) == 0 {
		c.fault(nothingFound)
	}
	return c
}

func (c *Contents) fault(format string, args ...any) {
	c.Problems = append(c.Problems, fmt.Sprintf(format, args...))
}

func (c *Contents) loadSkills(skills []skill.Skill) {
	if len(skills) > skill.MaxSkills {
		c.fault("it has more than %d skills; split it", skill.MaxSkills)
	}
	taken := map[string]string{}
	for _, s := range skills {
		if other := taken[s.Name]; other != "" {
			c.fault("%s: %s has the same name; rename one of the two folders", s.File, other)
		}
		taken[s.Name] = s.File
		c.Skills, c.Problems = append(c.Skills, s.Skill), append(c.Problems, s.Problems...)
	}
}

// eachYAML parses the YAML files of a folder.
func (c *Contents) eachYAML(dir skill.Dir, folder string, parse func(file, stem string, data []byte) error) {
	entries, _ := fs.ReadDir(os.DirFS(string(dir)), folder) // it need have none
	taken := map[string]bool{}
	for _, entry := range entries {
		file, ext := path.Join(folder, entry.Name()), path.Ext(entry.Name())
		stem := strings.TrimSuffix(entry.Name(), ext)
		switch {
		case ext != ".yaml" && ext != ".yml":
			continue
		case len(taken) == maxParts:
			c.fault("it has more than %d %s; split it", maxParts, folder)
			return
		case taken[strings.ToLower(stem)]:
			c.fault("%s: another file has the same name; rename one of the two", file)
		}
		taken[strings.ToLower(stem)] = true
		data, err := dir.ReadFile(file)
		if err == nil {
			err = parse(file, stem, data)
		}
		if err != nil {
			c.fault("%v", err)
		}
	}
}

// AddTo adds the plugin, whose files are in that folder of the fleet's plugins, to what all swarms have.
func (c Contents) AddTo(all *project.Plugins, name, folder string) {
	all.Folders[name] = folder
	all.Skills, all.Workflows = append(all.Skills, c.Skills...), append(all.Workflows, c.Workflows...)
	maps.Copy(all.Roles, c.Roles)
}
