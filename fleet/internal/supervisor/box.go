package supervisor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/disk"
	"github.com/overstory-swarm/overstory/fleet/internal/doctor"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// bootLimit is how long a started sandbox has to make its worktree.
	bootLimit = 15 * time.Minute
	// enginePatience covers a restart of the engine, and bounds the wait for one
	// that stays down, so that runs still end.
	enginePatience = 5 * time.Minute
	// removeTries is for an engine that answers, and yet cannot remove a sandbox.
	removeTries = 3
	// callLimit bounds one call to the engine.
	callLimit = time.Minute
	// lateSandbox is how long an engine that is not swamped takes to make one, and more.
	lateSandbox = 5 * time.Second
	// gatePrefix starts the id, and so the workspace's name, of a sandbox for gates.
	gatePrefix = "gates"
)

// A box is a sandbox that this process looks after. It exists from before the
// sandbox starts until after it is removed, and its credentials last as long.
type box struct {
	lease
	agentID string   // whose it is, or
	gates   *gateRun // what it checks; a spare gets either when it is claimed

	ctx  context.Context // ends when the sandbox is to go
	halt context.CancelFunc

	deed  atomic.Pointer[deed]
	pulse atomic.Pointer[pulse]
	weir  weir

	// Guarded by the supervisor's mutex.
	started time.Time
	adopted time.Time // zero if this process started it
	ready   bool      // its runner has asked for an order
	standby *standby  // until a spare has its job
	hosts   hostLog
	vigil
	porch
	quota     *disk.Quota // of an agent's workspace, once it has started
	versioned bool        // its CLI's version is on record

	config       *config.Sandbox // what it was started with; nil if this process did not start it
	setupTimeout time.Duration
}

func (b *box) halted() bool { return b.ctx.Err() != nil }

// bootLimit is how long the sandbox has, once started, to get ready for work.
func (b *box) bootLimit() time.Duration { return bootLimit + 2*b.setupTimeout }

func newLease(swarmID, noun string) (_ lease, secret string) {
	secret = link.NewSecret(swarmID)
	return lease{newID(noun), link.Hash(secret), link.Hash(link.TokenFor(secret))}, secret
}

func (s *Supervisor) addBox(ctx context.Context, l lease) *box {
	view, _ := s.opts.Project.Last()
	b := &box{lease: l, setupTimeout: time.Duration(view.Config.Sandbox.SetupTimeout)}
	b.knocks = make(chan chan<- *websocket.Conn)
	b.ctx, b.halt = context.WithCancel(ctx)
	s.boxes[l.ID], s.byHash[l.SecretHash], s.byHash[l.TokenHash] = b, b, b
	return b
}

func (s *Supervisor) dropBox(b *box) {
	b.halt()
	delete(s.boxes, b.ID)
	delete(s.byHash, b.SecretHash)
	delete(s.byHash, b.TokenHash)
}

func (b *box) configure(cfg config.Sandbox) {
	b.config, b.setupTimeout = &cfg, time.Duration(cfg.SetupTimeout)
}

// start has a box's sandbox take up its job. With cached, a new workspace gets a copy of the cache.
func (s *Supervisor) start(b *box, secret, workspace string, view project.View, cached bool, from source) error {
	if b.standby == nil || !s.enlist(b, view) {
		if cached {
			s.lendCache(b.ctx, view, workspace)
		}
		if err := s.launch(b, secret, workspace, view.Config.Sandbox, from); err != nil {
			return err
		}
	}
	s.noteImage(b, from)
	return nil
}

// launch starts a box's sandbox. What a pull or a build prints goes to the feed as from's.
func (s *Supervisor) launch(b *box, secret, workspace string, cfg config.Sandbox, from source) error {
	s.mu.Lock()
	b.configure(cfg)
	s.mu.Unlock()
	spec := sandbox.Spec{
		ID: b.ID, SwarmID: s.opts.ID, Secret: secret,
		Workspace: workspace, Objects: s.opts.Repo.Objects(),
		Image: cfg.Image, Memory: int64(cfg.Memory), CPUs: cfg.CPUs, Placement: cfg.Placement,
		Progress: func(line string) { s.progress(b.ctx, from, line) },
	}
	if s.remote {
		spec.Objects, spec.Disk = "", s.opts.Floods.Workspace
		spec.Waiting = func(reason string) { s.noteWaiting(b, from, reason) }
		defer b.expectPulse()
		defer spec.Waiting("")
	}
	for _, service := range cfg.Services {
		spec.Services = append(spec.Services, service.Service)
	}
	for patience := time.Now().Add(enginePatience); ; {
		err := s.opts.Backend.Start(b.ctx, spec)
		if err == nil || !s.outlastOutage(b.ctx, patience) {
			return err
		}
		s.remove(b.ID)
	}
}

