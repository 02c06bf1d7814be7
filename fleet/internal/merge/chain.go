package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/reasons"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A link is a merge that has been made on top of those before it, and has yet to pass the gates.
type link struct {
	swarm.Merge
	tree string
	footing
	config *config.Swarm // what it makes the configuration, if it changes that
}

// chain makes up to n merges from the front of the batch, and decides those that
// cannot be among them. It stops at one whose fate depends on the links before it,
// and after one that changes the rules.
func (b *batch) chain(ctx context.Context, view project.View, base string, n int) (chain []link, err error) {
	tip := link{Merge: swarm.Merge{Commit: base}}
	if tip.tree, err = b.Repo.Tree(ctx, base); err != nil {
		return nil, err
	}
	for len(chain) < min(n, len(b.entries)) && tip.config == nil {
		e := b.entries[len(chain)]
		next, o := b.link(ctx, view, base, tip, e)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case o == nil:
			chain, tip, e.Past.Landed[e.Head] = append(chain, next), next, next.Commit
		case len(chain) > 0 && o.Need != NeedsApproval && o.Need != NeedsReview:
			return chain, nil
		default:
			o.Target = base
			b.decide(*o)
		}
	}
	return chain, nil
}

// link makes one merge on top of tip, or says why it leaves the batch.
func (b *batch) link(ctx context.Context, view project.View, base string, tip link, e Entry) (link, *Outcome) {
	if e.BrokenAt == base {
		return link{}, &Outcome{Merge: failed(e.Merge, errors.New(e.Reason)).Merge, Need: NeedsTarget}
	}
	e.Reason, e.Gates = "", nil
	next := link{Merge: e.Merge}
	o, doubt, err := b.landedElsewhere(ctx, base, e)
	if err == nil && o == nil {
		next, o, err = b.combine(ctx, view, tip, e)
	}
	if err == nil && doubt != "" && (o == nil || o.Status != swarm.MergeMerged) {
		o = &Outcome{Merge: e.Merge, Need: NeedsComparing}
		o.Status, o.Reason = swarm.MergeHeld, doubt
	}
	if err == nil && o == nil {
		o, err = b.vet(ctx, view, e, &next)
	}
	if err == nil && o == nil {
		err = b.write(ctx, view.Config, e, &next)
	}
	if err != nil {
		return next, new(failed(next.Merge, err))
	}
	return next, o
}

// combine makes the tree of a merge, by git or by rules, and finds what it changes.
func (l *Lander) combine(ctx context.Context, view project.View, tip link, e Entry) (next link, _ *Outcome, err error) {
	next.Merge = e.Merge
	if next.footing, err = l.absorb(ctx, view, tip.Commit, e); err != nil {
		return next, nil, err
	}
	tree, conflicts, err := l.Repo.MergeTrees(ctx, next.ours, e.Subject())
	if err != nil {
		return next, nil, err
	}
	if e.Resolved == "" {
		next.Tier, next.Conflicts, next.Notes = swarm.TierClean, nil, nil
	}
	var draft Draft
	if len(conflicts) > 0 {
		next.Conflicts = first(Draft{Conflicts: conflicts}.Paths(), maxFiles)
		if tree, draft, err = l.resolve(ctx, view.Config.Merge, tip.Commit, tree, conflicts); next.Tier == swarm.TierClean {
			next.Tier = swarm.TierAuto
		}
	}
	if err != nil {
		return next, nil, err
	}
	files, err := l.Repo.Changed(ctx, tip.tree, tree)
	if err == nil && draft.finished() && view.Config.Expertise.Enabled {
		tree, files, err = l.listDomains(ctx, tree, files)
	}
	next.tree, next.Before, next.Files = tree, tip.Commit, files
	switch {
	case err != nil:
		return next, nil, err
	case !draft.finished():
		o := failed(next.Merge, fmt.Errorf(reasons.Conflict+" in %s; the branch is kept", e.Branch, e.Into, list(next.Conflicts)))
		draft.Commit, err = l.Repo.Commit(ctx, repo.Committer{}, repo.Commit{
			Tree: tree, Parents: []string{e.Subject(), next.ours}, Message: "Begin to merge " + e.Into + " into " + e.Branch,
		})
		o.Need, o.Draft, o.Files = NeedsResolving, draft, first(files, maxFiles)
		if e.Resolved == "" {
			o.Tier = ""
		}
		return next, &o, err
	case len(files) == 0 && e.Past.Undone[e.Head] != "":
		return next, nil, fmt.Errorf("it has landed before, and %.12s undid it; to have it back, revert that commit", e.Past.Undone[e.Head])
	case len(files) == 0 && !next.updates:
		o := Outcome{Merge: next.Merge}
		o.Status, o.Commit, o.Reason = swarm.MergeMerged, tip.Commit, e.Into+" already has it"
		return next, &o, nil
	}
	return next, nil, nil
}

