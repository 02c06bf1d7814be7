package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// followedFile names the last bundle that was applied, while the repository has nothing else.
func (r *Repo) followedFile() string { return filepath.Join(r.dir, "followed") }

// CatchUp brings a standby's repository up to date with a vault. It fetches only what is new, and drops what has been pruned.
func (r *Repo) CatchUp(ctx context.Context, v Vault) error {
	_, oids, err := r.withdraw(ctx, v, r.keepOnly)
	if err != nil {
		return err
	}
	if err := r.eachObject(func(oid, path string) error {
		if _, stored := slices.BinarySearch(oids, oid); stored {
			return nil
		}
		return os.Remove(path)
	}); err != nil {
		return err
	}
	return r.Tidy(ctx)
}

// keepOnly removes every object that is not in one pack.
func (r *Repo) keepOnly(pack string) error {
	objects := os.DirFS(r.Objects())
	// They fail only on a bad pattern.
	loose, _ := fs.Glob(objects, "??")
	packs, _ := fs.Glob(objects, "pack/*")
	var err error
	for _, name := range append(loose, packs...) {
		if !strings.Contains(name, pack) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(r.Objects(), name)))
		}
	}
	return err
}

// withdraw returns the length of the vault's series of bundles, and its Git LFS objects in order.
// replaced, unless nil, hears of the pack that a whole bundle has made.
func (r *Repo) withdraw(ctx context.Context, v Vault, replaced func(pack string) error) (_ int, oids []string, _ error) {
	names, err := v.List(ctx, "")
	if err != nil {
		return 0, nil, err
	}
	var series []string
	for _, name := range names {
		switch oid, isObject := strings.CutPrefix(name, lfsFolder); {
		case isObject && validOID().MatchString(oid):
			oids = append(oids, oid)
		case !strings.HasPrefix(name, bundleFolder):
		case strings.HasSuffix(name, wholeSuffix):
			series = []string{name}
		default:
			series = append(series, name)
		}
	}
	followed, _ := os.ReadFile(r.followedFile()) // with none, all are applied
	for _, name := range series[slices.Index(series, string(followed))+1:] {
		if err := take(ctx, v, name, func(content io.Reader) error {
			whole := strings.HasSuffix(name, wholeSuffix)
			pack, err := r.applyBundle(ctx, content, whole)
			if err != nil || !whole || replaced == nil {
				return err
			}
			return replaced(pack)
		}); err != nil {
			return 0, nil, fmt.Errorf("%s: %w", name, err)
		}
		if err := os.WriteFile(r.followedFile(), []byte(name), 0o600); err != nil {
			return 0, nil, err
		}
	}
	for _, oid := range oids {
		if exists(pointer{OID: oid}.in(r.lfsDir())) {
			continue
		}
		err := take(ctx, v, lfsFolder+oid, func(content io.Reader) error { return r.putObject(oid, content) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // or else it was being pruned
			return 0, nil, err
		}
	}
	return len(series), slices.DeleteFunc(oids, func(oid string) bool { return !exists(pointer{OID: oid}.in(r.lfsDir())) }), nil
}

func take(ctx context.Context, v Vault, name string, use func(io.Reader) error) error {
	content, err := v.Get(ctx, name)
	if err != nil {
		return err
	}
	return errors.Join(use(content), content.Close())
}
