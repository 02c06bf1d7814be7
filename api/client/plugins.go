package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const pluginsPath = "/api/v1/plugins"

func pluginPath(name string) string { return pluginsPath + "/" + url.PathEscape(name) }

// Plugins returns those that are installed.
func (c *Client) Plugins(ctx context.Context) ([]swarm.Plugin, error) {
	page, err := call[swarm.Page[swarm.Plugin]](ctx, c, http.MethodGet, pluginsPath, nil)
	return page.Items, err
}

// InstallPlugin adds a plugin for all swarms.
func (c *Client) InstallPlugin(ctx context.Context, req swarm.PluginRequest) (swarm.Plugin, error) {
	return call[swarm.Plugin](ctx, c, http.MethodPost, pluginsPath, req)
}

// UpdatePlugin replaces a plugin with what a source has now.
func (c *Client) UpdatePlugin(ctx context.Context, name string, req swarm.PluginRequest) (swarm.Plugin, error) {
	return call[swarm.Plugin](ctx, c, http.MethodPut, pluginPath(name), req)
}

// EnablePlugin has a plugin offered again.
func (c *Client) EnablePlugin(ctx context.Context, name string) (swarm.Plugin, error) {
	return call[swarm.Plugin](ctx, c, http.MethodPost, pluginPath(name)+"/enable", nil)
}

// DisablePlugin keeps a plugin, and has it offered to nobody.
func (c *Client) DisablePlugin(ctx context.Context, name string) (swarm.Plugin, error) {
	return call[swarm.Plugin](ctx, c, http.MethodPost, pluginPath(name)+"/disable", nil)
}

// RemovePlugin uninstalls a plugin.
func (c *Client) RemovePlugin(ctx context.Context, name string) (swarm.Plugin, error) {
	return call[swarm.Plugin](ctx, c, http.MethodDelete, pluginPath(name), nil)
}
