package fleet

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/supervisor"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// stagingName is where a restore builds the data folder. That is inside it, since it may be a mount point.
const stagingName = "restoring"

// RestoreOptions say where and how to restore a backup.
type RestoreOptions struct {
	DataDir    string // empty, or not there
	ConfigFile string // fleet.yaml; if it names an external NATS, that is filled in the folder's place
	Paused     bool   // the fleet starts no turn or merge until it is unpaused
}

// Restore makes a data folder from a backup. If it fails, it leaves nothing.
//
// The fleet gets an id of its own, and so takes none of the original's sandboxes for its own.
func Restore(ctx context.Context, file *os.File, opts RestoreOptions) (_ Manifest, err error) {
	cfg, err := config.LoadFleet(opts.ConfigFile)
	if err != nil {
		return Manifest{}, err
	}
	if cfg.NATS.External() {
		return restoreToCluster(ctx, file, cfg.NATS, opts.Paused)
	}
	dir := filepath.Clean(opts.DataDir)
	if err := cmp.Or(checkEmpty(dir), repo.CheckGit(ctx)); err != nil {
		return Manifest{}, err
	}
	a, err := openArchive(file)
	if err != nil {
		return Manifest{}, err
	}
	made := missingFolders(dir)
	defer func() {
		for _, folder := range made {
			if err != nil {
				_ = os.Remove(folder) // err says what matters
			}
		}
	}()
	staging := filepath.Join(dir, stagingName)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(dir), 0o755), os.MkdirAll(dir, 0o700), os.Mkdir(staging, 0o700)); err != nil {
		return Manifest{}, swarm.Errorf(swarm.Invalid, "cannot use the data folder %s: %v", dir, err).WithHint("name a writable one with --data")
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()
	if err := a.unpack(ctx, staging, opts.Paused); err != nil {
		return Manifest{}, err
	}
	if err := syncTree(ctx, staging); err != nil {
		return Manifest{}, err
	}
	return a.Manifest, moveAll(staging, dir)
}

func checkEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return swarm.Errorf(swarm.Invalid, "cannot use the data folder %s: %v", dir, err).WithHint("name an empty one with --data")
	}
	for _, entry := range entries {
		if entry.Name() != "lost+found" { // which a new volume has
			return swarm.Errorf(swarm.Conflict, "the folder %s is not empty: it has %q", dir, entry.Name()).WithHint("name an empty one with --data")
		}
	}
	return nil
}

// missingFolders returns dir and those above it, as far as they do not exist.
func missingFolders(dir string) (missing []string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); err == nil {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

func (a archive) unpack(ctx context.Context, dir string, paused bool) (err error) {
	data, err := openDataFolder(dir, false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, data.close()) }()
	bus, err := natsbus.OpenToRestore(data.store(), slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer bus.Close()
	return a.fill(ctx, bus, data, paused)
}

// fill gives a bus the streams, and a data folder the files.
func (a archive) fill(ctx context.Context, bus *natsbus.Bus, data *dataFolder, paused bool) (err error) {
	for _, f := range a.files {
		if strings.HasPrefix(f.Name, streamsFolder) {
			err = unzip(f, func(r io.Reader) error { return bus.Restore(ctx, r) })
		} else {
			err = extract(f, data)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	for _, id := range a.Swarms {
		if err := a.transplant(ctx, bus, data, id); err != nil {
			return fmt.Errorf("restore the swarm %s: %w", id, err)
		}
	}
	if !paused {
		return nil
	}
	return pauseRestored(ctx, bus)
}

// extract writes a file of a repository or a plugin so that agents with other uids can read it, whatever the umask.
func extract(f *zip.File, data *dataFolder) error {
	for _, folder := range slices.Backward(missingFolders(data.path(path.Dir(f.Name)))) {
		mode := fs.FileMode(0o755)
		if filepath.Base(folder) == "lfs.git" { // which they read over the link
			mode = 0o700
		}
		if err := makeDir(folder, mode); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(data.path(f.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = unzip(f, func(r io.Reader) error { _, err := io.Copy(file, r); return err })
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(f.Name, pluginsFolder) {
		mode = 0o444 | f.Mode()&0o111
	}
	return errors.Join(err, file.Chmod(mode), file.Close())
}

func (a archive) transplant(ctx context.Context, bus *natsbus.Bus, data *dataFolder, id string) error {
	bare, err := data.openRepo(ctx, id)
	if err != nil {
		return err
	}
	if err := bare.CheckWhole(ctx); err != nil {
		return err
	}
	journal, err := bus.Journal(ctx, id)
	if err != nil {
		return err
	}
	return supervisor.Transplant(ctx, journal, bare, a.CreatedAt)
}

func syncTree(ctx context.Context, dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, ctx.Err(), syncPath(path))
	})
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// moveAll moves what one folder holds into another, or none of it.
func moveAll(from, to string) error {
	entries, err := os.ReadDir(from)
	for i, entry := range entries {
		if err := os.Rename(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			for _, moved := range entries[:i] {
				err = errors.Join(err, os.RemoveAll(filepath.Join(to, moved.Name())))
			}
			return err
		}
	}
	return cmp.Or(err, syncPath(to))
}
