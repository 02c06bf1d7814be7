package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/internal/forge"
	"github.com/overstory-swarm/overstory/fleet/internal/tracker"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// pickTask stands for the look at the tracker among the records that tasks are at work on.
const pickTask = "pick"

// A picker is what the supervisor remembers of its looks at the tracker. A restart begins with a look.
type picker struct {
	settings tracker.Settings // that the last look went by
	watches  bool             // at the last settle, it had cause to look now and then
	stale    bool             // something has happened since it began
	last     time.Time        // when that was
	asked    bool             // someone waits for another
	next     time.Time
	rests    time.Time // until when the forge has asked not to be called
	fetched  time.Time // when a use of the tracker last had the remote fetched

	ready   []string // the tasks that it found
	problem string   // why it failed, or could start no run
	since   time.Time
}

// errNotFree is why a task that was ready at the look is passed over.
var errNotFree = swarm.Errorf(swarm.Conflict, "the task is no longer free")

// settlePicker looks at the tracker when that may lead to something. Unless the swarm
// picks tasks, or its coordinator waits for their end, it does so only after a change.
func (s *Supervisor) settlePicker() {
	p, cfg := &s.picker, s.config()
	if p.settings != cfg.Tracker {
		p.settings, p.stale, p.problem = cfg.Tracker, true, ""
	}
	coordinator, _ := s.agentNamed(swarm.RoleCoordinator)
	watches := s.room() > 0 || (cfg.ExitTriggers.TaskTrackerEmpty && coordinator.ID != "" && s.active(coordinator))
	p.stale, p.watches = p.stale || (watches && !p.watches), watches
	switch {
	case !cfg.Tracker.Enabled, s.paused(), s.busy[pickTask] != nil, !s.passed(p.rests):
		return
	case p.asked, watches && (p.stale || s.passed(p.next)):
	case p.stale && slices.ContainsFunc(s.claimed.liveRows(), func(c claim) bool { return c.Reason != "" }):
	default:
		return
	}
	p.stale, p.asked, p.last = false, false, time.Now()
	p.next = p.last.Add(time.Duration(cfg.Tracker.PollInterval))
	s.spawn(pickTask, func(ctx context.Context) func() error {
		err := s.pick(ctx)
		return func() error { return s.notePick(err) }
	})
}

// awaitLook returns after a new look at the tracker, if one is to be had soon.
func (s *Supervisor) awaitLook(ctx context.Context) error {
	p := &s.picker
	if err := s.change(func() error {
		p.asked = p.settings.Enabled && !s.paused() && (p.stale || time.Since(p.last) > webhookRest)
		return nil
	}); err != nil {
		return err
	}
	return s.awaitFor(ctx, endPatience, func() bool { return !p.asked && s.busy[pickTask] == nil })
}

// hurry has the next look come soon, but not so soon that a burst of webhooks makes many.
func (p *picker) hurry() {
	if soon := p.last.Add(webhookRest); p.next.After(soon) {
		p.next = soon
	}
}

// room returns how many more tasks the swarm may pick now.
func (s *Supervisor) room() int {
	cfg := s.config().Tracker
	if !cfg.Pick || s.hold() != "" {
		return 0
	}
	if halt, halted := s.streakNeed(); halted && !s.isDismissed(halt.ID) {
		return 0
	}
	room := cfg.MaxConcurrent
	for _, c := range s.claimed.liveRows() {
		if s.atWork(c) {
			room--
		}
	}
	return room
}

// streakNeed reports whether so many tasks have failed in a row that the cause is likely not theirs.
func (s *Supervisor) streakNeed() (n swarm.Need, halted bool) {
	var failed []claim
	sound := s.lastClosed // when the last task that did not fail was claimed
	for _, c := range s.claimed.liveRows() {
		if c.Status == swarm.ClaimFailed {
			failed = append(failed, c)
		} else if !s.atWork(c) {
			sound = max(sound, c.Since)
		}
	}
	most := s.config().Tracker.MaxFailures
	if failed = slices.DeleteFunc(failed, func(c claim) bool { return c.Since < sound }); len(failed) < most {
		return n, false
	}
	c := slices.MaxFunc(failed, func(a, b claim) int { return cmp.Compare(a.Since, b.Since) })
	return swarm.Need{
		ID: fmt.Sprint("tasks-failed-", c.Since), Kind: swarm.NeedTask, Title: fmt.Sprintf("No more tasks are picked, as the last %d failed", most), Dismissible: true,
		Detail: "Picking goes on once one of them lands or is closed, or this is dismissed. " + c.Task + ": " + c.Reason, Since: c.UpdatedAt,
	}, true
}