// vet holds a merge to the swarm's policy.
func (l *Lander) vet(ctx context.Context, view project.View, e Entry, next *link) (*Outcome, error) {
	if e.Into == view.Canonical && slices.Contains(next.Files, config.RepositoryFile) {
		cfg, err := l.Project.ConfigAt(ctx, next.tree)
		if err != nil { // once it had landed, the fleet could not even merge its mending
			return nil, fmt.Errorf("it would break the configuration: %w", err)
		}
		next.config = &cfg
	}
	policy, o := view.Config.Merge, Outcome{Merge: next.Merge, Need: NeedsApproval}
	o.Status, o.Before, o.Files = swarm.MergeHeld, "", first(next.Files, maxFiles)
	switch guarded := policy.Protected(next.Files); {
	case policy.RequireReview && e.Reviewed != e.Subject():
		o.Need, o.Reason = NeedsReview, "it needs a review"
		if len(guarded) > 0 && e.ApprovedBy == "" {
			o.Reason = "it changes " + list(guarded) + ", which needs approval, and " + o.Reason
		}
	case e.ApprovedBy != "":
		return nil, nil
	case len(guarded) > 0:
		o.Reason = fmt.Sprintf("it changes %s, which needs approval: ov merge approve %s", list(guarded), e.ID)
	case policy.RequireApproval:
		o.Reason = "every merge here needs approval: ov merge approve " + e.ID
	default:
		return nil, nil
	}
	return &o, nil
}

// Preview says what a merge would meet. It moves nothing, and runs no gate.
func (l *Lander) Preview(ctx context.Context, view project.View, e Entry) (p swarm.MergePreview, err error) {
	var tip link
	if tip.Commit, err = view.Tip(e.Into); err != nil {
		return p, err
	}
	if tip.tree, err = l.Repo.Tree(ctx, tip.Commit); err != nil {
		return p, err
	}
	next, o, refusal := l.combine(ctx, view, tip, e)
	if refusal == nil && o == nil {
		o, refusal = l.vet(ctx, view, e, &next)
	}
	p = swarm.MergePreview{Branch: e.Branch, Head: e.Head, Into: e.Into, Tier: next.Tier, Files: append([]string{}, first(next.Files, maxFiles)...), Conflicts: []string{}}
	switch {
	case refusal != nil:
		p.Tier, p.Reason = "", refusal.Error()
	case o != nil:
		if p.Reason = strings.TrimSuffix(o.Reason, ": ov merge approve "); o.Need == NeedsResolving {
			p.Tier, p.Conflicts = o.Draft.NextTier(view.Config.Merge, ""), append(p.Conflicts, first(o.Draft.Paths(), maxFiles)...)
		}
	}
	return p, ctx.Err()
}

// NextTier returns the tier to try on a draft after the one that has failed, or "" if none is left.
func (d Draft) NextTier(cfg config.Merge, failed string) string {
	switch {
	case failed == "" && len(d.Conflicts) == 0:
		return swarm.TierAuto
	case failed == "" && cfg.AIResolve && len(d.Opaque) == 0 && len(d.Conflicts) <= maxFiles:
		return swarm.TierAI
	case failed != swarm.TierReimagine && cfg.Reimagine:
		return swarm.TierReimagine
	}
	return ""
}
