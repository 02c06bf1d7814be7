package supervisor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/expertise"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/rules"
	"github.com/overstory-swarm/overstory/fleet/internal/watchdog"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Bounds on what a sandbox says of itself, since records are small.
const (
	maxLabel      = 255
	maxFailure    = 4 << 10
	maxGateOutput = 64 << 10
)

// A Guest is a sandbox that has called in over the link.
type Guest struct {
	// Runner is whether it showed the sandbox's secret, and not the token that
	// the runner hands on. Only a runner has a job and takes orders.
	Runner bool
	// Caller is the agent that it may act as. Gates act as nobody.
	Caller swarm.Caller

	s          *Supervisor
	box        *box
	agent      agent  // as it was when it called
	target     string // of its branch
	credential string
}

// ErrStranger is the answer to a credential that is no live sandbox's.
var ErrStranger = swarm.Errorf(swarm.Unauthorized, "the token is not that of a live sandbox").
	WithHint("inside an agent, use OVERSTORY_TOKEN as it was given")

// Guest returns the live sandbox whose secret or token that is.
func (s *Supervisor) Guest(credential string) (g Guest, err error) {
	hash := link.Hash(credential)
	err = s.read(func() error {
		b := s.byHash[hash]
		if b == nil {
			return ErrStranger
		}
		a := s.agents.rows[b.agentID]
		g = Guest{
			Runner: hash == b.SecretHash, Caller: s.callerOf(a),
			s: s, box: b, agent: a, target: s.targetOf(a), credential: credential,
		}
		return nil
	})
	return g, err
}

// Order waits until there is something for an agent's runner to do.
func (g Guest) Order(ctx context.Context) (link.Order, error) {
	s := g.s
	if err := s.change(func() error { g.box.ready = true; return nil }); err != nil {
		return link.Order{}, err
	}
	var a agent
	var carried []mail
	if err := s.await(ctx, func() bool {
		a = s.agents.rows[g.agent.ID]
		if a.Order != nil {
			for _, id := range a.Order.Mail {
				carried = append(carried, s.mail.rows[id])
			}
		}
		return a.Order != nil || !g.holds(a)
	}); err != nil {
		return link.Order{}, err
	}
	if !g.holds(a) {
		return link.Order{}, ErrStranger
	}
	all, err := s.view(ctx).ofAll(carried)
	next := link.Order{Number: a.Orders, Kind: a.Order.Kind, Turn: a.Turns, Session: a.Session, Mail: all}
	if err == nil && a.inTurn() && a.Handoff != "" {
		next.Handoff, err = s.handoff(ctx, a)
	}
	return next, err
}

// holds reports whether the guest is still the agent's sandbox.
func (g Guest) holds(a agent) bool { return a.Sandbox != nil && a.Sandbox.ID == g.box.ID }

// Emit adds a sandbox's output to the feed.
func (g Guest) Emit(ctx context.Context, output []link.Output) error {
	output, err := g.stem(ctx, output[:min(len(output), link.MaxBatch)])
	if err != nil || len(output) == 0 {
		return err
	}
	if run := g.box.gates; run != nil && run.listen != nil {
		return g.s.read(func() error {
			for _, out := range output {
				run.listen(out)
			}
			return nil
		})
	}
	g.s.witness(g.box, func(w *watchdog.Watch) {
		for _, out := range output {
			w.Saw(time.Now(), out.Kind, clip(g.s.mask(out.Text), maxFailure))
		}
	})
	g.noteDeed(output)
	return g.s.emit(ctx, g.source(), output...)
}

// ReportGates takes the results of a sandbox for gates, up to the first that failed.
func (g Guest) ReportGates(results []swarm.GateResult) error {
	run := g.box.gates
	if run == nil || len(results) > len(run.job.Gates) {
		return swarm.Errorf(swarm.Invalid, "those are not this sandbox's gates")
	}
	if failed := slices.IndexFunc(results, func(r swarm.GateResult) bool { return !r.Passed }); failed >= 0 {
		results = results[:failed+1]
	}
	for i := range results {
		results[i].Name = run.job.Gates[i].Name
		if results[i].Output = clip(g.s.mask(results[i].Output), maxGateOutput); results[i].Passed {
			results[i].Output = ""
		}
	}
	return g.s.read(func() error { run.results = results; return nil })
}

// ServeGit lets the guest fetch, and push what is its own.
func (g Guest) ServeGit(w http.ResponseWriter, r *http.Request) error {
	defer g.stemGit(r.Context())()
	access := repo.Access{Refusal: "gates cannot push", MaxPush: g.s.opts.Limits.Push}
	if a := g.agent; a.ID != "" {
		access.Writable, access.Refusal = []string{a.saveRef()}, fmt.Sprintf("a %s cannot push", a.Role)
		if a.Rights.Pushes {
			access.Writable, access.Scope = append(access.Writable, a.branchRef()), a.scope(g.target, g.s.config().Expertise.Enabled && !a.onErrand())
			access.Refusal = fmt.Sprintf("%s may push only to %s", a.Name, a.Branch)
		}
	}
	return g.s.serveGit(w, r, access)
}

func (a agent) scope(target string, records bool) *repo.Scope {
	if len(a.Files) == 0 {
		return nil
	}
	scope := &repo.Scope{Ref: a.branchRef(), Start: a.BaseCommit, Targets: []string{a.Base, target}, Allows: rules.Scope(a.Files).Allows}
	if records {
		scope.Appends = func(file string) bool { return expertise.DomainOf(file) != "" }
	}
	return scope
}

// ServeGit lets the operator fetch the agents' branches and saves.
func (s *Supervisor) ServeGit(w http.ResponseWriter, r *http.Request) error {
	return s.serveGit(w, r, repo.Access{Saves: true, Refusal: "the fleet's copy is read-only; push to the remote"})
}

func (s *Supervisor) serveGit(w http.ResponseWriter, r *http.Request, access repo.Access) error {
	return s.Hold(r.Context(), func(ctx context.Context) error {
		s.opts.Repo.Serve(w, r.WithContext(ctx), access)
		return nil
	})
}
