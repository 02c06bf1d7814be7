package repo

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// maxPointer is the size from which git-lfs takes no file for a pointer.
	maxPointer = 1024
	// oidsAtOnce keeps a command line well under the system's limit.
	oidsAtOnce = 500
)

var (
	validOID = lazyre.New(`^[0-9a-f]{64}$`)
	// pointerText is as lenient as git-lfs, which also reads its older names.
	pointerText = lazyre.New(`^\s*version (?:https://(?:git-lfs|hawser)\.github\.com/spec/v1|http://git-media\.io/v/2)\s+(?:ext-\S+ \S+\s+)*oid sha256:([0-9a-f]{64})\s+size \+?(\d+)\s*$`)
)

// A pointer stands for a file that Git LFS keeps outside the repository.
type pointer struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

// lfsDir is an empty repository, in which git-lfs runs and keeps its objects. In
// the real one it would obey a .lfsconfig, which an agent may have written.
func (r *Repo) lfsDir() string { return filepath.Join(r.dir, "lfs.git") }

// in returns where a git folder keeps the object.
func (p pointer) in(gitDir string) string {
	return filepath.Join(gitDir, "lfs", "objects", p.OID[:2], p.OID[2:4], p.OID)
}

func (r *Repo) hasObject(p pointer) bool {
	info, err := os.Stat(p.in(r.lfsDir()))
	return err == nil && info.Size() == p.Size
}

// putObject keeps content, if its hash is oid.
func (r *Repo) putObject(oid string, content io.Reader) error {
	path := pointer{OID: oid}.in(r.lfsDir())
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(file, hash), content); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != oid {
		return errors.New("the content does not have that hash")
	}
	return file.CloseAtomicallyReplace()
}

// fetchObject sees to it that the fleet has an object.
func (r *Repo) fetchObject(ctx context.Context, remote Remote, p pointer) error {
	if r.hasObject(p) {
		return nil
	}
	if remote.URL == "" {
		return errors.New("no agent made it; fetch it from the remote")
	}
	c, err := r.connect(remote)
	if err != nil {
		return err
	}
	if c.local != nil {
		err = c.local.readObject(ctx, p, r.putObject)
	} else {
		err = c.lfs(ctx, fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", p.OID, p.Size), "smudge")
	}
	if err == nil && !r.hasObject(p) {
		return errors.New("its size is not what its pointer says")
	}
	return err
}

// pushObjects gives the remote the objects to which commit's new history
// points. It fails if one is nowhere to be had, so no pointer dangles.
func (c *conn) pushObjects(ctx context.Context, remote Remote, commit string) error {
	pointers, err := c.repo.pointersIn(ctx, commit, "--not", "--glob="+mirrorPrefix+"*")
	if err != nil {
		return err
	}
	var oids []string
	for _, p := range pointers {
		if err := c.repo.fetchObject(ctx, remote, p); err != nil {
			return swarm.Errorf(swarm.Invalid, "it points to the Git LFS object %s, which the fleet cannot get (%v)", p.OID, err).
				WithHint("commit the file itself, with git-lfs installed, and not a pointer")
		}
		if c.local == nil {
			oids = append(oids, p.OID)
		} else if err := c.local.writeObject(ctx, p, p.in(c.repo.lfsDir())); err != nil {
			return fmt.Errorf("give %s the Git LFS object %s: %w", c.url, p.OID, err)
		}
	}
	for some := range slices.Chunk(oids, oidsAtOnce) {
		if err := c.lfs(ctx, "", append([]string{"push", "--object-id", "origin"}, some...)...); err != nil {
			return err
		}
	}
	return nil
}

// pointersIn returns the pointers in the history that revisions select.
func (r *Repo) pointersIn(ctx context.Context, revisions ...string) (pointers []pointer, err error) {
	blobs, err := r.git(ctx, append([]string{"rev-list", "--objects", "--no-object-names", "--filter-provided-objects", "--filter=object:type=blob",
		fmt.Sprint("--filter=blob:limit=", maxPointer)}, revisions...)...).output()
	if err != nil || blobs == "" {
		return nil, err
	}
	out, err := r.git(ctx, "cat-file", "--batch=%(objectsize)").input(blobs).output()
	for contents := bufio.NewReader(strings.NewReader(out)); err == nil; {
		var size int
		if _, err := fmt.Fscanln(contents, &size); errors.Is(err, io.EOF) {
			break
		}
		text := make([]byte, size+len("\n"))
		_, err = io.ReadFull(contents, text)
		if match := pointerText().FindStringSubmatch(string(text)); match != nil {
			size, _ := strconv.ParseInt(match[2], 10, 64) // no object has a size that overflows
			pointers = append(pointers, pointer{match[1], size})
		}
	}
	return pointers, err
}

// lfs runs git-lfs against the remote, and drops what it prints.
func (c *conn) lfs(ctx context.Context, input string, args ...string) error {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return swarm.Errorf(swarm.Unavailable, "%s uses Git LFS, and the fleet has no git-lfs", c.url).WithHint("install it where 'ov serve' runs")
	}
	if err := c.repo.makeLFSDir(ctx); err != nil {
		return err
	}
	refused := filepath.Join(c.repo.lfsDir(), "refused-"+rand.Text())
	defer os.Remove(refused)
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	settings := []string{"-c", "remote.origin.url=" + c.url, "-c", "lfs.locksVerify=false", "-c", "lfs.transfer.maxRetries=2", "lfs"}
	cmd := git(ctx, append(settings, args...)...).env(c.env...).env("GIT_DIR="+c.repo.lfsDir(), "OVERSTORY_GIT_REFUSED="+refused).input(input)
	cmd.Dir = c.repo.lfsDir()
	err := cmd.run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		words, _, _ := strings.Cut(c.mask(cmd.stderr.String()), "\nErrors logged to")
		return swarm.Errorf(swarm.Unavailable, "Git LFS failed with %s (%s)", c.url, lastWords(words)).
			WithHint("check that the remote serves LFS, has the object, and takes the fleet's credential")
	}
	return err
}

func (r *Repo) makeLFSDir(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if exists(filepath.Join(r.lfsDir(), "objects")) {
		return nil
	}
	if err := os.MkdirAll(r.lfsDir(), 0o700); err != nil {
		return err
	}
	return git(ctx, "init", "--quiet", "--bare", "--template=", r.lfsDir()).run()
}

// objectPath returns where the folder keeps an object.
func (l *local) objectPath(ctx context.Context, p pointer) (string, error) {
	dir, err := l.ask(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	return p.in(strings.TrimSuffix(dir, "\n")), err
}

func (l *local) readObject(ctx context.Context, p pointer, put func(oid string, content io.Reader) error) error {
	path, err := l.objectPath(ctx, p)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s does not have it; if its own remote does, run git lfs fetch --all there", l.path)
	} else if err != nil {
		return err
	}
	defer file.Close()
	return put(p.OID, file)
}

// writeObject copies an object into the folder. A shell does it, so as to do it
// as the folder's owner.
func (l *local) writeObject(ctx context.Context, p pointer, from string) error {
	path, err := l.objectPath(ctx, p)
	if err != nil || exists(path) {
		return err
	}
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	cmd := exec.CommandContext(ctx, "sh", "-ec", `mkdir -p "${1%/*}"; cat >"$1.$$"; sync "$1.$$"; mv "$1.$$" "$1"`, "sh", path)
	cmd.Stdin, cmd.Env = file, []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: l.owner}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, lastWords(string(out)))
	}
	return nil
}
