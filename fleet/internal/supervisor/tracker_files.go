package supervisor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/tracker"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// taskBranchPrefix starts the branch with the changes to one task. No agent can have that name.
	taskBranchPrefix = swarm.BranchPrefix + swarm.Fleet + "/task-"
	// choreLimit is how long a tracker's program has, once its sandbox has started.
	choreLimit = 5 * time.Minute
)

// taskBranch ends in a hash, since two ids can have one slug.
func taskBranch(task string) string {
	return fmt.Sprintf("%s%s-%.3x", taskBranchPrefix, swarm.Slug(task), sha256.Sum256([]byte(task)))
}

func (m queueEntry) changesTask() bool { return strings.HasPrefix(m.Branch, taskBranchPrefix) }

// taskChanges are the merges that change tasks and have yet to land, oldest first.
type taskChanges []swarm.Merge

func (s *Supervisor) pendingChanges() (pending taskChanges) {
	for _, e := range s.merges.live {
		if m := s.merges.rows[e.id]; m.changesTask() && m.Cancelled == "" {
			pending = append(pending, m.Merge)
		}
	}
	return pending
}

// to returns the newest of a task's, if any.
func (all taskChanges) to(task string) swarm.Merge {
	branch := taskBranch(task)
	for _, m := range slices.Backward(all) {
		if m.Branch == branch {
			return m
		}
	}
	return swarm.Merge{}
}

// changeNeeds are the changes to tasks that were accepted and then failed to land, which nobody waits to hear.
func (s *Supervisor) changeNeeds() (needs []swarm.Need) {
	for _, m := range s.merges.of(s.lostChanges) {
		carried := slices.ContainsFunc(s.merges.of(s.byRoute[route{m.Branch, m.Into}]), func(next queueEntry) bool {
			return next.Born > m.Born && (next.Head == m.Head || next.CreatedAt.Before(m.EndedAt)) // a retry, or built on it
		})
		if !carried && time.Since(m.EndedAt) <= dismissedFor {
			needs = append(needs, swarm.Need{
				ID: "task-" + m.ID, Kind: swarm.NeedTask, Title: fmt.Sprintf("%q has not landed", m.Title), Dismissible: true, Since: m.EndedAt,
				Detail: "Once the cause is mended, ov merge retry " + m.ID + " lands it. It failed: " + m.Reason,
			})
		}
	}
	return needs
}

// A taskHost is a supervisor as the files of a tracker see it, in one call.
type taskHost struct {
	s       *Supervisor
	by      swarm.Caller
	view    project.View
	pending taskChanges
}

var _ tracker.Host = taskHost{}

// files returns the tracker whose files the canonical branch has.
func (h taskHost) files(ctx context.Context) (tracker.Files, error) {
	tip, err := h.view.Tip(h.view.Canonical)
	if err != nil {
		return tracker.Files{}, err
	}
	program, err := tracker.ProgramAt(ctx, h.s.opts.Repo, tip, h.view.Config.Tracker.Backend)
	if program == nil && err == nil {
		err = errNoTracker
	}
	return tracker.Files{Program: program, Repo: h.s.opts.Repo, Tip: tip, Host: h, Memo: &h.s.taskMemo}, err
}

// Do uses a sandbox of the swarm's image, with no set-up, services or secrets.
func (h taskHost) Do(ctx context.Context, commit string, chore link.Chore) (done link.ChoreResult, err error) {
	s, view := h.s, h.view
	view.Config.Sandbox, view.Config.Project.QualityGates = forSaving(view.Config.Sandbox), nil
	b, secret, err := s.gateBox(ctx, view, commit, "", fromNothing)
	if err != nil {
		return done, err
	}
	defer s.clearAway(b)
	b.gates.job.Chore, b.gates.job.GateTimeout = &chore, choreLimit
	if _, err := s.runGates(b, secret, view); err != nil {
		return done, swarm.Errorf(swarm.Unavailable, "the tracker's sandbox failed: %s", s.mask(err.Error())).WithHint("ov swarm check tries one")
	}
	if err := s.read(func() error { done = b.gates.chore; return nil }); err != nil {
		return done, err
	}
	if done.Failure != "" || len(done.Outputs) != len(chore.Commands) {
		return done, swarm.Errorf(swarm.Conflict, "the tracker failed in its sandbox: %s", clip(s.mask(cmp.Or(done.Failure, "it gave no result")), maxFailure)).
			WithHint("sandbox.image must have %s, and that must work on a fresh clone of %s", chore.Commands[0][0], view.Canonical)
	}
	return done, nil
}

// ReportChore takes what came of a sandbox's chore.
func (g Guest) ReportChore(done link.ChoreResult) error {
	run := g.box.gates
	if run == nil || run.job.Chore == nil {
		return swarm.Errorf(swarm.Invalid, "this sandbox has no chore")
	}
	return g.s.read(func() error { run.chore = done; return nil })
}

func (h taskHost) Pending(task string) swarm.Merge { return h.pending.to(task) }

// Queue makes the merge no agent's own, so that none waits for it.
func (h taskHost) Queue(ctx context.Context, task string, c repo.Commit) (mergeID string, err error) {
	s, git := h.s, h.view.Config.Git
	m := swarm.Merge{ID: newID("merge"), Branch: taskBranch(task), Into: h.view.Canonical, Title: c.Message}
	if m.Head, err = s.opts.Repo.Commit(ctx, repo.Committer{Name: git.Name, Email: git.Email, SigningKeyFile: git.SigningKeyFile}, c); err != nil {
		return "", err
	}
	if err := s.opts.Repo.SetRef(ctx, "refs/heads/"+m.Branch, m.Head); err != nil {
		return "", err
	}
	return m.ID, s.change(func() error { return s.enqueue(swarm.Caller{Name: h.by.Name}, m) })
}
