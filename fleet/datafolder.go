package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// dataFormat is the version of all that a data folder holds.
const dataFormat = 1

// passable lets an agent with a uid of its own reach its workspace, and list nothing on the way.
const passable = 0o711

// A dataFolder is all of a fleet's state, locked for this process:
//
//	format.json               the format's version, and the fleet's identity
//	lock, token
//	reserve                   room that is given up when the disk is full
//	nats/                     the journals and the activity
//	bin/<hash>/ov             the copies of ov that sandboxes run
//	link/                     the link's socket
//	plugins/<digest>/         the files of each version of a plugin
//	scratch/                  plugins on their way in or out
//	sandboxes/                the back end's own files
//	swarms/<id>/repo.git      the bare repository
//	swarms/<id>/digest        a cache of the journal, for a quick start
//	swarms/<id>/workspaces/   each agent's worktree and home
//
// With an external NATS, all of it is a copy of what is there, but for the workspaces.
type dataFolder struct {
	formatFile
	root string
	lock *flock.Flock
}

// An identity is what a fleet and its standbys have in common.
type identity struct {
	Format   int    `json:"format"`
	FleetID  string `json:"fleetId"`
	LinkSeed []byte `json:"linkSeed,omitempty"` // of the key by which pods know the link
}

func newIdentity() identity { return identity{dataFormat, newID(), newLinkSeed()} }
func newID() string         { return strings.ToLower(rand.Text()) }

func newLinkSeed() []byte {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // it never fails
	return seed
}

type formatFile struct {
	identity
	Site string `json:"site,omitempty"` // this folder's own id, if NATS is external
}

// openDataFolder leaves the identity of a new folder for an external NATS to adopt.
func openDataFolder(root string, external bool) (_ *dataFolder, err error) {
	d := &dataFolder{}
	if d.root, err = filepath.Abs(root); err != nil {
		return nil, err
	}
	unusable := func(err error) error {
		return swarm.Errorf(swarm.Invalid, "cannot use the data folder %s: %v", d.root, err).WithHint("name a writable one with --data")
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(d.root), 0o755), os.MkdirAll(d.root, 0o700)); err != nil {
		return nil, unusable(err)
	}
	if _, err := os.Stat(d.path(stagingName)); err == nil {
		return nil, swarm.Errorf(swarm.Conflict, "the data folder %s holds a restore that has not finished", d.root).
			WithHint("wait for it; if it was killed, empty the folder and restore again")
	}
	// Even the lock would be a change to a newer ov's folder.
	if err := d.readFormat(); err != nil {
		return nil, err
	}
	d.lock = flock.New(d.path("lock"))
	switch locked, err := d.lock.TryLock(); {
	case err != nil:
		return nil, unusable(err)
	case !locked:
		return nil, swarm.Errorf(swarm.Conflict, "the data folder %s is in use by another fleet", d.root).
			WithHint("stop that one, or name another folder with --data")
	}
	if err := d.claim(external); err != nil {
		return nil, errors.Join(err, d.close())
	}
	if err := errors.Join(
		makeDir(d.store(), 0o700), makeDir(d.path("bin"), passable), makeDir(d.link(), 0o755), makeDir(d.path("swarms"), passable),
		makeDir(d.plugins(), passable),
	); err != nil {
		return nil, errors.Join(unusable(err), d.close())
	}
	return d, nil
}

// claim gives a new folder its format and its fleet's id. It reads them again,
// since another fleet may have held the lock until now.
func (d *dataFolder) claim(external bool) error {
	switch err := d.readFormat(); {
	case err != nil:
		return err
	case d.Site != "" && !external:
		return swarm.Errorf(swarm.Conflict, "the data folder %s belongs to a fleet on an external NATS", d.root).
			WithHint("name that in fleet.yaml; to leave it, use ov backup and ov restore")
	case d.Site == "" && d.FleetID != "" && external:
		return swarm.Errorf(swarm.Conflict, "the data folder %s holds a fleet with an embedded NATS, and fleet.yaml names an external one", d.root).
			WithHint("move it with ov backup and ov restore --config, and serve from a new folder")
	case external, d.LinkSeed != nil:
		return nil
	}
	d.identity = identity{dataFormat, cmp.Or(d.FleetID, newID()), newLinkSeed()}
	return d.writeFormat()
}

