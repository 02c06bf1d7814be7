package fleet

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A backup is a zip file, which has a checksum for each file and cannot be read without its end:
//
//	backup.json            the Manifest
//	streams/<name>         a snapshot of each JetStream stream
//	plugins/<digest>/      the files of each version of a plugin
//	swarms/<id>/repo.git/  each swarm's refs and objects
const (
	manifestName  = "backup.json"
	streamsFolder = "streams/"
	pluginsFolder = "plugins/"
	// maxManifest is far more than the ids of any fleet's swarms.
	maxManifest = 8 << 20
)

func repoFolder(swarmID string) string { return "swarms/" + swarmID + "/repo.git/" }

// A Manifest describes a backup.
type Manifest struct {
	Format    int       `json:"format"`  // that of the data folder
	Version   string    `json:"version"` // of the ov that wrote it
	CreatedAt time.Time `json:"createdAt"`
	Swarms    []string  `json:"swarms"`
	Files     int       `json:"files"` // besides this one

	// NATS is where Restore has put it, if that is no data folder.
	NATS string `json:"nats,omitempty"`
}

// CheckBackup reads all of a backup, and returns its manifest if it is whole.
func CheckBackup(file *os.File) (Manifest, error) {
	a, err := openArchive(file)
	return a.Manifest, err
}

// An archive is a backup that has been checked.
type archive struct {
	Manifest
	files []*zip.File // less the manifest
}

func openArchive(file *os.File) (a archive, err error) {
	broken := func(cause error) error {
		return swarm.Errorf(swarm.Invalid, "it is not a whole backup (%v)", cause).WithHint("take another with ov backup")
	}
	info, err := file.Stat()
	if err != nil {
		return a, err
	}
	zipped, err := zip.NewReader(file, info.Size())
	if err != nil {
		return archive{}, broken(err)
	}
	if a.Manifest, err = readManifest(zipped); err != nil {
		return archive{}, broken(err)
	}
	if a.Format != dataFormat {
		return archive{}, swarm.Errorf(swarm.Unsupported, "the backup has format %d, and this ov reads format %d", a.Format, dataFormat).
			WithHint("restore it with the ov that wrote it, which is %.40q", a.Version)
	}
	a.files = slices.DeleteFunc(slices.Clone(zipped.File), func(f *zip.File) bool { return f.Name == manifestName })
	if len(a.files) != a.Files {
		return archive{}, broken(fmt.Errorf("it has %d files, and should have %d", len(a.files), a.Files))
	}
	for _, f := range a.files {
		if !a.expects(f.Name) {
			return archive{}, broken(fmt.Errorf("%.200q has no place in one", f.Name))
		}
		if err := unzip(f, func(r io.Reader) error { _, err := io.Copy(io.Discard, r); return err }); err != nil {
			return archive{}, broken(fmt.Errorf("%q: %w", f.Name, err))
		}
	}
	return a, nil
}

func readManifest(zipped fs.FS) (m Manifest, err error) {
	file, err := zipped.Open(manifestName)
	if err != nil {
		return m, err
	}
	defer func() { _ = file.Close() }() // it was only read
	data, err := io.ReadAll(io.LimitReader(file, maxManifest))
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	for _, id := range m.Swarms {
		if swarm.CheckName("swarm id", id) != nil {
			return m, fmt.Errorf("%.80q is no swarm's id", id)
		}
	}
	return m, err
}

// expects reports whether a backup may have a file of that name. None leads out of its folder.
func (m Manifest) expects(name string) bool {
	if stream, ok := strings.CutPrefix(name, streamsFolder); ok {
		return fs.ValidPath(name) && !strings.Contains(stream, "/")
	}
	if strings.HasPrefix(name, pluginsFolder) {
		return fs.ValidPath(name)
	}
	return slices.ContainsFunc(m.Swarms, func(id string) bool {
		rest, ok := strings.CutPrefix(name, repoFolder(id))
		return ok && repo.InCopy(rest)
	})
}

func unzip(f *zip.File, read func(io.Reader) error) error {
	r, err := f.Open()
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }() // it was only read
	return read(r)
}
