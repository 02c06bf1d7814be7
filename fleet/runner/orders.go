package runner

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/runtimes"
)

// lastWords is how long a runner that has been told to stop goes on trying to
// save and report.
const lastWords = time.Minute

// idleAfter is how long a runner waits for an order before it gives its spare memory back.
const idleAfter = 2 * time.Second

// takeOrders works for an agent until ctx ends.
func (r *runner) takeOrders(ctx context.Context) error {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWords, cancel) })()
	r.travelling.Store(r.job.Agent.Travel != nil)

	for {
		var order link.Order
		idle := time.AfterFunc(idleAfter, debug.FreeOSMemory)
		err := r.fleet.call(ctx, link.OrderPath, nil, &order)
		if idle.Stop(); ctx.Err() != nil {
			if r.travelling.Load() { // someone may have had a shell here
				r.checkpoint(lasting)
			}
			return nil
		} else if err != nil {
			return fmt.Errorf("ask for an order: %w", err)
		}

		report := link.Report{Number: order.Number}
		switch order.Kind {
		case link.Turn:
			r.withCheckpoints(lasting, func() {
				r.withFeed(lasting, func(emit emitter) { r.takeTurn(ctx, order, emit, &report) })
			})
			fallthrough
		case link.Save:
			r.saveFor(lasting, &report)
		case link.Finish:
			if err := r.finish(lasting); err != nil {
				report.Failure = "its work could not be delivered: " + err.Error()
			}
		default:
			report.Failure = fmt.Sprintf("its runner is too old for the order %q", order.Kind)
		}
		r.inquiry.Wait() // the sandbox may not outlast the report
		if err := r.fleet.call(lasting, link.ReportPath, report, nil); err != nil {
			return fmt.Errorf("report: %w", err)
		}
	}
}

func (r *runner) takeTurn(ctx context.Context, order link.Order, emit emitter, report *link.Report) {
	a := r.job.Agent
	if a.Refusal != "" {
		report.Failure = a.Refusal
		return
	}
	if order.Handoff != "" {
		order.Handoff += r.tree.progress(ctx)
	}
	result := r.runTurn(ctx, runtimes.Turn{
		Number: order.Turn, Prompt: a.Prompt, Mail: order.Mail, Moved: a.Travel != nil && a.Travel.Moved,
		Instructions: a.Instructions + r.skillIndex(), Session: order.Session, Handoff: order.Handoff, Choice: a.Choice, Options: a.Options,
		Work: r.paths.Work, Home: r.paths.Home, Plugins: r.pluginLinks(), Env: r.env,
		Gateway: r.url + link.GatewayPrefix, Key: cmp.Or(a.Key, r.job.Token),
		MaxLine: r.job.MaxLine, MaxAnswer: a.MaxAnswer,
	}, emit)
	if a.Travel != nil {
		a.Travel.Moved = false // it has been told
	}
	report.Answer, report.Session, report.Failure, report.Killed = result.Answer, result.Session, result.Failure, result.Killed
	if ctx.Err() != nil {
		// Whatever the CLI made of the signal, its turn is not whole.
		report.Failure, report.Killed = "its sandbox was told to stop in the middle of a turn", true
	}
}

func (r *runner) finish(ctx context.Context) error {
	a := r.job.Agent
	if !a.Pushes {
		return nil
	}
	r.saving.Lock()
	defer r.saving.Unlock()
	return r.tree.deliver(ctx, a.Branch, fmt.Sprintf("Work of %s on %s", a.Name, a.Task))
}
