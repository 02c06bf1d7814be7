package plugin

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/skill"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	maxFiles = 5000
	// maxPath is as much as every file system takes for one name.
	maxPath = 255
	// maxLeftOut keeps a plugin's record small.
	maxLeftOut = 20
)

// selfStarting are the files by which Claude Code would start programs or change its settings unasked.
var selfStarting = []string{"hooks/hooks.json", ".mcp.json", ".lsp.json", "monitors/monitors.json", "settings.json"}

// notInName is what a source may be called, and a plugin may not.
var notInName = lazyre.New(`[^\w-]+`)

// A Bundle is the files of a plugin as the fleet keeps them: regular ones, with a manifest of the fleet's writing.
type Bundle struct {
	Name    string
	LeftOut []string
	files   map[string]swarm.PluginFile
}

// A bulk adds up a plugin's files, to hold them to the limits.
type bulk struct {
	files       int
	bytes, most int64
	largest     string
}

func (b *bulk) add(name string, size int64) error {
	if b.files, b.bytes = b.files+1, b.bytes+size; size > b.most {
		b.largest, b.most = name, size
	}
	const hint = "if the plugin is one folder of its source, name that with --path"
	switch {
	case b.files > maxFiles:
		return swarm.Errorf(swarm.TooLarge, "%.80q takes the plugin past the limit of %d files", name, maxFiles).WithHint(hint)
	case b.bytes > swarm.MaxPluginSize:
		return swarm.Errorf(swarm.TooLarge, "%.80q, of %d bytes, takes the plugin past the limit of %d MiB", b.largest, b.most, swarm.MaxPluginSize>>20).WithHint(hint)
	}
	return nil
}

// NewBundle checks the files that were read from a source.
func NewBundle(from swarm.PluginSource, files []swarm.PluginFile) (*Bundle, error) {
	all, folders := map[string]swarm.PluginFile{}, map[string]bool{}
	for _, f := range files {
		all[f.Path] = f
		for folder := path.Dir(f.Path); !folders[folder] && len(f.Path) <= maxPath; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	b := &Bundle{LeftOut: []string{}, files: map[string]swarm.PluginFile{}}
	var kept bulk
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if leadsToFolder(all[name], folders) {
			b.leaveOut(name, "it is a link to a folder")
			continue
		}
		f, err := follow(all[name], all)
		if err := cmp.Or(checkPath(name, all), err, kept.add(name, int64(len(f.Data)))); err != nil {
			return nil, err
		}
		switch {
		case slices.Contains(selfStarting, strings.ToLower(name)):
			b.leaveOut(name, "a plugin's hooks, servers and settings are not used")
		case f.Kind == swarm.FileSubmodule:
			b.leaveOut(name, "it is a submodule")
		default:
			b.files[name] = f
		}
	}
	return b, b.settleManifest(from)
}

// leadsToFolder finds the links by which a repository offers its skills to several CLIs.
func leadsToFolder(f swarm.PluginFile, folders map[string]bool) bool {
	return f.Kind == swarm.FileLink && !path.IsAbs(string(f.Data)) && folders[path.Join(path.Dir(f.Path), string(f.Data))]
}

// follow gives a link the contents of its target, so that no link reaches the fleet's disk.
func follow(f swarm.PluginFile, all map[string]swarm.PluginFile) (swarm.PluginFile, error) {
	if f.Kind != swarm.FileLink {
		return f, nil
	}
	to := string(f.Data)
	if target := all[path.Join(path.Dir(f.Path), to)]; !path.IsAbs(to) && (target.Kind == swarm.FilePlain || target.Kind == swarm.FileProgram) {
		return target, nil
	}
	return f, swarm.Errorf(swarm.Invalid, "%.200q is a link to %.200q, which is not a regular file of the plugin", f.Path, to).WithHint("put a copy in its place")
}

func checkPath(name string, all map[string]swarm.PluginFile) error {
	good := fs.ValidPath(name) && name != "." && len(name) <= maxPath && !strings.ContainsFunc(name, unicode.IsControl) &&
		!slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git")
	for folder := path.Dir(name); good && folder != "."; folder = path.Dir(folder) {
		_, isFile := all[folder]
		good = !isFile
	}
	if good {
		return nil
	}
	return swarm.Errorf(swarm.Invalid, "a plugin cannot have a file named %.80q", name).WithHint("use a plain path of at most %d bytes, inside the plugin", maxPath)
}

func (b *Bundle) leaveOut(name, why string) {
	if len(b.LeftOut) < maxLeftOut {
		b.LeftOut = append(b.LeftOut, name+": "+why)
	}
}

// settleManifest names the plugin, and drops what else a manifest can declare, such as hooks.
func (b *Bundle) settleManifest(from swarm.PluginSource) (err error) {
	var m skill.Manifest
	if f, ok := b.files[skill.ManifestFile]; ok {
		if m, err = skill.ParseManifest(f.Data); err != nil {
			return err
		}
	}
	source := strings.TrimSuffix(path.Base(path.Join(strings.ReplaceAll(from.Source, ":", "/"), from.Path)), ".git")
	m.Name = cmp.Or(m.Name, strings.Trim(notInName().ReplaceAllString(source, "-"), "-"))
	if e, ok := errors.AsType[*swarm.Error](swarm.CheckName("plugin name", m.Name)); ok {
		return swarm.Errorf(e.Code, "%s", e.Message).WithHint("%s, as the name in %s", e.Hint, skill.ManifestFile)
	}
	if _, single := b.files[skill.File]; single && len(m.Skills) == 0 {
		m.Skills = []string{"./"}
	}
	data, _ := json.Marshal(m) // a plain struct always can be
	b.Name, b.files[skill.ManifestFile] = m.Name, swarm.PluginFile{Kind: swarm.FilePlain, Data: data}
	return checkPath(skill.ManifestFile, b.files)
}

// Digest differs for bundles that do.
func (b *Bundle) Digest() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		f := b.files[name]
		_, _ = fmt.Fprintf(sum, "%s\x00%s %d\x00%s", name, f.Kind, len(f.Data), f.Data) // a hash takes all
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

// Write puts the files into a folder, for every user to read, whatever the umask.
func (b *Bundle) Write(dir string) error {
	for name, f := range b.files {
		file, mode := filepath.Join(dir, name), fs.FileMode(0o444)
		if f.Kind == swarm.FileProgram {
			mode = 0o555
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, f.Data, mode), os.Chmod(file, mode)); err != nil {
			return err
		}
	}
	return filepath.WalkDir(dir, func(folder string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(folder, 0o755)
	})
}
