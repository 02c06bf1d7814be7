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

func TestTheGuardPatrolsWhileThereIsAQuotaAndOftenWhileItIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, err := Watch(t.TempDir(), 1, slog.New(slog.DiscardHandler), func() {})
		if err != nil {
			t.Fatal(err)
		}
		defer g.Close()
		for inUse, want := range map[bool]time.Duration{true: patrolEvery, false: idlePatrolEvery} {
			dir, over := t.TempDir(), make(chan error)
			q := g.Quota(dir, 1<<20, func(err error) { over <- err })
			time.Sleep(patrolEvery)
			synctest.Wait()
			q.SetInUse(inUse)
			if err := os.WriteFile(filepath.Join(dir, "junk"), make([]byte, 2<<20), 0o600); err != nil {
				t.Fatal(err)
			}
			g.mu.Lock()
			g.lost += 2 << 20 // others may free as much of the real disk meanwhile
			g.mu.Unlock()

			began := time.Now()
			<-over
			if synctest.Wait(); time.Since(began) != want || g.patrolling {
				t.Errorf("in use: %v, noticed after %v, want %v; still patrolling: %v", inUse, time.Since(began), want, g.patrolling)
			}
		}
	})
}

func TestAFolderIsNotMeasuredWhileTheDiskHasLostTooLittle(t *testing.T) {
	g, err := Watch(t.TempDir(), 1, slog.New(slog.DiscardHandler), func() {})
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	g.Quota(t.TempDir(), 1<<40, func(err error) { t.Error(err) }).SetInUse(true)
	if due, _ := g.dueQuotas(); len(due) > 0 {
		t.Error("it is due")
	}
}
