package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const keptPrefix = "refs/kept/"

// litterFile is there from when refs are deleted until their objects are.
func (r *Repo) litterFile() string { return filepath.Join(r.dir, "littered") }

// Littered reports whether refs have been deleted since the last Prune. It does no I/O.
func (r *Repo) Littered() bool { return r.littered.Load() }

// DeleteRefs removes those of the full ref names that exist, and leaves their
// objects. It does not call the remote.
func (r *Repo) DeleteRefs(ctx context.Context, refs []string) error {
	if len(refs) == 0 {
		return nil
	}
	var commands strings.Builder
	for _, ref := range refs {
		if err := checkRef(ref); err != nil {
			return err
		}
		fmt.Fprintf(&commands, "delete %s\n", ref)
	}
	if err := os.WriteFile(r.litterFile(), nil, 0o600); err != nil {
		return err
	}
	r.littered.Store(true)
	if err := r.moveRefs(ctx, commands.String(), "", ""); err != nil {
		return err
	}
	return r.store(ctx)
}

// Prune removes the objects, and the Git LFS objects, that no ref reaches and no
// commit in keep does. Nothing else may be using such objects or adding any,
// but for Fetch, which waits. It is safe to interrupt.
func (r *Repo) Prune(ctx context.Context, keep []string) error {
	if !r.repacking.TryLock() {
		return errors.New("it is being repacked or copied")
	}
	defer r.repacking.Unlock()
	if err := r.takeTurn(ctx); err != nil {
		return err
	}
	defer r.endTurn()

	r.littered.Store(false) // first, so that refs that go meanwhile count
	err := r.prune(ctx, keep)
	switch {
	case err != nil:
		r.littered.Store(true)
	case !r.Littered():
		err = os.RemoveAll(r.litterFile())
	}
	return err
}

func (r *Repo) prune(ctx context.Context, keep []string) error {
	r.deposit.restart() // it may count on objects that go
	if err := r.pin(ctx, keep); err != nil {
		return err
	}
	for _, args := range [][]string{{"repack", "-q", "-a", "-d"}, {"prune", "--expire=now"}, {"pack-refs", "--all"}} {
		if err := r.git(ctx, args...).run(); err != nil {
			return err
		}
	}
	if err := r.pruneLFS(ctx); err != nil {
		return err
	}
	return r.storeAnew(ctx)
}

// pin gives a ref to each of the commits that no other ref reaches.
func (r *Repo) pin(ctx context.Context, commits []string) error {
	unpin, err := r.git(ctx, "for-each-ref", "--format=delete %(refname)", keptPrefix).output()
	if err != nil {
		return err
	}
	if err := r.git(ctx, "update-ref", "--stdin").input(unpin).run(); err != nil {
		return err
	}
	commits = slices.DeleteFunc(slices.Clone(commits), func(c string) bool { return !commitID().MatchString(c) })
	loose, err := r.git(ctx, "rev-list", "--ignore-missing", "--stdin", "--not", "--all").input(strings.Join(commits, "\n")).output()
	if err != nil {
		return err
	}
	var pins strings.Builder
	for commit := range strings.FieldsSeq(loose) {
		if slices.Contains(commits, commit) {
			fmt.Fprintf(&pins, "create %s%s %[2]s\n", keptPrefix, commit)
		}
	}
	return r.git(ctx, "update-ref", "--stdin").input(pins.String()).run()
}

func (r *Repo) pruneLFS(ctx context.Context) error {
	if !exists(r.lfsDir()) {
		return nil
	}
	pointers, err := r.pointersIn(ctx, "--all")
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, p := range pointers {
		wanted[p.OID] = true
	}
	return r.eachObject(func(oid, path string) error {
		if wanted[oid] {
			return nil
		}
		return os.Remove(path)
	})
}

// eachObject visits the Git LFS objects.
func (r *Repo) eachObject(visit func(oid, path string) error) error {
	stored := filepath.Join(r.lfsDir(), "lfs", "objects")
	if !exists(stored) {
		return nil
	}
	return filepath.WalkDir(stored, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		return visit(d.Name(), path)
	})
}
