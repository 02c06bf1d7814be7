package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	sparePrefix = "spare-"
	// gatesMark is a file that the gate leaves in its home folder.
	gatesMark = "gates"
	// claimsEvery is well under the life of a gate, and of an agent that asks the model.
	claimsEvery = 25 * time.Millisecond
)

// followClaims tells the census who has got each spare, until ctx ends. The engine
// has no event for that, so it goes by what the claimant does to the workspace.
func (d *drill) followClaims(ctx context.Context) error {
	for {
		spares, _ := d.census.where(func(l life) bool { return l.spare() && l.running() })
		for _, l := range spares {
			if err := d.noteClaim(ctx, l.agentID); err != nil {
				return err
			}
		}
		if err := sleep(ctx, claimsEvery); err != nil {
			return err
		}
	}
}

func (d *drill) noteClaim(ctx context.Context, folder string) error {
	workspace := filepath.Join(d.data, "swarms", d.swarms[0], "workspaces", folder)
	if _, err := os.Stat(filepath.Join(workspace, "home", gatesMark)); err == nil {
		d.census.claim(folder, "")
		return nil
	}
	head, _ := os.ReadFile(filepath.Join(workspace, "work", ".git", "HEAD")) // it may have no checkout yet
	branch, ok := strings.CutPrefix(string(head), "ref: refs/heads/"+swarm.BranchPrefix)
	if !ok {
		return nil
	}
	name, _, _ := strings.Cut(strings.TrimSpace(branch), "/")
	a, err := insist(ctx, func() (swarm.Agent, error) { return d.swarm.Agent(ctx, name, 0) })
	if err == nil {
		d.census.claim(folder, a.ID)
	}
	return err
}
