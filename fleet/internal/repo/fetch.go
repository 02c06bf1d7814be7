package repo

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Snapshot is the remote's branches at one time. It is shared: do not change it.
type Snapshot struct {
	Default string            // the remote's default branch, or "" if that is unclear
	Tips    map[string]string // branch -> commit, all present in the repository
}

// A look is one reading of the remote. It does not change once others can see it.
type look struct {
	Snapshot
	tags         map[string]string
	remote       Remote
	began, ended time.Time
	err          error
}

func (l *look) answers(remote Remote, since time.Time) bool {
	return l != nil && l.remote == remote && !l.began.Before(since)
}

// Fetch brings the mirror up to date, and returns the remote's branches as seen
// by a look that began at or after since. Callers share looks where they can.
// The error is swarm.Unavailable if trying again may help, and swarm.Invalid if
// someone has to act.
func (r *Repo) Fetch(ctx context.Context, remote Remote, since time.Time) (Snapshot, error) {
	if l := r.seen.Load(); l.answers(remote, since) {
		return l.Snapshot, nil
	}
	arrived := time.Now()
	if err := r.takeTurn(ctx); err != nil {
		return Snapshot{}, err
	}
	defer r.endTurn()
	if l := r.seen.Load(); l.answers(remote, since) {
		return l.Snapshot, nil
	}
	// Those who waited for a look share its failure, or each would sit out a timeout of its own.
	if l := r.failed; l.answers(remote, since) && l.ended.After(arrived) {
		return Snapshot{}, l.err
	}
	return r.look(ctx, remote)
}

func (r *Repo) takeTurn(ctx context.Context) error {
	select {
	case r.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Repo) endTurn() { <-r.turn }

// look reads the remote and remembers the outcome. It needs the turn.
func (r *Repo) look(ctx context.Context, remote Remote) (Snapshot, error) {
	l := &look{remote: remote, began: time.Now()}
	l.err = r.sync(ctx, l)
	l.ended = time.Now()
	if l.err == nil {
		r.seen.Store(l)
		return l.Snapshot, nil
	}
	if ctx.Err() == nil { // otherwise the next in line tries for itself
		r.failed = l
		r.seen.Store(nil)
	}
	return Snapshot{}, l.err
}

// sync fills in l, and makes the mirror match it.
func (r *Repo) sync(ctx context.Context, l *look) error {
	c, err := r.connect(l.remote)
	if err != nil {
		return err
	}
	listing, _, err := c.run(ctx, r.lookTimeout, "ls-remote", "--symref", c.uploadPack(), "--", c.url, "HEAD", headsPrefix+"*", tagsPrefix+"*")
	if err != nil {
		return err
	}
	l.Tips, l.tags = refsUnder(headsPrefix, listing), refsUnder(tagsPrefix, listing)
	if len(l.Tips) == 0 {
		return swarm.Errorf(swarm.Invalid, "%s is empty: it has no branch", c.url).WithHint("push a first commit to it")
	}
	for _, tip := range l.Tips {
		if !commitID().MatchString(tip) {
			return swarm.Errorf(swarm.Invalid, "%s does not name its objects by SHA-1", c.url).WithHint("use a repository in git's SHA-1 format")
		}
	}
	l.Default = defaultBranch(listing, l.Tips)

	last := r.seen.Load()
	if last != nil && last.Default == l.Default && maps.Equal(last.Tips, l.Tips) && maps.Equal(last.tags, l.tags) {
		return nil
	}
	r.seen.Store(nil) // a failure from here on may leave the mirror half moved
	local, err := c.fetch(ctx)
	if err != nil {
		return err
	}
	// The remote may have moved since the listing; what counts is what arrived.
	l.Tips, l.tags = refsUnder(mirrorPrefix, local), refsUnder(tagsPrefix, local)
	l.Default = defaultBranch(listing, l.Tips)
	if err := r.follow(ctx, refsUnder(headsPrefix, local), l.Snapshot); err != nil {
		return err
	}
	return r.store(ctx)
}

// fetch copies the remote's branches and tags, and returns a listing of the local refs.
func (c *conn) fetch(ctx context.Context) (string, error) {
	// Not --quiet, which would also silence the reason for a ref that fails.
	_, stderr, err := c.run(ctx, fetchTimeout, "fetch", "--prune", "--no-tags", "--no-write-fetch-head", "--no-show-forced-updates",
		"--no-auto-maintenance", "--no-recurse-submodules", c.uploadPack(), "--", c.url,
		"+"+headsPrefix+"*:"+mirrorPrefix+"*", "+"+tagsPrefix+"*:"+tagsPrefix+"*")
	if strings.Contains(stderr, "shallow roots are not allowed") { // to git, only a warning
		return "", swarm.Errorf(swarm.Invalid, "%s is a shallow clone, and merging needs the whole history", c.url).
			WithHint("run git fetch --unshallow in it, or use the repository that it was cloned from")
	}
	if err != nil {
		return "", err
	}
	return c.repo.git(ctx, "for-each-ref", "--format=%(objectname)%09%(refname)", headsPrefix, mirrorPrefix, tagsPrefix).output()
}

// follow moves the local branches, which are at heads, and HEAD to where the remote's are.
func (r *Repo) follow(ctx context.Context, heads map[string]string, s Snapshot) error {
	var deletes, updates strings.Builder
	for branch := range heads {
		if s.Tips[branch] == "" && !isAgents(branch) {
			fmt.Fprintf(&deletes, "delete %s%s\n", headsPrefix, branch)
		}
	}
	for branch, tip := range s.Tips {
		if heads[branch] != tip && !isAgents(branch) {
			fmt.Fprintf(&updates, "update %s%s %s\n", headsPrefix, branch, tip)
		}
	}
	head := ""
	if s.Default != "" {
		head = headsPrefix + s.Default
	}
	return r.moveRefs(ctx, deletes.String(), updates.String(), head)
}

// moveRefs runs two scripts of update-ref, since one cannot both delete a and create a/b. It then points HEAD at head, if that is given.
func (r *Repo) moveRefs(ctx context.Context, deletes, updates, head string) error {
	for _, script := range []string{deletes, updates} {
		if script == "" {
			continue
		}
		if err := r.git(ctx, "update-ref", "--stdin").input(script).run(); err != nil {
			return err
		}
	}
	if head == "" {
		return nil
	}
	return r.git(ctx, "symbolic-ref", "HEAD", head).run()
}

// isAgents reports whether a branch is in, or would block, the agents' namespace.
func isAgents(branch string) bool {
	top, _, _ := strings.Cut(branch, "/")
	return top == agentsRoot
}

// refsUnder picks from lines of "id<tab>ref", and takes prefix off the names.
func refsUnder(prefix, listing string) map[string]string {
	refs := map[string]string{}
	for line := range strings.SplitSeq(listing, "\n") {
		id, ref, _ := strings.Cut(line, "\t")
		name, ok := strings.CutPrefix(ref, prefix)
		if ok && !strings.HasPrefix(id, "ref:") && !strings.HasSuffix(name, "^{}") {
			refs[name] = id
		}
	}
	return refs
}

// defaultBranch returns the branch that HEAD names in the listing, or else the only one.
func defaultBranch(listing string, tips map[string]string) string {
	for line := range strings.SplitSeq(listing, "\n") {
		target, ref, _ := strings.Cut(line, "\t")
		if branch := strings.TrimPrefix(target, "ref: "+headsPrefix); ref == "HEAD" && tips[branch] != "" {
			return branch
		}
	}
	if len(tips) == 1 {
		for branch := range tips {
			return branch
		}
	}
	return ""
}
