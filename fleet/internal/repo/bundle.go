package repo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

// The fleet writes a bundle's head itself, since git bundle leaves out a ref that brings no new
// object. Two kinds of line are its own: a ref at noObject is deleted, and headPrefix says where HEAD points.

const (
	bundleSignature = "# v2 git bundle\n"
	noObject        = "0000000000000000000000000000000000000000"
	// loosePrefix names a commit that has no ref, and gets none.
	loosePrefix = "refs/loose/"
	headPrefix  = "HEAD/"
)

// A bundle is some refs, with the objects that they need.
type bundle struct {
	refs  map[string]string
	known []string // what these lead to is left out
	whole bool     // it has every ref and object, reachable or not
}

// allRefs returns the id of each ref by its name, and has HEAD's under headPrefix too.
func (r *Repo) allRefs(ctx context.Context) (map[string]string, error) {
	listing, err := r.git(ctx, "for-each-ref", "--format=%(objectname)%09%(refname)%(if)%(HEAD)%(then)%0a%(objectname)%09"+headPrefix+"%(refname)%(end)").output()
	refs := refsUnder("", listing)
	delete(refs, "")
	return refs, err
}

func (r *Repo) writeBundle(ctx context.Context, to *os.File, b bundle) (err error) {
	head, wanted := []byte(bundleSignature), []byte{}
	for _, ref := range slices.Sorted(maps.Keys(b.refs)) {
		if head = fmt.Appendf(head, "%s %s\n", b.refs[ref], ref); b.refs[ref] != noObject {
			wanted = fmt.Appendln(wanted, b.refs[ref])
		}
	}
	for _, id := range b.known {
		wanted = fmt.Appendf(wanted, "^%s\n", id)
	}
	if _, err := to.Write(append(head, '\n')); err != nil {
		return err
	}
	pack := r.git(ctx, "pack-objects", "--quiet", "--stdout", "--delta-base-offset")
	if pack.Stdout = to; !b.whole {
		pack.Args = append(pack.Args, "--revs")
		return pack.input(string(wanted)).run()
	}
	all, err := r.git(ctx, "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)").output()
	if err != nil {
		return err
	}
	return pack.input(all).run()
}

// applyBundle is safe to repeat, and returns the id of the pack that it has made. A whole one removes the refs that it lacks.
func (r *Repo) applyBundle(ctx context.Context, content io.Reader, whole bool) (pack string, _ error) {
	in := bufio.NewReader(content)
	refs, err := readBundleHead(in)
	if err != nil {
		return "", err
	}
	index := r.git(ctx, "index-pack", "--stdin")
	if index.Stdin = in; whole {
		old, err := r.allRefs(ctx)
		if err != nil {
			return "", err
		}
		refs = changes(old, refs, nil).refs
	}
	made, err := index.output()
	if err != nil {
		return "", err
	}
	var deletes, updates strings.Builder
	var head string
	for ref, id := range refs {
		switch target, isHead := strings.CutPrefix(ref, headPrefix); {
		case isHead && id != noObject:
			head = target
		case isHead, strings.HasPrefix(ref, loosePrefix):
		case id == noObject:
			fmt.Fprintf(&deletes, "delete %s\n", ref)
		default:
			fmt.Fprintf(&updates, "update %s %s\n", ref, id)
		}
	}
	return strings.TrimSpace(strings.TrimPrefix(made, "pack")), r.moveRefs(ctx, deletes.String(), updates.String(), head)
}

func readBundleHead(in *bufio.Reader) (map[string]string, error) {
	if line, _ := in.ReadString('\n'); line != bundleSignature {
		return nil, errors.New("it is no git bundle")
	}
	refs := map[string]string{}
	for {
		line, err := in.ReadString('\n')
		if err != nil || line == "\n" {
			return refs, err
		}
		id, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if !commitID().MatchString(id) || strings.HasPrefix(ref, "-") {
			return nil, fmt.Errorf("%.80q is no line of a bundle", line)
		}
		refs[ref] = id
	}
}
