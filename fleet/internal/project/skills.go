package project

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/overstory-swarm/overstory/fleet/internal/role"
	"github.com/overstory-swarm/overstory/fleet/internal/skill"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Plugins are what the fleet's enabled plugins bring to every project. A change makes a new one.
type Plugins struct {
	Folders   map[string]string // by name: where each is in the folder that sandboxes mount
	Skills    []swarm.Skill
	Roles     role.Set
	Workflows []Workflow
}

// maxSkillBytes bounds what is read of one repository's skills.
const maxSkillBytes = 16 << 20

// Skills returns those on the canonical branch, and then the plugins'. One that is wrong has its problems.
func (p *Project) Skills(ctx context.Context, view View) ([]swarm.Skill, error) {
	commit, err := view.Tip(view.Canonical)
	if err != nil {
		return nil, err
	}
	entries, err := p.repo.Files(ctx, commit, skill.ProjectFolder)
	if err != nil {
		return nil, err
	}
	var folders, ids []string
	for _, file := range slices.Sorted(maps.Keys(entries)) {
		if folder := path.Dir(file); path.Base(file) == skill.File && path.Dir(folder) == skill.ProjectFolder && len(folders) < skill.MaxSkills {
			folders, ids = append(folders, folder), append(ids, entries[file].ID, entries[path.Join(folder, skill.CasesFile)].ID)
		}
	}
	blobs, err := p.repo.Blobs(ctx, slices.DeleteFunc(ids, func(id string) bool { return id == "" }), skill.MaxFile, maxSkillBytes)
	if err != nil {
		return nil, err
	}
	read := func(file string) ([]byte, error) {
		entry, ok := entries[file]
		if !ok {
			return nil, fs.ErrNotExist
		}
		if blob := blobs[entry.ID]; entry.Regular() && int64(len(blob.Data)) == blob.Size {
			return []byte(blob.Data), nil
		}
		return nil, skill.NotSmallFile(file)
	}
	all := []swarm.Skill{}
	for _, folder := range folders {
		all = append(all, skill.Read("", folder, read).Skill)
	}
	return append(all, view.Plugins.Skills...), nil
}
