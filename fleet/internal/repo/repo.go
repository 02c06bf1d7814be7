// Package repo keeps a swarm's bare repository: it fills it from the remote,
// serves it to sandboxes, merges in it and pushes the results back.
//
// The repository holds these refs:
//
//	refs/remotes/origin/*, refs/tags/*   the remote's branches and tags
//	refs/heads/overstory/*               the agents' branches
//	refs/heads/*                         the remote's other branches, for sandboxes to pull
//	refs/saves/*                         the agents' uncommitted work
//	refs/kept/*                          commits that only a record still names
//
// Its folder also holds its Git LFS objects, and the copies of the other
// repositories that the swarm may read.
//
// Nothing is ever checked out here, and no hook or merge driver runs.
package repo

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	headsPrefix  = "refs/heads/"
	tagsPrefix   = "refs/tags/"
	mirrorPrefix = "refs/remotes/origin/"
	savesRoot    = "refs/saves"
	agentsRoot   = "overstory" // of the agents' branches
)

// Worktrees borrow objects that no ref here may reach, so git must never collect
// garbage by itself. They read them as other users, hence sharedRepository.
const config = `[core]
	repositoryFormatVersion = 0
	bare = true
	fsync = all
	sharedRepository = 0644
	hooksPath = /dev/null
	useReplaceRefs = false
[gc]
	auto = 0
[maintenance]
	auto = false
[receive]
	autogc = false
	fsckObjects = true
	denyDeletes = true
`

// attributes outranks every .gitattributes, which some versions of git read even
// in a bare repository. The union driver would bring deleted lines back.
const attributes = "* !merge\n"

// A Repo is one swarm's bare repository. All methods are safe to call at once.
type Repo struct {
	dir         string
	lookTimeout time.Duration
	deposit     *deposit // nil if it has no vault

	// turn is held while talking to the remote, so that an older look never undoes
	// a newer push in the mirror. It is a channel so that a wait can be cancelled.
	turn   chan struct{}
	seen   atomic.Pointer[look] // the last look, if it was good and the mirror matches it; set with turn held
	failed *look                // the last failed look; guarded by turn

	repacking sync.RWMutex // held by whatever removes files of objects, and shared by each Copy
	littered  atomic.Bool  // whether litterFile is there

	mu     sync.Mutex       // held while making a repository inside this one
	listed map[string]*Repo // the copies of listed repositories, by folder
}

// Open makes the repository in dir, or reopens it and clears what a killed git
// left behind. Nothing else may be using dir.
func Open(ctx context.Context, dir string) (*Repo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	r := &Repo{dir: dir, lookTimeout: lookTimeout, turn: make(chan struct{}, 1), listed: map[string]*Repo{}}
	if err := r.setUp(ctx); err != nil {
		return nil, fmt.Errorf("open the repository in %s: %w", dir, err)
	}
	r.littered.Store(exists(r.litterFile()))
	return r, nil
}

func (r *Repo) setUp(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Join(r.dir, "info"), 0o755); err != nil {
		return err
	}
	if err := filepath.WalkDir(r.dir, r.removeLeftover); err != nil {
		return err
	}
	for name, text := range map[string]string{"config": config, "info/attributes": attributes} {
		if err := os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return r.git(ctx, "init", "--quiet", "--bare", "--template=", "--initial-branch=main").
		env("GIT_DEFAULT_HASH=sha1", "GIT_DEFAULT_REF_FORMAT=files").run()
}

// removeLeftover removes lock files and the objects of unfinished transfers.
func (r *Repo) removeLeftover(path string, d fs.DirEntry, err error) error {
	if err != nil || path == r.dir {
		return err
	}
	name := d.Name()
	unfinished := strings.HasPrefix(path, r.Objects()) && (strings.HasPrefix(name, "tmp_") || strings.HasSuffix(name, ".keep"))
	lock := strings.HasSuffix(name, ".lock") || path == filepath.Join(r.dir, "packed-refs.new")
	if !unfinished && !lock {
		return nil
	}
	if err := os.RemoveAll(path); err != nil || !d.IsDir() {
		return err
	}
	return fs.SkipDir
}

// Objects returns the folder that worktrees name in their alternates file.
func (r *Repo) Objects() string { return filepath.Join(r.dir, "objects") }