// adopt makes the folder one of the fleet's on an external NATS.
func (d *dataFolder) adopt(shared identity) error {
	if d.FleetID != "" && d.FleetID != shared.FleetID {
		return swarm.Errorf(swarm.Conflict, "the data folder %s belongs to another fleet than the one on that NATS account", d.root).
			WithHint("check nats.url and its credentials, or name a new folder with --data")
	}
	if d.Site != "" {
		return nil
	}
	d.formatFile = formatFile{shared, newID()}
	return d.writeFormat()
}

func (d *dataFolder) writeFormat() error {
	data, _ := json.Marshal(d.formatFile) // a plain struct always can be
	return writeDurably(d.path("format.json"), bytes.NewReader(data), 0o600)
}

// readFormat refuses a folder of another format. It leaves FleetID empty for a new one.
func (d *dataFolder) readFormat() error {
	path := d.path("format.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var file formatFile
	if err := cmp.Or(err, json.Unmarshal(data, &file)); err != nil {
		return swarm.Errorf(swarm.Invalid, "cannot read %s: %v", path, err).WithHint("run ov as the folder's owner, or name another with --data")
	}
	if file.Format != dataFormat {
		return swarm.Errorf(swarm.Unsupported, "the data folder %s has format %d, and this ov reads format %d", d.root, file.Format, dataFormat).
			WithHint("run the newer ov that wrote it")
	}
	d.formatFile = file
	return nil
}

func (d *dataFolder) close() error { return d.lock.Close() }

func (d *dataFolder) path(names ...string) string {
	return filepath.Join(d.root, filepath.Join(names...))
}
func (d *dataFolder) store() string          { return d.path("nats") }
func (d *dataFolder) link() string           { return d.path("link") }
func (d *dataFolder) plugins() string        { return d.path(pluginsFolder) }
func (d *dataFolder) swarm(id string) string { return d.path("swarms", id) }

func (d *dataFolder) digest(id string) string { return d.path("swarms", id, "digest") }

// openRepo opens a swarm's repository, or makes it.
func (d *dataFolder) openRepo(ctx context.Context, id string) (*repo.Repo, error) {
	if err := makeDir(d.swarm(id), passable); err != nil {
		return nil, err
	}
	return repo.Open(ctx, d.path(repoFolder(id)))
}

// keepBinary copies ov into the data folder, where an upgrade does not change
// it under the sandboxes that run it, and where an engine can mount it from.
func (d *dataFolder) keepBinary(from string) (string, error) {
	program, err := os.Open(from)
	if err != nil {
		return "", err
	}
	defer program.Close()
	// It is never read whole, which would be most of a small fleet's memory.
	sum := sha256.New()
	size, err := io.Copy(sum, program)
	if err != nil {
		return "", err
	}
	kept := d.path("bin", hex.EncodeToString(sum.Sum(nil)[:8]), "ov")
	if _, err := os.Stat(kept); err == nil {
		return kept, nil
	}
	if err := makeDir(filepath.Dir(kept), 0o755); err != nil {
		return "", err
	}
	if err := os.Symlink("ov", filepath.Join(filepath.Dir(kept), "overstory")); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return kept, writeDurably(kept, io.NewSectionReader(program, 0, size), 0o755)
}

// dropBinaries removes every copy of ov but one.
func (d *dataFolder) dropBinaries(keep string) error {
	copies, err := os.ReadDir(d.path("bin"))
	for _, old := range copies {
		if dir := d.path("bin", old.Name()); dir != filepath.Dir(keep) {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}

// ReadAdminToken returns the token that a fleet made for itself in its data folder.
func ReadAdminToken(dataDir string) (string, error) {
	data, err := os.ReadFile(filepath.Join(dataDir, "token"))
	return strings.TrimSpace(string(data)), err
}

func (d *dataFolder) makeAdminToken() (string, error) {
	token := "ova_" + rand.Text()
	return token, writeDurably(d.path("token"), strings.NewReader(token+"\n"), 0o600)
}

// makeDir gives a folder exactly that mode, whatever the umask.
func makeDir(path string, mode fs.FileMode) error {
	return cmp.Or(os.MkdirAll(path, mode), os.Chmod(path, mode))
}

func writeDurably(path string, data io.Reader, mode fs.FileMode) error {
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(mode), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // it does nothing once the file is in place
	if _, err := io.Copy(file, data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
