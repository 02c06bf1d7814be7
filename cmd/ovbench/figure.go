package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// figures lists all that ovbench measures. Each has a file of its own.
var figures = []figure{
	firstTurnSpare, firstTurn, firstTurnLarge, burst, soloRun, soloRunCold,
	mailToTurn, parkedToTurn, deadContainer, restartToServing, takeOver,
	idleCPU, gatewaySmall, gatewayLarge, agentToModel, gatewayMemory,
	queueGood, queueTwoBad, queueUngated,
	cliStatus, cliMailSend, mailRate,
	stepGap, stepGrowth,
	floodRead, floodMailToTurn,
	dense, denseRestart,
	growthSwarms, growthAgents, growthRuns, growthMail, growthFiles,
}

const (
	// rest comes before each sample, so that it does not pay for the tail of the last.
	rest = 50 * time.Millisecond
	// stallLimit bounds a figure's set-up, and each of its samples.
	stallLimit = 2 * time.Minute
)

// A figure is one row of the table.
type figure struct {
	name    string
	unit    string
	samples uint
	summary statistic // what the target is held against
	target  target
	sandbox string // of its fleet; "" for docker

	tail      float64    // the most that its 99th percentile may be, if that is bounded too
	overstory comparison // if Overstory does the same work

	// prepare is given a new, empty fleet. Whatever it starts in that fleet is
	// cleared away with it.
	prepare func(ctx context.Context, f *fleet) (probes, error)

	// rows takes the place of all but the name, for figures that share a fleet. With samples 0 each has its own number.
	rows func(ctx context.Context, r *rig, samples uint, progress io.Writer) ([]result, error)
}

// A probe takes one sample, in its figure's unit.
type probe func(context.Context) (float64, error)

type probes struct{ figure, floor probe }

// A result is a figure with its samples.
type result struct {
	figure
	values, floors, overstorys []float64
}

func figureNames() string {
	var names []string
	for _, f := range slices.Concat(figures, podFigures) {
		names = append(names, f.name)
	}
	return strings.Join(names, ", ")
}

// choose returns the figures with those names, or all if there are no names.
func choose(names []string) (chosen []figure, _ error) {
	all := slices.Concat(figures, podFigures)
	switch {
	case len(names) == 0 && clusterNode() == "":
		return figures, nil
	case len(names) == 0:
		return all, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(all, func(f figure) bool { return f.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no figure %q; use one of %s", name, figureNames())
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// measure samples the figure on a fleet of its own, so that no figure depends
// on which ran before it.
func (f figure) measure(ctx context.Context, r *rig) (_ result, err error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	stall := time.AfterFunc(stallLimit, func() { abort(fmt.Errorf("no sample within %v", stallLimit)) })
	defer stall.Stop()

	fleet, err := startFleet(ctx, r, cmp.Or(f.sandbox, "docker"), abort)
	if err != nil {
		return result{}, err
	}
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		err = errors.Join(err, fleet.close())
	}()
	p, err := f.prepare(ctx, fleet)
	if err != nil {
		return result{}, err
	}

	var theirs probe
	if r.overstory != "" && f.overstory.prepare != nil {
		o, openErr := r.openOverstory(ctx)
		if err = openErr; err == nil {
			defer func() { err = errors.Join(err, o.close()) }()
			theirs, err = f.overstory.prepare(ctx, o)
		}
		if err != nil {
			return result{}, fmt.Errorf("set up Overstory: %w", err)
		}
	}
	return f.sample(ctx, p, theirs, func() { stall.Reset(stallLimit) })
}

// sample calls alive before each sample. theirs is Overstory's probe, or nil.
func (f figure) sample(ctx context.Context, p probes, theirs probe, alive func()) (result, error) {
	res := result{figure: f}
	type side struct {
		take probe
		into *[]float64
	}
	pair := []side{{p.floor, &res.floors}, {p.figure, &res.values}}
	for round := range f.samples + 1 {
		sides := pair
		// Overstory's fewer samples are spread over the rounds.
		if theirs != nil && round*f.overstory.samples%f.samples < f.overstory.samples {
			sides = append(slices.Clip(pair), side{theirs, &res.overstorys})
		}
		for _, side := range sides {
			alive()
			if err := sleep(ctx, rest); err != nil {
				return result{}, err
			}
			sample, err := side.take(ctx)
			if err != nil {
				return result{}, err
			}
			if round > 0 { // the first only warms the caches
				*side.into = append(*side.into, sample)
			}
		}
		// They take turns to go first, so that load and leftovers hit both alike.
		slices.Reverse(pair)
	}
	return res, nil
}
