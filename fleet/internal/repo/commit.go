package repo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Committer is who the fleet's commits are by. The zero value is Overstory, who signs nothing.
type Committer struct {
	Name, Email    string
	SigningKeyFile string // an ssh key
}

// A Commit is one to be made, or one that was read.
type Commit struct {
	ID      string // of one that was read
	Tree    string // or a commit, for its tree
	Parents []string
	Message string
	Author  Author // the zero value is the committer, now
}

// An Author is who made a change, and when.
type Author struct{ Name, Email, Date string }

// Commit makes a commit, and moves no ref. One that has an author takes its date
// too, so that making it again gives the same commit.
func (r *Repo) Commit(ctx context.Context, by Committer, c Commit) (string, error) {
	name, email := cmp.Or(by.Name, "Overstory"), cmp.Or(by.Email, "fleet@overstory.invalid")
	args := []string{"commit-tree", c.Tree + "^{tree}"}
	for _, parent := range c.Parents {
		args = append(args, "-p", parent)
	}
	if by.SigningKeyFile != "" {
		args = append(args, "--gpg-sign="+by.SigningKeyFile)
	}
	cmd := r.git(ctx, args...).env(configEnv(setting{"gpg.format", "ssh"})...).env(
		"GIT_COMMITTER_NAME="+name, "GIT_COMMITTER_EMAIL="+email,
		"GIT_AUTHOR_NAME="+cmp.Or(c.Author.Name, name), "GIT_AUTHOR_EMAIL="+cmp.Or(c.Author.Email, email),
		"GIT_AUTHOR_DATE="+c.Author.Date, "GIT_COMMITTER_DATE="+c.Author.Date)
	id, err := cmd.input(strings.TrimSpace(strings.ReplaceAll(c.Message, "\x00", "")) + "\n").output()
	if err != nil && by.SigningKeyFile != "" && ctx.Err() == nil {
		err = swarm.Errorf(swarm.Invalid, "cannot sign a commit: %v", err).
			WithHint("git.signingKeyFile must be a private ssh key with no passphrase that only the fleet's user can read, and ssh-keygen installed")
	}
	if id = strings.TrimSpace(id); err != nil {
		return id, err
	}
	return id, r.store(ctx, id) // a record may come to name it
}

// Tree returns the id of a commit's tree.
func (r *Repo) Tree(ctx context.Context, commit string) (string, error) {
	if err := checkCommits(commit); err != nil {
		return "", err
	}
	id, err := r.git(ctx, "rev-parse", "--verify", commit+"^{tree}").output()
	return strings.TrimSpace(id), err
}

// Commits returns those that head has and the others lack, parents first.
func (r *Repo) Commits(ctx context.Context, head string, others ...string) ([]Commit, error) {
	return r.log(ctx, slices.Concat([]string{"--topo-order", "--reverse", head, "--not"}, others)...)
}

// Unsent is Commits, less those that the remote has.
func (r *Repo) Unsent(ctx context.Context, head string, others ...string) ([]Commit, error) {
	return r.Commits(ctx, head, append(slices.Clip(others), "--glob="+mirrorPrefix+"*")...)
}

// Latest returns up to n commits from head back, by first parents.
func (r *Repo) Latest(ctx context.Context, head string, n int) ([]Commit, error) {
	return r.log(ctx, "--first-parent", fmt.Sprint("--max-count=", n), head)
}

// Mentioning returns the commits in head's history whose message has that text, parents first.
func (r *Repo) Mentioning(ctx context.Context, head, text string) ([]Commit, error) {
	return r.log(ctx, "--topo-order", "--reverse", "--fixed-strings", "--grep="+text, head)
}

func (r *Repo) log(ctx context.Context, selection ...string) (commits []Commit, err error) {
	const format, fields = "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B", 7
	out, err := r.git(ctx, slices.Concat([]string{"log", "-z", "--date=raw", "--no-mailmap", format}, selection, []string{"--"})...).output()
	for f := range slices.Chunk(strings.Split(out, "\x00"), fields) {
		if len(f) == fields {
			commits = append(commits, Commit{ID: f[0], Tree: f[1], Parents: strings.Fields(f[2]), Author: Author{f[3], f[4], "@" + f[5]}, Message: f[6]})
		}
	}
	return commits, err
}
