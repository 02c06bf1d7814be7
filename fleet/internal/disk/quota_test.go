package disk

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestSizeCountsEachBlockOnceAndFollowsNoLink(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	in, data := func(name string) string { return filepath.Join(dir, name) }, make([]byte, 1<<20)
	if err := errors.Join(
		os.MkdirAll(in("a/b"), 0o700), os.WriteFile(in("a/b/\xff"), data, 0o600), os.Link(in("a/b/\xff"), in("again")),
		os.WriteFile(in("sparse"), nil, 0o600), os.Truncate(in("sparse"), 1<<30),
		os.WriteFile(filepath.Join(outside, "large"), data, 0o600), os.Symlink(outside, in("link")),
	); err != nil {
		t.Fatal(err)
	}
	if size := Size(t.Context(), dir); size < 1<<20 || size > 1<<20+64<<10 {
		t.Errorf("got %d bytes, want about 1 MiB", size)
	}
}

func TestTheGuardPatrolsOnlyWhileAFolderIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, err := Watch(t.TempDir(), 1, slog.New(slog.DiscardHandler), func() {})
		if err != nil {
			t.Fatal(err)
		}
		defer g.Close()
		q := g.Quota(t.TempDir(), 1<<40, func(err error) { t.Error(err) })
		for _, inUse := range []bool{false, true, false, true} {
			q.SetInUse(inUse)
			time.Sleep(2 * patrolEvery)
			if synctest.Wait(); g.patrolling != inUse || q.size >= 0 {
				t.Errorf("in use: %v, patrolling: %v, measured: %d", inUse, g.patrolling, q.size)
			}
		}
	})
}
