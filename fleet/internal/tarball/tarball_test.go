package tarball

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"
)

func packed(t *testing.T, files fs.FS, skip func(string) bool) *bytes.Buffer {
	t.Helper()
	var archive bytes.Buffer
	if err := Write(&archive, files, skip); err != nil {
		t.Fatal(err)
	}
	return &archive
}

func TestAFolderComesOutAsItWentIn(t *testing.T) {
	then := time.Unix(1e9, 0)
	files := fstest.MapFS{
		"bin":         {Mode: fs.ModeDir | 0o555},
		"bin/run":     {Data: []byte("echo"), Mode: 0o750, ModTime: then},
		"link":        {Data: []byte("/elsewhere"), Mode: fs.ModeSymlink},
		"pipe":        {Mode: fs.ModeNamedPipe},
		"cache/large": {},
	}
	dir := filepath.Join(t.TempDir(), "new")
	for range 2 { // the second time over what is there
		if err := Extract(packed(t, files, func(path string) bool { return path == "cache" }), dir, 3*EntrySize+4); err != nil {
			t.Fatal(err)
		}
	}
	if info, err := os.Stat(filepath.Join(dir, "bin", "run")); err != nil || info.Mode() != 0o750 || info.Size() != 4 || !info.ModTime().Equal(then) {
		t.Errorf("the file is %v, %v", info, err)
	}
	if target, err := os.Readlink(filepath.Join(dir, "link")); target != "/elsewhere" {
		t.Errorf("the link leads to %q, %v", target, err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("the folder has %v, want bin and link", entries)
	}
}

func TestTheLimitCountsEmptyFilesToo(t *testing.T) {
	for _, files := range []fstest.MapFS{{"a": {Data: []byte("12")}}, {"a": {}, "b": {}}} {
		if err := Extract(packed(t, files, nil), t.TempDir(), EntrySize+1); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v, want %v", err, ErrTooLarge)
		}
	}
}

func TestNothingIsWrittenOutsideTheFolder(t *testing.T) {
	for _, name := range []string{"../file", "up/file"} {
		var archive bytes.Buffer
		w, parent := tar.NewWriter(&archive), t.TempDir()
		if err := errors.Join(w.WriteHeader(&tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}), w.WriteHeader(&tar.Header{Name: name}), w.Close()); err != nil {
			t.Fatal(err)
		}
		err := Extract(&archive, filepath.Join(parent, "dir"), 1<<20)
		if entries, _ := os.ReadDir(parent); err == nil || len(entries) != 1 {
			t.Errorf("%s: got %v and %v, want an error and only the folder", name, err, entries)
		}
	}
}
