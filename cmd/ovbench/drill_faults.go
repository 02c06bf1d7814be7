package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// faults lists all that the drill does to a fleet.
var faults = []fault{
	{"kill-fleet", 2, killFleet(anyMoment)},
	{"kill-fleet-at-boot", 1, killFleet(afterEvent("agent.booting"))},
	{"kill-fleet-at-push", 1, killFleet(afterGates)},
	{"kill-agent", 3, kill(anAgent)},
	{"kill-gates", 1, kill(gates)},
	{"kill-saver", 1, killSaver},
	{"kill-spare", 1, kill(aSpare)},
	{"freeze-spare", 1, freeze(aSpare)},
	{"freeze-agent", 1, freeze(anAgent)},
	{"freeze-gates", 1, freeze(gates)},
	{"freeze-and-thaw", 1, freezeAndThaw},
	{"cut-before-reply", 2, cutModel(beforeReply)},
	{"cut-mid-stream", 2, cutModel(midStream)},
}

const (
	// maxDowntime bounds how long a killed fleet stays down.
	maxDowntime = time.Second
	// maxFrost bounds a freeze that ends. The watchdog notices the longer ones.
	maxFrost = 2 * staleAfter
	// maxStreak spares a container after so many were struck: faults that wait for
	// their chance would else use up the restarts that the fleet allows.
	maxStreak = 4
	// stepTime is about how long the fleet takes to start a container, or to push a merge whose gates have passed.
	stepTime = 300 * time.Millisecond
)

// A fault is one kind of harm.
type fault struct {
	name   string
	weight int // its share of the faults
	strike strike
}

// A strike waits for its chance, and does its harm. If it finds that it did
// none it returns errMissed, and gets another try.
type strike func(ctx context.Context, d *drill, dice *rand.Rand) error

var errMissed = errors.New("the fault missed")

// A moment returns when it has come.
type moment func(ctx context.Context, d *drill, dice *rand.Rand) error

// A prey says which running containers a fault is for.
type prey func(d *drill, l life) bool

func anAgent(d *drill, l life) bool {
	return l.agentID != "" && !l.spare() && l.agentID != d.bystander.ID && l.streak < maxStreak
}

func gates(_ *drill, l life) bool { return l.agentID == "" && l.streak < maxStreak }

func aSpare(_ *drill, l life) bool { return l.spare() }

func anyMoment(context.Context, *drill, *rand.Rand) error { return nil }

// afterEvent is in the step that follows the next event of that type.
func afterEvent(eventType string) moment {
	return func(ctx context.Context, d *drill, dice *rand.Rand) error {
		now := time.Now()
		for event, err := range d.swarm.FollowEvents(ctx, swarm.FeedQuery{Last: 1}) {
			if err != nil { // the fleet is down already
				break
			}
			if event.Type == eventType && event.Time.After(now) {
				return sleep(ctx, upTo(dice, stepTime))
			}
		}
		return errMissed
	}
}

// afterGates is shortly before, in or after the push of a merge.
func afterGates(ctx context.Context, d *drill, dice *rand.Rand) error {
	now := time.Now()
	if _, err := d.census.await(ctx, func(l life) bool { return l.agentID == "" && l.died.After(now) && l.exitCode == "0" }); err != nil {
		return err
	}
	return sleep(ctx, upTo(dice, stepTime))
}

func upTo(dice *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(dice.Float64() * float64(limit))
}

func killFleet(when moment) strike {
	return func(ctx context.Context, d *drill, dice *rand.Rand) error {
		if err := when(ctx, d, dice); err != nil {
			return err
		}
		if !d.restarting.TryLock() {
			return errMissed
		}
		defer d.restarting.Unlock()
		// Half come back at once, to meet what the last fleet had set going.
		return d.restart(ctx, max(0, upTo(dice, 2*maxDowntime)-maxDowntime))
	}
}

func (d *drill) restart(ctx context.Context, downtime time.Duration) error {
	d.halt(syscall.SIGKILL)
	if err := sleep(ctx, downtime); err != nil {
		return err
	}
	return d.serve(ctx)
}

