package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// evidence is all that the checks go by.
type evidence struct {
	hits    map[string]int
	took    time.Duration
	trouble error // what kept the drill from going its whole way

	// From the operator and the model.
	receipts  receipts
	exchanges []exchange
	deeds     map[deed]string

	// From the fleet's API, at the end.
	runs   []swarm.Run
	agents []swarm.Agent
	mail   []swarm.Mail
	merges []swarm.Merge
	events []swarm.Event
	kept   map[string]bool // the files that their writer's refs or worktree hold whole

	// From the engine and the remote.
	bystanderID string
	lives       []life
	claimed     int      // spares
	left        []string // containers
	moves       []move
	landed      []string // the target's files
}

// A move is one line of the target's reflog.
type move struct {
	from, to string
	forward  bool
	passes   bool      // the gate
	landings []landing // oldest first; a batch has several
}

// A landing is a commit that a move added to the target's line of first parents.
type landing struct {
	commit  string
	mergeID string // by its trailer
}

func landingsOf(moves []move) (all []landing) {
	for _, m := range moves {
		all = append(all, m.landings...)
	}
	return all
}

func (d *drill) collect(ctx context.Context) (e evidence, err error) {
	ctx, cancel := context.WithTimeout(ctx, stuckAfter)
	defer cancel()
	e.hits, e.bystanderID = d.hits, d.bystander.ID
	d.receive(func(r *receipts) { e.receipts = *r })
	e.exchanges, e.deeds = d.model.testimony()
	if e.left, err = d.containers(ctx); err != nil {
		return e, err
	}
	// A start sweeps containers up, so it comes only now. All that follows has been through the disk.
	if err := d.restart(ctx, 0); err != nil {
		return e, err
	}

	var errs [8]error
	e.runs, errs[0] = gather(ctx, d.swarm.Runs, swarm.RunQuery{})
	e.agents, errs[1] = gather(ctx, d.swarm.Agents, swarm.AgentQuery{})
	e.mail, errs[2] = gather(ctx, d.swarm.Mailbox, swarm.MailQuery{})
	e.merges, errs[3] = gather(ctx, d.swarm.Merges, swarm.MergeQuery{})
	e.events, errs[4] = gather(ctx, d.swarm.Events, swarm.FeedQuery{})
	e.kept, errs[5] = d.keptFiles(ctx, e.agents, e.deeds)
	e.moves, errs[6] = readMoves(ctx, d.remote)
	files, err := gitOutput(ctx, nil, "-C", d.remote, "ls-tree", "-r", "--name-only", "main")
	e.landed, errs[7] = strings.Fields(files), err
	e.lives, _ = d.census.where(func(life) bool { return true })
	e.claimed = d.census.claimed()
	return e, errors.Join(errs[:]...)
}

// keptFiles looks for each file that was written as its operator would: on the
// refs that the fleet serves, and then in the worktrees that it lists.
func (d *drill) keptFiles(ctx context.Context, agents []swarm.Agent, deeds map[deed]string) (map[string]bool, error) {
	server := d.server.Load()
	if server == nil {
		return nil, errors.New("the fleet is down")
	}
	mirror := filepath.Join(d.dir, "mirror.git")
	if err := git(ctx, nil, "-c", "http.proxy=", "-c", "http.extraHeader=Authorization: Bearer "+d.token,
		"clone", "--quiet", "--mirror", fmt.Sprintf("http://%s/api/v1/swarms/%s/git", server.address, d.swarms[0]), mirror); err != nil {
		return nil, err
	}
	unsaved := map[string]string{} // any other worktree is about to go
	for w, err := range d.swarm.Worktrees(ctx) {
		if err != nil {
			return nil, err
		}
		if w.Unsaved {
			unsaved[w.Agent] = w.Path
		}
	}
	kept, writers := map[string]bool{}, byKey(agents, func(a swarm.Agent) string { return a.Name })
	for file, name := range deeds {
		if file.verb != wrote {
			continue
		}
		var copies []string
		for _, ref := range []string{writers[name].Save, writers[name].Branch} {
			text, _ := gitOutput(ctx, nil, "-C", mirror, "cat-file", "blob", ref+":"+file.object) // it need not be on both
			copies = append(copies, text)
		}
		if worktree, ok := unsaved[name]; ok {
			text, _ := os.ReadFile(filepath.Join(worktree, file.object))
			copies = append(copies, string(text))
		}
		kept[file.object] = slices.Contains(copies, file.object+"\n")
	}
	return kept, ctx.Err()
}

func keepReflog(ctx context.Context, remote string) error {
	return git(ctx, nil, "-C", remote, "config", "core.logAllRefUpdates", "always")
}

// readMoves reads the reflog of a bare repository's main.
func readMoves(ctx context.Context, remote string) (moves []move, _ error) {
	reflog, err := os.ReadFile(filepath.Join(remote, "logs", "refs", "heads", "main"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	spoilers := map[string]bool{} // on the target
	for line := range strings.Lines(string(reflog)) {
		fields := strings.Fields(line)
		m := move{from: fields[0], to: fields[1]}
		dropped, droppedErr := gitOutput(ctx, nil, "-C", remote, "rev-list", m.to+".."+m.from)
		changes, changesErr := gitOutput(ctx, nil, "-C", remote, "diff-tree", "-r", "--name-status", m.from, m.to)
		added, err := gitOutput(ctx, nil, "-C", remote, "log", "--first-parent", "--reverse",
			"--format=%H %(trailers:key=Overstory-Merge,valueonly,separator=%x2C)", m.from+".."+m.to)
		if err := errors.Join(droppedErr, changesErr, err); err != nil {
			return nil, err
		}
		for change := range strings.Lines(changes) {
			if status, file, _ := strings.Cut(change, "\t"); status == "D" {
				delete(spoilers, file)
			} else if strings.Contains(file, "/"+spoiler) {
				spoilers[file] = true
			}
		}
		m.forward, m.passes = dropped == "", len(spoilers) == 0
		for line := range strings.Lines(added) {
			commit, mergeID, _ := strings.Cut(strings.TrimSpace(line), " ")
			m.landings = append(m.landings, landing{commit, mergeID})
		}
		moves = append(moves, m)
	}
	return moves, nil
}

func byKey[T any, Key comparable](items []T, key func(T) Key) map[Key]T {
	found := map[Key]T{}
	for _, item := range items {
		found[key(item)] = item
	}
	return found
}

// A datum is the data of an event, with its time.
type datum[T any] struct {
	value T
	at    time.Time
}

// dataOf returns the data of the events whose type starts with prefix.
func dataOf[T any](events []swarm.Event, prefix string) (data []datum[T]) {
	for _, event := range events {
		if d := (datum[T]{at: event.Time}); strings.HasPrefix(event.Type, prefix) && json.Unmarshal(event.Data, &d.value) == nil {
			data = append(data, d)
		}
	}
	return data
}
