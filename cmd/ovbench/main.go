// Command ovbench measures a real fleet from outside, and prints each figure
// beside its floor: the least that the same work could cost on this machine, in
// the same run. A missed target is shown, and is no error.
//
// ovbench faults is a drill: it hurts a fleet at work, and checks its guarantees.
// ovbench soak is a long drill, which also checks that the fleet leaks nothing.
// ovbench scale times the pages and lists of a fleet with a long past.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"
)

var commands = map[string]func(*pflag.FlagSet) func(context.Context) error{"faults": faultsCommand, "scale": scaleCommand, "soak": soakCommand}

func main() {
	command, args := figuresCommand, os.Args[1:]
	if len(args) > 0 && commands[args[0]] != nil {
		command, args = commands[args[0]], args[1:]
	}
	flags := pflag.NewFlagSet("ovbench [faults|scale|soak]", pflag.ExitOnError)
	do := command(flags)
	if _ = flags.Parse(args); flags.NArg() > 0 { // it exits on an error
		fmt.Fprintf(os.Stderr, "ovbench: unexpected argument %q; the commands are faults, scale and soak, and --only chooses figures or faults\n", flags.Arg(0))
		os.Exit(2)
	}

	// Signals stay caught, so that a second Ctrl-C does not cut the clean-up short.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := do(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "ovbench:", err)
		os.Exit(1)
	}
}

type options struct {
	rigOptions
	only    []string
	samples uint
	queue   queueSize
	chain   int
	burst   int
	large   int
	shrink  uint

	overstory string
}

func figuresCommand(flags *pflag.FlagSet) func(context.Context) error {
	opts := options{queue: fullQueue, chain: fullChain, burst: fullBurst, large: fullLarge}
	opts.declare(flags)
	flags.StringSliceVar(&opts.only, "only", nil, "measure only these figures: "+figureNames())
	flags.UintVar(&opts.samples, "samples", 0, "the samples to take of each figure and floor; by default each figure's own number")
	flags.StringVar(&opts.overstory, "overstory", "", "the program of an installed Overstory, to measure in the same run; without it, its figures are quoted")
	flags.UintVar(&opts.shrink, "shrink", 1, "divide the sizes of the dense and the growth figures by this")
	return func(ctx context.Context) error {
		results, err := run(ctx, opts, os.Stderr)
		return errors.Join(err, writeTable(os.Stdout, results))
	}
}

// run measures the chosen figures. With an error it returns those that it has.
func run(ctx context.Context, opts options, progress io.Writer) (results []result, err error) {
	chosen, err := choose(opts.only)
	if err != nil {
		return nil, err
	}
	if opts.overstory != "" {
		if opts.overstory, err = findOverstory(opts.overstory); err != nil {
			return nil, err
		}
	}
	r, err := openRig(ctx, opts.rigOptions, http.HandlerFunc(serveModel), progress)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	r.queue, r.chain, r.burst, r.large = opts.queue, opts.chain, opts.burst, opts.large
	r.overstory = opts.overstory
	r.crowd, r.shrink = fullCrowd.shrunk(opts.shrink), opts.shrink

	for _, f := range chosen {
		if opts.samples > 0 {
			f.samples = opts.samples
		}
		fmt.Fprintf(progress, "measuring %s\n", f.name)
		if f.rows != nil {
			rows, err := f.rows(ctx, r, opts.samples, progress)
			if results = append(results, rows...); err != nil {
				return results, fmt.Errorf("%s: %w", f.name, err)
			}
			continue
		}
		res, err := f.measure(ctx, r)
		if err != nil {
			return results, fmt.Errorf("%s: %w", f.name, err)
		}
		results = append(results, res)
	}
	return results, nil
}
