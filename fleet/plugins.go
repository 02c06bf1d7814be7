package fleet

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/plugin"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/skill"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Plugins lists those that are installed, by name.
func (m *Manager) Plugins() swarm.Page[swarm.Plugin] {
	return swarm.Page[swarm.Plugin]{Items: append([]swarm.Plugin{}, m.plugins.list()...)}
}

// InstallPlugin adds a plugin, and enables it. It is safe to repeat while the source stands still.
func (m *Manager) InstallPlugin(ctx context.Context, by swarm.Caller, req swarm.PluginRequest) (swarm.Plugin, error) {
	fresh, err := m.obtain(ctx, by, req)
	if err != nil {
		return swarm.Plugin{}, err
	}
	return m.plugins.change(by.Name, fresh.Name, func(r *pluginRecord) error {
		switch {
		case r.Name == "":
			r.Event, r.Plugin, r.contents = "plugin.installed", fresh.Plugin, fresh.contents
		case !r.same(fresh) || len(r.contents.Problems) > 0:
			return swarm.Errorf(swarm.Conflict, "the plugin %s is already installed, from %s", r.Name, r.Source).
				WithHint("use ov plugin update %[1]s, or first ov plugin remove %[1]s", r.Name)
		}
		return nil
	})
}

// UpdatePlugin puts what a source has now in the place of a plugin. If that is refused, the old one stays.
func (m *Manager) UpdatePlugin(ctx context.Context, by swarm.Caller, name string, req swarm.PluginRequest) (swarm.Plugin, error) {
	fresh, err := m.obtain(ctx, by, req)
	if err != nil {
		return swarm.Plugin{}, err
	}
	return m.changePlugin(by, name, func(r *pluginRecord) error {
		if fresh.Name != r.Name {
			return swarm.Errorf(swarm.Conflict, "the source's plugin is named %s, not %s", fresh.Name, r.Name).WithHint("install that one, and remove this one")
		}
		if fresh.Enabled = r.Enabled; !r.same(fresh) || len(r.contents.Problems) > 0 {
			r.Event, r.Plugin, r.contents = "plugin.updated", fresh.Plugin, fresh.contents
		}
		return nil
	})
}

func (r pluginRecord) same(other pluginRecord) bool {
	return r.Digest == other.Digest && r.PluginSource == other.PluginSource && r.PluginVersion == other.PluginVersion
}

// EnablePlugin says whether a plugin is offered. It is safe to repeat.
func (m *Manager) EnablePlugin(by swarm.Caller, name string, enabled bool) (swarm.Plugin, error) {
	return m.changePlugin(by, name, func(r *pluginRecord) error {
		switch {
		case enabled && !r.Enabled:
			r.Event = "plugin.enabled"
		case !enabled && r.Enabled:
			r.Event = "plugin.disabled"
		}
		r.Enabled = enabled
		return nil
	})
}

// RemovePlugin uninstalls a plugin. Agents that are at work keep its files.
func (m *Manager) RemovePlugin(by swarm.Caller, name string) (swarm.Plugin, error) {
	return m.changePlugin(by, name, func(r *pluginRecord) error {
		r.Event, r.Enabled, r.Removed = "plugin.removed", false, true
		return nil
	})
}

func (m *Manager) changePlugin(by swarm.Caller, name string, edit func(*pluginRecord) error) (swarm.Plugin, error) {
	return m.plugins.change(by.Name, name, func(r *pluginRecord) error {
		if r.Name == "" {
			return swarm.Errorf(swarm.NotFound, "there is no plugin %.80q", name).WithHint("ov plugin list shows them")
		}
		return edit(r)
	})
}

// obtain gets a plugin's files onto the disk, and returns a record for them.
func (m *Manager) obtain(ctx context.Context, by swarm.Caller, req swarm.PluginRequest) (r pluginRecord, err error) {
	if err := cmp.Or(plugin.CheckSource(req.Source), m.disk.Admit()); err != nil {
		return r, err
	}
	upload := req.Upload
	if upload == nil {
		// The swarms' token is for their own server, so it is sent only if the request names it.
		defaults, _ := config.Resolve(m.config.Defaults, config.Layer{}, config.Layer{})
		network := m.config.Network
		fetched, err := plugin.Fetch(ctx, m.plugins.scratch, repo.Remote{
			URL: plugin.URL(req.Source), TokenEnv: req.TokenEnv, SSHKeyFile: defaults.Git.SSHKeyFile, KnownHostsFile: defaults.Git.KnownHostsFile,
			Proxy: network.Proxy, NoProxy: network.NoProxy, CAFile: network.CAFile,
		}, req.PluginSource)
		if upload = &fetched; err != nil {
			return r, err
		}
	}
	bundle, err := plugin.NewBundle(req.PluginSource, upload.Files)
	if err != nil {
		return r, err
	}
	r.Plugin = swarm.Plugin{
		Name: bundle.Name, PluginSource: req.PluginSource, PluginVersion: upload.PluginVersion, Digest: bundle.Digest(), LeftOut: bundle.LeftOut,
		Enabled: true, InstalledBy: by.Name, InstalledAt: time.Now().UTC().Truncate(time.Millisecond),
	}
	r.contents, err = m.plugins.keep(ctx, bundle)
	return r, err
}

// ReadPlugin reads a plugin whose source is the absolute path of a folder on this machine, for a fleet on any.
func ReadPlugin(ctx context.Context, from swarm.PluginSource) (swarm.PluginRequest, error) {
	upload, err := plugin.ReadFolder(ctx, from)
	return swarm.PluginRequest{PluginSource: from, Upload: &upload}, err
}

// SkillCases returns the evaluation cases of one skill of a worktree, or of swarm.AllSkills. With no name
// it returns all too, but refuses any skill that is wrong. In a sandbox, those of the plugins count too.
func SkillCases(worktree, name string) ([]swarm.SkillCase, error) {
	return skill.Cases(skill.Offered(worktree, os.Getenv(skill.PluginsEnv)), name)
}