// outlastOutage reports whether the engine was down, and has come back in time.
func (s *Supervisor) outlastOutage(ctx context.Context, patience time.Time) (was bool) {
	ctx, cancel := context.WithDeadline(ctx, patience)
	defer cancel()
	for ; ctx.Err() == nil; was = true {
		if _, err := s.opts.Backend.List(ctx, s.opts.ID); err == nil {
			return was
		}
		pause(ctx, retryAfter)
	}
	return false
}

func (s *Supervisor) progress(ctx context.Context, from source, text string) {
	// Progress that cannot be shown is no reason to stop.
	_ = s.emit(ctx, from, link.Output{Kind: swarm.ActivityProgress, Text: text})
}

// wait returns how a sandbox ended. An engine that does not answer says nothing
// of its containers, so it is asked again until ctx ends.
func (s *Supervisor) wait(ctx context.Context, id string) (sandbox.Exit, error) {
	for {
		exit, err := s.opts.Backend.Wait(ctx, id)
		if err == nil || errors.Is(err, sandbox.ErrNotFound) || ctx.Err() != nil {
			return exit, err
		}
		s.opts.Log.Warn("cannot watch a sandbox; will try again", "sandbox", id, "error", err)
		pause(ctx, retryAfter)
	}
}

// remove removes a sandbox. One that cannot be removed has lost its
// credentials, and the next start sweeps it up.
func (s *Supervisor) remove(id string) {
	var err error
	patience := time.Now().Add(enginePatience)
	for range removeTries {
		if s.ctx.Err() != nil {
			return // a restart stops no sandbox
		}
		ctx, cancel := context.WithTimeout(s.ctx, callLimit)
		err = s.opts.Backend.Remove(ctx, id)
		cancel()
		if err == nil {
			return
		}
		if !s.outlastOutage(s.ctx, patience) {
			pause(s.ctx, retryAfter)
		}
	}
	s.opts.Log.Warn("cannot remove a sandbox", "sandbox", id, "error", err)
}

// sweep clears away what the last fleet left. An engine finishes a request whose
// caller has died, so a sandbox can still appear after the first look.
func (s *Supervisor) sweep() {
	for _, after := range []time.Duration{0, lateSandbox, callLimit} {
		if pause(s.ctx, after); s.ctx.Err() == nil {
			s.removeStrays()
		}
	}
}

// removeStrays removes the sandboxes that no record names, and the workspaces of gates that are over and of spares that nobody claimed.
func (s *Supervisor) removeStrays() {
	ids, listErr := s.opts.Backend.List(s.ctx, s.opts.ID)
	for _, id := range ids {
		var stray bool
		if _ = s.read(func() error { stray = s.boxes[id] == nil; return nil }); stray {
			s.remove(id)
		}
	}
	folders, err := doctor.Names(s.opts.Dir)
	for _, name := range s.strayFolders(folders) {
		s.removeFolder(name, source{})
	}
	if err = errors.Join(listErr, err); err != nil && s.ctx.Err() == nil {
		s.opts.Log.Warn("cannot clear away leftovers", "error", err)
	}
}

// isScratch reports whether a workspace holds no work unless an agent's record names it.
func isScratch(folder string) bool {
	return strings.HasPrefix(folder, gatePrefix) || strings.HasPrefix(folder, sparePrefix)
}

// strayFolders returns the scratch ones of those, less any that a box or an agent has.
func (s *Supervisor) strayFolders(names []string) (found []string) {
	_ = s.read(func() error { // the next start looks again
		left := map[string]bool{}
		for _, name := range names {
			if isScratch(name) && s.boxes[name] == nil {
				left[name] = true
			}
		}
		for _, a := range s.agents.rows {
			if delete(left, a.Folder); len(left) == 0 {
				break
			}
		}
		found = slices.Collect(maps.Keys(left))
		return nil
	})
	return found
}
