package merge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	mergeTrailer, tierTrailer, runTrailer = "Overstory-Merge: ", "Overstory-Tier: ", "Overstory-Run: "
	// maxStreak is how far back a branch's tip is searched for the fleet's own commits.
	maxStreak = 500
)

func committer(cfg config.Swarm) repo.Committer {
	return repo.Committer{Name: cfg.Git.Name, Email: cfg.Git.Email, SigningKeyFile: cfg.Git.SigningKeyFile}
}

// write gives a link its commit, in the shape that the swarm wants its history in.
func (l *Lander) write(ctx context.Context, cfg config.Swarm, e Entry, next *link) (err error) {
	next.Files = first(next.Files, maxFiles)
	message, err := cfg.Merge.Message(config.MessageFacts{Title: e.Title, Branch: e.Branch, Into: e.Into, Task: e.Task, Agent: e.Agent, Run: e.RunID, Tier: next.Tier})
	if err != nil {
		return fmt.Errorf("merge.messageTemplate: %w", err)
	}
	// The commits of a merger are only its means to the tree.
	work, known := e.Head, []string{next.Before}
	if next.Tier == swarm.TierReimagine {
		work = e.Resolved
	}
	commit := repo.Commit{Tree: next.tree, Parents: []string{next.Before}, Message: withTrailers(cmp.Or(message, e.Branch), next.Merge)}
	switch by := committer(cfg); {
	case cfg.Merge.History == config.HistoryMerge, next.updates: // or the pull request would conflict with its base as before
		if work, err = l.sign(ctx, by, work, known); err != nil {
			return err
		}
		commit.Parents = append(commit.Parents, work)
	case cfg.Merge.History == config.HistoryRebase:
		if next.Commit, err = l.rebase(ctx, by, work, append(known, next.absorbed...), *next); err != nil || next.Commit != "" {
			return err
		}
		next.Notes = append(slices.Clip(next.Notes), "it was squashed, since its commits do not apply one by one")
	}
	next.Commit, err = l.Repo.Commit(ctx, committer(cfg), commit)
	return err
}

// endsInTrailers finds a last paragraph such as "Signed-off-by: …". Git reads trailers only there.
var endsInTrailers = lazyre.New(`\n(\n[\w-]+: .+)+$`)

func withTrailers(message string, m swarm.Merge) string {
	text := strings.TrimSpace(message)
	if !endsInTrailers().MatchString(text) {
		text += "\n"
	}
	text += "\n" + mergeTrailer + m.ID + "\n" + tierTrailer + m.Tier + "\n"
	if m.RunID != "" {
		text += runTrailer + m.RunID + "\n"
	}
	return text
}

// Sign returns a branch as it is to be sent out by itself.
func (l *Lander) Sign(ctx context.Context, cfg config.Swarm, head string) (string, error) {
	return l.sign(ctx, committer(cfg), head, nil)
}

// sign makes the commits that the remote has not seen again, with a signature. No key enters a sandbox, so no agent can.
func (l *Lander) sign(ctx context.Context, by repo.Committer, head string, known []string) (string, error) {
	if by.SigningKeyFile == "" {
		return head, nil
	}
	commits, err := l.Repo.Unsent(ctx, head, known...)
	signed := map[string]string{}
	for _, c := range commits {
		for i, parent := range c.Parents {
			c.Parents[i] = cmp.Or(signed[parent], parent)
		}
		if signed[c.ID], err = l.Repo.Commit(ctx, by, c); err != nil {
			break
		}
	}
	return cmp.Or(signed[head], head), err
}

// rebase makes a branch's commits again on what the link lands on. It returns ""
// if they do not lead to the link's tree.
func (l *Lander) rebase(ctx context.Context, by repo.Committer, head string, known []string, next link) (string, error) {
	commits, err := l.Repo.Commits(ctx, head, known...)
	if err != nil {
		return "", err
	}
	tip := next.Before
	tree, err := l.Repo.Tree(ctx, tip)
	for _, c := range slices.DeleteFunc(commits, func(c repo.Commit) bool { return len(c.Parents) != 1 }) {
		picked, conflicts, pickErr := l.pick(ctx, tip, c.Parents[0], c.ID)
		if err = cmp.Or(err, pickErr); err != nil || len(conflicts) > 0 {
			return "", err
		}
		if picked != tree {
			tree, c.Tree, c.Parents, c.Message = picked, picked, []string{tip}, withTrailers(c.Message, next.Merge)
			tip, err = l.Repo.Commit(ctx, by, c)
		}
	}
	if tree != next.tree {
		return "", err
	}
	return tip, err
}

// pick applies to onto what a commit changes from its parent. Git 2.39's merge-tree
// cannot be told a merge's base, so onto is given that parent too.
func (l *Lander) pick(ctx context.Context, onto, parent, commit string) (string, []repo.Conflict, error) {
	ours, err := l.Repo.Commit(ctx, repo.Committer{}, repo.Commit{Tree: onto, Parents: []string{parent}, Message: "Onto"})
	if err != nil {
		return "", nil, err
	}
	return l.Repo.MergeTrees(ctx, ours, commit)
}

// Revert returns a commit whose merge undoes those that have landed, given oldest first.
func (l *Lander) Revert(ctx context.Context, cfg config.Swarm, message string, landed []swarm.Merge) (string, error) {
	last := landed[len(landed)-1]
	tree := last.Before
	for _, m := range slices.Backward(landed[:len(landed)-1]) {
		undo, err := l.Repo.Commit(ctx, repo.Committer{}, repo.Commit{Tree: m.Before, Parents: []string{m.Commit}, Message: "Undo"})
		if err != nil {
			return "", err
		}
		var conflicts []repo.Conflict
		if tree, conflicts, err = l.pick(ctx, tree, m.Commit, undo); err != nil || len(conflicts) > 0 {
			return "", cmp.Or[error](err, swarm.Errorf(swarm.Conflict, "other work has changed %s between the run's merges", list(Draft{Conflicts: conflicts}.Paths())).
				WithHint("start a run that undoes it"))
		}
	}
	by := committer(cfg)
	by.SigningKeyFile = "" // it is signed as it lands
	return l.Repo.Commit(ctx, by, repo.Commit{Tree: tree, Parents: []string{last.Commit}, Message: message})
}

// RunsInARow counts the runs whose commits are at a branch's tip, with nobody else's between.
func (l *Lander) RunsInARow(ctx context.Context, tip string) (int, error) {
	commits, err := l.Repo.Latest(ctx, tip, maxStreak)
	runs := map[string]bool{}
	for _, c := range commits {
		i := strings.LastIndex(c.Message, "\n"+runTrailer)
		if i < 0 {
			break
		}
		runs[strings.TrimSpace(c.Message[i:])] = true
	}
	return len(runs), err
}