// aim returns a running container that no fault has touched.
func (d *drill) aim(ctx context.Context, dice *rand.Rand, wanted prey) (life, error) {
	found, err := d.census.await(ctx, func(l life) bool { return l.running() && !l.struck && wanted(d, l) })
	if err != nil {
		return life{}, err
	}
	chosen := found[dice.IntN(len(found))]
	d.census.update(chosen.id, func(l *life) {
		if l.struck {
			err = errMissed
		}
		l.struck = true
	})
	return chosen, err
}

func kill(wanted prey) strike {
	return func(ctx context.Context, d *drill, dice *rand.Rand) error {
		victim, err := d.aim(ctx, dice, wanted)
		if err != nil {
			return err
		}
		if d.engine.ContainerKill(ctx, victim.id, "SIGKILL") != nil {
			return errMissed
		}
		dead, err := d.census.await(ctx, func(l life) bool { return l.id == victim.id && !l.running() })
		if err == nil && dead[0].exitCode != "137" {
			return errMissed
		}
		return err
	}
}

func freeze(wanted prey) strike {
	return func(ctx context.Context, d *drill, dice *rand.Rand) error {
		_, err := d.freeze(ctx, dice, wanted)
		return err
	}
}

func (d *drill) freeze(ctx context.Context, dice *rand.Rand, wanted prey) (life, error) {
	victim, err := d.aim(ctx, dice, wanted)
	if err == nil && d.engine.ContainerPause(ctx, victim.id) != nil {
		err = errMissed
	}
	return victim, err
}

func freezeAndThaw(ctx context.Context, d *drill, dice *rand.Rand) error {
	victim, err := d.freeze(ctx, dice, anAgent)
	if err != nil {
		return err
	}
	err = sleep(ctx, upTo(dice, maxFrost))
	_ = d.engine.ContainerUnpause(ctx, victim.id) // the watchdog may have been first
	return err
}

func cutModel(where cut) strike {
	return func(ctx context.Context, d *drill, _ *rand.Rand) error {
		select {
		case d.model.cuts <- where:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// killSaver brings about a container that only saves, and kills it: that takes
// an agent with unsaved work, whose run is cancelled while it has no sandbox.
func killSaver(ctx context.Context, d *drill, dice *rand.Rand) error {
	j := d.newJob(endlessJob)
	run, err := d.postRun(ctx, j)
	if err != nil {
		return err
	}
	if err := poll(ctx, func() (bool, error) { return d.model.knows(deed{wrote, j.folder() + "/draft"}), nil }); err != nil {
		return err
	}
	agent, err := insist(ctx, func() (swarm.Agent, error) { return d.swarm.Agent(ctx, run.Agent, 0) })
	if err != nil {
		return err
	}
	killIts := kill(func(_ *drill, l life) bool { return l.agentID == agent.ID })
	if err := killIts(ctx, d, dice); err != nil && !errors.Is(err, errMissed) {
		return err
	}

	live, ended := context.WithCancelCause(ctx)
	go func() {
		_, err := insist(ctx, func() (swarm.Run, error) { return d.swarm.CancelRun(ctx, run.ID) })
		ended(errors.Join(err, d.awaitRun(ctx, run.ID)))
	}()
	struck := killIts(live, d, dice)
	<-live.Done()
	if err := context.Cause(live); !errors.Is(err, context.Canceled) {
		return err
	}

	// A saver is a container that the agent did not boot in.
	events, err := gather(ctx, d.swarm.Events, swarm.FeedQuery{Run: run.ID})
	boots := slices.DeleteFunc(events, func(e swarm.Event) bool { return e.Type != "agent.booting" })
	lives, _ := d.census.where(func(l life) bool { return l.agentID == agent.ID })
	if err == nil && (struck != nil || !slices.ContainsFunc(lives[min(len(boots), len(lives)):], func(l life) bool { return l.struck })) {
		return errMissed
	}
	return err
}

func faultNames() string {
	var names []string
	for _, f := range faults {
		names = append(names, f.name)
	}
	return strings.Join(names, ", ")
}

// deckOf returns each fault with one of those names, or all if there are no
// names, as many times as its weight.
func deckOf(names []string) (deck []fault, _ error) {
	for _, name := range names {
		if !slices.ContainsFunc(faults, func(f fault) bool { return f.name == name }) {
			return nil, fmt.Errorf("there is no fault %q; use one of %s", name, faultNames())
		}
	}
	for _, f := range faults {
		if len(names) == 0 || slices.Contains(names, f.name) {
			deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
		}
	}
	return deck, nil
}
