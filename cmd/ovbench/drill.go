package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// staleAfter is the watchdog's first threshold. It finds a frozen container in half of that.
	staleAfter = 4 * time.Second
	// faultsAtOnce lets faults overlap, as when a container dies while the fleet is down.
	faultsAtOnce = 4
	// stepsPerFault is the least that the agents get done between two faults.
	stepsPerFault = 2
	// stuckAfter bounds a fault's wait for its chance, and the wait for the last runs.
	stuckAfter = 5 * time.Minute
)

type drillOptions struct {
	rigOptions
	seed          uint64
	faults, teams uint
	pause         time.Duration
	only          []string
	runtime       string

	soak  *soak // if set, it says when the drill ends, and faults does not
	solos uint  // more runs that a soak may have under way
}

func faultsCommand(flags *pflag.FlagSet) func(context.Context) error {
	var opts drillOptions
	opts.declare(flags)
	flags.Uint64Var(&opts.seed, "seed", 1, "decides the order of the faults, and the pauses between them")
	flags.UintVar(&opts.faults, "faults", 300, "how many faults must hit")
	flags.UintVar(&opts.teams, "teams", 2, "how many teams the coordinator keeps at work")
	flags.DurationVar(&opts.pause, "pause", 3*time.Second, "the longest pause between two faults, unless the agents are slow")
	flags.StringSliceVar(&opts.only, "only", nil, "use only these faults: "+faultNames())
	flags.StringVar(&opts.runtime, "runtime", "drill", "the agents' CLI: drill, which is ovbench's own, or claude")
	stepwise := flags.Bool("merge-steps", false, "in place of random faults, kill the fleet at each step of a merge; --only then takes "+stepNames())
	return func(ctx context.Context) error {
		report := reportDrill
		if *stepwise {
			report = reportMergeSteps
		}
		violations, err := report(ctx, opts)
		if err != nil || violations == 0 {
			return err
		}
		return fmt.Errorf("the drill found %d violations; --keep leaves the fleet's data and log to look into", violations)
	}
}

func reportDrill(ctx context.Context, opts drillOptions) (int, error) {
	found, err := runDrill(ctx, opts, os.Stderr)
	if err != nil {
		return 0, err
	}
	violations := found.violations()
	return len(violations), writeReport(os.Stdout, opts, found, violations)
}

func reportMergeSteps(ctx context.Context, opts drillOptions) (int, error) {
	verdicts, err := runMergeSteps(ctx, opts, os.Stderr)
	if err != nil {
		return 0, err
	}
	return writeVerdicts(os.Stdout, verdicts)
}

// A drill is a fleet at work, and all that watches it and hurts it.
type drill struct {
	*fleet
	opts      drillOptions
	swarm     *client.Swarm
	model     *drillModel
	census    *census
	bystander swarm.Agent // in one turn from first to last, and hit by no fault but the fleet's

	restarting sync.Mutex // held while the fleet is down

	mu       sync.Mutex
	receipts receipts
	hits     map[string]int // by the fault's name
}

// runDrill returns what a drill has left to check. An error is no verdict on the fleet.
func runDrill(ctx context.Context, opts drillOptions, progress io.Writer) (_ evidence, err error) {
	deck, err := deckOf(opts.only)
	if err != nil {
		return evidence{}, err
	}
	d := &drill{opts: opts, model: newDrillModel(), census: newCensus(), hits: map[string]int{}}
	r, err := openRig(ctx, opts.rigOptions, d.model, progress)
	if err != nil {
		return evidence{}, err
	}
	defer func() { err = errors.Join(err, r.close()) }()

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	if d.fleet, err = startFleet(ctx, r, "docker", abort); err != nil {
		return evidence{}, err
	}
	var watchers sync.WaitGroup
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		abort(nil)
		watchers.Wait()
		err = errors.Join(err, d.close())
	}()

	began := time.Now()
	if err := d.setUp(ctx); err != nil {
		return evidence{}, err
	}
	watchers.Go(func() { abort(d.census.follow(ctx, d.engine, d.swarms[0], began)) })
	watchers.Go(func() { abort(d.followClaims(ctx)) })
	watchers.Go(func() { abort(d.followEvents(ctx)) })
	if err := d.hireStaff(ctx); err != nil {
		return evidence{}, err
	}
	// Work that has gone wrong is when the evidence matters most.
	trouble := errors.Join(d.work(ctx, deck, progress), d.windDown(ctx))
	found, err := d.collect(ctx)
	found.trouble, found.took = trouble, time.Since(began)
	return found, err
}

func (d *drill) setUp(ctx context.Context) (err error) {
	if err := keepReflog(ctx, d.remote); err != nil {
		return err
	}
	d.swarm, err = d.addSwarmWith(ctx, settings{
		"runtime": settings{"default": d.opts.runtime, "model": "anthropic/bench"},
		"project": gated(gateScript),
		"sandbox": settings{"image": d.image}, // and so with spares
		"agents":  settings{"parkAfter": "3s", "checkpointInterval": "5s", "maxAgentsPerLead": 0},
		"watchdog": settings{
			"staleThresholdMs": staleAfter.Milliseconds(), "nudgeIntervalMs": 4 * staleAfter.Milliseconds(), "zombieThresholdMs": 8 * staleAfter.Milliseconds(),
			// Faults come so thick that one turn can meet more of them than the default allows.
			"restartBackoffMs": 250, "maxRestarts": 10,
		},
		// Worktrees go as soon as they may, so that one cannot hide a save that was lost.
		"retention": settings{"worktrees": "0s", "succeededWorktrees": "0s"},
	})
	return err
}

