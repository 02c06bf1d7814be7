package main

import (
	"context"
	"errors"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// podFigures need a cluster, so they are among the default ones only under .ci/with-cluster.
var podFigures = []figure{podFirstTurn, podFirstTurnInit, podFirstTurnSpare}

// podFirstTurn is firstTurn in a pod. The floor is a bare pod's start.
var podFirstTurn = figure{
	name: "pod-first-turn", unit: "ms", samples: 15, summary: median, sandbox: "kubernetes",
	target: nearFloor, prepare: coldPods(false),
}

// podFirstTurnInit is the same in an image of the swarm's own. The bare pod then has an init container too.
var podFirstTurnInit = figure{
	name: "pod-first-turn-init", unit: "ms", samples: 15, summary: median, sandbox: "kubernetes",
	target: nearFloor, prepare: coldPods(true),
}

func coldPods(withInit bool) func(context.Context, *fleet) (probes, error) {
	return func(ctx context.Context, f *fleet) (probes, error) {
		sandbox := settings{"spares": 0}
		if withInit {
			sandbox["image"] = otherImage
		}
		s, err := f.addSwarmWith(ctx, settings{"sandbox": sandbox})
		return probes{
			figure: func(ctx context.Context) (float64, error) {
				sample, err := postToTurn(ctx, s)
				return sample, errors.Join(err, f.cluster.awaitPods(ctx, 0))
			},
			floor: func(ctx context.Context) (float64, error) { return f.cluster.bareStart(ctx, withInit) },
		}, err
	}
}

// podFirstTurnSpare is firstTurnSpare in a pod.
var podFirstTurnSpare = figure{
	name: "pod-first-turn-spare", unit: "ms", samples: 15, summary: median, sandbox: "kubernetes",
	target: target{"under 100 ms", func(value, _ float64) bool { return value < 100 }},
	prepare: func(ctx context.Context, f *fleet) (probes, error) {
		s, swarmErr := f.addSwarmWith(ctx, settings{"sandbox": settings{"spares": spares}})
		floor, floorErr := postSyncAndSpawn(f)
		started := spares - 1 // the first sample, which is thrown away, takes none
		return probes{floor: floor, figure: func(ctx context.Context) (float64, error) {
			sample, err := postToTurn(ctx, s)
			if err != nil {
				return 0, err
			}
			started++
			ready := 0
			for activity, err := range s.FollowActivity(ctx, swarm.FeedQuery{}) {
				if err != nil {
					return 0, err
				}
				if strings.Contains(activity.Text, " is ready, at ") {
					if ready++; ready == started {
						break
					}
				}
			}
			return sample, f.cluster.awaitPods(ctx, spares)
		}}, errors.Join(swarmErr, floorErr)
	},
}
