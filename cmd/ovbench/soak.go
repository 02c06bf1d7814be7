package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// soakSamples is how many a soak takes in its least time.
const soakSamples = 90

// A soak is a drill that lasts, and watches what the fleet holds on to.
type soak struct {
	duration time.Duration
	runs     uint

	began   time.Time
	samples []sample
}

func soakCommand(flags *pflag.FlagSet) func(context.Context) error {
	s := new(soak)
	opts := drillOptions{soak: s, teams: 1, runtime: "drill"}
	opts.declare(flags)
	flags.DurationVar(&s.duration, "duration", 30*time.Minute, "the least time for which the fleet works")
	flags.UintVar(&s.runs, "runs", 2000, "the least number of runs")
	flags.UintVar(&opts.solos, "solos", 8, "how many solo runs may be under way at once, beside the drill's own work")
	flags.Uint64Var(&opts.seed, "seed", 1, "decides the order of the faults, and the pauses between them")
	flags.DurationVar(&opts.pause, "pause", 10*time.Second, "the longest pause between two faults, unless the agents are slow")
	for _, f := range faults {
		if !strings.HasPrefix(f.name, "kill-fleet") { // a new process would hide every leak
			opts.only = append(opts.only, f.name)
		}
	}
	return func(ctx context.Context) error {
		if s.duration < time.Minute {
			return errors.New("nothing can level off in less than a minute; give a longer --duration")
		}
		found, err := runDrill(ctx, opts, os.Stderr)
		if err != nil {
			return err
		}
		violations := slices.Concat(found.violations(), leaks(s.samples))
		if err := errors.Join(writeReport(os.Stdout, opts, found, violations), writeLevels(os.Stdout, s.samples)); err != nil || len(violations) == 0 {
			return err
		}
		return fmt.Errorf("the soak found %d violations; --keep leaves the fleet's data and log to look into", len(violations))
	}
}

// over reports whether the fleet has worked for long enough.
func (s *soak) over(d *drill) bool {
	return time.Since(s.began) >= s.duration && d.jobsSoFar() >= int(s.runs)
}

// paced skips a chore while the soak is ahead of its time, so that its past is as long on every machine.
func (s *soak) paced(d *drill, do chore) chore {
	return func(ctx context.Context, dice *rand.Rand) error {
		if due := float64(s.runs) * time.Since(s.began).Seconds() / s.duration.Seconds(); float64(d.jobsSoFar()) > due {
			return sleep(ctx, upTo(dice, time.Second))
		}
		return do(ctx, dice)
	}
}

func (d *drill) jobsSoFar() (n int) {
	d.receive(func(r *receipts) { n = len(r.jobs) })
	return n
}

// watch takes samples until ctx ends.
func (s *soak) watch(ctx context.Context, d *drill, progress io.Writer) error {
	for sleep(ctx, s.duration/soakSamples) == nil {
		taken, err := d.sample(ctx)
		if ctx.Err() != nil {
			break
		} else if err != nil {
			return fmt.Errorf("take a sample: %w", err)
		}
		if s.samples = append(s.samples, taken); len(s.samples)%10 == 0 {
			fmt.Fprintf(progress, "%s %v\n", time.Now().Format(time.TimeOnly), taken)
		}
	}
	return nil
}
