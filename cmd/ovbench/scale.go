package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

type scaleOptions struct {
	rigOptions
	size
	samples uint
	only    string
}

func scaleCommand(flags *pflag.FlagSet) func(context.Context) error {
	var opts scaleOptions
	opts.declare(flags)
	flags.UintVar(&opts.swarms, "swarms", 100, "how many swarms the fleet has")
	flags.UintVar(&opts.runs, "runs", 100_000, "how many past runs they have in all")
	flags.UintVar(&opts.samples, "samples", 50, "the samples to take of each figure; with 0 and --keep it only seeds")
	flags.StringVar(&opts.only, "only", "", "measure only the figures whose names have this in them")
	return func(ctx context.Context) error {
		if opts.swarms == 0 || opts.runs < opts.swarms {
			return errors.New("give at least one swarm, and as many runs")
		}
		results, err := runScale(ctx, opts, os.Stderr)
		return errors.Join(err, writeTable(os.Stdout, results))
	}
}

// runScale measures pages and lists, all on one fleet with a long past. With an error it returns those that it has.
func runScale(ctx context.Context, opts scaleOptions, progress io.Writer) (results []result, err error) {
	r, err := openRig(ctx, opts.rigOptions, http.HandlerFunc(serveModel), progress)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	f, err := startFleet(ctx, r, "process", abort)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		err = errors.Join(err, f.close())
	}()
	swarms := opts.shares("project")
	if err := f.seed(ctx, swarms, progress); err != nil {
		return nil, err
	}
	if opts.keep {
		fmt.Fprintf(progress, "afterwards, serve it with: %s serve --sandbox process --data %s\n", f.ov, f.data)
	}
	if opts.samples == 0 {
		return nil, nil
	}
	v, err := f.visit(ctx, swarms[0], int(opts.samples))
	if err != nil {
		return nil, err
	}

	for _, fig := range slices.Concat(v.answerFigures(), v.liveFigures()) {
		if !strings.Contains(fig.name, opts.only) {
			continue
		}
		fmt.Fprintf(progress, "measuring %s\n", fig.name)
		fig.samples = opts.samples
		res, err := fig.sampleCold(ctx)
		if err != nil {
			return results, fmt.Errorf("%s: %w", fig.name, err)
		}
		results = append(results, res)
	}
	resident, err := memoryOf(residentSize, f.server.Load().Pid)(ctx)
	fmt.Fprintf(progress, "the fleet holds %.0f MB of memory\n", resident)
	return results, err
}

// A scaleFigure is one that shares its fleet.
type scaleFigure struct {
	figure
	probes
}

func newScaleFigure(name string, limit float64, p probes) scaleFigure {
	met := func(value, _ float64) bool { return value <= limit }
	return scaleFigure{figure{name: name, unit: "ms", summary: p95, target: target{fmt.Sprintf("at most %v ms", limit), met}}, p}
}

// sampleCold warms no cache first, since a visitor to an old run does not.
func (f scaleFigure) sampleCold(ctx context.Context) (result, error) {
	res := result{figure: f.figure}
	for range f.samples {
		ctx, cancel := context.WithTimeout(ctx, stallLimit)
		floor, floorErr := f.floor(ctx)
		value, err := f.probes.figure(ctx)
		cancel()
		if err := cmp.Or(floorErr, err); err != nil {
			return result{}, err
		}
		res.values, res.floors = append(res.values, value), append(res.floors, floor)
	}
	return res, nil
}
