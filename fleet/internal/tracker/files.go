package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/jsonl"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Program is a tracker that keeps its tasks in the repository, as command lines and how to read what they print.
type Program struct {
	Name  string
	files []string // all that a change may touch; the first has the tasks

	load, save  [][]string // before all else, and after a change
	list, ready []string
	create      func(swarm.TaskRequest) []string // prints an object with the id
	update      func(id string, c swarm.TaskChange) [][]string
	read        func(output string) ([]record, error)
}

// A record is a task as both programs print it.
type record struct {
	ID, Title, Description, Status, Type string
	IssueType                            string `json:"issue_type"`
	Priority                             *int
	Labels                               []string
}

// usualPriority is that of a task that is given none.
const usualPriority = 2

func (r record) priority() int { return *cmp.Or(r.Priority, new(usualPriority)) }

// ProgramAt returns a backend's program. For Auto that is the one whose tasks a commit has, or nil.
func ProgramAt(ctx context.Context, r *repo.Repo, commit, backend string) (*Program, error) {
	files, err := r.Files(ctx, commit, beads.files[0], seeds.files[0])
	for _, p := range []*Program{&beads, &seeds} {
		switch has := files[p.files[0]].Regular(); {
		case has && (backend == Auto || backend == p.Name):
			return p, nil
		case backend == p.Name && err == nil:
			return nil, swarm.Errorf(swarm.Invalid, "taskTracker.backend is %s, but the canonical branch has no %s", backend, p.files[0]).WithHint("commit and push that file")
		}
	}
	return nil, err
}

// A Host is what Files need of their swarm.
type Host interface {
	// Do runs a chore on a commit, in a fresh sandbox.
	Do(ctx context.Context, commit string, chore link.Chore) (link.ChoreResult, error)
	// Pending returns the merge with which a change to a task has yet to land, or the zero one.
	Pending(task string) swarm.Merge
	// Queue commits a tree, and puts that in the merge queue.
	Queue(ctx context.Context, task string, c repo.Commit) (mergeID string, err error)
}

// Files are the tasks that a program keeps in the repository. The program runs
// only in the host's sandboxes, and each change is a commit in its merge queue.
type Files struct {
	Program *Program
	Repo    *repo.Repo
	Tip     string // of the canonical branch
	Host    Host
	Memo    *Memo
}

var _ Tracker = Files{}

// memoLife is how late a task that was put off until some time is found to be ready.
const memoLife = time.Hour

// A Memo has the last listings, so that no sandbox starts while the files stay
// the same. Its holder runs one sandbox at a time. The zero value is ready for use.
type Memo struct {
	mu       sync.Mutex
	listings [4]listing // newest first; one is the canonical branch's, and the others of pending changes
}

type listing struct {
	files string
	at    time.Time
	tasks []swarm.TrackedTask
}

// List puts the most urgent first.
func (f Files) List(ctx context.Context) ([]swarm.TrackedTask, error) {
	all, err := f.all(ctx, f.Tip)
	return slices.DeleteFunc(slices.Clone(all), func(t swarm.TrackedTask) bool { return t.Status == swarm.TrackedClosed }), err
}

func (f Files) all(ctx context.Context, commit string) ([]swarm.TrackedTask, error) {
	p, m := f.Program, f.Memo
	entries, err := f.Repo.Files(ctx, commit, path.Dir(p.files[0]))
	if err != nil {
		return nil, err
	}
	files := fmt.Sprint(entries) // in the order of their names
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.listings {
		if l.files == files && time.Since(l.at) < memoLife {
			return l.tasks, nil
		}
	}
	if err := f.checkLines(ctx, commit); err != nil {
		return nil, err
	}
	done, err := f.Host.Do(ctx, commit, link.Chore{Commands: slices.Concat(p.load, [][]string{p.list, p.ready})})
	if err != nil {
		return nil, err
	}
	tasks, err := p.tasks(done.Outputs[len(p.load)], done.Outputs[len(p.load)+1])
	if err == nil {
		copy(m.listings[1:], m.listings[:])
		m.listings[0] = listing{files, time.Now(), tasks}
	}
	return tasks, err
}

// checkLines refuses a file with a broken line, for which sd would hide one task and bd all.
func (f Files) checkLines(ctx context.Context, commit string) error {
	name := f.Program.files[0]
	data, err := f.Repo.ReadFile(ctx, commit, name, link.MaxChoreResult)
	for number, line := range jsonl.Lines(string(data)) {
		if !json.Valid([]byte(line)) {
			return swarm.Errorf(swarm.Conflict, "%s:%d is not JSON", name, number).WithHint("mend or remove that line")
		}
	}
	return err
}

// tasks joins the list of all with that of the ready ones, whose order it takes among equals.
func (p *Program) tasks(listed, ready string) (tasks []swarm.TrackedTask, err error) {
	all, listErr := p.read(listed)
	free, readyErr := p.read(ready)
	if err := cmp.Or(listErr, readyErr); err != nil {
		return nil, p.errUnreadable(err)
	}
	place := map[string]int{}
	for i, r := range free {
		place[r.ID] = i - len(free)
	}
	slices.SortStableFunc(all, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.priority(), b.priority()), cmp.Compare(place[a.ID], place[b.ID]))
	})
	for _, r := range all {
		t := swarm.TrackedTask{
			ID: r.ID, Title: r.Title, Description: r.Description, Status: r.Status, Type: cmp.Or(r.Type, r.IssueType), Priority: new(r.priority()), Labels: r.Labels,
		}
		if place[r.ID] == 0 {
			t.Hold = "it is blocked or put off"
		}
		tasks = append(tasks, t)
	}
	return tasks, nil
}

