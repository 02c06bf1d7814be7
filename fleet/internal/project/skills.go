package project

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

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
	folders, ids, err := p.skillFiles(ctx, commit)
	if err != nil {
		return nil, err
	}
	blobs, err := p.repo.Blobs(ctx, slices.Sorted(maps.Values(ids)), skill.MaxFile, maxSkillBytes)
	if err != nil {
		return nil, err
	}
	read := func(file string) ([]byte, error) {
		id, ok := ids[file]
		if !ok {
			return nil, fs.ErrNotExist
		}
		if blob := blobs[id]; int64(len(blob.Data)) == blob.Size {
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

// skillFiles returns the folders of a commit's skills, and the ids of the files in them that are parsed.
// It follows links as a worktree would, since tools that install a skill for several CLIs make them.
func (p *Project) skillFiles(ctx context.Context, commit string) (folders []string, ids map[string]string, err error) {
	top, err := p.repo.Follow(ctx, commit, "tree", skill.ProjectFolder)
	if err != nil || len(top) == 0 {
		return nil, nil, err
	}
	entries, err := p.repo.Files(ctx, top[skill.ProjectFolder])
	if err != nil {
		return nil, nil, err
	}
	var files []string
	for _, file := range slices.Sorted(maps.Keys(entries)) {
		name, rest, _ := strings.Cut(file, "/")
		if folder := path.Join(skill.ProjectFolder, name); (rest == skill.File || (rest == "" && entries[file].Link())) && len(folders) < skill.MaxSkills {
			folders, files = append(folders, folder), append(files, path.Join(folder, skill.File), path.Join(folder, skill.CasesFile))
		}
	}
	ids, err = p.repo.Follow(ctx, commit, "blob", files...)
	return slices.DeleteFunc(folders, func(folder string) bool { return ids[path.Join(folder, skill.File)] == "" }), ids, err
}
