package expertise

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Read returns the notes in a checkout.
func Read(checkout fs.FS) (Library, error) {
	entries, err := fs.ReadDir(checkout, Folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Library{}, err
	}
	files, room := map[string]File{}, int64(MaxTotal)
	for _, entry := range entries {
		file := path.Join(Folder, entry.Name())
		if DomainOf(file) == "" || !entry.Type().IsRegular() {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return Library{}, err
		}
		if info.Size() > min(MaxFile, room) {
			files[file] = File{TooLarge: true}
			continue
		}
		data, err := fs.ReadFile(checkout, file)
		if err != nil {
			return Library{}, err
		}
		files[file], room = File{Text: string(data)}, room-info.Size()
	}
	return Parse(files), nil
}

// Record adds a note to a checkout, unless it is there, and returns it as it is stored.
func Record(checkout *os.Root, n swarm.Note, now time.Time) (swarm.Note, error) {
	if err := CheckDomain(n.Domain); err != nil {
		return n, err
	}
	before, err := checkout.ReadFile(FileOf(n.Domain))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return n, err
	}
	n, added, err := Add(string(before), n, now, func(place string) (isFolder, found bool) {
		info, err := checkout.Stat(place)
		return err == nil && info.IsDir(), err == nil
	})
	if err != nil || added == "" {
		return n, err
	}
	return n, appendTo(checkout, FileOf(n.Domain), added)
}

// appendTo writes once, so that lines that are recorded at the same time stay whole.
func appendTo(checkout *os.Root, file, text string) error {
	if err := checkout.MkdirAll(path.Dir(file), 0o755); err != nil {
		return err
	}
	f, err := checkout.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