func (p *Program) errUnreadable(cause error) error {
	return swarm.Errorf(swarm.Unavailable, "cannot read what %s printed: %v", p.Name, cause).WithHint("check its version in the sandbox's image, and %s", p.files[0])
}

// Show reads a task that has a change in the queue from that change.
func (f Files) Show(ctx context.Context, id string) (swarm.TrackedTask, error) {
	t, _, err := f.find(ctx, id)
	return t, err
}

func (f Files) find(ctx context.Context, id string) (_ swarm.TrackedTask, commit string, err error) {
	pending := f.Host.Pending(id)
	commit = cmp.Or(pending.Head, f.Tip)
	all, err := f.all(ctx, commit)
	i := slices.IndexFunc(all, func(t swarm.TrackedTask) bool { return t.ID == id })
	if i < 0 {
		return swarm.TrackedTask{}, "", cmp.Or(err, errNoTask(f.Program.Name, id))
	}
	t := all[i]
	t.MergeID = pending.ID
	return t, commit, nil
}

// Create returns once the task is in the merge queue.
func (f Files) Create(ctx context.Context, req swarm.TaskRequest) (t swarm.TrackedTask, err error) {
	req.Type, req.Priority = cmp.Or(req.Type, "task"), cmp.Or(req.Priority, new(usualPriority))
	printed, tree, err := f.write(ctx, f.Tip, [][]string{f.Program.create(req)})
	if err != nil {
		return t, err
	}
	var made struct{ ID string }
	if err := json.Unmarshal([]byte(printed), &made); err != nil || made.ID == "" {
		return t, f.Program.errUnreadable(fmt.Errorf("%.80q has no id", printed))
	}
	t = swarm.TrackedTask{ID: made.ID, Status: swarm.TrackedOpen, Type: req.Type}
	t, _ = apply(t, swarm.TaskChange{Title: &req.Title, Description: &req.Description, Priority: req.Priority, AddLabels: req.Labels})
	t.MergeID, err = f.Host.Queue(ctx, t.ID, repo.Commit{Tree: tree, Parents: []string{f.Tip}, Message: "Add the task " + t.ID})
	return t, err
}

// Update builds on a change to the same task that is still in the queue.
func (f Files) Update(ctx context.Context, id string, c swarm.TaskChange) (swarm.TrackedTask, error) {
	t, parent, err := f.find(ctx, id)
	next, differs := apply(t, c)
	if err != nil || !differs {
		return t, err
	}
	verb := "Change"
	if c.Status == swarm.TrackedClosed {
		verb = "Close"
	}
	_, tree, err := f.write(ctx, parent, f.Program.update(id, c))
	if err == nil {
		next.MergeID, err = f.Host.Queue(ctx, id, repo.Commit{Tree: tree, Parents: []string{parent}, Message: verb + " the task " + id})
	}
	return next, err
}

// write runs commands on a commit. It returns what the first printed, and the tree with the tracker's files as they are then.
func (f Files) write(ctx context.Context, commit string, commands [][]string) (printed, tree string, err error) {
	p := f.Program
	done, err := f.Host.Do(ctx, commit, link.Chore{Commands: slices.Concat(p.load, commands, p.save), Files: p.files})
	if err != nil {
		return "", "", err
	}
	before, err := f.Repo.ReadFile(ctx, commit, p.files[0], link.MaxChoreResult)
	if err := cmp.Or(err, p.checkKept(string(before), done.Files[p.files[0]])); err != nil {
		return "", "", err
	}
	written := map[string]repo.Entry{}
	for _, name := range p.files { // and no others, whatever the sandbox says
		if text, ok := done.Files[name]; ok {
			id, err := f.Repo.WriteText(ctx, text)
			if written[name] = (repo.Entry{Mode: "100644", ID: id}); err != nil {
				return "", "", err
			}
		}
	}
	if tree, err = f.Repo.Tree(ctx, commit); err == nil {
		tree, err = f.Repo.EditTree(ctx, tree, written)
	}
	return done.Outputs[len(p.load)], tree, err
}

// checkKept refuses a file that has lost a record, since the programs silently drop a line that they cannot read.
func (p *Program) checkKept(before, after string) error {
	key := func(line string) string {
		var r struct{ ID string }
		_ = json.Unmarshal([]byte(line), &r) // a broken line is its own key
		return cmp.Or(r.ID, line)
	}
	kept := map[string]bool{}
	for _, line := range jsonl.Lines(after) {
		kept[key(line)] = true
	}
	for number, line := range jsonl.Lines(before) {
		if !kept[key(line)] {
			return swarm.Errorf(swarm.Conflict, "%s would drop line %d of %s, so nothing was changed", p.Name, number, p.files[0]).WithHint("mend or remove that line")
		}
	}
	return nil
}
