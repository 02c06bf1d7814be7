package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/overstory-swarm/overstory/fleet/internal/disk"
	"github.com/overstory-swarm/overstory/fleet/internal/doctor"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxExams at once keep the doctor from swamping a fleet of many swarms, or their git server.
const maxExams = 4

// An exam is a part of a diagnosis that can run beside the others.
type exam func() swarm.Diagnosis

// Doctor tries what the fleet and its swarms depend on. A caller who is held to
// some swarms gets only the checks of those. What is wrong is in the result, not an error.
func (m *Manager) Doctor(ctx context.Context, by swarm.Caller, req swarm.DoctorRequest) (swarm.Diagnosis, error) {
	if err := req.Check(); err != nil {
		return swarm.Diagnosis{}, err
	}
	var ids []string
	for _, record := range m.registry.all() {
		if record.Phase == open && by.Sees(record.ID) && (req.Swarm == "" || key(req.Swarm) == key(record.ID)) {
			ids = append(ids, record.ID)
		}
	}
	if req.Swarm != "" && ids == nil {
		return swarm.Diagnosis{}, errNoSwarm(req.Swarm)
	}

	var exams []exam
	if by.RulesFleet() {
		exams = append(m.providerExams(ctx, req), func() swarm.Diagnosis { return m.examine(ctx, req) })
	}
	for _, id := range ids {
		exams = append(exams, func() swarm.Diagnosis { return m.examineSwarm(ctx, req, id) })
	}
	d := runExams(exams)
	// Only now, since the look at each remote may have changed the swarm's image.
	d.Join(runExams(m.imageExams(ctx, req, ids)))
	return d, ctx.Err()
}

func runExams(exams []exam) swarm.Diagnosis {
	parts := make([]swarm.Diagnosis, len(exams))
	var group errgroup.Group
	group.SetLimit(maxExams)
	for i, exam := range exams {
		group.Go(func() error { parts[i] = exam(); return nil })
	}
	_ = group.Wait() // none fails
	d := swarm.Diagnosis{Checks: []swarm.DoctorCheck{}}
	for _, part := range parts {
		d.Join(part)
	}
	return d
}

func (m *Manager) examineSwarm(ctx context.Context, req swarm.DoctorRequest, id string) (d swarm.Diagnosis) {
	s, err := m.supervisor(id)
	if err == nil {
		d, err = s.Diagnose(ctx, req)
	}
	if err != nil { // and so no category has been tried
		d.Add(cmp.Or(req.Category, swarm.CategoryDatabases), id, doctor.Failure("swarm", "%v", err))
	}
	return d
}

// examine checks what all swarms share.
func (m *Manager) examine(ctx context.Context, req swarm.DoctorRequest) (d swarm.Diagnosis) {
	if req.Wants(swarm.CategoryDependencies) {
		info := m.backend.Info()
		isolation := doctor.Passed("isolation", "%s", info.Isolation)
		if info.Weak && info.Remote {
			isolation = doctor.Warning("isolation", "isolation is weak; %s\nuse a network plug-in that enforces the NetworkPolicy in compose/kubernetes; the fleet's log tells of its check", info.Isolation)
		} else if info.Weak {
			isolation = doctor.Warning("isolation", "isolation is weak, as agents run in the %s sandbox; %s\nserve with --sandbox docker, unless you trust every repository and prompt", info.Name, info.Isolation)
		}
		d.Add(swarm.CategoryDependencies, "", gitFinding(ctx), doctor.Tried("engine", m.pingBackend(ctx), "the "+info.Name+" sandbox answers"), isolation)
	}
	if req.Wants(swarm.CategoryConfig) {
		d.Add(swarm.CategoryConfig, "", configFindings("the fleet's configuration", m.config.Warnings, nil)...)
	}
	if req.Wants(swarm.CategoryStructure) {
		d.Add(swarm.CategoryStructure, "", folderFindings(m.data.root, m.config.FreeDisk)...)
	}
	if req.Wants(swarm.CategoryDatabases) && m.config.NATS.External() {
		d.Add(swarm.CategoryDatabases, "", m.natsFinding(ctx))
	}
	if req.Wants(swarm.CategoryConsistency) {
		leftovers, err := m.leftovers(ctx)
		d.Join(doctor.Sweep(ctx, "", leftovers, err, req.Fix))
	}
	return d
}