func (d *drill) hireStaff(ctx context.Context) (err error) {
	if _, err := d.swarm.StartAgent(ctx, swarm.AgentRequest{Role: swarm.RoleCoordinator}); err != nil {
		return err
	}
	d.bystander, err = d.swarm.StartAgent(ctx, swarm.AgentRequest{Name: "bystander", Runtime: "shell", Prompt: "while sleep 1; do date; done"})
	if err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		a, err := d.swarm.Agent(ctx, d.bystander.ID, 0)
		if a.Status.Ended() {
			err = fmt.Errorf("the first agent has %s: %s", a.Status, a.Reason)
		}
		return a.Status == swarm.AgentWorking, err
	})
}

func (d *drill) followEvents(ctx context.Context) error {
	for event, err := range d.swarm.FollowEvents(ctx, swarm.FeedQuery{}) {
		if err != nil {
			return fmt.Errorf("follow the fleet's events: %w", err)
		}
		d.receive(func(r *receipts) { r.events = append(r.events, event) })
	}
	return nil
}

// work keeps the fleet busy until all faults have hit, and then lets the jobs in hand end.
func (d *drill) work(ctx context.Context, deck []fault, progress io.Writer) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	chores := append(slices.Repeat([]chore{d.handOut}, int(d.opts.teams)), d.sendNotes, d.postRuns(spoiledJob, soloJob, soloJob, teamJob))
	for range d.opts.solos {
		chores = append(chores, d.opts.soak.paced(d, d.postRuns(soloJob)))
	}
	var operator sync.WaitGroup
	harmed, done := context.WithCancel(ctx)
	if s := d.opts.soak; s != nil {
		s.began = time.Now()
		operator.Go(func() {
			if err := s.watch(harmed, d, progress); err != nil {
				giveUp(err)
			}
		})
	}
	for i, do := range chores {
		operator.Go(func() {
			for dice := rand.New(rand.NewPCG(d.opts.seed, uint64(i+1))); harmed.Err() == nil; {
				if err := do(ctx, dice); err != nil {
					giveUp(err)
				}
			}
		})
	}
	err := d.harm(ctx, deck, progress)
	done()
	defer time.AfterFunc(stuckAfter, func() { giveUp(fmt.Errorf("jobs went on for %v after the last fault", stuckAfter)) }).Stop()
	operator.Wait()
	return cmp.Or(context.Cause(ctx), err)
}

// harm deals out the deck, shuffled anew each time through, until enough faults have hit.
func (d *drill) harm(ctx context.Context, deck []fault, progress io.Writer) error {
	dice := rand.New(rand.NewPCG(d.opts.seed, 0))
	strikes, ctx := errgroup.WithContext(ctx)
	strikes.SetLimit(faultsAtOnce)
	for n := 0; !d.enough(n); n++ {
		if n%len(deck) == 0 {
			fmt.Fprintf(progress, "%s fault %d\n", time.Now().Format(time.TimeOnly), n+1)
			dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		if err := d.rest(ctx, upTo(dice, d.opts.pause)); err != nil {
			return cmp.Or(strikes.Wait(), err)
		}
		f, own := deck[n%len(deck)], rand.New(rand.NewPCG(dice.Uint64(), 0))
		strikes.Go(func() error { return d.inflict(ctx, f, own) })
	}
	return strikes.Wait()
}

func (d *drill) enough(faults int) bool {
	if s := d.opts.soak; s != nil {
		return s.over(d)
	}
	return faults == int(d.opts.faults)
}

// rest lasts until the agents have got somewhere too. Else on a slow machine the
// faults would meet every new sandbox, and no fleet could finish a turn.
func (d *drill) rest(ctx context.Context, pause time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, pause+stuckAfter)
	defer cancel()
	due := d.model.progress() + stepsPerFault
	if err := cmp.Or(sleep(ctx, pause), poll(ctx, func() (bool, error) { return d.model.progress() >= due, nil })); err != nil {
		return fmt.Errorf("wait for an agent to take a step: %w", err)
	}
	return nil
}

// inflict tries a fault until it hits.
func (d *drill) inflict(ctx context.Context, f fault, dice *rand.Rand) error {
	ctx, cancel := context.WithTimeout(ctx, stuckAfter)
	defer cancel()
	err := f.strike(ctx, d, dice)
	for errors.Is(err, errMissed) {
		if err = sleep(ctx, upTo(dice, maxDowntime)); err == nil {
			err = f.strike(ctx, d, dice)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hits[f.name]++
	return nil
}

// windDown stops the two agents that never end, and gives the fleet time to clear up.
func (d *drill) windDown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	if err := poll(ctx, func() (bool, error) {
		unread, err := gather(ctx, d.swarm.Mailbox, swarm.MailQuery{To: swarm.RoleCoordinator, Unread: true})
		return len(unread) == 0, err
	}); err != nil {
		return fmt.Errorf("wait for the coordinator to read its mail: %w", err)
	}
	for _, name := range []string{swarm.RoleCoordinator, d.bystander.Name} {
		if _, err := d.swarm.StopAgent(ctx, name); err != nil {
			return err
		}
	}
	if _, err := d.swarm.Controls().Impose(ctx, swarm.Drain, swarm.RestraintRequest{}); err != nil { // or its spares would stay for minutes
		return err
	}
	return poll(ctx, func() (bool, error) {
		left, err := d.containers(ctx)
		return len(left) == 0, err
	})
}
