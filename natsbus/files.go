package natsbus

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// Files is a swarm's object store, which is made at the first Put. Snapshots leave it out.
type Files struct {
	bus    *Bus
	bucket string
}

// Files returns those of a swarm, or with swarm.Fleet the fleet's own.
func (b *Bus) Files(swarmID string) *Files { return &Files{b, "ov_" + swarmID} }

// These two are the object store's published layout.
func (f *Files) stream() string     { return "OBJ_" + f.bucket }
func (f *Files) infoPrefix() string { return "$O." + f.bucket + ".M." }

// open returns jetstream.ErrBucketNotFound until there has been a Put.
func (f *Files) open(ctx context.Context, e *engine) (jetstream.ObjectStore, error) {
	return e.js.ObjectStore(ctx, f.bucket)
}

// make has the store's leader answer for it, since a replica may not yet know of a file.
func (f *Files) make(ctx context.Context, e *engine) (jetstream.ObjectStore, error) {
	handle, err := e.js.Stream(ctx, f.stream())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if _, err = e.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: f.bucket, Replicas: f.bus.replicas()}); err == nil || errors.Is(err, jetstream.ErrBucketExists) {
			handle, err = e.js.Stream(ctx, f.stream())
		}
	}
	if err != nil {
		return nil, err
	}
	if cfg := handle.CachedInfo().Config; cfg.AllowDirect && cfg.Replicas > 1 {
		cfg.AllowDirect = false
		if _, err := e.js.UpdateStream(ctx, cfg); err != nil {
			return nil, err
		}
	}
	return f.open(ctx, e)
}

// Put stores a file in the place of any of that name, and returns once it is on disk.
func (f *Files) Put(ctx context.Context, name string, content io.ReadSeeker) error {
	size, err := content.Seek(0, io.SeekEnd)
	if err == nil {
		err = f.bus.write(ctx, int(size), func(ctx context.Context, e *engine) error {
			store, err := f.make(ctx, e)
			if err != nil {
				return err
			}
			if _, err = content.Seek(0, io.SeekStart); err == nil {
				_, err = store.Put(ctx, jetstream.ObjectMeta{Name: name}, content)
			}
			return err
		})
	}
	return f.failure("store", name, err)
}

// Get returns a file, whole and checked, or fs.ErrNotExist.
func (f *Files) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	var store jetstream.ObjectStore
	var info *jetstream.ObjectInfo
	if err := f.bus.read(ctx, func(ctx context.Context, e *engine) (err error) {
		if store, err = f.open(ctx, e); err == nil {
			info, err = store.GetInfo(ctx, name)
		}
		return err
	}); err != nil {
		return nil, f.failure("fetch", name, err)
	}
	// It has no name, so that no crash leaves it behind.
	spool, err := os.CreateTemp(f.bus.dir, "file-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(spool.Name()); err == nil {
		err = f.bus.carry(ctx, int64(info.Size), func(ctx context.Context, _ *engine) error { return download(ctx, store, name, spool) })
	}
	if err != nil {
		return nil, errors.Join(f.failure("fetch", name, err), spool.Close())
	}
	return spool, nil
}

func download(ctx context.Context, store jetstream.ObjectStore, name string, to *os.File) error {
	content, err := store.Get(ctx, name)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }() // it was only read
	size, err := io.Copy(io.NewOffsetWriter(to, 0), content)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = context.DeadlineExceeded
	}
	return cmp.Or(err, to.Truncate(size))
}

// List returns in order the names that have a prefix.
func (f *Files) List(ctx context.Context, prefix string) (names []string, _ error) {
	// The library's own list comes from a consumer, which may be on a replica that is behind.
	subjects, err := f.bus.subjects(ctx, f.stream(), f.infoPrefix(), ">")
	if refusedWith(err, server.JSStreamNotFoundErr) {
		return nil, nil
	}
	for subject := range subjects {
		if name, err := base64.URLEncoding.DecodeString(subject); err == nil && strings.HasPrefix(string(name), prefix) {
			names = append(names, string(name))
		}
	}
	slices.Sort(names)
	return names, err
}

// Delete removes a file, if there is one. A name that List has after a failure here may have no file.
func (f *Files) Delete(ctx context.Context, name string) error {
	err := f.failure("delete", name, f.bus.write(ctx, 0, func(ctx context.Context, e *engine) error {
		store, err := f.open(ctx, e)
		if err != nil {
			return err
		}
		if err := store.Delete(ctx, name); err != nil {
			return err
		}
		handle, err := e.handle(ctx, f.stream())
		if err != nil {
			return err
		}
		// The library would keep a marker of each for good.
		return handle.Purge(ctx, jetstream.WithPurgeSubject(f.infoPrefix()+base64.URLEncoding.EncodeToString([]byte(name))))
	}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (f *Files) failure(verb, name string, err error) error {
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrObjectNotFound) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return fmt.Errorf("%s %s of %s: %w", verb, name, f.bucket, err)
	}
	return nil
}
