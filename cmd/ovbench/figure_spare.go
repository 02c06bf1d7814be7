package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/overstory-swarm/overstory/api/client"
)

const (
	// spares is how many a swarm has by default.
	spares = 2
	// fullLarge is the files of the large repository.
	fullLarge = 50_000
)

// firstTurnSpare is firstTurn in a swarm whose spares are ready. The floor is that of mail to an idle agent.
var firstTurnSpare = figure{
	name: "first-turn-spare", unit: "ms", samples: 30, summary: median,
	overstory: overstorySling.beaten(2),
	prepare: func(ctx context.Context, f *fleet) (probes, error) {
		figure, figureErr := f.withSpares(ctx, f.remote, settings{}, postToTurn)
		floor, floorErr := postSyncAndSpawn(f)
		return probes{figure, floor}, errors.Join(figureErr, floorErr)
	},
}

// firstTurnLarge is the same in a large repository, and its floor that in the small one.
var firstTurnLarge = figure{
	name: "first-turn-large", unit: "ms", samples: 5, summary: median,
	target: target{"at most 3 times the floor", func(value, floor float64) bool { return value <= 3*floor }},
	prepare: func(ctx context.Context, f *fleet) (probes, error) {
		large := filepath.Join(f.dir, "large.git")
		if err := makeRepository(ctx, large, f.large); err != nil {
			return probes{}, err
		}
		figure, figureErr := f.withSpares(ctx, large, settings{}, postToTurn)
		floor, floorErr := f.withSpares(ctx, f.remote, settings{}, postToTurn)
		return probes{figure, floor}, errors.Join(figureErr, floorErr)
	},
}

// withSpares adds a swarm that keeps spares. Its probe returns once they are ready again, so that
// no other sample pays for that. The first sample, which is thrown away, finds none.
func (f *fleet) withSpares(ctx context.Context, remote string, own settings, take func(context.Context, *client.Swarm) (float64, error)) (probe, error) {
	own["sandbox"] = settings{"image": f.image}
	s, err := f.addSwarmOn(ctx, remote, own)
	workspaces := filepath.Join(f.data, "swarms", f.swarms[len(f.swarms)-1], "workspaces")
	return func(ctx context.Context) (float64, error) {
		sample, err := take(ctx, s)
		if err != nil {
			return 0, err
		}
		return sample, poll(ctx, func() (bool, error) { return readySpares(workspaces) == spares, nil })
	}, err
}

// readySpares counts the checkouts that have their refs, and are on no agent's branch.
func readySpares(workspaces string) (ready int) {
	found, _ := filepath.Glob(filepath.Join(workspaces, "spare-*", "work", ".git", "packed-refs")) // the pattern is good
	for _, refs := range found {
		if head, err := os.ReadFile(filepath.Join(filepath.Dir(refs), "HEAD")); err == nil && !strings.HasPrefix(string(head), "ref:") {
			ready++
		}
	}
	return ready
}
