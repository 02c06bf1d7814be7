package e2e

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/modeltest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A puppet is a project whose model the test plays, one request at a time.
type puppet struct {
	*project
	asked chan question
}

// A question is a request that waits for the test's reply. It need not get one.
type question struct {
	modeltest.Request
	replies chan modeltest.Reply
}

func (q question) reply(r modeltest.Reply) { q.replies <- r }

func newPuppet(t *testing.T, config string) puppet {
	script, asked := puppetScript(t)
	return puppet{newCLIFleet(t, script).newProjectWith("shop", config), asked}
}

func puppetScript(t *testing.T) (modeltest.Script, chan question) {
	asked := make(chan question)
	return func(r modeltest.Request) modeltest.Reply {
		q := question{r, make(chan modeltest.Reply, 1)}
		for offer := asked; ; {
			select {
			case offer <- q:
				offer = nil
			case reply := <-q.replies:
				return reply
			case <-t.Context().Done():
				return modeltest.Fail(http.StatusBadRequest, "the test is over")
			}
		}
	}, asked
}

// next returns the next request, or false if the run ends first.
func (p puppet) next(run swarm.Run) (q question, asked bool) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	go func() {
		defer cancel()
		_, _ = p.Run(ctx, run.ID, patience) // the caller looks at the run
	}()
	select {
	case q = <-p.asked:
		return q, true
	case <-ctx.Done():
		return q, false
	}
}

// hear returns the next request, which must come.
func (p puppet) hear(run swarm.Run) question {
	p.t.Helper()
	q, asked := p.next(run)
	if !asked {
		run = try(p.Run(p.ctx, run.ID, 0)).ok(p.t)
		p.t.Fatalf("the model was not asked, and the run is %s: %s", run.Status, run.Reason)
	}
	return q
}

// refuse fails a run, by refusing a request as often as the CLI tries it.
func (p puppet) refuse(run swarm.Run, q question) {
	p.t.Helper()
	for asked := true; asked; q, asked = p.next(run) {
		q.reply(modeltest.Fail(http.StatusBadRequest, "this model is retired"))
	}
	p.ended(run, swarm.RunFailed)
}

// newSession is in every handoff.
const newSession = "This is a new session"

// overflow has the context be full, also for a CLI that tries to compact it, and
// returns the first request of the session that follows.
func (p puppet) overflow(run swarm.Run, q question) question {
	p.t.Helper()
	for ; !strings.Contains(q.Text, newSession); q = p.hear(run) {
		q.reply(modeltest.ContextFull())
	}
	return q
}

// awaitStored waits until a tool's output is in the feed, and in the session on
// disk. Some CLIs store that a moment after they have asked the model.
func (p puppet) awaitStored(name, output string) {
	p.t.Helper()
	for activity, err := range p.FollowActivity(p.ctx, swarm.FeedQuery{Agent: name}) {
		if strings.Contains(try(activity, err).ok(p.t).Text, output) {
			break
		}
	}
	home := filepath.Join(all(p.t, p.Worktrees(p.ctx))[0].Path, "..", "home")
	p.sh(`until grep -rqsF --devices=skip --exclude-dir=.cache "$1" "$2"; do sleep 0.1; done`, output, home)
}
