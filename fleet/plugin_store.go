package fleet

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/overstory-swarm/overstory/fleet/internal/plugin"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/role"
	"github.com/overstory-swarm/overstory/fleet/internal/skill"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

const (
	pluginPrefix = "plugin."
	// maxPluginProblems keeps a refusal readable.
	maxPluginProblems = 10
)

// A pluginRecord is a plugin in the fleet's journal. What it brings is read from its files.
type pluginRecord struct {
	change
	swarm.Plugin
	Removed bool `json:"removed,omitempty"`

	contents plugin.Contents
}

func (r pluginRecord) view() swarm.Plugin {
	p, c := r.Plugin, r.contents
	p.Description, p.Problems = c.Description, c.Problems
	p.Skills, p.Roles, p.Workflows = []string{}, append([]string{}, c.Roles.Names()...), []string{}
	for _, s := range c.Skills {
		p.Skills = append(p.Skills, s.Name)
	}
	for _, w := range c.Workflows {
		p.Workflows = append(p.Workflows, w.Name)
	}
	return p
}

// A pluginStore keeps each version's files in a folder named by their digest, which is whole before
// a record names it and never changes. So an agent keeps the version that its sandbox started with.
type pluginStore struct {
	journal      *journal
	dir, scratch string
	vault        *natsbus.Files // nil unless NATS is external
	offered      atomic.Pointer[project.Plugins]

	mu      sync.Mutex
	records map[string]pluginRecord // by key
	inUse   map[string]bool         // the digests that a record has named since Open
}

func openPlugins(ctx context.Context, j *journal, data *dataFolder, vault *natsbus.Files) (*pluginStore, error) {
	s := &pluginStore{journal: j, dir: data.plugins(), scratch: data.path("scratch"), vault: vault, records: map[string]pluginRecord{}, inUse: map[string]bool{}}
	if err := cmp.Or(os.RemoveAll(s.scratch), makeDir(s.scratch, 0o700)); err != nil {
		return nil, err
	}
	if err := s.withdraw(ctx); err != nil {
		return nil, err
	}
	err := load(ctx, j, pluginPrefix+"*", func(r pluginRecord) {
		if !r.Removed {
			r.contents = plugin.Load(r.Name, skill.Dir(filepath.Join(s.dir, r.Digest)))
			s.records[key(r.Name)], s.inUse[r.Digest] = r, true
		}
	})
	s.publish()
	return s, err
}

// sorted and publish need the mutex.
func (s *pluginStore) sorted() []pluginRecord {
	return slices.SortedFunc(maps.Values(s.records), func(a, b pluginRecord) int { return cmp.Compare(a.Name, b.Name) })
}

func (s *pluginStore) publish() {
	all := &project.Plugins{Folders: map[string]string{}, Roles: role.Set{}}
	for _, r := range s.sorted() {
		if r.Enabled && len(r.contents.Problems) == 0 {
			r.contents.AddTo(all, r.Name, r.Digest)
		}
	}
	s.offered.Store(all)
}

func (s *pluginStore) list() (all []swarm.Plugin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.sorted() {
		all = append(all, r.view())
	}
	return all
}

// keep checks a bundle, and puts it on disk.
func (s *pluginStore) keep(ctx context.Context, b *plugin.Bundle) (c plugin.Contents, err error) {
	staged, err := os.MkdirTemp(s.scratch, "files-")
	if err != nil {
		return c, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staged)) }()
	if err := b.Write(staged); err != nil {
		return c, err
	}
	if c = plugin.Load(b.Name, skill.Dir(staged)); len(c.Problems) > 0 {
		return c, swarm.Errorf(swarm.Invalid, "the plugin %s is refused:\n%s", b.Name, strings.Join(c.Problems[:min(len(c.Problems), maxPluginProblems)], "\n"))
	}
	if err := syncTree(ctx, staged); err != nil {
		return c, err
	}
	digest := b.Digest()
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.records[key(b.Name)]; r.Digest == digest && len(r.contents.Problems) > 0 { // damaged, and so offered to nobody
		if err := os.RemoveAll(filepath.Join(s.dir, digest)); err != nil {
			return c, err
		}
	}
	if err := os.Rename(staged, filepath.Join(s.dir, digest)); err != nil && !errors.Is(err, fs.ErrExist) {
		return c, err
	}
	s.inUse[digest] = true
	return c, cmp.Or(syncPath(s.dir), s.deposit(ctx, digest))
}

// change records what edit makes of the plugin of that name, unless edit gives it no event.
// For one that is not installed, edit gets a record with no name.
func (s *pluginStore) change(actor, name string, edit func(*pluginRecord) error) (swarm.Plugin, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.records[key(name)]
	r.change = change{Actor: actor}
	if err := edit(&r); err != nil || r.Event == "" {
		return r.view(), err
	}
	if err := s.checkRoles(r); err != nil {
		return swarm.Plugin{}, err
	}
	if err := s.journal.put(pluginPrefix+key(name), r); err != nil {
		return swarm.Plugin{}, err
	}
	if s.records[key(name)] = r; r.Removed {
		delete(s.records, key(name))
	}
	s.publish()
	return r.view(), nil
}

// checkRoles keeps two enabled plugins from bringing the same role.
func (s *pluginStore) checkRoles(r pluginRecord) error {
	for _, other := range s.sorted() {
		for name := range other.contents.Roles {
			if _, clash := r.contents.Roles[name]; clash && r.Enabled && other.Enabled && key(other.Name) != key(r.Name) {
				return swarm.Errorf(swarm.Conflict, "the plugins %s and %s both have the role %s", r.Name, other.Name, name).
					WithHint("rename one's, or first: ov plugin disable %s", other.Name)
			}
		}
	}
	return nil
}

// dropOld removes the versions that only the sandboxes of an earlier fleet could have had.
func (s *pluginStore) dropOld(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	folders, err := os.ReadDir(s.dir)
	for _, folder := range folders {
		// It is moved first, since half of it would pass for the whole.
		if old := filepath.Join(s.scratch, folder.Name()); !s.inUse[folder.Name()] {
			err = errors.Join(err, s.forget(ctx, folder.Name()), os.Rename(filepath.Join(s.dir, folder.Name()), old), os.RemoveAll(old))
		}
	}
	return err
}

// capture adds to a backup every version that its copy of the journal can name.
func (s *pluginStore) capture(c *capture) error {
	s.mu.Lock()
	digests := slices.Sorted(maps.Keys(s.inUse))
	s.mu.Unlock()
	files := os.DirFS(s.dir)
	for _, digest := range digests {
		err := fs.WalkDir(files, digest, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			info, err := entry.Info()
			if err == nil {
				c.addFile(path.Join(pluginsFolder, name), info.Mode(), files, name)
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a plugin that has lost its files says so itself
			return err
		}
	}
	return nil
}
