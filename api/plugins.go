package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (s *server) pluginRoutes() {
	type named struct {
		Name string `path:"name"`
	}
	type update struct {
		Name string `path:"name"`
		Body swarm.PluginRequest
	}
	type plugin = body[swarm.Plugin]
	uploading := func(rt route) huma.Operation {
		op := s.operation(rt)
		op.MaxBodyBytes = 2 * swarm.MaxPluginSize // in base64, and with the files' names
		return op
	}
	register(s, s.operation(route{"GET /api/v1/plugins", fleetAdmins, http.StatusOK, "listPlugins", "List the plugins"}),
		func(context.Context, call, *struct{}) (*body[swarm.Page[swarm.Plugin]], error) {
			return answer(s.fleet.Plugins(), nil)
		})
	register(s, uploading(route{"POST /api/v1/plugins", fleetAdmins, http.StatusCreated, "installPlugin", "Install a plugin for all swarms"}),
		func(ctx context.Context, c call, in *body[swarm.PluginRequest]) (*plugin, error) {
			return answer(s.fleet.InstallPlugin(ctx, c.by, in.Body))
		})
	register(s, uploading(route{"PUT /api/v1/plugins/{name}", fleetAdmins, http.StatusOK, "updatePlugin", "Replace a plugin with what a source has now"}),
		func(ctx context.Context, c call, in *update) (*plugin, error) {
			return answer(s.fleet.UpdatePlugin(ctx, c.by, in.Name, in.Body))
		})
	register(s, s.operation(route{"DELETE /api/v1/plugins/{name}", fleetAdmins, http.StatusOK, "removePlugin", "Uninstall a plugin"}),
		func(_ context.Context, c call, in *named) (*plugin, error) {
			return answer(s.fleet.RemovePlugin(c.by, in.Name))
		})
	for verb, summary := range map[string]string{"enable": "Offer a plugin again", "disable": "Stop offering a plugin"} {
		register(s, s.operation(route{"POST /api/v1/plugins/{name}/" + verb, fleetAdmins, http.StatusOK, verb + "Plugin", summary}),
			func(_ context.Context, c call, in *named) (*plugin, error) {
				return answer(s.fleet.EnablePlugin(c.by, in.Name, verb == "enable"))
			})
	}
	handle(s, route{"GET /{swarmId}/skills", readers | agents, http.StatusOK, "listSkills", "List the skills, with what is wrong with any"},
		func(ctx context.Context, sup fleet.Supervisor, by swarm.Caller, _ *struct{}) (swarm.Page[swarm.Skill], error) {
			return sup.Skills(ctx, by)
		})
}
