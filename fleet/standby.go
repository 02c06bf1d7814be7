package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/doctor"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/supervisor"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// followEvery is how far a standby's copies fall behind. It fetches the rest when it takes over.
const followEvery = 15 * time.Second

// sharedIdentity is an identity as an external NATS holds it.
type sharedIdentity struct {
	identity
	Restoring bool `json:"restoring,omitempty"`
}

func (s sharedIdentity) encode() []byte {
	data, _ := json.Marshal(s) // a plain struct always can be
	return data
}

func readIdentity(ctx context.Context, bus *natsbus.Bus, proposed sharedIdentity) (s sharedIdentity, _ error) {
	data, err := bus.Identity(ctx, proposed.encode())
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err == nil && s.Format != dataFormat {
		err = swarm.Errorf(swarm.Unsupported, "the fleet on that NATS has format %d, and this ov reads format %d", s.Format, dataFormat).
			WithHint("run the newer ov that wrote it")
	}
	return s, err
}

// join makes the data folder one of the fleet's that the external NATS holds.
func (m *Manager) join(ctx context.Context) error {
	shared, err := readIdentity(ctx, m.bus, sharedIdentity{identity: newIdentity()})
	if err != nil {
		return err
	}
	if shared.Restoring {
		return swarm.Errorf(swarm.Conflict, "that NATS account holds a restore that has not finished").WithHint("wait for it; if it was killed, run it again")
	}
	return m.data.adopt(shared.identity)
}

// standBy returns once this fleet has the lease. While another has, it keeps copies of what that one stores.
func (m *Manager) standBy(ctx context.Context, kind string, opts Options) error {
	cluster, err := m.config.NATS.WithSecrets()
	if err != nil {
		return err
	}
	if m.bus, err = natsbus.Connect(ctx, cluster, m.data.store(), m.log); err != nil {
		return err
	}
	if err := m.join(ctx); err != nil {
		return err
	}
	following, stop := context.WithCancel(ctx)
	var follower sync.WaitGroup
	follow := sync.OnceFunc(func() {
		follower.Go(func() {
			if err := m.abdicate(following, kind, opts); err != nil && following.Err() == nil {
				m.log.Warn("cannot remove the sandboxes that this fleet had when it was active", "error", err)
			}
			m.follow(following)
		})
	})
	host, _ := os.Hostname() // without one, a copy of the data folder goes unnoticed
	err = m.bus.Lead(ctx, m.data.Site, host, func(holder string) {
		m.log.Info("standing by", "active", holder)
		follow()
	})
	stop()
	if follower.Wait(); err != nil {
		return err
	}
	_, err = m.sharedSwarms(ctx, nil)
	return err
}

func (m *Manager) follow(ctx context.Context) {
	for repos := map[string]*repo.Repo{}; ctx.Err() == nil; {
		ids, err := m.sharedSwarms(ctx, repos)
		errs := []error{err}
		for _, id := range ids {
			errs = append(errs, m.followSwarm(ctx, id, repos))
		}
		if err := errors.Join(errs...); err != nil && ctx.Err() == nil {
			m.log.Warn("cannot follow the active fleet; will try again", "error", err)
		}
		select {
		case <-time.After(followEvery):
		case <-ctx.Done():
		}
	}
}

// abdicate removes the sandboxes that this machine had when it was active, whose agents go on at the other.
func (m *Manager) abdicate(ctx context.Context, kind string, opts Options) error {
	if kind == "kubernetes" { // which has adopted them
		return nil
	}
	backend, err := m.openBackend(ctx, kind, opts)
	if err != nil {
		return err
	}
	ids, err := backend.List(ctx, "")
	for _, id := range ids {
		err = errors.Join(err, backend.Remove(ctx, id))
	}
	return errors.Join(err, backend.Close())
}

func (m *Manager) followSwarm(ctx context.Context, id string, repos map[string]*repo.Repo) (err error) {
	if err := swarm.CheckName("swarm id", id); err != nil {
		return err
	}
	if repos[id] == nil {
		if repos[id], err = m.data.openRepo(ctx, id); err != nil {
			return err
		}
	}
	return errors.Join(repos[id].CatchUp(ctx, m.bus.Files(id)), supervisor.FollowDigest(ctx, m.bus.Peek(id), m.data.digest(id)))
}

// sharedSwarms returns those that NATS has, and drops the folders and repos of any others.
func (m *Manager) sharedSwarms(ctx context.Context, repos map[string]*repo.Repo) ([]string, error) {
	// The account may have been emptied or given a restore since, and these folders be the last copy.
	if err := m.join(ctx); err != nil {
		return nil, err
	}
	ids, err := m.bus.Swarms(ctx)
	if err != nil {
		return nil, err
	}
	folders, err := doctor.Names(m.data.path("swarms"))
	for _, id := range folders {
		if !slices.Contains(ids, id) {
			delete(repos, id)
			err = errors.Join(err, sandbox.RemoveWorkspace(m.data.swarm(id)))
		}
	}
	return ids, err
}

func (m *Manager) natsFinding(ctx context.Context) swarm.Finding {
	ctx, cancel := context.WithTimeout(ctx, doctor.Patience)
	defer cancel()
	switch missing, err := m.bus.Missing(ctx); {
	case err != nil:
		return doctor.Failure("nats", "NATS does not answer: %v\ncheck that most of its servers are up", err)
	case len(missing) > 0:
		return doctor.Warning("nats", "these NATS servers do not answer: %s\nbring them back, since the fleet stops without most of its replicas", strings.Join(missing, ", "))
	}
	return doctor.Passed("nats", "every replica of the lease answers")
}

// ErrDeposed is the error of each change, once a standby has taken over.
var ErrDeposed = natsbus.ErrDeposed

// Deposed is closed when a standby has taken over. The fleet then changes nothing more, and the caller closes it.
func (m *Manager) Deposed() <-chan struct{} { return m.bus.Deposed() }

// A leasedBackend acts only while its fleet is sure of the lease. One that has been frozen
// would otherwise take its successor's sandboxes for strays.
type leasedBackend struct {
	sandbox.Backend
	bus *natsbus.Bus
}

func (b leasedBackend) Start(ctx context.Context, spec sandbox.Spec) error {
	if err := b.bus.Confirm(ctx); err != nil {
		return err
	}
	return b.Backend.Start(ctx, spec)
}

func (b leasedBackend) Stop(ctx context.Context, id string) error {
	if err := b.bus.Confirm(ctx); err != nil {
		return err
	}
	return b.Backend.Stop(ctx, id)
}

func (b leasedBackend) Remove(ctx context.Context, id string) error {
	if err := b.bus.Confirm(ctx); err != nil {
		return err
	}
	return b.Backend.Remove(ctx, id)
}
