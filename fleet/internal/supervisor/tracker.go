package supervisor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/tracker"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// trackerLimit bounds one use of a tracker, which may have to wait for an image.
	trackerLimit = 20 * time.Minute
	// agentFetchRest keeps an agent from making the fleet fetch at will.
	agentFetchRest = time.Minute
)

var errNoTracker = swarm.Errorf(swarm.NotFound, "the swarm has no task tracker").
	WithHint("push the files of seeds or beads, or set taskTracker.backend to forge; taskTracker.enabled must not be false")

// withTracker calls use with the swarm's tracker, whose changes are in the caller's name.
func (s *Supervisor) withTracker(ctx context.Context, by swarm.Caller, use func(context.Context, tracker.Tracker) error) (err error) {
	host := taskHost{s: s, by: by}
	fetch := by.AgentID == ""
	// Before the fetch, so that a change which lands meanwhile is in one or the other.
	if err := s.read(func() error {
		host.pending = s.pendingChanges()
		if fetch = fetch || time.Since(s.picker.fetched) > agentFetchRest; fetch {
			s.picker.fetched = time.Now()
		}
		return nil
	}); err != nil {
		return err
	}
	if host.view, _ = s.opts.Project.Last(); fetch {
		if host.view, _, err = s.glance(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, trackerLimit)
	defer cancel()
	return s.Hold(ctx, func(ctx context.Context) error {
		switch cfg := host.view.Config.Tracker; {
		case !cfg.Enabled:
			return errNoTracker
		case cfg.Backend == tracker.Forge:
			f, err := s.opts.Project.Forge(host.view)
			if err != nil {
				return err
			}
			return use(ctx, tracker.Issues{Forge: f, Label: cfg.Wanted(), ForAgent: by.AgentID != ""})
		}
		files, err := host.files(ctx)
		if err != nil {
			return err
		}
		return use(ctx, files)
	})
}

// hasTracker reports whether an agent who starts on a commit is to be told of one.
func (s *Supervisor) hasTracker(ctx context.Context, commit string) bool {
	cfg := s.config().Tracker
	if !cfg.Enabled || cfg.Backend != tracker.Auto || commit == "" {
		return cfg.Enabled && cfg.Backend != tracker.Auto
	}
	program, _ := tracker.ProgramAt(ctx, s.opts.Repo, commit, cfg.Backend) // a use of it would say what is wrong
	return program != nil
}

// writeTask makes one change at a time, so that each builds on the last, and announces it.
func (s *Supervisor) writeTask(ctx context.Context, by swarm.Caller, event string,
	write func(context.Context, tracker.Tracker) (swarm.TrackedTask, error)) (t swarm.TrackedTask, err error) {
	if err := cmp.Or(by.CheckUnlimited("change tasks"), s.opts.Disk.Admit()); err != nil {
		return t, err
	}
	s.writingTask.Lock()
	defer s.writingTask.Unlock()
	if err := s.withTracker(ctx, by, func(ctx context.Context, tasks tracker.Tracker) (err error) {
		t, err = write(ctx, tasks)
		return err
	}); err != nil {
		return t, err
	}
	err = s.change(func() error {
		if s.picker.stale = true; by.Receipt.Key != "" {
			c := s.claimOf(t.ID)
			c.Receipt = receiptOf(by, t.ID)
			if err := s.putClaim("", c); err != nil {
				return err
			}
		}
		if t = s.viewTask(t); event == "" {
			return nil
		}
		about := &notice{RunID: s.agents.rows[by.AgentID].RunID, Agent: s.agents.rows[by.AgentID].Name, Data: s.maskJSON(payload(t))}
		return s.put("notice", entry{Event: event, Actor: by.Name, Notice: about})
	})
	return t, err
}

// viewTask adds to a tracker's task what the swarm knows of it.
func (s *Supervisor) viewTask(t swarm.TrackedTask) swarm.TrackedTask {
	t.Title, t.Description, t.MergeID = s.mask(t.Title), s.mask(t.Description), s.pendingChanges().to(t.ID).ID
	t.Hold = s.config().Tracker.Hold(t)
	switch c, holder := s.claimOf(t.ID), s.holderOf(t.ID); {
	case c.Status != "":
		t.Claim, t.Hold = &c.Claim, "it has been claimed"
	case t.Hold != "":
	case t.MergeID != "":
		t.Hold = "a change to it has yet to land"
	case holder.ID != "" && (holder.Rights.Pushes || len(holder.Rights.Starts) > 0 || s.active(holder)):
		t.Hold = holder.Name + " has had it"
	}
	t.Ready = t.Hold == ""
	return t
}

// Tasks lists the tracker's tasks that are not closed, in the order in which they are picked.
func (s *Supervisor) Tasks(ctx context.Context, by swarm.Caller, q swarm.TaskQuery) (swarm.Page[swarm.TrackedTask], error) {
	page := swarm.Page[swarm.TrackedTask]{Items: []swarm.TrackedTask{}}
	limit, limitErr := s.opts.Limits.PageSize(q.Limit)
	from, err := strconv.ParseUint(cmp.Or(q.After, "0"), 10, 31)
	if limitErr != nil || err != nil {
		return page, cmp.Or(limitErr, error(swarm.Errorf(swarm.Invalid, "%.40q is not a cursor", q.After).WithHint("pass the 'next' of the page before")))
	}
	tasks, err := s.lookAtTasks(ctx, by)
	if tasks = slices.DeleteFunc(tasks, func(t swarm.TrackedTask) bool { return q.Ready && !t.Ready }); q.Newest {
		slices.Reverse(tasks)
	}
	if page.Items = append(page.Items, tasks[min(int(from), len(tasks)):]...); len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], strconv.Itoa(int(from)+limit)
	}
	return page, err
}

