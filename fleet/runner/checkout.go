package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// origin is the remote's name for the link. Its real address changes with each
// sandbox, so the user's git configuration maps it, and .git/config need not change.
const origin = "http://fleet.invalid/"

const userConfig = `# Written by ov for each sandbox. Your own settings go in ~/.gitconfig.
[user]
	name = %[1]s
	email = %[1]s@overstory.invalid
[safe]
	directory = *
[gc]
	auto = 0
[maintenance]
	auto = false
[filter "lfs"]
	process = git-lfs filter-process
	required = true
[lfs]
	locksVerify = false
	activityTimeout = 0 # the fleet answers once it has fetched the objects
[http]
	proxyAuthMethod = basic
[http "%[2]s/"]
	extraHeader = Authorization: Bearer %[3]s
	proxy = ""
`

const aliasConfig = `[url "%s"]
	insteadOf = "%s"
`

// remoteConfig names the LFS server too, or a .lfsconfig would.
const remoteConfig = `[remote "origin"]
	url = %[1]s
	fetch = +refs/heads/*:refs/remotes/origin/*
[lfs]
	url = %[1]sinfo/lfs
`

const branchConfig = `[branch "%[1]s"]
	remote = origin
	merge = refs/heads/%[1]s
`

// checkOut sets git up for this sandbox, and makes the worktree unless an
// earlier sandbox has. held is the commit that a spare has checked out, if any.
func (r *runner) checkOut(ctx context.Context, held string) error {
	config := r.gitConfig()
	r.tree = worktree{dir: r.paths.Work, base: r.job.Commit, config: filepath.Join(r.paths.Home, ".ov", "gitconfig"), env: r.env}
	if err := errors.Join(
		writeFile(filepath.Join(r.paths.Home, ".config", "git", "config"), config),
		writeFile(r.tree.config, config),
	); err != nil {
		return err
	}

	if a := r.job.Agent; a != nil && a.Travel != nil && a.Travel.Saved {
		r.tree.saved = "an earlier sandbox's" // so work that is undone here is undone there too
	}
	if a := r.job.Agent; a != nil && a.Resumed {
		return r.tree.unlock()
	}
	if held != "" {
		if err := r.fetch(ctx); err != nil {
			return err
		}
	}
	if held == "" || !r.tree.moveFrom(ctx, held) {
		if err := r.clone(ctx); err != nil {
			return err
		}
	}
	if err := r.writeRefs(); err != nil || r.job.Spare {
		return err
	}
	if a := r.job.Agent; a != nil && a.Restore != "" {
		if err := r.tree.restore(ctx, a.Restore); err != nil {
			return err
		}
	}
	if r.job.Network.SkipSubmodules {
		return nil
	}
	return r.tree.fetchSubmodules(ctx, r.job.Network.Remote)
}

// moveFrom changes the files that differ between held and the base, and no others. It
// reports whether they are now as a new checkout would have them.
func (w *worktree) moveFrom(ctx context.Context, held string) bool {
	if held == w.base {
		return true
	}
	// Those say how other files are written.
	_, err := w.git(ctx, "diff-tree", "-r", "--quiet", held, w.base, "--", ":(glob)**/.gitattributes", ".lfsconfig")
	if err == nil {
		_, err = w.git(ctx, "read-tree", "-m", "-u", held, w.base)
	}
	return err == nil
}

// gitConfig leads git to the link for the swarm's repository and the listed ones.
func (r *runner) gitConfig() string {
	name := swarm.Fleet
	if r.job.Agent != nil {
		name = r.job.Agent.Name
	}
	config := fmt.Appendf(nil, userConfig, name, r.url, r.job.Token)
	config = fmt.Appendf(config, aliasConfig, r.url+link.GitPrefix+r.job.SwarmID+"/", origin)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for _, listed := range r.job.Network.Listed {
		for _, stem := range listed.Stems {
			config = fmt.Appendf(config, aliasConfig, r.url+listed.Path, escape.Replace(stem))
		}
	}
	return string(config)
}

// clone borrows the fleet's objects where it can, and then fetches nothing. git clone --shared
// cannot, since the repository that owns them is not mounted.
func (r *runner) clone(ctx context.Context) error {
	// No turn has begun, so what is here is only a checkout that was cut short or will not do.
	leftovers, err := os.ReadDir(r.paths.Work)
	for _, entry := range leftovers {
		err = errors.Join(err, os.RemoveAll(filepath.Join(r.paths.Work, entry.Name())))
	}
	if err != nil {
		return err
	}
	if _, err := r.tree.with("GIT_DEFAULT_HASH=sha1", "GIT_DEFAULT_REF_FORMAT=files").git(ctx, "init", "--quiet"); err != nil {
		return err
	}
	if r.fetched = map[string]bool{}; r.paths.Objects != "" {
		err = writeFile(filepath.Join(r.paths.Work, ".git", "objects", "info", "alternates"), r.paths.Objects+"\n")
	}
	if err := errors.Join(err, r.tree.addConfig(fmt.Sprintf(remoteConfig, origin)), r.fetch(ctx)); err != nil {
		return err
	}
	_, err = r.tree.git(ctx, "checkout", "--quiet", "--force", "--detach", r.job.Commit)
	return err
}

// writeRefs gives a new worktree the job's refs, and puts an agent's on its branch. Git
// would take a process for that, and look at every file.
func (r *runner) writeRefs() (err error) {
	head, refs := r.job.Commit, packedRefs("refs/remotes/origin/", r.job.Branches)+packedRefs("refs/tags/", r.job.Tags)
	if a := r.job.Agent; a != nil {
		head, refs = "ref: refs/heads/"+a.Branch, refs+packedRefs("refs/heads/", map[string]string{a.Branch: r.job.Commit})
		err = r.tree.addConfig(fmt.Sprintf(branchConfig, a.Branch))
	}
	gitDir := filepath.Join(r.paths.Work, ".git")
	return errors.Join(err, writeFile(filepath.Join(gitDir, "packed-refs"), refs), writeFile(filepath.Join(gitDir, "HEAD"), head+"\n"))
}

func (w *worktree) addConfig(text string) error {
	path := filepath.Join(w.dir, ".git", "config")
	config, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return writeFile(path, string(config)+text)
}

// packedRefs needs no order, since with no header git sorts the file as it reads.
func packedRefs(prefix string, refs map[string]string) string {
	var lines strings.Builder
	for name, id := range refs {
		lines.WriteString(id + " " + prefix + name + "\n")
	}
	return lines.String()
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}
