package runner

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/tarball"
)

// A session is what an agent's CLI keeps in the home folder. Each CLI has places of
// its own, so all of the folder travels, less what is known to be something else.

// staysBehind are the caches, what set-up installs, and what each sandbox is given anew.
var staysBehind = []string{
	".cache", "go", ".npm", ".cargo", ".rustup", ".m2", ".gradle", ".local/bin", ".local/lib", ".local/share/pnpm", ".local/share/uv",
	".ov", ".config/git/config", ".overstory/input", ".overstory/plugins",
}

// shared are the folders in which each program has a folder.
var shared = []string{".", ".config", ".local", ".local/share", ".local/state"}

// A session is packed for the link.
type session struct {
	data    []byte
	leftOut []string // for their size
}

// packSession leaves out the largest of the programs' folders, each as a whole, until the rest fits.
func packSession(home string, limit int64) (s session, err error) {
	files, sizes, total := os.DirFS(home), map[string]int64{}, int64(0)
	skipped := map[string]bool{}
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error { // Write meets any error again
		if err != nil {
			return nil //nolint:nilerr // likewise
		}
		info, err := entry.Info()
		if err != nil || info.Mode().Perm()&0o400 == 0 || slices.Contains(staysBehind, name) {
			if skipped[name] = true; entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		size := int64(tarball.EntrySize)
		if info.Mode().IsRegular() {
			size += info.Size()
		}
		if total += size; !slices.Contains(shared, name) {
			sizes[pieceOf(name)] += size
		}
		return nil
	})
	for _, piece := range slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) }) {
		if total <= limit {
			break
		}
		total, skipped[piece], s.leftOut = total-sizes[piece], true, append(s.leftOut, piece)
	}

	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // that is a valid level
	err = cmp.Or(tarball.Write(zip, files, func(name string) bool { return skipped[name] }), zip.Close())
	s.data = packed.Bytes()
	return s, err
}

// pieceOf returns the program's folder that a path is in, or is.
func pieceOf(name string) string {
	for !slices.Contains(shared, path.Dir(name)) {
		name = path.Dir(name)
	}
	return name
}

// packSession returns what sends the session as it is now, unless the fleet has it already.
func (r *runner) packSession() (send func(context.Context) error) {
	if r.job.Agent.Travel == nil {
		return func(context.Context) error { return nil }
	}
	s, err := packSession(r.paths.Home, link.MaxSession)
	return func(ctx context.Context) error {
		sum := sha256.Sum256(s.data)
		if err != nil || sum == r.sent {
			return err
		}
		if leftOut := strings.Join(s.leftOut, ", ~/"); leftOut != r.leftOut {
			if r.leftOut = leftOut; leftOut != "" {
				r.say(ctx, fmt.Sprintf("~/%s will not go with the agent to another sandbox, since a session may have %d MiB", leftOut, link.MaxSession>>20))
			}
		}
		clear(r.sent[:]) // after a failure the fleet may have either
		if _, err := r.fleet.send(ctx, link.SessionPath, s.data); err != nil {
			return err
		}
		r.sent = sum
		return nil
	}
}

// recallSession fills the home folder from the agent's last one.
func (r *runner) recallSession(ctx context.Context) error {
	if a := r.job.Agent; a == nil || a.Travel == nil || !a.Travel.Session {
		return nil
	}
	data, err := r.fleet.send(ctx, link.RecallPath, nil)
	if err != nil {
		return err
	}
	unzip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return tarball.Extract(unzip, r.paths.Home, 2*link.MaxSession) // files may have grown between measuring and packing
}
