package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/runtimes"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxProgress of each part of a handoff leaves most of a context for the work.
const maxProgress = 16 << 10

// withCheckpoints runs work, and saves the worktree at intervals meanwhile.
func (r *runner) withCheckpoints(ctx context.Context, work func()) {
	done := make(chan struct{})
	var saver sync.WaitGroup
	saver.Go(func() {
		for tick := time.Tick(r.job.Agent.Checkpoint); ; {
			select {
			case <-done:
				return
			case <-tick:
			}
			r.checkpoint(ctx)
		}
	})
	work()
	close(done)
	saver.Wait()
}

// checkpoint saves while files may be changing, so it may fail. The save at a turn's end is the one that counts.
func (r *runner) checkpoint(ctx context.Context) {
	r.saving.Lock()
	defer r.saving.Unlock()
	// The session is packed first and sent last, so that it never tells of work that the fleet lacks.
	sendSession := r.packSession()
	saved, err := r.tree.save(ctx, r.job.Agent.SaveRef)
	if saved || err == nil {
		_ = sendSession(ctx)
	}
	if saved && !r.announced {
		r.announced = r.fleet.call(ctx, link.SavedPath, nil, nil) == nil
	}
}

// beforePush keeps the save of an agent that travels no older than its branch. Git could not tell which is the later.
func (r *runner) beforePush(ctx context.Context) {
	if r.travelling.Load() {
		r.checkpoint(ctx)
	}
}

// saveFor saves the work and sends the session, and has the report say how that went.
func (r *runner) saveFor(ctx context.Context, report *link.Report) {
	r.saving.Lock()
	defer r.saving.Unlock()
	var err error
	if report.Saved, err = r.tree.save(ctx, r.job.Agent.SaveRef); err != nil {
		report.SaveFailure = err.Error()
	}
	if err := r.packSession()(ctx); err != nil {
		report.Unsent = true
		r.say(ctx, "in another sandbox the agent would need a new session, since this one could not be sent: "+err.Error())
	}
}

// say puts a line in the feed, if it can.
func (r *runner) say(ctx context.Context, text string) {
	_ = r.fleet.call(ctx, link.ActivityPath, []link.Output{{Kind: swarm.ActivityProgress, Text: text}}, nil)
}

// restore brings a new worktree to a commit. What a save holds as uncommitted is so again.
func (w *worktree) restore(ctx context.Context, commit string) error {
	if _, err := w.git(ctx, "reset", "--quiet", "--hard", commit); err != nil {
		return err
	}
	message, err := w.git(ctx, "show", "--no-patch", "--format=%s%n%b")
	subject, body, _ := strings.Cut(message, "\n")
	if err != nil || subject != saveSubject {
		return err
	}
	var b bearings
	if _, err := w.git(ctx, "reset", "--quiet", "HEAD^"); err != nil || json.Unmarshal([]byte(body), &b) != nil { // an older runner took none
		return err
	}
	return w.regain(ctx, commit, b)
}

// progress describes the work so far, for a handoff. It leaves out what git cannot tell.
func (w *worktree) progress(ctx context.Context) string {
	var text strings.Builder
	for _, part := range []struct {
		title string
		args  []string
	}{
		{"Your commits", []string{"log", "--oneline", "--first-parent", w.base + "..HEAD"}},
		{"Not yet committed", []string{"status", "--short"}},
		{"Your changes, as `git diff " + w.base + "` shows them", []string{"diff", "--no-ext-diff", w.base}},
	} {
		out, _ := w.git(ctx, part.args...)
		if len(out) > maxProgress {
			out = strings.ToValidUTF8(out[:maxProgress], "") + "\n[cut]"
		}
		if out != "" {
			fmt.Fprintf(&text, "%s:\n%s\n", part.title, runtimes.Quote(out))
		}
	}
	return text.String()
}
