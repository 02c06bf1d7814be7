package repo

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
)

// A Vault keeps files where they outlast this machine. A repository with one copies each
// change there before it reports it: a series of git bundles, and the Git LFS objects of agents.
type Vault interface {
	Put(ctx context.Context, name string, content io.ReadSeeker) error
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns the names in order.
	List(ctx context.Context, prefix string) ([]string, error)
	Delete(ctx context.Context, name string) error
}

const (
	bundleFolder, lfsFolder = "git/", "lfs/"
	// wholeSuffix ends the name of a bundle that needs none before it.
	wholeSuffix = ".whole"
	// maxSeries bounds what a standby has to fetch one by one. Then the whole repository is stored anew.
	maxSeries = 500
)

// A deposit is a repository's side of its vault.
type deposit struct {
	Vault
	term uint64 // starts each name, so that a former holder's late bundle replaces none of the next one's

	mu     sync.Mutex
	count  int               // of the bundles of this term
	series int               // of those that a new copy needs; 0 if the next is to be whole
	stored map[string]string // the refs as those leave them
	lfs    map[string]bool   // the objects that the vault has
}

// Deposit brings the repository up to date with a vault, and from then on has the vault follow it.
// term must be greater than any before it. Nothing else may be using the repository yet.
func (r *Repo) Deposit(ctx context.Context, v Vault, term uint64) error {
	series, objects, err := r.withdraw(ctx, v, nil) // adopted sandboxes may borrow any object
	if err != nil {
		return fmt.Errorf("copy the repository from NATS: %w", err)
	}
	// From here on it may have what the vault lacks.
	if err := os.RemoveAll(r.followedFile()); err != nil {
		return err
	}
	d := &deposit{Vault: v, term: term, series: series, lfs: map[string]bool{}}
	for _, oid := range objects {
		d.lfs[oid] = true
	}
	if r.deposit = d; series == 0 {
		return r.store(ctx)
	}
	d.stored, err = r.allRefs(ctx)
	return err
}

// store returns once the vault has the refs as they are now, and those commits, which need have none.
func (r *Repo) store(ctx context.Context, commits ...string) error {
	d := r.deposit
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	refs, err := r.allRefs(ctx)
	if err != nil {
		return err
	}
	b := bundle{refs: refs, whole: true}
	if d.series > 0 && d.series < maxSeries {
		if b = changes(d.stored, refs, commits); len(b.refs) == 0 {
			return nil
		}
	}
	d.count++
	// The last part tells it from that of a deleted swarm with the same id.
	name := fmt.Sprintf("%s%016x-%016x-%.8s", bundleFolder, d.term, d.count, rand.Text())
	if b.whole {
		name += wholeSuffix
	}
	if err := r.put(ctx, name, b); err != nil {
		// It may be there all the same, so the next names these refs whatever they are by then.
		for ref := range b.refs {
			if d.stored != nil && !strings.HasPrefix(ref, loosePrefix) {
				d.stored[ref] = ""
			}
		}
		return fmt.Errorf("copy the repository to NATS: %w", err)
	}
	if d.stored, d.series = refs, d.series+1; !b.whole {
		return nil
	}
	d.series = 1
	d.dropBefore(ctx, name)
	return nil
}

// changes returns the bundle that leads from one set of refs to another.
func changes(from, to map[string]string, commits []string) bundle {
	b := bundle{refs: map[string]string{}}
	for ref, id := range to {
		if from[ref] != id {
			b.refs[ref] = id
		}
	}
	for ref, id := range from {
		if to[ref] == "" {
			b.refs[ref] = noObject
		}
		if commitID().MatchString(id) {
			b.known = append(b.known, id)
		}
	}
	for _, commit := range commits {
		b.refs[loosePrefix+commit] = commit
	}
	return b
}

// dropBefore removes the bundles that a whole one has replaced. The next gets those that are left.
func (d *deposit) dropBefore(ctx context.Context, whole string) {
	names, _ := d.List(ctx, bundleFolder)
	for _, name := range names {
		if name >= whole || d.Delete(ctx, name) != nil {
			return
		}
	}
}

func (r *Repo) put(ctx context.Context, name string, b bundle) error {
	spool, err := os.CreateTemp(r.Objects(), "tmp_bundle_")
	if err != nil {
		return err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	if err := r.writeBundle(ctx, spool, b); err != nil {
		return err
	}
	return r.deposit.Put(ctx, name, spool)
}

// storeAnew has the vault drop what a prune has.
func (r *Repo) storeAnew(ctx context.Context) error {
	d := r.deposit
	if d == nil {
		return nil
	}
	d.restart()
	d.mu.Lock()
	oids := slices.Collect(maps.Keys(d.lfs))
	d.mu.Unlock()
	for _, oid := range oids {
		if exists(pointer{OID: oid}.in(r.lfsDir())) {
			continue
		}
		d.setObject(oid, false)
		if err := d.Delete(ctx, lfsFolder+oid); err != nil {
			return err
		}
	}
	return r.store(ctx)
}

// restart has the next bundle be whole.
func (d *deposit) restart() {
	if d != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.series = 0
	}
}

// storeObject returns once the vault has a Git LFS object that the repository has.
func (r *Repo) storeObject(ctx context.Context, oid string) error {
	d := r.deposit
	if d == nil || d.hasObject(oid) {
		return nil
	}
	file, err := os.Open(pointer{OID: oid}.in(r.lfsDir()))
	if err != nil {
		return err
	}
	defer file.Close()
	err = d.Put(ctx, lfsFolder+oid, file)
	d.setObject(oid, err == nil)
	return err
}

// StoreObjects gives the vault every Git LFS object, as after a restore.
func (r *Repo) StoreObjects(ctx context.Context) error {
	return r.eachObject(func(oid, _ string) error { return r.storeObject(ctx, oid) })
}

func (d *deposit) hasObject(oid string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lfs[oid]
}

func (d *deposit) setObject(oid string, there bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lfs[oid] = there; !there {
		delete(d.lfs, oid)
	}
}
