package repo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxOutside is how many paths a refusal names.
const maxOutside = 10

// A Scope bounds the files that a branch may change.
type Scope struct {
	Ref string
	// What the branch has in common with the commit that it began at, and with the
	// branches that it is for, is not its own change. So it may merge those.
	Start   string
	Targets []string
	Allows  func(path string) bool
	Appends func(path string) bool // if set, says to which other files it may add a few records
}

// checkScope returns the pack for git to receive, or why the push is refused. To
// see what a push changes it takes the objects in first, and leaves git an empty pack.
func (r *Repo) checkScope(ctx context.Context, p push, pack io.Reader, access Access) (_ io.Reader, refusal string) {
	scope := access.Scope
	updates := slices.DeleteFunc(slices.Clone(p.updates), func(u update) bool { return scope == nil || u.ref != scope.Ref })
	if len(updates) == 0 {
		return pack, ""
	}
	index := r.git(ctx, "index-pack", "--stdin", "--strict", "--fix-thin", fmt.Sprintf("--max-input-size=%d", access.MaxPush))
	index.Stdin = pack
	if err := index.run(); err != nil {
		if strings.Contains(err.Error(), packTooLarge) {
			return nil, access.tooLarge()
		}
		return nil, oneLine(err.Error())
	}
	for _, u := range updates {
		outside, err := r.outside(ctx, u.to, scope)
		if err != nil {
			return nil, "cannot tell what the branch changes, so keep it on the commit that it began at: " + oneLine(err.Error())
		}
		if len(outside) > 0 {
			named := fmt.Sprintf("%q", outside[:min(len(outside), maxOutside)])
			if more := len(outside) - maxOutside; more > 0 {
				named += fmt.Sprintf(" and %d more", more)
			}
			if scope.Appends != nil && slices.ContainsFunc(outside, scope.Appends) {
				named += fmt.Sprintf("; to files of records it may only add, %d KiB in %d files at most", maxAppended>>10, maxAppendedFiles)
			}
			return nil, "the branch changes paths outside the agent's files: " + named
		}
	}
	return emptyPack(), ""
}

// outside returns the paths that a commit's branch changes and may not.
func (r *Repo) outside(ctx context.Context, commit string, scope *Scope) ([]string, error) {
	args := []string{"merge-base", "--end-of-options", commit, scope.Start}
	for _, target := range scope.Targets {
		// As it is now, since that is the newest that the agent can have fetched. It may not be there.
		tip, _, err := r.Resolve(ctx, headsPrefix+target)
		if err != nil {
			return nil, err
		}
		args = append(args, cmp.Or(tip, scope.Start))
	}
	fork, err := r.git(ctx, args...).output()
	if err != nil {
		return nil, err
	}
	fork = strings.TrimSpace(fork)
	changed, err := r.Changed(ctx, fork, commit)
	if changed = slices.DeleteFunc(changed, scope.Allows); err != nil || scope.Appends == nil {
		return changed, err
	}
	return r.notAppended(ctx, fork, commit, changed, scope.Appends)
}

// emptyPack is a pack of version 2 with no objects: see gitformat-pack(5).
func emptyPack() io.Reader {
	header := []byte("PACK\x00\x00\x00\x02\x00\x00\x00\x00")
	sum := sha1.Sum(header)
	return bytes.NewReader(append(header, sum[:]...))
}
