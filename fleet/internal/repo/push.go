package repo

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

var (
	// ErrMoved means that the target of a Land is no longer at base.
	ErrMoved error = swarm.Errorf(swarm.Conflict, "the target branch has moved")
	// ErrDirty means that the remote is a local checkout of the branch, with edits
	// in the way. It comes wrapped with the checkout's path.
	ErrDirty error = swarm.Errorf(swarm.Conflict, "the checkout has uncommitted changes")
)

var (
	// rejected finds the verdict on a ref that was not pushed, in --porcelain output.
	rejected = lazyre.New(`(?m)^!\t[^\t]*\t(.*)$`)
	// dirtyVerdict is how receive-pack refuses to update a checkout.
	dirtyVerdict = lazyre.New(`Working directory has|Could not update working tree|Up-to-date check failed|currently checked out`)
)

// Land moves the remote's branch from base to commit, which must descend from it.
// It is safe to repeat: if the branch already has commit, that is a success.
// A refusal by the remote's hooks or protection is a swarm.Forbidden.
func (r *Repo) Land(ctx context.Context, remote Remote, branch, base, commit string) error {
	if err := checkCommits(base, commit); err != nil {
		return err
	}
	// The lease lets git force, so this check alone keeps the branch moving forward.
	forward, err := r.IsAncestor(ctx, base, commit)
	if err != nil {
		return err
	}
	if !forward {
		return swarm.Errorf(swarm.Invalid, "commit %s does not descend from %s", commit, base).WithHint("merge it onto the branch's tip first")
	}
	return r.push(ctx, remote, branch, base, commit)
}

// Publish pushes commit as the remote's branch, and is safe to repeat. It never
// forces: if the branch has other commits, the error is a swarm.Conflict.
func (r *Repo) Publish(ctx context.Context, remote Remote, branch, commit string) error {
	if err := checkCommits(commit); err != nil {
		return err
	}
	return r.push(ctx, remote, branch, "", commit)
}

// push requires the branch to be at lease, unless that is "".
func (r *Repo) push(ctx context.Context, remote Remote, branch, lease, commit string) error {
	if err := CheckBranch(branch); err != nil {
		return err
	}
	if err := r.takeTurn(ctx); err != nil {
		return err
	}
	defer r.endTurn()
	c, err := r.connect(remote)
	if err != nil {
		return err
	}
	if err := c.pushObjects(ctx, remote, commit); err != nil {
		return err
	}
	args := []string{"push", "--porcelain"}
	if lease != "" {
		args = append(args, "--force-with-lease="+headsPrefix+branch+":"+lease)
	}
	var checkout string
	if c.local != nil {
		var receivePack string
		if receivePack, checkout, err = c.local.preparePush(ctx, r, branch, commit); err != nil {
			return err
		}
		args = append(args, "--receive-pack="+receivePack)
	}
	stdout, stderr, err := c.run(ctx, pushTimeout, append(args, "--", c.url, commit+":"+headsPrefix+branch)...)
	if err == nil {
		r.recordPush(context.WithoutCancel(ctx), remote, branch, commit)
		return nil
	}
	match := rejected().FindStringSubmatch(c.mask(stdout))
	if match == nil {
		return err
	}
	verdict, words := match[1], lastWords(stderr+"\n"+match[1])

	// Servers word a lost race in many ways, so see where the branch is now.
	moved := strings.Contains(verdict, "(stale info)")
	if now, err := r.look(ctx, remote); err == nil {
		tip := now.Tips[branch]
		if tip != "" {
			if there, err := r.IsAncestor(ctx, commit, tip); there || err != nil {
				return err
			}
		}
		moved = moved || lease != "" && tip != lease
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case moved:
		return ErrMoved
	case checkout != "" && dirtyVerdict().MatchString(verdict):
		return dirty(checkout, words)
	case strings.HasPrefix(verdict, "[rejected]"):
		return swarm.Errorf(swarm.Conflict, "branch %q of %s has other commits (%s)", branch, c.url, words).
			WithHint("delete or rename that branch on the remote")
	case strings.HasPrefix(verdict, "[remote rejected]"):
		return swarm.Errorf(swarm.Forbidden, "%s refused the push to %q (%s)", c.url, branch, words).
			WithHint("meet the remote's rule; if the branch is protected, use deliver: pull-request")
	}
	return err
}

func dirty(checkout, detail string) error {
	return fmt.Errorf("%w: %s (%s); commit, stash or move them", ErrDirty, checkout, detail)
}

// recordPush shows a push in the mirror. The push stands whatever happens here,
// so a failure only makes the next Fetch start afresh. It needs the turn.
func (r *Repo) recordPush(ctx context.Context, remote Remote, branch, commit string) {
	script := fmt.Sprintf("update %s%s %s\n", mirrorPrefix, branch, commit)
	if !isAgents(branch) {
		script += fmt.Sprintf("update %s%s %s\n", headsPrefix, branch, commit)
	}
	err := r.git(ctx, "update-ref", "--stdin").input(script).run()
	last := r.seen.Load()
	if err != nil || last == nil || last.remote != remote {
		r.seen.Store(nil)
		return
	}
	next := *last
	next.Tips = maps.Clone(last.Tips)
	next.Tips[branch] = commit
	r.seen.Store(&next)
}