// lookAtTasks lists the tracker's tasks, and takes note of what it finds.
func (s *Supervisor) lookAtTasks(ctx context.Context, by swarm.Caller) (open []swarm.TrackedTask, err error) {
	began := time.Now()
	if err := s.withTracker(ctx, by, func(ctx context.Context, tasks tracker.Tracker) (err error) {
		open, err = tasks.List(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	err = s.change(func() error {
		err := s.releaseClaims(open, began)
		s.picker.ready = nil
		for i, t := range open {
			if open[i] = s.viewTask(t); open[i].Ready {
				s.picker.ready = append(s.picker.ready, t.ID)
			}
		}
		return err
	})
	return open, err
}

// pick starts runs for ready tasks while there is room. It has an admin's rights, as whoever set it to had.
func (s *Supervisor) pick(ctx context.Context) (err error) {
	by := swarm.Caller{Name: "tracker", Grant: swarm.Grant{Role: swarm.TokenAdmin, Swarms: []string{s.opts.ID}}}
	open, err := s.lookAtTasks(ctx, by)
	for _, t := range open {
		var room int
		if closed := s.read(func() error { room = s.room(); return nil }); closed != nil || room <= 0 {
			break
		}
		if !t.Ready {
			continue
		}
		_, refusal := s.runTask(ctx, by, t, func() error {
			if !s.viewTask(t).Ready || s.room() <= 0 {
				return errNotFree
			}
			// Whatever the runtime, since a script or a later step can ask a model too.
			return s.opts.Bank.Check(s.limitsOf(agent{}, run{}, budget.Day(time.Now())), budget.Charge{Basis: budget.Priced, USD: 1, Tokens: swarm.Tokens{Input: 1}})
		})
		switch code := swarm.CodeOf(refusal); {
		case refusal == nil, errors.Is(refusal, errNotFree):
		case code == swarm.TooLarge: // which is no cause to pass over the others
			err = fmt.Errorf("%s: %w", t.ID, refusal)
		default:
			return refusal
		}
	}
	return err
}

// notePick announces a problem once.
func (s *Supervisor) notePick(err error) error {
	p, problem := &s.picker, ""
	if limited, ok := errors.AsType[*forge.Limited](err); ok {
		p.rests = limited.Until
	}
	if errors.Is(err, errNoTracker) && !p.settings.Pick {
		p.ready = nil
	} else if err != nil {
		problem = clip(s.mask(err.Error()), maxFailure)
	}
	news := p.problem == "" && problem != ""
	if p.problem = problem; !news {
		return nil
	}
	p.since = now()
	return s.putNotice("task.problem", source{}, swarm.Claim{Reason: problem, UpdatedAt: p.since})
}

func (s *Supervisor) pickerNeeds() (needs []swarm.Need) {
	p := s.picker
	if !p.settings.Pick || !p.settings.Enabled {
		return nil
	}
	if halt, halted := s.streakNeed(); halted {
		needs = append(needs, halt)
	}
	if p.problem != "" {
		needs = append(needs, swarm.Need{ID: fmt.Sprint("tasks-", p.since.Unix()), Kind: swarm.NeedTask, Title: "Tasks cannot be picked", Detail: p.problem, Dismissible: true, Since: p.since})
	}
	return needs
}

// trackerEmpty is the coordinator's exit trigger of that name. What is not known is not empty.
func (s *Supervisor) trackerEmpty() swarm.Trigger {
	p, open, ready := s.picker, s.openTasks(), 0
	for _, task := range p.ready {
		if s.claimOf(task).Status == "" && len(s.byTask[task]) == 0 {
			ready++
		}
	}
	t := swarm.Trigger{Enabled: true, Met: open == 0, Detail: fmt.Sprintf("%d tasks of the swarm's groups are open", open)}
	switch {
	case !p.settings.Enabled:
	case p.problem != "" && ready == 0:
		t.Met, t.Detail = false, "the tracker cannot be read: "+p.problem
	default:
		known := !p.stale && s.busy[pickTask] == nil && len(s.pendingChanges()) == 0
		t.Met, t.Detail = t.Met && ready == 0 && known, fmt.Sprintf("%s, and %d of its tracker are ready", t.Detail, ready)
	}
	return t
}
