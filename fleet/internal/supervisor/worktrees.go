package supervisor

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (a agent) hasWorktree() bool { return a.Workspace && !a.Dropped }

// kept reports whether an ended agent's workspace waits for its run to be resumed.
func (s *Supervisor) kept(a agent) bool {
	r, ok := s.runs.rows[a.RunID]
	if !ok || a.Turns == 0 || !r.survivedBy(a) {
		return false
	}
	if sequel, resumed := s.runs.rows[s.sequels[r.ID]]; resumed {
		_, takenOver := s.agents.rows[sequel.rootID()]
		return !takenOver
	}
	retention := s.config().Retention
	keepFor := retention.Worktrees
	if r.Status == swarm.RunSucceeded && !s.pulls.rows[r.PullID].live() {
		keepFor = retention.SucceededWorktrees
	}
	return r.live() || !s.passed(r.EndedAt.Add(time.Duration(keepFor)))
}

// drop records the intent to remove an ended agent's workspace, so that nothing
// takes over one that is half gone.
func (s *Supervisor) drop(a agent) error {
	a.Dropped = true
	return s.putAgent("", swarm.Fleet, a)
}

// removeFolder removes a workspace. One that stays takes only room, so that is no reason to stop.
func (s *Supervisor) removeFolder(name string, whose source) {
	if err := sandbox.RemoveWorkspace(s.workspace(name)); err != nil {
		s.logOf(whose).Warn("cannot remove a workspace", "folder", name, "error", err)
	}
}

func (s *Supervisor) removeWorkspace(a agent) {
	s.spawn(a.ID, func(ctx context.Context) func() error {
		s.removeFolder(a.folder(), source{a.RunID, a.Name})
		s.forgetSession(ctx, a)
		// Each agent leaves objects and refs behind. Repacking them takes room first.
		if s.opts.Disk.Admit() == nil {
			if err := s.opts.Repo.Tidy(ctx); err != nil && ctx.Err() == nil {
				s.opts.Log.Warn("cannot repack the repository", "error", err)
			}
		}
		return func() error {
			a := s.agents.rows[a.ID]
			a.Workspace = false
			return s.putAgent("", swarm.Fleet, a)
		}
	})
}

func (s *Supervisor) ownsWorktree(a agent) bool { return a.hasWorktree() && !s.inherited(a) }

func (s *Supervisor) worktreeOf(a agent) swarm.Worktree {
	var path string
	if s.onDisk(a) {
		path = filepath.Join(s.workspace(a.folder()), sandbox.WorkDir)
	}
	return swarm.Worktree{
		Path: path, Agent: a.Name, AgentID: a.ID, Status: a.Status,
		Task: a.Task, RunID: a.RunID, Branch: a.Branch, Head: cmp.Or(a.Commit, a.BaseCommit), Save: a.Save, Unsaved: a.Unsaved,
	}
}

// Worktrees lists those that are on disk.
func (s *Supervisor) Worktrees(_ context.Context, p swarm.Paging) (swarm.Page[swarm.Worktree], error) {
	return list(s, &s.agents, p, s.ownsWorktree, func(a agent) (swarm.Worktree, int, error) { return s.worktreeOf(a), 0, nil })
}

// CleanWorktrees removes worktrees before their time, and returns when they are gone.
func (s *Supervisor) CleanWorktrees(ctx context.Context, by swarm.Caller, req swarm.CleanRequest) (swarm.Cleaned, error) {
	cleaned := swarm.Cleaned{Removed: []swarm.Worktree{}, Kept: []swarm.KeptWorktree{}}
	if req.Force && by.Role == swarm.TokenRun {
		return cleaned, swarm.Errorf(swarm.Forbidden, "%s may not remove work that is not saved", by.Name).WithHint("leave force out, or ask an admin")
	}
	if err := s.change(func() error {
		for _, e := range s.agents.all {
			a := s.agents.rows[e.id]
			if !s.ownsWorktree(a) || s.permitAgent(by, a) != nil || !matches(req.AgentID, a.ID) {
				continue
			}
			if reason := s.whyKeep(a, req); reason != "" {
				cleaned.Kept = append(cleaned.Kept, swarm.KeptWorktree{Worktree: s.worktreeOf(a), Reason: reason})
				continue
			}
			a.Dropped = true
			if err := s.putAgent("agent.cleaned", by.Name, a); err != nil {
				return err
			}
			cleaned.Removed = append(cleaned.Removed, s.worktreeOf(a))
		}
		return nil
	}); err != nil {
		return cleaned, err
	}
	return cleaned, s.await(ctx, func() bool {
		return !slices.ContainsFunc(cleaned.Removed, func(w swarm.Worktree) bool { return s.agents.rows[w.AgentID].Workspace })
	})
}

func (s *Supervisor) whyKeep(a agent, req swarm.CleanRequest) string {
	switch {
	case s.active(a):
		return "its agent is live"
	case a.RunID != "" && s.runs.rows[a.RunID].live(), a.RunID == "" && s.active(s.agents.rows[a.RootID]):
		return "its team is live"
	case time.Since(a.EndedAt) < time.Duration(req.OlderThan):
		return "its agent ended less than " + req.OlderThan.String() + " ago"
	case a.Unsaved && !req.Force:
		return "it holds work that could not be saved; --force removes that too"
	case a.doomed() && !req.All:
		return "its agent did not complete; --all removes those too"
	}
	return ""
}
