package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/skill"
	"github.com/overstory-swarm/overstory/fleet/internal/tarball"
)

// pluginLinks returns the folder that has the agent's plugins by their names, or "" if it has none.
// The paths in it stay good for a session that goes on in a later sandbox, with later versions.
func (r *runner) pluginLinks() string {
	if r.job.Agent == nil || len(r.job.Agent.Plugins) == 0 {
		return ""
	}
	return filepath.Join(r.paths.Home, ".overstory", "plugins")
}

// fetchPlugins gets those that the job names, and that a spare has not got already.
func (r *runner) fetchPlugins(ctx context.Context) error {
	for _, folder := range r.job.Plugins {
		dir := filepath.Join(r.paths.Plugins, folder)
		if _, err := os.Stat(dir); err == nil {
			continue
		}
		name, _ := json.Marshal(folder) // any string can be
		files, err := r.fleet.send(ctx, link.PluginPath, name)
		if err != nil {
			return err
		}
		if err := tarball.Extract(bytes.NewReader(files), dir, int64(len(files))); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) linkPlugins() error {
	dir := r.pluginLinks()
	if dir == "" {
		return nil
	}
	err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700))
	for name, folder := range r.job.Agent.Plugins {
		err = errors.Join(err, os.Symlink(filepath.Join(r.paths.Plugins, folder), filepath.Join(dir, name)))
	}
	r.env = append(r.env, skill.PluginsEnv+"="+dir)
	return err
}

// skillIndex offers the skills that the worktree has by now, and the plugins'.
func (r *runner) skillIndex() string {
	a := r.job.Agent
	// A CLI that is held to some tools has lost the one with which it loads skills.
	return skill.Index(skill.Offered(r.paths.Work, r.pluginLinks()), a.Adapter.Skills && len(a.Options.AllowedTools) == 0)
}
