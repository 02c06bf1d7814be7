package supervisor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
)

// Job tells a runner what its sandbox is for. A spare waits for that.
func (g Guest) Job(ctx context.Context, has link.Standby) (job link.Job, err error) {
	if job.Commit, err = g.standBy(ctx, has); err != nil {
		return job, err
	}
	if g, err = g.s.Guest(g.credential); err != nil { // which may have become someone meanwhile
		return job, err
	}
	view, _ := g.s.opts.Project.Last()
	switch {
	case job.Commit != "":
		job.Spare = true
	case g.box.gates != nil:
		job = g.box.gates.job
	default:
		job.Commit = g.agent.BaseCommit
		if job.Agent, err = g.agentJob(ctx, view.Config); err == nil {
			job.Agent.Plugins = view.Plugins.Folders
		}
	}
	job.Token, job.SwarmID, job.MaxLine = link.TokenFor(g.credential), g.s.opts.ID, g.s.opts.Limits.OutputLine
	cfg := g.sandboxConfig(view.Config.Sandbox)
	job.Setup, job.SetupTimeout = cfg.Setup, time.Duration(cfg.SetupTimeout)
	for _, service := range cfg.Services {
		job.Services = append(job.Services, link.Service{Name: service.Name, Port: service.Port, Ready: service.Ready})
	}
	var envErr, networkErr, refsErr error
	if (g.s.remote || !job.Spare) && (job.Agent == nil || !job.Agent.Resumed) { // a remote spare fetches them ahead
		job.Branches, job.Tags, refsErr = g.refs(ctx)
	}
	if g.s.remote && (job.Spare || job.Agent != nil) {
		job.Plugins = slices.Collect(maps.Values(view.Plugins.Folders))
	}
	job.Env, envErr = g.s.variables(cfg)
	job.Network, networkErr = g.network(view.Config)
	return job, errors.Join(err, envErr, networkErr, refsErr)
}

// refs returns the remote's branches and tags, and the agents' branches that the guest has to do with.
// With every agent's, each worktree would take longer to make than the one before.
func (g Guest) refs(ctx context.Context) (branches, tags map[string]string, err error) {
	s, a := g.s, g.agent
	if branches, tags, err = s.opts.Repo.Published(ctx); err != nil || a.ID == "" {
		return branches, tags, err
	}
	err = s.read(func() error {
		for _, e := range s.byTeam[a.team()] {
			if mate := s.agents.rows[e.id]; mate.Commit != "" {
				branches[mate.Branch] = mate.Commit
			}
		}
		for _, branch := range []string{a.From, s.merges.rows[a.MergeID].Branch} {
			if author := s.authorOf(branch); author.Commit != "" {
				branches[branch] = author.Commit
			}
		}
		return nil
	})
	branches[a.Branch] = cmp.Or(a.Commit, a.BaseCommit)
	return branches, tags, err
}

// sandboxConfig returns what the guest's sandbox was started with. For one that
// an earlier fleet started, the present configuration has to do.
func (g Guest) sandboxConfig(present config.Sandbox) config.Sandbox {
	g.s.mu.Lock()
	defer g.s.mu.Unlock()
	switch {
	case g.box.config != nil:
		return *g.box.config
	case g.agent.Ending != nil, g.agent.Judges != "":
		return forSaving(present)
	}
	return present
}
