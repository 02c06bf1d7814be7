// Package project joins a swarm's remote with its three layers of
// configuration, one of which is on that remote.
package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/canopy"
	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/expertise"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Source is what the operator says of a swarm: its remote and its own layer.
type Source struct {
	URL   string
	Layer config.Layer
}

// ParseSource checks a request's repository and configuration.
func ParseSource(req swarm.Request, limits swarm.Limits) (Source, error) {
	layer, err := config.ParseSwarm(req.Config, limits.ConfigFile)
	return Source{req.Repo, layer}, cmp.Or(repo.CheckURL(req.Repo), err)
}

// A View is a project as it stood at one look. It is read-only.
type View struct {
	Remote    repo.Remote
	Config    config.Swarm
	Warnings  []string
	Canonical string
	Plugins   *Plugins

	tips   map[string]string
	layers [3]config.Layer // the defaults, the repository's and the swarm's own
}

// Settings returns Config key by key, with where each value comes from.
func (v View) Settings() []swarm.Setting {
	return config.Settings(v.layers[0], v.layers[1], v.layers[2])
}

// Tip returns the commit of one of the remote's branches.
func (v View) Tip(branch string) (string, error) {
	if tip, ok := v.tips[branch]; ok {
		return tip, nil
	}
	return "", swarm.Errorf(swarm.Invalid, "the remote has no branch %q", branch).WithHint("push it, or name one that is there")
}

// A Project remembers the last good View of a Source. Its methods may be called at once.
type Project struct {
	repo    *repo.Repo
	fleet   config.Fleet
	plugins func() *Plugins

	mu      sync.Mutex
	source  *Source
	view    View
	seen    time.Time // when the look behind view and problem began
	problem error
	layer   committedLayer
	shelf   shelf
	forge   *connection

	notes    reading[expertise.Library]
	profiles reading[canopy.Prompts]
}

// A committedLayer spares git a call while the canonical branch stands still.
type committedLayer struct {
	commit string
	layer  config.Layer
}

// Open returns the project as the repository last saw it. It does not call the remote.
func Open(ctx context.Context, r *repo.Repo, fleet config.Fleet, plugins func() *Plugins, source Source) *Project {
	p := &Project{repo: r, fleet: fleet, plugins: plugins}
	p.Set(ctx, source)
	return p
}

