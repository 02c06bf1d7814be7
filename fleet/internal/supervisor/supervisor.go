// Package supervisor runs one swarm, and is the only writer of its journal.
//
// An operation checks its input, appends a record, and returns. All that
// follows from a record is done by settle, which compares the live records with
// what they call for and makes up the difference. It is the same after a
// request, a sandbox's exit, a deadline and a restart, so recovery has no logic
// of its own.
//
// One mutex guards the state. Nothing waits on Docker, git or a model while it
// holds it: such work runs in a goroutine, which records its result when done.
//
// Mail reaches each recipient in order and at least once, between turns. Merges
// land in the order queued; one that waits for a person or an agent rejoins at the back.
package supervisor

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/internal/cache"
	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/disk"
	"github.com/overstory-swarm/overstory/fleet/internal/gateway"
	"github.com/overstory-swarm/overstory/fleet/internal/merge"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/slots"
	"github.com/overstory-swarm/overstory/fleet/internal/tracker"
	"github.com/overstory-swarm/overstory/fleet/internal/workflow"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// retryAfter is the pause before another try at a journal or an engine that failed.
const retryAfter = time.Second

// Options are a supervisor's swarm, and the parts of the fleet that it shares.
type Options struct {
	ID      string
	Dir     string // holds its workspaces
	Site    string // tells that folder from a standby's; "" if there can be none
	Digest  string // the file that holds the digest of its journal
	Repo    *repo.Repo
	Project *project.Project
	Cache   *cache.Cache

	Bus      *natsbus.Bus
	Backend  sandbox.Backend
	Gateway  *gateway.Gateway
	Bank     *budget.Bank
	Slots    *slots.Pool
	Spares   *semaphore.Weighted // the room for them in the whole fleet
	Disk     *disk.Guard
	Runtimes config.Runtimes
	Limits   swarm.Limits
	Floods   config.Floods
	Log      *slog.Logger

	// Restraints returns those that the swarm is under, and who last changed them.
	Restraints func() (_ swarm.Restraints, actor string)
	// Changed is called when there may be something new to see. It must not block.
	Changed func()
	// Neighbour returns the supervisor of another swarm, for an orchestrator's mail.
	Neighbour func(swarmID string) (*Supervisor, error)
}

// A Supervisor runs one swarm. Its methods may be called at once.
type Supervisor struct {
	opts     Options
	opened   time.Time
	remote   bool // its sandboxes share no file with the fleet
	activity *natsbus.Activity
	slots    *slots.Queue
	lane     lane          // for floods of output
	gitLane  chan struct{} // full while a request of a flood is served
	lander   *merge.Lander
	secrets  masker
	postbag  postbag

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	wake   chan struct{} // asks for a settle
	alarm  *time.Timer   // rings at the next deadline

	checking  sync.Mutex // held by the one Check that may run
	accepting sync.Mutex // held by the one AcceptRule that may
	noting    sync.Mutex // and by the one RecordNote
	surveyor  surveyor

	writingTask sync.Mutex // held by the one change to a task that may run
	taskMemo    tracker.Memo

	mu         sync.Mutex
	ledger                          // the records
	changed    chan struct{}        // closed and replaced after each change
	boxes      map[string]*box      // by sandbox id
	byHash     map[string]*box      // by the hash of its secret, and of its token
	leaving    map[string]bool      // the workspaces of sandboxes that have lost their box, and are being removed
	busy       map[string]func()    // the records that a task is at work on, and how to interrupt it
	claims     map[string]time.Time // until when a mail is held for the reader who claimed it
	roundAt    time.Time            // when settle next looks at the sleepers; zero if it has since anything happened
	due        time.Time            // the earliest deadline that this settle has met
	creating   map[string]bool      // the idempotency keys of the requests in hand
	nextLook   map[string]time.Time // at each open pull request
	lastLook   time.Time            // at any
	forgeRests time.Time            // until when it has asked not to be called
	lastStart  time.Time            // of a new agent
	filled     string               // the commit from which the cache was last filled, or that was tried
	review     review               // the last search for records past their time
	restraints swarm.Restraints     // as last announced
	backups    int                  // under way
	tally      map[string]int       // the outcomes since Open, by the type of event

	offers        offers
	commentsHeard map[string]int // how many each open pull request had at the last look
	refreshed     time.Time      // when a request for the instructions last had the remote fetched

	keeping keeping
	stock   stock
	picker  picker

	digested digested

	graphs     map[string]*workflow.Workflow // by the id of a live run
	meters     map[string]*meter             // by the id of a live agent
	accounts   map[string]*budget.Account    // by day, and by the id of a live run or agent
	allowances map[string]*budget.Account    // by id, those in use
}