// Task returns one of the tracker's tasks.
func (s *Supervisor) Task(ctx context.Context, by swarm.Caller, id string) (t swarm.TrackedTask, err error) {
	if err := s.withTracker(ctx, by, func(ctx context.Context, tasks tracker.Tracker) (err error) {
		t, err = tasks.Show(ctx, id)
		return err
	}); err != nil {
		return t, err
	}
	err = s.read(func() error { t = s.viewTask(t); return nil })
	return t, err
}

// CreateTask adds a task to the tracker. It is safe to repeat once it has answered.
func (s Idempotent) CreateTask(ctx context.Context, by swarm.Caller, req swarm.TaskRequest) (swarm.TrackedTask, error) {
	show := func(ctx context.Context, ids []string) (swarm.TrackedTask, error) { return s.Task(ctx, by, ids[0]) }
	return once(ctx, s.Supervisor, by, show, func() (swarm.TrackedTask, error) {
		if err := cmp.Or(req.Check(), s.read(func() error { return s.admitFrom(by) })); err != nil {
			return swarm.TrackedTask{}, err
		}
		req.Title, req.Description = s.mask(req.Title), s.taskText(by, req.Description)
		if by.AgentID != "" { // else agents could keep each other busy for ever
			req.Labels = append(slices.Clip(req.Labels), swarm.ProposedLabel)
		}
		return s.writeTask(ctx, by, "task.created", func(ctx context.Context, tasks tracker.Tracker) (swarm.TrackedTask, error) {
			return tasks.Create(ctx, req)
		})
	})
}

// ChangeTask changes a task in the tracker. It is safe to repeat.
func (s *Supervisor) ChangeTask(ctx context.Context, by swarm.Caller, id string, c swarm.TaskChange) (swarm.TrackedTask, error) {
	if err := cmp.Or(c.Check(), s.permitTaskChange(by, c), s.read(func() error { return s.admitFrom(by) })); err != nil {
		return swarm.TrackedTask{}, err
	}
	if c.Reason = s.mask(c.Reason); c.Title != nil {
		c.Title = new(s.mask(*c.Title))
	}
	if c.Description != nil {
		c.Description = new(s.taskText(by, *c.Description))
	}
	return s.writeTask(ctx, by, "task.changed", func(ctx context.Context, tasks tracker.Tracker) (swarm.TrackedTask, error) {
		if by.AgentID != "" && (c.Title != nil || c.Description != nil) {
			t, err := tasks.Show(ctx, id)
			if err := cmp.Or(err, s.read(func() error { t = s.viewTask(t); return nil })); err != nil {
				return t, err
			}
			if t.Claim == nil { // its words would be picked as a person's
				c.AddLabels = append(slices.Clip(c.AddLabels), swarm.ProposedLabel)
			}
		}
		return tasks.Update(ctx, id, c)
	})
}

