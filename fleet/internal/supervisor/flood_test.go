package supervisor

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
)

func TestAFloodOfOutputIsSlowedAndNoOtherIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Supervisor{opts: Options{Floods: config.Floods{OutputPerHour: 1 << 30}, Log: slog.New(slog.DiscardHandler)}}
		batch := slices.Repeat([]link.Output{{Text: strings.Repeat("x", 1024-lineWeight)}}, link.MaxBatch)
		write := func(bytes int) time.Duration {
			g, began := Guest{s: s, box: &box{ctx: t.Context()}}, time.Now()
			for range bytes / (link.MaxBatch << 10) {
				if kept, err := g.stem(t.Context(), batch); err != nil || len(kept) != len(batch) {
					t.Errorf("%d lines were kept: %v", len(kept), err)
				}
			}
			return time.Since(began)
		}
		flood := make(chan time.Duration)
		go func() { flood <- write(freeBurst + 10*laneRate) }()
		synctest.Wait()
		if took := write(freeBurst); took > 0 {
			t.Errorf("its neighbour waited for %v", took)
		}
		if took := <-flood; took < 9*time.Second || took > 10*time.Second {
			t.Errorf("the flood took %v, want nearly 10 s", took)
		}
	})
}

func TestAFloodOfGitIsServedOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Supervisor{gitLane: make(chan struct{}, 1)}
		stopping, halt := context.WithCancel(t.Context())
		flooder := Guest{s: s, box: &box{ctx: stopping}}
		serve := func(g Guest, requests int) time.Duration {
			began := time.Now()
			var all sync.WaitGroup
			for range requests {
				all.Go(func() { defer g.stemGit(t.Context())(); time.Sleep(time.Second) })
			}
			all.Wait()
			return time.Since(began)
		}
		want := func(what string, got, want time.Duration) {
			if got != want {
				t.Errorf("%s took %v, want %v", what, got, want)
			}
		}
		want("a flood", serve(flooder, freeGitCalls+10), 10*time.Second+9*gitGap)

		s.gitLane <- struct{}{} // a request that never ends
		want("a neighbour", serve(Guest{s: s, box: &box{ctx: t.Context()}}, freeGitCalls), time.Second)
		want("a flood behind it", serve(flooder, freeGitCalls), gitPatience+time.Second)
		halt()
		want("one that is to stop", serve(flooder, 2*freeGitCalls), time.Second)
	})
}
