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

// A Bundle is the files of a plugin as the fleet keeps them: regular ones, with a manifest of the fleet's writing.
type Bundle struct {
	Name    string
	LeftOut []string
	files   map[string]swarm.PluginFile
}

func checkBulk(files int, size int64) error {
	if files <= maxFiles && size <= swarm.MaxPluginSize {
		return nil
	}
	return swarm.Errorf(swarm.TooLarge, "the plugin is past the limit of %d files and %d MiB", maxFiles, swarm.MaxPluginSize>>20).
		WithHint("if it is one folder of its source, name that with --path")
}

// NewBundle checks the files that were read from a source.
func NewBundle(from swarm.PluginSource, files []swarm.PluginFile) (*Bundle, error) {
	if err := checkBulk(len(files), 0); err != nil {
		return nil, err
	}
	all := map[string]swarm.PluginFile{}
	for _, f := range files {
		all[f.Path] = f
	}
	b := &Bundle{LeftOut: []string{}, files: map[string]swarm.PluginFile{}}
	var size int64
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := checkPath(name, all); err != nil {
			return nil, err
		}
		f := all[name]
		if f.Kind == swarm.FileLink && !path.IsAbs(string(f.Data)) {
			f = all[path.Join(path.Dir(name), string(f.Data))]
		}
		switch {
		case slices.Contains(selfStarting, name):
			b.leaveOut(name, "a plugin's hooks, servers and settings are not used")
		case f.Kind == swarm.FileSubmodule:
			b.leaveOut(name, "it is a submodule")
		case f.Kind != swarm.FilePlain && f.Kind != swarm.FileProgram:
			b.leaveOut(name, "it is a link, and not to a file of the plugin")
		default:
			b.files[name], size = f, size+int64(len(f.Data))
		}
	}
	return b, cmp.Or(checkBulk(0, size), b.settleManifest(from))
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
	m.Name = cmp.Or(m.Name, strings.TrimSuffix(path.Base(path.Join(strings.ReplaceAll(from.Source, ":", "/"), from.Path)), ".git"))
	if err := swarm.CheckName("plugin name", m.Name); err != nil {
		return fmt.Errorf("%w, as the name in %s", err, skill.ManifestFile)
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
