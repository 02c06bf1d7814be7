package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/overstory-swarm/overstory/fleet/internal/cache"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/supervisor"
	"github.com/overstory-swarm/overstory/fleet/internal/webhook"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A member is one swarm of the fleet. One that could not be opened has only
// broken, so that it can still be seen, changed and deleted.
type member struct {
	project    *project.Project
	supervisor *supervisor.Supervisor
	webhooks   *webhook.Sender
	broken     error
}

func (mb *member) close() {
	if mb.supervisor != nil {
		mb.webhooks.Close()
		mb.supervisor.Close()
	}
}

func (m *Manager) members() map[string]*member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.swarms)
}

func (m *Manager) setMember(id string, mb *member) {
	defer m.watchers.wake(id)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.swarms[key(id)] = mb; mb == nil {
		delete(m.swarms, key(id))
	}
}

// resume opens the swarms of the journal and of fleet.yaml.
func (m *Manager) resume(ctx context.Context) error {
	for _, record := range m.registry.all() {
		if record.Phase != open {
			if err := m.erase(ctx, record); err != nil {
				m.log.Warn("cannot finish deleting a swarm", "swarm", record.ID, "error", err)
			}
		}
	}
	for _, declared := range m.config.Swarms {
		if err := m.declare(declared); err != nil {
			return err
		}
	}
	m.openMembers(ctx)

	// Only now has every agent that is still at work taken its slot.
	members := m.members()
	for id, mb := range members {
		if mb.broken == nil {
			mb.supervisor.Start()
			m.lookIfUnseen(id, mb)
		}
	}
	m.tasks.Go(func() { m.dropOldVersions(members) })
	return nil
}

// openMembers opens the journal's swarms, several at once.
func (m *Manager) openMembers(ctx context.Context) {
	var opening errgroup.Group
	opening.SetLimit(2 * runtime.GOMAXPROCS(0)) // each also waits for git and the disk
	for _, record := range m.registry.all() {
		if record.Phase != open {
			continue
		}
		opening.Go(func() error {
			mb, err := m.openMember(ctx, record.Request)
			if err != nil {
				m.log.Error("cannot open a swarm; the others go on", "swarm", record.ID, "error", err)
				mb = &member{broken: err}
			}
			m.setMember(record.ID, mb)
			return nil
		})
	}
	_ = opening.Wait() // none fails
}

// dropOldVersions removes earlier versions of ov and of plugins, once the sandboxes that the
// fleet found at its start are gone. No other runs one.
func (m *Manager) dropOldVersions(members map[string]*member) {
	for _, mb := range members {
		if mb.broken != nil {
			return // nothing looks after its sandboxes
		}
		mb.supervisor.OutliveAdopted(m.ctx)
	}
	if m.ctx.Err() != nil {
		return
	}
	if err := errors.Join(m.data.dropBinaries(m.binary), m.plugins.dropOld(m.ctx)); err != nil {
		m.log.Warn("cannot remove an old copy of ov or of a plugin", "error", err)
	}
}

func (m *Manager) wakeSwarms() {
	for _, mb := range m.members() {
		if mb.broken == nil {
			mb.supervisor.Wake()
		}
	}
}

// declare makes the journal say of a swarm what fleet.yaml does.
func (m *Manager) declare(req swarm.Request) error {
	record, known := m.registry.get(req.ID)
	switch {
	case !known:
		record = registration{Request: req, CreatedAt: time.Now().UTC()}
	case record.Phase != open, record.Repo == req.Repo && slices.Equal(record.Config, req.Config):
		return nil
	}
	record.Repo, record.Config = req.Repo, req.Config
	return m.registry.put(record.by("fleet.yaml", "swarm.declared"), open)
}

// lookIfUnseen makes the first fetch of a declared swarm, in the background.
func (m *Manager) lookIfUnseen(id string, mb *member) {
	if view, _ := mb.project.Last(); view.Canonical != "" {
		return
	}
	m.tasks.Go(func() {
		err := mb.supervisor.Hold(m.ctx, func(ctx context.Context) error {
			_, err := mb.project.Look(ctx, time.Now())
			return err
		})
		if _, problem := mb.project.Last(); err != nil && problem != nil {
			m.log.Warn("cannot read a swarm's repository", "swarm", id, "error", err)
		}
	})
}

// openMember opens a swarm's folder and streams, or makes them. It does not call the remote.
func (m *Manager) openMember(ctx context.Context, req swarm.Request) (*member, error) {
	source, err := project.ParseSource(req, m.config.Limits)
	if err != nil {
		return nil, err
	}
	dir := m.data.swarm(req.ID)
	workspaces := filepath.Join(dir, "workspaces")
	bare, err := m.data.openRepo(ctx, req.ID)
	if err := cmp.Or(err, makeDir(workspaces, passable)); err != nil {
		return nil, err
	}
	if m.config.NATS.External() {
		if err := bare.Deposit(ctx, m.bus.Files(req.ID), m.bus.Term()); err != nil {
			return nil, err
		}
	}
	mb := &member{project: project.Open(ctx, bare, m.config, m.plugins.offered.Load, source)}
	mb.supervisor, err = supervisor.Open(ctx, supervisor.Options{
		ID: req.ID, Dir: workspaces, Site: m.data.Site, Digest: m.data.digest(req.ID),
		Repo: bare, Project: mb.project, Cache: cache.New(filepath.Join(dir, "cache")),
		Bus: m.bus, Backend: m.backend, Gateway: m.gateway, Bank: m.bank, Slots: m.slots, Spares: m.spares, Disk: m.disk, Floods: m.config.Floods,
		Runtimes: m.config.Runtimes, Limits: m.config.Limits, Log: m.log.With("swarm", req.ID), Neighbour: m.supervisor,
		Changed:    func() { m.watchers.wake(req.ID) },
		Restraints: func() (swarm.Restraints, string) { return m.restraints.on(req.ID) },
	})
	if err != nil {
		return nil, err
	}
	return mb, m.openWebhooks(ctx, req.ID, mb)
}

// erase removes all that there is of a closed swarm: its sandboxes, its
// streams, its folder, and last its record. It is safe to repeat.
func (m *Manager) erase(ctx context.Context, record registration) error {
	ids, err := m.backend.List(ctx, record.ID)
	for _, id := range ids {
		err = errors.Join(err, m.backend.Remove(ctx, id))
	}
	if err != nil {
		return swarm.Errorf(swarm.Unavailable, "cannot remove the sandboxes of %s: %v", record.ID, err).
			WithHint("delete it again once the engine answers")
	}
	if err := errors.Join(m.bus.Delete(ctx, record.ID), m.restraints.forget(ctx, record.ID), sandbox.RemoveWorkspace(m.data.swarm(record.ID))); err != nil {
		return fmt.Errorf("delete the swarm %s: %w", record.ID, err)
	}
	return m.registry.put(registration{Request: swarm.Request{ID: record.ID}}, deleted)
}
