package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	docker "github.com/docker/docker/client"
)

// A life is one container's, by the engine's word.
type life struct {
	id            string
	agentID       string // whose worktree it has; empty if it runs gates, and its folder's name while it is a spare
	started, died time.Time
	exitCode      string
	struck        bool // the drill has aimed a fault at it
	streak        int  // how many of those before it were struck in a row, with the same agentID
}

func (l life) running() bool { return !l.started.IsZero() && l.died.IsZero() }

func (l life) spare() bool { return strings.HasPrefix(l.agentID, sparePrefix) }

// A census follows the lives of a swarm's containers.
type census struct {
	mu      sync.Mutex
	lives   []life            // in the order in which they got their jobs
	claims  map[string]string // the agentID that a spare's folder has come to stand for
	changed chan struct{}
}

func newCensus() *census { return &census{claims: map[string]string{}, changed: make(chan struct{})} }

// follow takes in the engine's events from that time on, until ctx ends.
func (c *census) follow(ctx context.Context, engine *docker.Client, swarmID string, since time.Time) error {
	messages, failed := engine.Events(ctx, events.ListOptions{Filters: ofSwarm(swarmID), Since: strconv.FormatInt(since.Unix(), 10)})
	for {
		select {
		case err := <-failed:
			return fmt.Errorf("follow the engine's events: %w", err)
		case m := <-messages:
			switch at := time.Unix(0, m.TimeNano); m.Action {
			case events.ActionCreate:
				agentID, err := ownerOf(ctx, engine, m.Actor)
				if err != nil {
					return err
				}
				c.update(m.Actor.ID, func(l *life) { c.assign(l, agentID) })
			case events.ActionStart:
				c.update(m.Actor.ID, func(l *life) { l.started = at })
			case events.ActionDie:
				c.update(m.Actor.ID, func(l *life) { l.died, l.exitCode = at, m.Actor.Attributes["exitCode"] })
			}
		}
	}
}

// ownerOf goes by the worktree that a container mounts, whose folder has its agent's id or a spare's.
func ownerOf(ctx context.Context, engine *docker.Client, c events.Actor) (string, error) {
	switch id := c.Attributes["overstory.sandbox"]; {
	case strings.HasPrefix(id, "gates"):
		return "", nil
	case strings.HasPrefix(id, sparePrefix):
		return id, nil
	}
	found, err := engine.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("id", c.ID))})
	for _, summary := range found {
		for _, mount := range summary.Mounts {
			if mount.Destination == "/work" {
				return filepath.Base(filepath.Dir(mount.Source)), nil
			}
		}
	}
	return c.ID, err // it is gone already
}

// assign is called with the mutex held.
func (c *census) assign(l *life, agentID string) {
	if claimant, ok := c.claims[agentID]; ok {
		agentID = claimant
	}
	for _, before := range slices.Backward(c.lives) {
		if before.agentID == agentID && before.id != l.id {
			if before.struck {
				l.streak = before.streak + 1
			}
			break
		}
	}
	l.agentID = agentID
}

// claim gives an agent, or gates, the containers of a spare's folder, those to come too.
func (c *census) claim(folder, agentID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claims[folder] = agentID
	for {
		i := slices.IndexFunc(c.lives, func(l life) bool { return l.agentID == folder })
		if i < 0 {
			break
		}
		l := c.lives[i]
		c.assign(&l, agentID)
		c.lives = append(slices.Delete(c.lives, i, i+1), l)
	}
	c.announce()
}

func (c *census) claimed() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.claims)
}

func (c *census) update(id string, change func(*life)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.lives, func(l life) bool { return l.id == id })
	if i < 0 {
		i, c.lives = len(c.lives), append(c.lives, life{id: id})
	}
	change(&c.lives[i])
	c.announce()
}

func (c *census) announce() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// where returns the lives that fit, and a channel that closes when any life changes.
func (c *census) where(fits func(life) bool) (found []life, _ <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.lives {
		if fits(l) {
			found = append(found, l)
		}
	}
	return found, c.changed
}

// await returns the lives that fit, once there is one.
func (c *census) await(ctx context.Context, fits func(life) bool) ([]life, error) {
	for {
		found, changed := c.where(fits)
		if len(found) > 0 {
			return found, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