// Set replaces the source. It does not call the remote.
func (p *Project) Set(ctx context.Context, source Source) {
	view := p.resolve(source, config.Layer{})
	snapshot, err := p.repo.Mirror(ctx)
	if err == nil && len(snapshot.Tips) > 0 {
		var full View
		if full, err = p.read(ctx, source, snapshot); err == nil {
			view = full
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.source, p.view, p.problem = &source, view, err
}

// Last returns the last good view, and why the latest look failed if it did.
func (p *Project) Last() (view View, problem error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := p.view; old.Plugins != p.plugins() { // and so the roles may differ
		p.view = p.resolve(*p.source, old.layers[1])
		p.view.Canonical, p.view.tips = old.Canonical, old.tips
	}
	return p.view, p.problem
}

// Probe reports whether a source's remote can be fetched, if it is reached
// another way than the present one.
func (p *Project) Probe(ctx context.Context, source Source) (err error) {
	if view, _ := p.Last(); view.Remote != p.remoteOf(source) {
		_, err = p.repo.Fetch(ctx, p.remoteOf(source), time.Now())
	}
	return err
}

// remoteOf returns how a source's remote is reached. No repository has a say in that.
func (p *Project) remoteOf(source Source) repo.Remote {
	return p.resolve(source, config.Layer{}).Remote
}

// Look returns the project as it stood at some time after since.
func (p *Project) Look(ctx context.Context, since time.Time) (View, error) {
	p.mu.Lock()
	source, began := p.source, time.Now()
	p.mu.Unlock()

	var view View
	snapshot, err := p.repo.Fetch(ctx, p.remoteOf(*source), since)
	if err == nil {
		if view, err = p.read(ctx, *source, snapshot); err != nil && ctx.Err() == nil {
			err = configError{err}
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() == nil && p.source == source && began.After(p.seen) {
		p.seen, p.problem = began, err
		if err == nil {
			p.view = view
		}
	}
	return view, err
}

// A configError is a failure of Look for which the remote's answer is to
// blame, not its silence.
type configError struct{ error }

func (e configError) Unwrap() error { return e.error }

// IsConfigError reports whether Look reached the remote, and found its
// configuration wrong.
func IsConfigError(err error) bool {
	_, ok := errors.AsType[configError](err)
	return ok
}

// read finds the canonical branch and the configuration on it. The file on the
// remote's default branch may name another, whose own file then counts.
func (p *Project) read(ctx context.Context, source Source, snapshot repo.Snapshot) (View, error) {
	canonical := cmp.Or(p.resolve(source, config.Layer{}).Config.Project.CanonicalBranch, snapshot.Default)
	if canonical == "" {
		return View{}, swarm.Errorf(swarm.Invalid, "the remote does not say which branch is its default").
			WithHint("set project.canonicalBranch in the swarm's config")
	}
	view, err := p.readAt(ctx, source, snapshot, canonical)
	named := view.Config.Project.CanonicalBranch
	switch {
	case err != nil || named == "" || named == canonical:
		return view, err
	case snapshot.Tips[named] == "":
		view.Warnings = append(view.Warnings,
			fmt.Sprintf("project.canonicalBranch is %q, but the remote has no such branch; using %q", named, canonical))
		return view, nil
	}
	return p.readAt(ctx, source, snapshot, named)
}

func (p *Project) readAt(ctx context.Context, source Source, snapshot repo.Snapshot, branch string) (View, error) {
	tip, err := View{tips: snapshot.Tips}.Tip(branch)
	if err != nil {
		return View{}, err
	}
	layer, err := p.layerAt(ctx, tip)
	if err != nil {
		return View{}, err
	}
	view := p.resolve(source, layer)
	view.Canonical, view.tips = branch, snapshot.Tips
	return view, nil
}

// ConfigAt returns the configuration as it would be with that commit on the canonical branch.
func (p *Project) ConfigAt(ctx context.Context, commit string) (config.Swarm, error) {
	p.mu.Lock()
	source := p.source
	p.mu.Unlock()
	layer, err := p.layerAt(ctx, commit)
	return p.resolve(*source, layer).Config, err
}

func (p *Project) layerAt(ctx context.Context, commit string) (config.Layer, error) {
	p.mu.Lock()
	last := p.layer
	p.mu.Unlock()
	if last.commit == commit {
		return last.layer, nil
	}
	limit := p.fleet.Limits.ConfigFile
	data, err := p.repo.ReadFile(ctx, commit, config.RepositoryFile, limit)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config.Layer{}, err
	}
	layer, err := config.ParseRepository(data, limit)
	if err != nil {
		return config.Layer{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.layer = committedLayer{commit, layer}
	return layer, nil
}

func (p *Project) resolve(source Source, repository config.Layer) View {
	plugins := p.plugins()
	defaults := p.fleet.Defaults.WithRoles(plugins.Roles)
	cfg, warnings := config.Resolve(defaults, repository, source.Layer)
	network := p.fleet.Network
	return View{
		Config:   cfg,
		Warnings: warnings,
		Plugins:  plugins,
		layers:   [...]config.Layer{defaults, repository, source.Layer},
		Remote: repo.Remote{
			URL:      source.URL,
			TokenEnv: cfg.Git.TokenEnv, Tokens: p.appTokens(source.URL, cfg), SSHKeyFile: cfg.Git.SSHKeyFile, KnownHostsFile: cfg.Git.KnownHostsFile,
			Proxy: network.Proxy, NoProxy: network.NoProxy, CAFile: network.CAFile,
		},
	}
}
