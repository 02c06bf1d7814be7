package skill

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// ManifestFile is in a plugin's folder, if the plugin has one.
	ManifestFile = ".claude-plugin/plugin.json"
	// PluginsEnv names the folder in a sandbox that has a link to each enabled plugin.
	PluginsEnv = "OVERSTORY_PLUGINS"
)

// A Manifest is what the fleet takes of a plugin's.
type Manifest struct {
	Name        string  `json:"name"`
	Description string  `json:"description,omitempty"`
	Skills      folders `json:"skills,omitempty"` // besides skills/
}

// folders may be written as one text.
type folders []string

func (f *folders) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	if json.Unmarshal(data, (*[]string)(f)) != nil {
		return errors.New("skills is neither a path nor a list of them")
	}
	return nil
}

// ParseManifest reads the contents of ManifestFile.
func ParseManifest(data []byte) (m Manifest, _ error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	err := json.Unmarshal(data, &m)
	for _, folder := range m.Skills {
		if err == nil && !filepath.IsLocal(folder) {
			err = fmt.Errorf("%.80q is outside the plugin", folder)
		}
	}
	if err == nil {
		return m, nil
	}
	offset := int64(max(0, bytes.Index(data, []byte(`"skills"`))))
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = e.Offset
	} else if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, err = e.Offset, fmt.Errorf("a JSON %s is out of place", e.Value)
	}
	return m, swarm.Errorf(swarm.Invalid, "%s, line %d: %v", ManifestFile, 1+bytes.Count(data[:offset], []byte("\n")), err).
		WithHint(`write it like {"name": "my-plugin", "description": "…"}`)
}

// A Dir is the folder of a plugin or a worktree.
type Dir string

// ReadFile reads a regular file of at most MaxFile bytes. An agent may have left anything under its name.
func (d Dir) ReadFile(name string) ([]byte, error) {
	file := filepath.Join(string(d), name)
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > MaxFile {
		return nil, NotSmallFile(name)
	}
	return os.ReadFile(file)
}

// NotSmallFile is the error for what is not parsed.
func NotSmallFile(name string) error {
	return swarm.Errorf(swarm.Invalid, "%s is not a regular file of at most %d bytes", name, MaxFile).WithHint("make it one, and move any bulk to files beside it")
}

// OfPlugin reads the skills of the plugin that is installed in d.
func (d Dir) OfPlugin(name string) []Skill {
	data, _ := d.ReadFile(ManifestFile)
	m, _ := ParseManifest(data) // the fleet wrote it
	return d.find(name, append([]string{"skills"}, m.Skills...))
}

// find reads the skills in some folders, each of which is one or holds several.
func (d Dir) find(plugin string, folders []string) (skills []Skill) {
	seen := map[string]bool{}
	for _, folder := range folders {
		candidates := []string{path.Clean(folder)}
		if !d.holdsSkill(folder) {
			entries, _ := fs.ReadDir(os.DirFS(string(d)), candidates[0]) // most have no such folder
			for _, entry := range entries {
				candidates = append(candidates, path.Join(folder, entry.Name()))
			}
		}
		for _, candidate := range candidates {
			if !seen[candidate] && len(skills) <= MaxSkills && d.holdsSkill(candidate) {
				s := Read(plugin, candidate, d.ReadFile)
				s.root, seen[candidate] = string(d), true
				skills = append(skills, s)
			}
		}
	}
	return skills
}

func (d Dir) holdsSkill(folder string) bool {
	_, err := os.Stat(filepath.Join(string(d), folder, File))
	return err == nil
}

// Offered reads the skills of a worktree, and of each plugin in a folder, which may be "".
func Offered(work, plugins string) []Skill {
	skills := Dir(work).find("", []string{ProjectFolder})
	entries, _ := os.ReadDir(plugins) // without plugins there is no folder
	for _, entry := range entries {
		skills = append(skills, Dir(filepath.Join(plugins, entry.Name())).OfPlugin(entry.Name())...)
	}
	return skills
}
