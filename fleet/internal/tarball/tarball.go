// Package tarball moves a folder as a tar stream: its folders, regular files and
// symbolic links, with their permissions and the files' times.
package tarball

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
)

// EntrySize is what each entry counts towards a limit, beside its contents.
const EntrySize = 512

// ErrTooLarge means that a stream holds more than the limit.
var ErrTooLarge = errors.New("the archive is larger than its limit")

// Write writes all of files but the paths, and what is under them, for which skip
// reports true. skip may be nil. Of a file that grows meanwhile it takes the start,
// and one that goes it leaves out.
func Write(w io.Writer, files fs.FS, skip func(path string) bool) error {
	archive := tar.NewWriter(w)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == ".":
			return err
		case skip != nil && skip(name):
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		case err == nil:
			err = add(archive, files, name, entry)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return cmp.Or(err, archive.Close())
}

func add(archive *tar.Writer, files fs.FS, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = fs.ReadLink(files, name); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	case 0:
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyN(archive, file, header.Size); err != nil {
			return fmt.Errorf("copy %s: %w", name, err)
		}
	}
	return nil // a socket or a pipe means nothing elsewhere
}

// Extract puts a stream's entries in dir, which it makes if need be, in the place of
// any files of those names. It writes nothing outside dir. After an error some may be there.
func Extract(r io.Reader, dir string, limit int64) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if limit -= EntrySize; header.Size > limit {
			return ErrTooLarge
		}
		limit -= header.Size
		if err := place(root, header, archive); err != nil {
			return fmt.Errorf("extract %q: %w", header.Name, err)
		}
	}
}

func place(root *os.Root, header *tar.Header, contents io.Reader) error {
	name, mode := path.Clean(header.Name), header.FileInfo().Mode().Perm()
	if header.Typeflag == tar.TypeDir {
		return cmp.Or(root.MkdirAll(name, 0o700), root.Chmod(name, mode|0o700)) // or nothing could be put in it
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch header.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, contents)
		return cmp.Or(err, file.Chmod(mode), file.Close(), root.Chtimes(name, header.ModTime, header.ModTime))
	}
	return errors.New("it is no file, folder or symbolic link")
}
