package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/doctor"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

var errAccountTaken = swarm.Errorf(swarm.Conflict, "that NATS account already holds a fleet").WithHint("restore into an account that no fleet has used")

// restoreToCluster holds the lease meanwhile, and marks the fleet as unfinished until it is whole.
func restoreToCluster(ctx context.Context, file *os.File, settings config.NATS, paused bool) (_ Manifest, err error) {
	cluster, err := settings.WithSecrets()
	if err := cmp.Or(err, repo.CheckGit(ctx)); err != nil {
		return Manifest{}, err
	}
	a, err := openArchive(file)
	if err != nil {
		return Manifest{}, err
	}
	dir, err := os.MkdirTemp("", "ov-restore-")
	if err != nil {
		return Manifest{}, err
	}
	defer os.RemoveAll(dir)
	data, err := openDataFolder(dir, true)
	if err != nil {
		return Manifest{}, err
	}
	defer func() { err = errors.Join(err, data.close()) }()
	bus, err := natsbus.Connect(ctx, cluster, data.store(), slog.New(slog.DiscardHandler))
	if err != nil {
		return Manifest{}, err
	}
	defer bus.Close()

	shared, err := claimAccount(ctx, bus)
	if err != nil {
		return Manifest{}, err
	}
	if err = a.fill(ctx, bus, data, paused); err == nil {
		err = a.deposit(ctx, bus, data)
	}
	lasting := context.WithoutCancel(ctx)
	if err != nil {
		if left := emptyAccount(lasting, bus); left != nil {
			return Manifest{}, errors.Join(err, left) // the mark stays, and the next restore clears away
		}
	}
	shared.Restoring, a.NATS = false, cluster.URL
	return a.Manifest, errors.Join(err, bus.SetIdentity(lasting, shared.encode()))
}

// claimAccount takes the lease of one that has no fleet, or only what a killed restore has left.
func claimAccount(ctx context.Context, bus *natsbus.Bus) (shared sharedIdentity, err error) {
	waiting, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	vacant := func() error {
		if shared, err = readIdentity(ctx, bus, sharedIdentity{newIdentity(), true}); err != nil {
			return err
		}
		streams, err := bus.Streams(ctx)
		if len(streams) > 0 && !shared.Restoring {
			return errAccountTaken
		}
		return err
	}
	if err := vacant(); err != nil { // without disturbing a fleet's lease
		return shared, err
	}
	if err := bus.Lead(waiting, newID(), "ov restore", func(string) { refuse(errAccountTaken) }); err != nil {
		return shared, context.Cause(waiting)
	}
	if err := vacant(); err != nil {
		return shared, err
	}
	shared.Restoring = true
	if err := bus.SetIdentity(ctx, shared.encode()); err != nil {
		return shared, err
	}
	return shared, emptyAccount(ctx, bus)
}

func emptyAccount(ctx context.Context, bus *natsbus.Bus) error {
	ids, err := bus.Swarms(ctx)
	for _, id := range append(ids, swarm.Fleet) {
		err = errors.Join(err, bus.Delete(ctx, id))
	}
	return err
}

// deposit copies the repositories and the plugins from a data folder to NATS.
func (a archive) deposit(ctx context.Context, bus *natsbus.Bus, data *dataFolder) error {
	for _, id := range a.Swarms {
		bare, err := data.openRepo(ctx, id)
		if err == nil {
			err = bare.Deposit(ctx, bus.Files(id), bus.Term())
		}
		if err == nil {
			err = bare.StoreObjects(ctx)
		}
		if err != nil {
			return fmt.Errorf("restore the swarm %s: %w", id, err)
		}
	}
	plugins := &pluginStore{dir: data.plugins(), vault: bus.Files(swarm.Fleet)}
	digests, err := doctor.Names(plugins.dir)
	for _, digest := range digests {
		err = errors.Join(err, plugins.deposit(ctx, digest))
	}
	return err
}