// permitTaskChange leaves it to people which tasks are picked, and to the fleet when one is done.
func (s *Supervisor) permitTaskChange(by swarm.Caller, c swarm.TaskChange) error {
	switch {
	case by.AgentID == "":
	case c.Status != "":
		return swarm.Errorf(swarm.Forbidden, "an agent does not set a task's status").WithHint("the fleet closes a task once its work has landed")
	case c.Touches(swarm.ProposedLabel), c.Touches(s.config().Tracker.Wanted()):
		return swarm.Errorf(swarm.Forbidden, "an agent does not change the labels by which tasks are picked").WithHint("ask the operator by mail")
	}
	return nil
}

// taskText puts an agent's words for a forge in a block of code, where they mention nobody and command nothing.
func (s *Supervisor) taskText(by swarm.Caller, text string) string {
	if text = s.mask(text); by.AgentID != "" && text != "" && s.config().Tracker.Backend == tracker.Forge {
		return fenced(text)
	}
	return text
}

// StartTask claims a task in the caller's name and starts its run, ready or not. It is safe to repeat.
func (s Idempotent) StartTask(ctx context.Context, by swarm.Caller, id string) (swarm.Run, error) {
	return once(ctx, s.Supervisor, by, s.run, func() (swarm.Run, error) {
		t, err := s.unclosedTask(ctx, by, id)
		if err != nil {
			return swarm.Run{}, err
		}
		return s.runTask(ctx, by, t, func() error {
			if c := s.claimOf(t.ID); c.Status == swarm.ClaimWorking || c.Status == swarm.ClaimLanded {
				return swarm.Errorf(swarm.Conflict, "the task %s is claimed by %s, and is %s", t.ID, c.Agent, c.Status).WithHint("ov task show says where its work stands")
			}
			return nil
		})
	})
}

func (s *Supervisor) unclosedTask(ctx context.Context, by swarm.Caller, id string) (swarm.TrackedTask, error) {
	t, err := s.Task(ctx, by, id)
	if err == nil && t.Status == swarm.TrackedClosed {
		err = swarm.Errorf(swarm.Conflict, "the task %s is closed", t.ID).WithHint("open it again with ov task update --status open")
	}
	return t, err
}

// runTask starts a task's run, whose record is the claim, if free lets it. That is called with the state held.
func (s *Supervisor) runTask(ctx context.Context, by swarm.Caller, t swarm.TrackedTask, free func() error) (swarm.Run, error) {
	cfg := s.config().Tracker
	req := swarm.RunRequest{Prompt: tracker.Prompt(t), Workflow: cfg.Workflow, Runtime: cfg.Runtime, Model: cfg.Model, Labels: map[string]string{"task": t.ID}}
	return s.startRun(ctx, by, req, func(h *hiring) error {
		h.Name, h.Task, h.Claims = "", t.ID, true
		return free()
	})
}

// readTask gives a request that says nothing else of its task the tracker's text, and reports whether it did.
func (s *Supervisor) readTask(ctx context.Context, by swarm.Caller, req *swarm.AgentRequest) (tracked bool, err error) {
	if req.Task == "" || strings.TrimSpace(req.Prompt) != "" || s.config().Roles[req.Role].Standing {
		return false, nil
	}
	if _, err := s.Spec(ctx, by, req.Task); swarm.CodeOf(err) != swarm.NotFound {
		return false, err
	}
	t, err := s.unclosedTask(ctx, by, req.Task)
	if errors.Is(err, errNoTracker) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	req.Task, req.Prompt = t.ID, tracker.Prompt(t)
	return true, req.Check(s.opts.Limits)
}
