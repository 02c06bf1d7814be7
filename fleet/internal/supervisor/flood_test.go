package supervisor

import (
	"log/slog"
	"slices"
	"strings"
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
