package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
)

// maxQuoted lines of each kind are shown in a note.
const maxQuoted = 20

var (
	// marker is wider for a conflict inside another, as of a file that has two new names.
	marker = lazyre.New(`^(<{7,}|>{7,}|={7,8}|\|{7,})( |$)`)
	word   = lazyre.New(`[\pL\pN]+`)
)

// Verify checks what an agent has made of a draft, from which it must descend, and
// of which it may change only some files. It returns notes on what the result leaves out.
func Verify(ctx context.Context, r *repo.Repo, draft, result string, mayChange func(path string) bool, conflicts []repo.Conflict) (notes []string, err error) {
	if descends, err := r.IsAncestor(ctx, draft, result); err != nil || !descends {
		return nil, cmp.Or(err, errors.New("its result does not have both sides as parents"))
	}
	changed, err := r.Changed(ctx, draft, result)
	if outside := slices.DeleteFunc(changed, mayChange); err != nil || len(outside) > 0 {
		return nil, cmp.Or(err, fmt.Errorf("it also changed %s", list(outside)))
	}
	for _, c := range conflicts {
		v, err := readVersions(ctx, r, c)
		if err != nil {
			return nil, err
		}
		entry, err := r.Lookup(ctx, result, c.Path)
		if err != nil {
			return nil, err
		}
		text, err := r.Text(ctx, entry)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Path, err)
		}
		found, err := v.judge(split(text), c.Placed)
		if err != nil {
			return nil, fmt.Errorf("%w in %s", err, c.Path)
		}
		for _, note := range found {
			notes = append(notes, c.Path+": "+note)
		}
	}
	return first(notes, maxFiles), nil
}

// judge compares a resolved file with the sides. One whose place was in dispute may be gone.
func (v versions) judge(resolved []string, placed bool) (notes []string, err error) {
	base, ours, theirs, result := setOf(v.base), setOf(v.ours), setOf(v.theirs), setOf(resolved)
	var dropped, restored, common, lost []string
	seen := map[string]bool{"": true}
	for _, line := range slices.Concat(v.base, v.ours, v.theirs, resolved) {
		if line = strings.TrimSpace(line); seen[line] {
			continue
		}
		switch seen[line] = true; {
		// Where a file's place is in dispute, git has put markers in the sides too.
		case !base[line] && marker().MatchString(line) && (placed || (!ours[line] && !theirs[line])):
			if result[line] {
				return nil, errors.New("it left conflict markers")
			}
		case base[line] && ours[line] && theirs[line]:
			if common = append(common, line); !result[line] {
				lost = append(lost, line)
			}
		case base[line] && result[line]:
			restored = append(restored, line)
		case !base[line] && !result[line]:
			dropped = append(dropped, line)
		}
	}
	// That is how an error message or a summary looks, in the place of a file.
	if !placed && 2*len(lost) > len(common) {
		return nil, errors.New("it removed most of the lines that neither side had touched")
	}
	if (len(result) > 0 || !placed) && v.strangeTo(resolved) {
		return nil, errors.New("it wrote what has little to do with either side")
	}
	for _, kind := range []struct {
		what  string
		lines []string
	}{{"dropped lines that a side had added", dropped}, {"kept lines that a side had removed", restored}, {"removed lines that both sides had kept", lost}} {
		if n := len(kind.lines); n > 0 {
			notes = append(notes, fmt.Sprintf("the merger %s (%d): %.200q", kind.what, n, first(kind.lines, maxQuoted)))
		}
	}
	return notes, nil
}

// strangeTo reports whether most of a file's words are new, or it lacks most of each side's lines.
func (v versions) strangeTo(resolved []string) bool {
	words := func(lines []string) []string { return word().FindAllString(strings.Join(lines, "\n"), -1) }
	known, written := setOf(words(slices.Concat(v.base, v.ours, v.theirs))), words(resolved)
	if fresh := slices.DeleteFunc(slices.Clone(written), func(w string) bool { return known[w] }); 2*len(fresh) > len(written) {
		return true
	}
	// A few lines may all need to change.
	const few = 3
	drawsOn := func(side []string) bool {
		return len(side) > 0 && 3*len(setOf(without(side, resolved))) <= 2*len(setOf(side))
	}
	return max(len(v.ours), len(v.theirs)) > few && !drawsOn(v.ours) && !drawsOn(v.theirs)
}
