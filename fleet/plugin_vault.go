package fleet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/overstory-swarm/overstory/fleet/internal/tarball"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// With an external NATS each version of a plugin is also a file there, for a standby.

func (m *Manager) pluginVault() *natsbus.Files {
	if !m.config.NATS.External() {
		return nil
	}
	return m.bus.Files(swarm.Fleet)
}

func (s *pluginStore) deposit(ctx context.Context, digest string) error {
	if s.vault == nil {
		return nil
	}
	var packed bytes.Buffer
	if err := tarball.Write(&packed, os.DirFS(filepath.Join(s.dir, digest)), nil); err != nil {
		return err
	}
	return s.vault.Put(ctx, pluginsFolder+digest, bytes.NewReader(packed.Bytes()))
}

func (s *pluginStore) forget(ctx context.Context, digest string) error {
	if s.vault == nil {
		return nil
	}
	return s.vault.Delete(ctx, pluginsFolder+digest)
}

// withdraw fetches the versions that this folder lacks.
func (s *pluginStore) withdraw(ctx context.Context) error {
	if s.vault == nil {
		return nil
	}
	names, err := s.vault.List(ctx, pluginsFolder)
	for _, name := range names {
		digest := filepath.Base(name)
		if _, missing := os.Stat(filepath.Join(s.dir, digest)); missing != nil && err == nil {
			err = s.fetch(ctx, digest)
		}
	}
	return err
}

func (s *pluginStore) fetch(ctx context.Context, digest string) error {
	packed, err := s.vault.Get(ctx, pluginsFolder+digest)
	if errors.Is(err, fs.ErrNotExist) { // it was being removed
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = packed.Close() }() // it was only read
	staged := filepath.Join(s.scratch, digest)
	if err := cmp.Or(makeDir(staged, 0o755), tarball.Extract(packed, staged, math.MaxInt32), syncTree(ctx, staged)); err != nil {
		return err
	}
	return os.Rename(staged, filepath.Join(s.dir, digest))
}
