package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// These are a whole run, from before it is posted until it is seen to have landed: with spares,
// as by default, and with none. The floor is two bare starts, two clones, a fetch and a push.
var (
	soloRun = soloFigure("solo-run", func(ctx context.Context, f *fleet, remote string, own settings) (probe, error) {
		return f.withSpares(ctx, remote, own, postToLanding)
	})
	soloRunCold = soloFigure("solo-run-cold", func(ctx context.Context, f *fleet, remote string, own settings) (probe, error) {
		s, err := f.addSwarmOn(ctx, remote, own)
		return func(ctx context.Context) (float64, error) { return postToLanding(ctx, s) }, err
	})
)

func soloFigure(name string, add func(context.Context, *fleet, string, settings) (probe, error)) figure {
	return figure{
		name: name, unit: "ms", samples: 15, summary: median, target: nearFloor,
		prepare: func(ctx context.Context, f *fleet) (probes, error) {
			dir := filepath.Join(f.dir, name)
			remote := filepath.Join(dir, "remote.git")
			if err := makeRepository(ctx, remote, sampleFiles); err != nil {
				return probes{}, err
			}
			figure, figureErr := add(ctx, f, remote, settings{"project": settings{"qualityGates": []swarm.Gate{{Name: "trivial", Command: "true"}}}})
			floor, floorErr := f.bareRun(ctx, dir)
			return probes{figure, floor}, errors.Join(figureErr, floorErr)
		},
	}
}

func postToLanding(ctx context.Context, s *client.Swarm) (float64, error) {
	start := time.Now()
	run, err := succeed(ctx, s, swarm.RunRequest{Prompt: "echo line >>changed"})
	if err == nil && run.Commit == "" {
		err = errors.New("the run landed nothing")
	}
	return milliseconds(time.Since(start)), err
}

// bareRun has a remote of its own in dir, and a copy that fetches from it and pushes it one commit.
func (f *fleet) bareRun(ctx context.Context, dir string) (probe, error) {
	remote, copied := filepath.Join(dir, "floor.git"), "--git-dir="+filepath.Join(dir, "copy.git")
	err := errors.Join(makeRepository(ctx, remote, sampleFiles), git(ctx, nil, "clone", "--quiet", "--bare", remote, filepath.Join(dir, "copy.git")))
	f.atClose(func() { _ = os.RemoveAll(dir) })
	return func(ctx context.Context) (float64, error) {
		commit := fmt.Appendf(nil, "commit refs/heads/main\ncommitter ovbench <ovbench@overstory.invalid> 0 +0000\ndata 5\nDraft\n"+
			"from refs/heads/main^0\nM 100644 inline changed\ndata <<END\n%v\nEND\n", time.Now())
		commitErr := git(ctx, bytes.NewReader(commit), copied, "fast-import", "--quiet")
		agent, agentErr := f.startAndClone(ctx)
		gate, gateErr := f.startAndClone(ctx)
		start := time.Now()
		err := errors.Join(commitErr, agentErr, gateErr, git(ctx, nil, copied, "fetch", "--quiet", remote), git(ctx, nil, copied, "push", "--quiet", remote, "main"))
		return agent + gate + milliseconds(time.Since(start)), err
	}, err
}
