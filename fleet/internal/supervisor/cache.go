package supervisor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/cache"
	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// refillTask stands for the cache among the records that tasks are at work on.
const refillTask = "cache"

func cacheTerms(view project.View) cache.Terms {
	cfg := view.Config.Sandbox
	return cache.Terms{Remote: view.Remote.URL, Image: cfg.Image, Limit: int64(cfg.CacheSize)}
}

// lendCache gives a new workspace its copy. Without one a sandbox is only slower.
func (s *Supervisor) lendCache(ctx context.Context, view project.View, workspace string) {
	if s.remote {
		return
	}
	if err := s.opts.Cache.Lend(ctx, cacheTerms(view), workspace); err != nil && ctx.Err() == nil {
		s.opts.Log.Warn("cannot copy the cache; going on without", "error", err)
	}
}

// A trial is one run of set-up and the gates on the canonical branch's own
// commit. Nothing else fills the cache.
type trial struct {
	gates   []swarm.GateResult
	refused []swarm.Egress
	cached  cache.Filling
	// uncached is why the cache was not filled although all passed.
	uncached error
}

// tryCanonical makes a trial, which if warm starts from the cache. An error
// means that the gates could not be run.
func (s *Supervisor) tryCanonical(ctx context.Context, view project.View, warm bool) (t trial, err error) {
	commit, err := view.Tip(view.Canonical)
	if err != nil {
		return t, err
	}
	from := fromNothing
	if warm {
		from = fromCache
	}
	b, secret, err := s.gateBox(ctx, view, commit, "", from)
	if err != nil {
		return t, err
	}
	defer s.clearAway(b)
	t.gates, err = s.runGates(b, secret, view)
	t.refused = s.refusedHosts(b)
	// Some tools remember a download that failed, and one that was killed may have left half a file.
	if err != nil || anyFailed(t.gates) || s.remote {
		return t, err
	}
	if !warm {
		s.cancelRefill()
	}
	t.cached, t.uncached = s.opts.Cache.Fill(ctx, cacheTerms(view), s.workspace(b.ID), warm)
	s.renewSpares()
	return t, nil
}

// cancelRefill keeps a refill from bringing back what a fresh start has dropped.
func (s *Supervisor) cancelRefill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.busy[refillTask]; cancel != nil {
		cancel()
	}
}

// refillCache starts a trial in the background, once at most for each commit.
// It runs with the state held.
func (s *Supervisor) refillCache() {
	last := s.filled
	s.spawn(refillTask, func(ctx context.Context) func() error {
		view, err := s.opts.Project.Look(ctx, time.Now())
		commit, _ := view.Tip(view.Canonical)
		if err != nil || commit == last {
			return func() error { return nil } // the next merge asks again
		}
		s.progress(ctx, source{}, fmt.Sprintf("filling the cache from %s at %.12s", view.Canonical, commit))
		t, err := s.tryCanonical(ctx, view, true)
		outcome := t.cacheFinding().Detail
		if err != nil || anyFailed(t.gates) {
			outcome = "left as it was, since set-up or a gate failed; ov swarm check says more"
		}
		if ctx.Err() == nil {
			s.progress(ctx, source{}, "the cache: "+outcome)
		}
		return func() error { s.filled = commit; return nil }
	})
}

// cacheFinding says what a trial that passed did for the cache.
func (t trial) cacheFinding() swarm.Finding {
	f := swarm.Finding{Name: "cache", Status: swarm.FindingOK, Detail: fmt.Sprintf("holds %v", config.Size(t.cached.Size))}
	switch {
	case t.uncached != nil:
		f.Status, f.Detail = swarm.FindingWarning, "could not be filled: "+t.uncached.Error()
	case len(t.cached.LeftOut) > 0:
		f.Status = swarm.FindingWarning
		f.Detail += fmt.Sprintf(", with no room for ~/%s; raise sandbox.cacheSize", strings.Join(t.cached.LeftOut, ", ~/"))
	case t.cached.Size == 0:
		f.Detail = "holds nothing"
	}
	return f
}
