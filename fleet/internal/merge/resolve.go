package merge

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/jsonl"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
)

// A Draft is a merge that needs a sandbox to finish it.
type Draft struct {
	// Commit has both sides as its parents. Rules have resolved what they can in it.
	Commit    string             `json:"commit"`
	Conflicts []repo.Conflict    `json:"conflicts,omitempty"` // left for a merger
	Opaque    []string           `json:"opaque,omitempty"`    // those of them that are not text, where a merger could only pick a side
	Generated []config.Generated `json:"generated,omitempty"` // to be made again; it has the target's version meanwhile
}

// Paths returns those of its conflicts.
func (d Draft) Paths() (paths []string) {
	for _, c := range d.Conflicts {
		paths = append(paths, c.Path)
	}
	return slices.Compact(paths)
}

// Generates reports whether one of its commands makes that file.
func (d Draft) Generates(path string) bool {
	return slices.ContainsFunc(d.Generated, func(g config.Generated) bool { return g.Paths.Allows(path) })
}

func (d Draft) finished() bool { return len(d.Conflicts)+len(d.Generated) == 0 }

// resolve is the tier auto-resolve. It returns the tree with what it could
// resolve, and what is left. Attributes come from the target, so a branch cannot
// mark a file for its own merge.
func (l *Lander) resolve(ctx context.Context, cfg config.Merge, target, tree string, conflicts []repo.Conflict) (_ string, left Draft, err error) {
	unions, err := l.Repo.MarkedUnion(ctx, target, Draft{Conflicts: conflicts}.Paths())
	if err != nil {
		return "", left, err
	}
	files := map[string]repo.Entry{}
	for _, c := range conflicts {
		if i := slices.IndexFunc(cfg.Generated, func(g config.Generated) bool { return g.Paths.Allows(c.Path) }); i >= 0 && c.Ours.Regular() && c.Theirs.Regular() {
			files[c.Path] = c.Ours
			if !left.Generates(c.Path) {
				left.Generated = append(left.Generated, cfg.Generated[i])
			}
			continue
		}
		switch merged, err := l.resolveFile(ctx, c, slices.Contains(unions, c.Path)); {
		case c.Displaced || errors.Is(err, repo.ErrNotText):
			left.Conflicts, left.Opaque = append(left.Conflicts, c), append(left.Opaque, c.Path)
		case err != nil:
			return "", left, err
		case merged.ID == "":
			left.Conflicts = append(left.Conflicts, c)
		default:
			files[c.Path] = merged
		}
	}
	if len(files) > 0 {
		tree, err = l.Repo.EditTree(ctx, tree, files)
	}
	return tree, left, err
}

// versions are the lines of a conflict's three files.
type versions struct{ base, ours, theirs []string }

func readVersions(ctx context.Context, r *repo.Repo, c repo.Conflict) (versions, error) {
	base, baseErr := r.Text(ctx, c.Base)
	ours, oursErr := r.Text(ctx, c.Ours)
	theirs, err := r.Text(ctx, c.Theirs)
	return versions{split(base), split(ours), split(theirs)}, cmp.Or(baseErr, oursErr, err)
}

// resolveFile returns the zero Entry if something could be lost.
func (l *Lander) resolveFile(ctx context.Context, c repo.Conflict, union bool) (merged repo.Entry, err error) {
	v, err := readVersions(ctx, l.Repo, c)
	// Its records conflict, and by lines it would keep two versions of one.
	if _, ofRecords := jsonl.FormatOf(c.Path); ofRecords {
		return merged, err
	}
	// Two new files of one name are two things, and not two parts of one.
	if err != nil || c.Placed || c.Ours.ID == "" || c.Theirs.ID == "" || (c.Base.ID == "" && (!union || c.Ours.Mode != c.Theirs.Mode)) {
		return merged, err
	}
	ours, oursErr := l.edits(ctx, c.Base, c.Ours, v.ours)
	theirs, err := l.edits(ctx, c.Base, c.Theirs, v.theirs)
	text, ok := mergeLines(v.base, ours, theirs, union)
	if err := cmp.Or(oursErr, err); err != nil || !ok {
		return merged, err
	}
	if merged.Mode = c.Ours.Mode; merged.Mode == c.Base.Mode {
		merged.Mode = c.Theirs.Mode
	}
	merged.ID, err = l.Repo.WriteText(ctx, text)
	return merged, err
}

func (l *Lander) edits(ctx context.Context, base, side repo.Entry, lines []string) (edits []edit, err error) {
	if base.ID == "" {
		return []edit{{lines: lines}}, nil
	}
	hunks, err := l.Repo.Hunks(ctx, base.ID, side.ID)
	for _, h := range hunks {
		edits = append(edits, edit{h.From, h.To, lines[h.NewFrom:h.NewTo]})
	}
	return edits, err
}
