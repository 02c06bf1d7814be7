package fleet

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// captureTries covers a fleet to which swarms are being added.
const captureTries = 3

var errSwarmsChanged = swarm.Errorf(swarm.Conflict, "swarms are being added or deleted").WithHint("take the backup once that is over")

// Backup writes the fleet's records and repositories to w, for Restore, while
// work goes on. Retention and repacking wait for it. After an error, what it has
// written is no archive.
func (m *Manager) Backup(ctx context.Context, w io.Writer) (err error) {
	for range captureTries {
		if err = m.tryBackup(ctx, w); !errors.Is(err, errSwarmsChanged) {
			break
		}
	}
	return err
}

// tryBackup fixes what the backup holds before it writes any of it, so that a
// slow reader does not draw its parts apart in time.
func (m *Manager) tryBackup(ctx context.Context, w io.Writer) error {
	c := capture{manifest: Manifest{Format: dataFormat, Version: m.version, CreatedAt: time.Now().UTC(), Swarms: []string{}}}
	defer c.release()
	swarms := m.openSwarms()
	err := m.capture(ctx, &c, slices.Sorted(maps.Keys(swarms)))
	if !maps.Equal(swarms, m.openSwarms()) || swarm.CodeOf(err) == swarm.NotFound {
		return errSwarmsChanged
	}
	if err != nil {
		return err
	}
	return c.write(w)
}

// openSwarms returns when each swarm was made, which tells it from an earlier one of that id.
func (m *Manager) openSwarms() map[string]int64 {
	swarms := map[string]int64{}
	for _, record := range m.registry.all() {
		if record.Phase == open {
			swarms[record.ID] = record.CreatedAt.UnixNano()
		}
	}
	return swarms
}

// A capture is the files of a backup, and the holds that keep them as they are.
type capture struct {
	manifest Manifest
	files    []captured
	releases []func()
}

type captured struct {
	name string
	open func() (io.ReadCloser, error)
	mode fs.FileMode
}

func (c *capture) add(name string, content io.Reader) {
	c.files = append(c.files, captured{name, func() (io.ReadCloser, error) { return io.NopCloser(content), nil }, 0o644})
}

func (c *capture) addFile(name string, mode fs.FileMode, dir fs.FS, file string) {
	c.files = append(c.files, captured{name, func() (io.ReadCloser, error) { return dir.Open(file) }, mode})
}

func (c *capture) release() {
	for _, release := range slices.Backward(c.releases) {
		release()
	}
}

// capture takes the streams before git. A commit is in git before a record
// names it, and none is removed meanwhile, so git is never behind the records.
func (m *Manager) capture(ctx context.Context, c *capture, ids []string) error {
	repos := make([]*repo.Repo, len(ids))
	for i, id := range ids {
		var err error
		if repos[i], err = m.preserve(ctx, c, id); err != nil {
			return fmt.Errorf("back up the swarm %s: %w", id, err)
		}
	}
	if err := m.captureStreams(ctx, c); err != nil {
		return err
	}
	if err := m.plugins.capture(c); err != nil {
		return err
	}
	for i, id := range ids {
		copied, err := repos[i].Copy(ctx)
		if err != nil {
			return fmt.Errorf("back up the swarm %s: %w", id, err)
		}
		c.releases, c.manifest.Swarms = append(c.releases, copied.Release), append(c.manifest.Swarms, id)
		c.add(repoFolder(id)+repo.RefsFile, strings.NewReader(copied.Refs))
		for _, name := range copied.Files {
			c.files = append(c.files, captured{repoFolder(id) + name, func() (io.ReadCloser, error) { return copied.Dir.Open(name) }, 0o644})
		}
	}
	return nil
}

// preserve holds off a swarm's retention, and returns its repository.
func (m *Manager) preserve(ctx context.Context, c *capture, id string) (*repo.Repo, error) {
	mb, _, err := m.find(id)
	if err != nil {
		return nil, err
	}
	if mb.broken != nil { // and so nothing is at work on it
		return m.data.openRepo(ctx, id)
	}
	bare, release, err := mb.supervisor.Preserve(ctx)
	c.releases = append(c.releases, release)
	return bare, err
}

// captureStreams puts their snapshots in a file that has no name, so that no crash leaves it behind.
func (m *Manager) captureStreams(ctx context.Context, c *capture) error {
	names, err := m.bus.Streams(ctx)
	if err != nil {
		return err
	}
	spool, err := os.CreateTemp(m.data.root, "backup-")
	if err != nil {
		return err
	}
	c.releases = append(c.releases, func() { _ = spool.Close() }) // nothing reads it after that
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	var start int64
	for _, name := range names {
		if err := m.bus.Snapshot(ctx, name, spool); errors.Is(err, syscall.ENOSPC) {
			return swarm.Errorf(swarm.DiskFull, "the disk of %s has no room for a compressed copy of the streams", m.data.root).WithHint("make room, and try again")
		} else if err != nil {
			return err
		}
		end, err := spool.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		c.add(streamsFolder+name, io.NewSectionReader(spool, start, end-start))
		start = end
	}
	return nil
}

func (c *capture) write(w io.Writer) error {
	c.manifest.Files = len(c.files)
	manifest, _ := json.Marshal(c.manifest) // a plain struct always can be
	c.add(manifestName, bytes.NewReader(manifest))
	zipped := zip.NewWriter(w)
	for _, f := range c.files {
		if err := f.writeTo(zipped, c.manifest.CreatedAt); err != nil {
			return fmt.Errorf("back up %s: %w", f.name, err)
		}
	}
	return zipped.Close()
}

func (f captured) writeTo(zipped *zip.Writer, modified time.Time) error {
	content, err := f.open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }() // it was only read
	// Stored as it is, since snapshots and git's objects are compressed already.
	header := &zip.FileHeader{Name: f.name, Method: zip.Store, Modified: modified}
	header.SetMode(f.mode)
	w, err := zipped.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(w, content)
	}
	return err
}
