package repo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A shelf is a Vault that fails on request. The real one is natsbus.Files.
type shelf struct {
	mu      sync.Mutex
	files   map[string][]byte
	broken  bool
	fetched int
}

func (s *shelf) hold() (release func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *shelf) setBroken(broken bool) {
	defer s.hold()()
	s.broken = broken
}

func (s *shelf) Put(_ context.Context, name string, content io.ReadSeeker) (err error) {
	defer s.hold()()
	if s.broken {
		return errors.New("the shelf is broken")
	}
	if _, err = content.Seek(0, io.SeekStart); err == nil {
		s.files[name], err = io.ReadAll(content)
	}
	return err
}

func (s *shelf) Get(_ context.Context, name string) (io.ReadCloser, error) {
	defer s.hold()()
	if s.fetched++; s.files[name] == nil {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(s.files[name])), nil
}

func (s *shelf) List(_ context.Context, prefix string) ([]string, error) {
	defer s.hold()()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.files)), func(name string) bool { return !strings.HasPrefix(name, prefix) }), nil
}

func (s *shelf) Delete(_ context.Context, name string) error {
	defer s.hold()()
	delete(s.files, name)
	return nil
}

func deposited(t *testing.T) (*fixture, *shelf) {
	f, vault := newFixture(t), &shelf{files: map[string][]byte{}}
	must(t, f.Deposit(t.Context(), vault, 1))
	f.fetch()
	return f, vault
}

func newStandby(t *testing.T) *Repo {
	r, err := Open(t.Context(), t.TempDir())
	must(t, err)
	return r
}

const refsAndHead = "git show-ref; git symbolic-ref HEAD; git fsck --no-dangling --no-progress"

func TestAStandbyHasAllThatWasAcknowledged(t *testing.T) {
	f, vault := deposited(t)
	standby := newStandby(t)
	same := func(when string) {
		t.Helper()
		must(t, standby.CatchUp(t.Context(), vault))
		equal(t, "the standby "+when, sh(t, standby.dir, refsAndHead), sh(t, f.dir, refsAndHead))
	}
	same("after a fetch")

	must(t, f.SetRef(t.Context(), own, f.base))
	work := f.worktree(Access{Writable: []string{own, save}})
	saved := sh(t, work, "echo x >x; commit; git push -q origin HEAD:"+own+"; echo y >y; commit; git push -q origin HEAD:"+save+"; git rev-parse HEAD")
	loose, err := f.Commit(t.Context(), Committer{}, Commit{Tree: f.base, Parents: []string{f.base}, Message: "A merge that is yet to be pushed"})
	must(t, err)
	vault.fetched = 0
	same("after pushes")
	equal(t, "bundles fetched", vault.fetched, 4)
	sh(t, standby.dir, "git cat-file -e "+loose)

	must(t, f.DeleteRefs(t.Context(), []string{save}))
	same("after a deletion")
	must(t, f.Prune(t.Context(), []string{loose}))
	same("after a prune")
	equal(t, "bundles after a prune", len(vault.files), 1)
	fresh := newStandby(t)
	must(t, fresh.CatchUp(t.Context(), vault))
	for name, dir := range map[string]string{"vault": fresh.dir, "standby": standby.dir} {
		if _, err := try(dir, "git cat-file -e "+saved); err == nil {
			t.Errorf("the %s still has what was pruned", name)
		}
	}
	for _, bundle := range vault.files { // git itself reads it
		cmd := fresh.git(t.Context(), "bundle", "unbundle", "/dev/stdin")
		must(t, cmd.input(string(bundle)).run())
	}
}

func TestAPushIsNotAcknowledgedUntilItIsStored(t *testing.T) {
	f, vault := deposited(t)
	work := f.worktree(Access{Writable: []string{own}})
	commit := sh(t, work, "echo x >x; commit; git rev-parse HEAD")
	vault.setBroken(true)
	for _, attempt := range []string{"first", "second, of a ref that has moved"} {
		if out, err := try(work, "git push origin HEAD:"+own); err == nil || !strings.Contains(out, "503") {
			t.Errorf("the %s push: %v, want a 503:\n%s", attempt, err, out)
		}
	}
	vault.setBroken(false)
	sh(t, work, "git push -q origin HEAD:"+own)

	const content = "a large file"
	oid := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	for _, want := range []int{http.StatusServiceUnavailable, http.StatusOK} {
		vault.setBroken(want != http.StatusOK)
		answer := httptest.NewRecorder()
		f.Serve(answer, httptest.NewRequest(http.MethodPut, lfsObjects+oid, strings.NewReader(content)), Access{Writable: []string{own}})
		equal(t, "the upload's status", answer.Code, want)
	}

	standby := newStandby(t)
	must(t, standby.CatchUp(t.Context(), vault))
	equal(t, "the standby's branch", sh(t, standby.dir, "git rev-parse "+own), commit)
	equal(t, "it has the large file", standby.hasObject(pointer{oid, int64(len(content))}), true)
}

func TestAFormerHolderTakesTheVaultsWordOverItsOwn(t *testing.T) {
	f, vault := deposited(t)
	vault.setBroken(true)
	if f.SetRef(t.Context(), save, f.base) == nil {
		t.Error("a ref was set that is not stored")
	}
	vault.setBroken(false)
	next := newStandby(t)
	must(t, next.Deposit(t.Context(), vault, 2))
	must(t, next.SetRef(t.Context(), own, f.base))

	again, err := Open(t.Context(), f.dir)
	must(t, err)
	must(t, again.Deposit(t.Context(), vault, 3))
	equal(t, "its refs", sh(t, again.dir, refsAndHead), sh(t, next.dir, refsAndHead))
}