// Open loads a swarm's records, and takes the slots of its agents at work.
// Nothing moves until Start.
func Open(ctx context.Context, opts Options) (*Supervisor, error) {
	s := &Supervisor{
		opts:    opts,
		remote:  opts.Backend.Info().Remote,
		postbag: newPostbag(),
		gitLane: make(chan struct{}, 1),
		wake:    make(chan struct{}, 1),
		changed: make(chan struct{}),
		boxes:   map[string]*box{},
		byHash:  map[string]*box{},
		leaving: map[string]bool{},
		busy:    map[string]func(){},
		claims:  map[string]time.Time{},

		nextLook: map[string]time.Time{}, creating: map[string]bool{},
		commentsHeard: map[string]int{},
		graphs:        map[string]*workflow.Workflow{},
		meters:        map[string]*meter{},
		accounts:      map[string]*budget.Account{},
		allowances:    map[string]*budget.Account{},
	}
	s.noted, s.tally = s.noteOutcome, map[string]int{}
	s.hide, s.lander = s.mask, &merge.Lander{Repo: opts.Repo, Project: opts.Project}
	journal, err := opts.Bus.Journal(ctx, opts.ID)
	if err != nil {
		return nil, err
	}
	if s.activity, err = opts.Bus.Activity(ctx, opts.ID); err != nil {
		return nil, err
	}
	d, end, done, err := s.refreshDigest(ctx, journal)
	if err != nil {
		return nil, err
	}
	s.digested = done
	if err := s.loadDigest(journal, d, end); err != nil {
		return nil, err
	}
	if err := s.loadRestraints(ctx); err != nil {
		return nil, err
	}
	s.results() // now, so that no request waits for all the runs to be judged
	today := budget.Day(time.Now())
	opts.Bank.Restore(today, s.spentBy(today))
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.opened, s.alarm = time.Now(), time.AfterFunc(time.Hour, s.Wake)
	s.slots = opts.Slots.Queue(s.Wake)
	for _, a := range s.agents.liveRows() {
		if a.Status == swarm.AgentBooting || a.Status == swarm.AgentWorking || a.Status == swarm.AgentStalled {
			s.slots.Take(a.ID)
		}
	}
	return s, nil
}

// Start adopts the sandboxes that the records name, removes any others, and
// carries on from where the records stand.
func (s *Supervisor) Start() {
	_ = s.change(func() error { // settle logs and retries what fails
		s.tasks.Go(s.sweep)
		s.tasks.Go(func() {
			for s.ctx.Err() == nil {
				select {
				case <-s.wake:
					_ = s.change(func() error { return nil })
				case <-s.ctx.Done():
				}
			}
		})
		return nil
	})
}

// OutliveAdopted returns when the sandboxes that Start adopted are gone, the
// supervisor closes or ctx ends.
func (s *Supervisor) OutliveAdopted(ctx context.Context) {
	_ = s.await(ctx, func() bool {
		for _, b := range s.boxes {
			if !b.adopted.IsZero() {
				return false
			}
		}
		return true
	})
}