func (m *Manager) pingBackend(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, doctor.Patience)
	defer cancel()
	_, err := m.backend.List(ctx, "")
	if errors.Is(err, context.DeadlineExceeded) {
		return swarm.Errorf(swarm.Unavailable, "the engine did not answer within %v", doctor.Patience).WithHint("look at its load, or restart it")
	}
	return err
}

// leftovers returns the fleet's sandboxes and folders that are of no swarm.
func (m *Manager) leftovers(ctx context.Context) (found []doctor.Leftover, _ error) {
	ctx, cancel := context.WithTimeout(ctx, doctor.Patience)
	defer cancel()
	ids, listErr := doctor.Unclaimed(func() ([]string, error) { return m.backend.List(ctx, "") }, func() (claimed []string, err error) {
		for _, record := range m.registry.all() {
			ids, err := m.backend.List(ctx, record.ID)
			if err != nil {
				return nil, err
			}
			claimed = append(claimed, ids...)
		}
		return claimed, nil
	})
	for _, id := range ids {
		found = append(found, doctor.Sandbox(m.backend, id))
	}
	folders, err := doctor.Unclaimed(func() ([]string, error) { return doctor.Names(m.data.path("swarms")) }, func() (claimed []string, _ error) {
		for _, record := range m.registry.all() {
			claimed = append(claimed, record.ID)
		}
		return claimed, nil
	})
	for _, name := range folders {
		found = append(found, doctor.Folder(m.data.swarm(name), false))
	}
	return found, errors.Join(listErr, err)
}

// providerExams call each provider, but for the built-in ones that nobody has set up.
func (m *Manager) providerExams(ctx context.Context, req swarm.DoctorRequest) (exams []exam) {
	if !req.Wants(swarm.CategoryProviders) {
		return nil
	}
	add := func(find func() swarm.Finding) {
		exams = append(exams, func() (d swarm.Diagnosis) { d.Add(swarm.CategoryProviders, "", find()); return d })
	}
	var unset []string
	for _, name := range slices.Sorted(maps.Keys(m.config.Providers)) {
		if variable := m.config.Providers[name].Key.Env; m.config.Untouched(name) && strings.TrimSpace(os.Getenv(variable)) == "" {
			unset = append(unset, variable)
			add(func() swarm.Finding {
				return doctor.Passed(name, "the provider %s has no key, and was not called", name)
			})
		} else {
			add(func() swarm.Finding { return m.gateway.Probe(ctx, name) })
		}
	}
	if len(unset) == len(m.config.Providers) {
		add(func() swarm.Finding {
			return doctor.Warning("providers", "no provider has a key, so no agent can call a model; set %s where 'ov serve' runs, and restart it", strings.Join(unset, " or "))
		})
	}
	return exams
}

func gitFinding(ctx context.Context) swarm.Finding {
	return doctor.Tried("git", repo.CheckGit(ctx), "git is new enough")
}

func configFindings(what string, warnings []string, err error) []swarm.Finding {
	findings := []swarm.Finding{doctor.Tried("config", err, what+" can be read")}
	for _, warning := range warnings {
		findings = append(findings, doctor.Warning("config", "%s", warning))
	}
	return findings
}

// folderFindings try the disk of a data folder.
func folderFindings(dir string, limit int64) []swarm.Finding {
	room, roomErr := disk.Describe(dir, limit)
	file, err := os.CreateTemp(dir, ".doctor-")
	if err == nil {
		_, err = file.WriteString("ov doctor")
		err = errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name()))
	}
	if err != nil {
		err = swarm.Errorf(swarm.Invalid, "cannot write in the data folder: %v", err).
			WithHint("give it to the user of 'ov serve', on a disk that is not read-only or full")
	}
	return []swarm.Finding{doctor.Tried("folder", err, dir+" can be written"), doctor.Tried("disk", roomErr, room)}
}
