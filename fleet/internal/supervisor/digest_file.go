package supervisor

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/pack"
	"github.com/overstory-swarm/overstory/natsbus"
)

// A swarm's digest is kept in a file, so that a start reads only the journal's newest
// entries. The file is a cache: one that is missing, damaged, of another journal or of
// other types of record is made again. So it is never synced, and is in no backup.

const (
	digestTask = "digest"
	// digestLag is how many entries the file may be behind. A start reads that many in about 10 ms.
	digestLag = 500
	// digestGap spaces the saves of a busy swarm, since each writes the whole file. A very short retention shortens it.
	digestGap = time.Minute
	// digestRules is to be changed whenever a digest would get other contents from the same entries.
	digestRules = "1"
)

var (
	digestCodec = sync.OnceValue(pack.For[digest])
	digestStamp = sync.OnceValue(func() [sha256.Size]byte {
		return sha256.Sum256([]byte(digestRules + digestCodec().Layout + entryCodec().Layout))
	})
)

// A digestFile holds a stamp, a packed digest, and the checksum of the two.
type digestFile string

// read returns an empty digest if the file has none that can be used.
func (f digestFile) read() digest {
	file, err := os.Open(string(f))
	if err != nil {
		return digest{}
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return digest{}
	}
	// Straight into a string, since a copy of a long past is tens of megabytes.
	var text strings.Builder
	text.Grow(int(info.Size()))
	sum := crc32.NewIEEE()
	_, err = io.CopyN(io.MultiWriter(&text, sum), file, info.Size()-crc32.Size)
	var want uint32
	if err != nil || binary.Read(file, binary.BigEndian, &want) != nil || want != sum.Sum32() {
		return digest{}
	}
	stamp := digestStamp()
	packed, stamped := strings.CutPrefix(text.String(), string(stamp[:]))
	if !stamped {
		return digest{}
	}
	d, err := digestCodec().Unpack(packed)
	if err != nil {
		return digest{}
	}
	return d
}

// write leaves no file after a failure, since the old one may have records that were purged.
func (f digestFile) write(d digest) error {
	stamp := digestStamp()
	data := digestCodec().Append(stamp[:], &d)
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	next := string(f) + ".new"
	err := os.WriteFile(next, data, 0o600)
	if err == nil {
		err = os.Rename(next, string(f))
	}
	if err != nil {
		err = errors.Join(err, digestFile(next).remove(), f.remove())
	}
	return err
}

func (f digestFile) remove() error {
	if err := os.Remove(string(f)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// digested says how the journal stood when the file was last brought up to date.
type digested struct {
	at            time.Time
	seq, removals uint64
}

// refreshDigest returns the journal's digest and its end, and saves the digest if that is worth it.
func (s *Supervisor) refreshDigest(ctx context.Context, journal *natsbus.Journal) (_ digest, end uint64, _ digested, _ error) {
	file := digestFile(s.opts.Digest)
	d := file.read()
	done := digested{time.Now(), d.Seq, journal.Removals()}
	end, notable, err := d.update(ctx, journal)
	if err != nil || !notable {
		return d, end, done, err
	}
	if done.seq = end; s.opts.Disk.Low() {
		err = file.remove()
	} else {
		err = file.write(d)
	}
	if err != nil {
		s.opts.Log.Warn("cannot save the journal's digest, so the next start will be slower", "error", err)
	}
	return d, end, done, nil
}

// FollowDigest brings a standby's file up to date with a journal that another fleet writes.
func FollowDigest(ctx context.Context, journal *natsbus.Journal, path string) error {
	file := digestFile(path)
	d := file.read()
	if _, notable, err := d.update(ctx, journal); err != nil || !notable {
		return err
	}
	// That fleet's removals do not wait for this reader, who may then have missed a subject.
	if _, removed, err := journal.Extent(ctx); err != nil || removed != d.Removed {
		return err
	}
	return file.write(d)
}

// settleDigest keeps the file close to the journal's end, and rids it of what has been purged.
func (s *Supervisor) settleDigest() {
	last, journal := s.digested, s.journal
	gap := min(digestGap, time.Duration(s.config().Retention.Records)/10)
	if behind := s.seq >= last.seq+digestLag || journal.Removals() != last.removals; !behind ||
		s.busy[digestTask] != nil || s.purge.pending() || !s.passed(last.at.Add(gap)) {
		return
	}
	s.spawn(digestTask, func(ctx context.Context) func() error {
		_, _, done, err := s.refreshDigest(ctx, journal)
		if err != nil {
			return s.retryLater(ctx, "cannot read the journal for its digest", err)
		}
		return func() error { s.digested = done; return nil }
	})
}