// Wake has the supervisor look at its records again, as after a change of
// configuration. It does not block.
func (s *Supervisor) Wake() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Close stops the supervisor and leaves its sandboxes running. It returns when
// all its work has ended, and is safe to repeat.
func (s *Supervisor) Close() {
	s.mu.Lock()
	s.cancel()
	s.alarm.Stop()
	s.mu.Unlock()
	s.tasks.Wait()
	s.slots.Close()
}

// CloseIfIdle is Close, unless the swarm has work in hand.
func (s *Supervisor) CloseIfIdle() error {
	s.mu.Lock()
	err := s.checkIdle()
	if err == nil {
		s.cancel()
	}
	s.mu.Unlock()
	if err == nil {
		s.Close()
	}
	return err
}

// CheckIdle returns a swarm.Conflict if the swarm has work in hand.
func (s *Supervisor) CheckIdle() error { return s.read(s.checkIdle) }

func (s *Supervisor) checkIdle() error {
	agents := 0
	for _, a := range s.agents.liveRows() {
		if !a.Status.Ended() {
			agents++
		}
	}
	if runs, merges := len(s.runs.live), len(s.merges.live); agents+runs+merges > 0 {
		return swarm.Errorf(swarm.Conflict, "the swarm %s has live work (agents: %d, runs: %d, merges: %d)", s.opts.ID, agents, runs, merges)
	}
	return nil
}

func (s *Supervisor) errClosed() error {
	return swarm.Errorf(swarm.Unavailable, "the swarm %s is closing", s.opts.ID).
		WithHint("try again once the fleet is back, unless the swarm was deleted")
}

// read runs f with the state held.
func (s *Supervisor) read(f func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return s.errClosed()
	}
	return f()
}

// change runs f with the state held, and then does what follows from it.
func (s *Supervisor) change(f func() error) error {
	return s.read(func() error {
		defer s.settle()
		if err := s.catchUp(s.ctx); err != nil {
			return err
		}
		return f()
	})
}

// record is change for the result of a task, which has no caller to hand an
// error to. It tries until the journal takes it or the supervisor closes.
func (s *Supervisor) record(f func() error) {
	for {
		err := s.change(f)
		if err == nil || s.ctx.Err() != nil {
			return
		}
		s.opts.Log.Error("cannot record a result; will try again", "error", err)
		pause(s.ctx, retryAfter)
	}
}

// await returns once done, called with the state held, reports true.
func (s *Supervisor) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		ok, changed := done(), s.changed
		s.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return s.errClosed()
		}
	}
}

// awaitFor is await, for which running out of patience is no error.
func (s *Supervisor) awaitFor(ctx context.Context, patience time.Duration, done func() bool) error {
	patient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.await(patient, done); patient.Err() == nil {
		return err
	}
	return ctx.Err()
}

// Hold runs f, which may use the swarm's repository, as one of the supervisor's
// tasks: Close ends its context and waits for it.
func (s *Supervisor) Hold(ctx context.Context, f func(context.Context) error) error {
	if err := s.read(func() error { s.tasks.Add(1); return nil }); err != nil {
		return err
	}
	defer s.tasks.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	err := f(ctx)
	if err != nil && s.ctx.Err() != nil {
		return s.errClosed()
	}
	return err
}

// spawn starts work for the record with that id, unless some is under way. The
// function that work returns records its result, with the state held.
func (s *Supervisor) spawn(id string, work func(context.Context) func() error) {
	if s.busy[id] != nil {
		return
	}
	ctx, cancel := context.WithCancel(s.ctx)
	s.busy[id] = cancel
	s.tasks.Go(func() {
		defer cancel()
		result := work(ctx)
		s.record(func() error {
			if err := result(); err != nil {
				return err
			}
			delete(s.busy, id)
			return nil
		})
	})
}

// config returns the configuration as it was at the last look at the remote.
func (s *Supervisor) config() config.Swarm {
	view, _ := s.opts.Project.Last()
	return view.Config
}

func (s *Supervisor) workspace(id string) string {
	return filepath.Join(s.opts.Dir, id)
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
