package plugin

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/internal/skill"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func FuzzBundle(f *testing.F) {
	f.Add(`{"name": "tidy", "skills": ["./skills"]}`, "skills/a/SKILL.md", "skills/b/SKILL.md", "../a/SKILL.md")
	f.Add(`{"hooks": "./hooks/hooks.json"}`, "hooks/hooks.json", ".MCP.json", "hooks/hooks.json")
	f.Add("{}", "../a", "b", "/etc/passwd")
	f.Fuzz(func(t *testing.T, manifest, file, link, target string) {
		b, err := NewBundle(swarm.PluginSource{Source: "/plugins/tidy"}, []swarm.PluginFile{
			{Path: skill.ManifestFile, Kind: swarm.FilePlain, Data: []byte(manifest)},
			{Path: file, Kind: swarm.FileProgram},
			{Path: link, Kind: swarm.FileLink, Data: []byte(target)},
		})
		if err != nil {
			return
		}
		for name, f := range b.files {
			if !filepath.IsLocal(name) || filepath.Clean(name) != name || f.Kind == swarm.FileLink || slices.Contains(selfStarting, strings.ToLower(name)) {
				t.Errorf("it has the %s %q", f.Kind, name)
			}
		}
		if kept := string(b.files[skill.ManifestFile].Data); swarm.CheckName("plugin name", b.Name) != nil || strings.Contains(kept, `"hooks":`) {
			t.Errorf("%q has the manifest %s", b.Name, kept)
		}
	})
}
