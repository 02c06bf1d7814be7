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
// earlier sandbox has.
func (r *runner) checkOut(ctx context.Context) error {
	config := r.gitConfig()
	r.tree = worktree{dir: r.paths.Work, base: r.job.Commit, config: filepath.Join(r.paths.Home, ".ov", "gitconfig"), env: r.env}
	if err := errors.Join(
		writeFile(filepath.Join(r.paths.Home, ".config", "git", "config"), config),
		writeFile(r.tree.config, config),
	); err != nil {
		return err
	}

	if a := r.job.Agent; a != nil && a.Resumed {
		return r.tree.unlock()
	}
	// No turn has begun, so what is here is only a checkout that was cut short.
	leftovers, err := os.ReadDir(r.paths.Work)
	for _, entry := range leftovers {
		err = errors.Join(err, os.RemoveAll(filepath.Join(r.paths.Work, entry.Name())))
	}
	if err != nil {
		return err
	}
	if err := r.clone(ctx); err != nil || r.job.Network.SkipSubmodules {
		return err
	}
	return r.tree.fetchSubmodules(ctx, r.job.Network.Remote)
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

// clone borrows the fleet's objects and has the refs from the job, so it fetches nothing.
// git clone --shared cannot, since the repository that owns them is not mounted.
func (r *runner) clone(ctx context.Context) error {
	gitDir := filepath.Join(r.paths.Work, ".git")
	if _, err := r.tree.with("GIT_DEFAULT_HASH=sha1", "GIT_DEFAULT_REF_FORMAT=files").git(ctx, "init", "--quiet"); err != nil {
		return err
	}
	config, err := os.ReadFile(filepath.Join(gitDir, "config"))
	if err != nil {
		return err
	}
	config = fmt.Appendf(config, remoteConfig, origin)
	checkout := []string{"checkout", "--quiet", "--force", "--detach", r.job.Commit}
	if a := r.job.Agent; a != nil {
		config = fmt.Appendf(config, branchConfig, a.Branch)
		checkout = []string{"checkout", "--quiet", "--force", "-b", a.Branch, r.job.Commit}
	}
	if err := errors.Join(
		writeFile(filepath.Join(gitDir, "config"), string(config)),
		writeFile(filepath.Join(gitDir, "objects", "info", "alternates"), r.paths.Objects+"\n"),
		writeFile(filepath.Join(gitDir, "packed-refs"), packedRefs("refs/remotes/origin/", r.job.Branches)+packedRefs("refs/tags/", r.job.Tags)),
	); err != nil {
		return err
	}
	if _, err := r.tree.git(ctx, checkout...); err != nil || r.job.Agent == nil || r.job.Agent.Restore == "" {
		return err
	}
	return r.tree.restore(ctx, r.job.Agent.Restore)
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
