package repo

import (
	"context"
	"os/exec"
	"strings"
	"syscall"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// CheckPush reports whether the remote would take a push from the fleet to a
// branch that is at tip. It sends nothing, so the remote's hooks have no say.
func (r *Repo) CheckPush(ctx context.Context, remote Remote, branch, tip string) error {
	if err := checkCommits(tip); err != nil {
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
	if c.local != nil {
		return c.local.checkWritable(ctx)
	}
	// A server checks the right to write before it lists its refs for a push.
	stdout, _, err := c.run(ctx, r.lookTimeout, "push", "--dry-run", "--porcelain", "--", c.url, tip+":"+headsPrefix+branch)
	if rejected().MatchString(stdout) {
		return nil // git's own verdict on that list: the branch has moved on
	}
	return err
}

// checkWritable looks at the folders themselves, which a dry run would not.
func (l *local) checkWritable(ctx context.Context) error {
	folders, err := l.ask(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects", "--git-path", "refs/heads")
	if err != nil {
		return err
	}
	for folder := range strings.Lines(folders) {
		folder = strings.TrimSuffix(folder, "\n")
		writable := exec.CommandContext(ctx, "test", "-w", folder)
		writable.Dir, writable.Env, writable.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Credential: l.owner}
		if err := writable.Run(); err != nil {
			return swarm.Errorf(swarm.Forbidden, "the fleet cannot write to %s", folder).
				WithHint("give the repository's owner, or the fleet's user, the right to; a mount must not be read-only")
		}
	}
	return nil
}
