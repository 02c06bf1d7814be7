package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/doctor"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/images"
)

// A kit is all that decides whether a sandbox starts and which programs it finds, so one probe serves
// the swarms that share it.
type kit struct{ image, path, placement string }

// imageExams start one sandbox for each kit that the swarms use.
func (m *Manager) imageExams(ctx context.Context, req swarm.DoctorRequest, ids []string) (exams []exam) {
	if !req.Wants(swarm.CategoryDependencies) && !req.Wants(swarm.CategoryEcosystem) {
		return nil
	}
	var kits []kit
	users := map[kit][]string{}
	for _, id := range ids {
		mb, _, err := m.find(id)
		if err != nil || mb.broken != nil {
			continue // its own exam says so
		}
		view, _ := mb.project.Last()
		if view.Canonical == "" {
			exams = append(exams, untried(req, id, "the fleet has not read its repository; ov doctor --category merge says why"))
			continue
		}
		k := kit{path: view.Config.Sandbox.Env["PATH"]}
		switch m.backend.Info().Name {
		case "docker":
			k.image = cmp.Or(view.Config.Sandbox.Image, images.Default())
		case "kubernetes":
			k.image = cmp.Or(view.Config.Sandbox.Image, "the runner's image")
			k.placement = fmt.Sprintf("%#v", view.Config.Sandbox.Placement)
		}
		if users[k] = append(users[k], id); !slices.Contains(kits, k) {
			kits = append(kits, k)
		}
	}
	for _, k := range kits {
		exams = append(exams, func() swarm.Diagnosis { return m.examineImage(ctx, req, k.image, users[k]) })
	}
	if len(ids) == 0 {
		exams = append(exams, untried(req, "", "there is no swarm; add one: ov swarm add ID REPO"))
	}
	return exams
}

func untried(req swarm.DoctorRequest, id, why string) exam {
	return func() (d swarm.Diagnosis) {
		d.Add(cmp.Or(req.Category, swarm.CategoryDependencies), id, doctor.Warning("link", "no sandbox was tried, as %s", why))
		return d
	}
}

func (m *Manager) examineImage(ctx context.Context, req swarm.DoctorRequest, image string, ids []string) (d swarm.Diagnosis) {
	var tools []swarm.Tool
	if req.Wants(swarm.CategoryEcosystem) {
		tools = doctor.Tools(m.config.Runtimes.All())
	}
	what := "a sandbox of " + cmp.Or(image, "the fleet's machine")
	s, err := m.supervisor(ids[0])
	if err == nil {
		err = m.pingBackend(ctx) // a start would wait minutes for an engine that is down
	}
	if err == nil {
		tools, err = s.AskTools(ctx, tools)
	}
	if err != nil {
		advice := "an image needs git and a shell, and the engine must see the fleet's data folder"
		if m.backend.Info().Remote {
			advice = "check sandbox.image, which needs git and a shell, and sandbox.kubernetes; if the cluster is adding a node, try again"
		}
		d.Add(cmp.Or(req.Category, swarm.CategoryDependencies), ids[0], doctor.Failure("link", "%s does not work: %v\n%s", what, err, advice))
		return d
	}
	if req.Wants(swarm.CategoryDependencies) {
		d.Add(swarm.CategoryDependencies, ids[0], doctor.Passed("link", "%s started, called in over the link and checked out the repository", what))
	}
	if tools == nil {
		return d
	}

	d.Images = []swarm.ImageTools{{Image: image, Swarms: ids, Tools: tools}}
	var versions []string
	for _, tool := range tools {
		if tool.Problem != "" {
			d.Add(swarm.CategoryEcosystem, ids[0], doctor.Warning(tool.Name, "in %s, %s\ninstall it again, unless it just has no --version", what, tool.Problem))
		} else if tool.Installed {
			versions = append(versions, tool.Name+" "+tool.Version)
		}
	}
	d.Add(swarm.CategoryEcosystem, ids[0], doctor.Passed("tools", "%s has %s", what, strings.Join(versions, ", ")))
	for _, id := range ids {
		if s, err := m.supervisor(id); err == nil {
			d.Add(swarm.CategoryEcosystem, id, s.JudgeTools(tools)...)
		}
	}
	return d
}
