package repo

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
)

// RefsFile is where a repository that is restored has the refs of a Copy.
const RefsFile = "packed-refs"

// content matches the files that hold a repository's data. The rest is made
// again by Open, or fetched again, so a backup can bring no hook or setting.
var content = lazyre.New(`^(HEAD|littered|objects/[0-9a-f]{2}/[0-9a-f]{38}|objects/pack/pack-[0-9a-f]{40}\.(pack|idx)|` +
	`lfs\.git/lfs/objects/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64})$`)

// InCopy reports whether a Copy may have a file of that name.
func InCopy(name string) bool { return name == RefsFile || content().MatchString(name) }

// A Copy is a repository at one moment, with every object that it had then,
// whether or not a ref leads there. Its files stay as they are until Release.
type Copy struct {
	Refs    string // the text of RefsFile
	Dir     fs.FS
	Files   []string // in Dir
	Release func()
}

// Copy holds off repacking and pruning, but no fetch or push.
func (r *Repo) Copy(ctx context.Context) (Copy, error) {
	r.repacking.RLock()
	c := Copy{Dir: os.DirFS(r.dir), Release: r.repacking.RUnlock}
	// Refs first, since an object is always there before a ref leads to it.
	var err error
	if c.Refs, err = r.git(ctx, "for-each-ref", "--format=%(objectname) %(refname)").output(); err == nil {
		err = fs.WalkDir(c.Dir, ".", func(name string, d fs.DirEntry, err error) error {
			if errors.Is(err, fs.ErrNotExist) { // the folder of a transfer that has just ended
				return nil
			}
			if err == nil && d.Type().IsRegular() && content().MatchString(name) {
				c.Files = append(c.Files, name)
			}
			return err
		})
	}
	if err != nil {
		c.Release()
	}
	return c, err
}

// CheckWhole reports whether the repository has every object that its refs lead to.
func (r *Repo) CheckWhole(ctx context.Context) error {
	return r.git(ctx, "rev-list", "--objects", "--all", "--quiet").run()
}
