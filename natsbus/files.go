package natsbus

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The files have the object store's published layout, so NATS's own tools read them: chunks, and
// then an entry that names them. The client library sends that entry before the chunks are
// acknowledged, so a server's death can leave a file that is listed and cannot be read. It also
// reads from replicas that are behind, and starts a long transfer anew after each failure.

const chunkSize = 1 << 20

// Files is a swarm's object store, which is made at the first Put. Snapshots leave it out.
type Files struct {
	bus    *Bus
	bucket string
}

// Files returns those of a swarm, or with swarm.Fleet the fleet's own.
func (b *Bus) Files(swarmID string) *Files { return &Files{b, "ov_" + swarmID} }

func (f *Files) stream() string                { return "OBJ_" + f.bucket }
func (f *Files) chunkSubject(id string) string { return "$O." + f.bucket + ".C." + id }
func (f *Files) infoSubject(name string) string {
	return "$O." + f.bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

// Put stores a file in the place of any of that name, and returns once it is on disk.
// After a failure either of the two is there, whole.
func (f *Files) Put(ctx context.Context, name string, content io.ReadSeeker) (err error) {
	defer f.explain(&err, "store", name)
	old, err := f.info(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = f.make(ctx)
	}
	if err != nil {
		return err
	}
	info := jetstream.ObjectInfo{ObjectMeta: jetstream.ObjectMeta{Name: name}, Bucket: f.bucket, NUID: rand.Text()}
	if err := f.upload(ctx, &info, content); err != nil {
		f.discard(ctx, info.NUID)
		return err
	}
	entry := nats.NewMsg(f.infoSubject(name))
	entry.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	entry.Data, _ = json.Marshal(info) // a plain struct always can be
	if _, err = f.publish(ctx, entry); err == nil && old.NUID != "" {
		f.discard(ctx, old.NUID)
	}
	return err
}

func (f *Files) make(ctx context.Context) error {
	return f.bus.write(ctx, 0, func(ctx context.Context, e *engine) error {
		_, err := e.handle(ctx, f.stream())
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			_, err = e.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: f.bucket, Replicas: f.bus.replicas()})
		}
		return err
	})
}

// upload stores the chunks, and notes them in info.
func (f *Files) upload(ctx context.Context, info *jetstream.ObjectInfo, content io.ReadSeeker) error {
	size, err := content.Seek(0, io.SeekEnd)
	if _, rewound := content.Seek(0, io.SeekStart); err != nil || rewound != nil {
		return cmp.Or(err, rewound)
	}
	sum, buffer := sha256.New(), make([]byte, min(size, chunkSize))
	var last uint64
	for left := size; left > 0; left -= chunkSize {
		chunk := &nats.Msg{Subject: f.chunkSubject(info.NUID), Data: buffer[:min(left, chunkSize)]}
		if _, err := io.ReadFull(io.TeeReader(content, sum), chunk.Data); err != nil {
			return err
		}
		// The expectation shuts out a try that a frozen server passes on long after.
		if last, err = f.publish(ctx, chunk, jetstream.WithExpectLastSequencePerSubject(last)); err != nil {
			return err
		}
		info.Chunks++
	}
	info.Size, info.Digest = uint64(size), jetstream.GetObjectDigestValue(sum)
	return nil
}

// publish stores a message once, however many tries that takes.
func (f *Files) publish(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (seq uint64, err error) {
	opts = append(opts, jetstream.WithMsgID(rand.Text()))
	err = f.bus.write(ctx, len(msg.Data), func(ctx context.Context, e *engine) error {
		ack, err := e.js.PublishMsg(ctx, msg, opts...)
		if outrun(err) {
			return errInFlight
		} else if err == nil {
			seq = ack.Sequence
		}
		return err
	})
	return seq, err
}

// discard removes chunks that no file has. If it cannot, they only take room.
func (f *Files) discard(ctx context.Context, id string) {
	_ = within(context.WithoutCancel(ctx), tryTimeout, func(ctx context.Context) error { return f.purge(ctx, f.chunkSubject(id)) })
}

func (f *Files) purge(ctx context.Context, subject string) error {
	return f.bus.write(ctx, 0, func(ctx context.Context, e *engine) error {
		return e.request(ctx, fmt.Sprintf(server.JSApiStreamPurgeT, f.stream()), server.JSApiStreamPurgeRequest{Subject: subject}, &server.JSApiStreamPurgeResponse{})
	})
}

// message returns fs.ErrNotExist if there is no such one, or no store.
func (f *Files) message(ctx context.Context, wanted server.JSApiMsgGetRequest) (msg *server.StoredMsg, err error) {
	err = f.bus.read(ctx, func(ctx context.Context, e *engine) (err error) {
		msg, err = e.fromLeader(ctx, f.stream(), wanted)
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) || refusedWith(err, server.JSStreamNotFoundErr) {
		err = fs.ErrNotExist
	}
	return msg, err
}

func (f *Files) info(ctx context.Context, name string) (info jetstream.ObjectInfo, _ error) {
	msg, err := f.message(ctx, server.JSApiMsgGetRequest{LastFor: f.infoSubject(name)})
	if err == nil {
		err = json.Unmarshal(msg.Data, &info)
	}
	return info, err
}

// Get returns a file, whole and checked, or fs.ErrNotExist.
func (f *Files) Get(ctx context.Context, name string) (_ io.ReadCloser, err error) {
	defer f.explain(&err, "fetch", name)
	for tried := ""; ; {
		info, err := f.info(ctx, name)
		if err != nil {
			return nil, err
		}
		if info.NUID == tried { // a Delete is under way, or was cut short
			return nil, fs.ErrNotExist
		}
		spool, err := f.download(ctx, info)
		if !errors.Is(err, errChunkGone) {
			return spool, err
		}
		tried = info.NUID
	}
}

var errChunkGone = errors.New("the file has been replaced or deleted")

func (f *Files) download(ctx context.Context, info jetstream.ObjectInfo) (_ io.ReadCloser, err error) {
	spool, err := os.CreateTemp(f.bus.dir, "file-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, spool.Close())
		}
	}()
	if err := os.Remove(spool.Name()); err != nil { // so that no crash leaves it behind
		return nil, err
	}
	sum, chunk := sha256.New(), &server.StoredMsg{}
	for range info.Chunks {
		chunk, err = f.message(ctx, server.JSApiMsgGetRequest{Seq: chunk.Sequence + 1, NextFor: f.chunkSubject(info.NUID)})
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errChunkGone
		} else if err != nil {
			return nil, err
		}
		if _, err := io.MultiWriter(spool, sum).Write(chunk.Data); err != nil {
			return nil, err
		}
	}
	if jetstream.GetObjectDigestValue(sum) != info.Digest {
		return nil, jetstream.ErrDigestMismatch
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return spool, nil
}

// List returns in order the names that have a prefix.
func (f *Files) List(ctx context.Context, prefix string) (names []string, _ error) {
	subjects, err := f.bus.subjects(ctx, f.stream(), f.infoSubject(""), ">")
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
func (f *Files) Delete(ctx context.Context, name string) (err error) {
	defer f.explain(&err, "delete", name)
	info, err := f.info(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := f.purge(ctx, f.chunkSubject(info.NUID)); err != nil {
		return err
	}
	return f.purge(ctx, f.infoSubject(name))
}

func (f *Files) explain(err *error, verb, name string) {
	if *err != nil {
		*err = fmt.Errorf("%s %s of %s: %w", verb, name, f.bucket, *err)
	}
}
