package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/watchdog"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A vigil is what the watchdog knows of a box. A restart of the fleet forgets
// it, which only gives the sandbox more time.
type vigil struct {
	watch   *watchdog.Watch // nil until it is first watched
	watched int             // the order that watch is of
	judge   string          // the agent that tier 1 has put on its present trouble

	calls               int // to the gateway, under way
	askedIn, falteredIn int // the last orders in which it made one, and in which one failed
}

// watch looks at an agent whose sandbox has something to do, and reports whether it acted.
func (s *Supervisor) watch(a agent) (acted bool, err error) {
	settings := s.config().Watchdog
	if !settings.Tier0 || a.Sandbox == nil {
		return false, nil
	}
	b := s.boxes[a.Sandbox.ID]
	if b.halted() || b.started.IsZero() || (b.ready && a.Order == nil) {
		return false, nil
	}
	if b.watch == nil || b.watched != a.Orders {
		b.watch, b.watched, b.judge = new(watchdog.Begin(time.Now())), a.Orders, ""
	}
	if s.passed(b.watch.NextSample(settings)) {
		s.sample(b)
	}

	trouble := b.watch.Trouble(settings)
	// Set-up and git may be silent, and have limits of their own.
	if trouble.Cause != swarm.CauseFrozen && (!a.inTurn() || a.Ending != nil) {
		return false, nil
	}
	remedy := settings.Remedy(trouble, a.usesModel() && !a.Nudged)
	if !trouble.Doubtful() {
		b.judge = ""
	} else if settings.Tier1 && a.Judges == "" {
		if remedy, trouble, err = s.triage(a, b, remedy, trouble); err != nil {
			return true, err
		}
	}
	before := s.seq
	err = s.treat(a, b, remedy, trouble)
	return s.seq != before, err
}

func (s *Supervisor) sample(b *box) {
	watch := b.watch
	s.spawn("vitals-"+b.ID, func(ctx context.Context) func() error {
		vitals := s.vitals(ctx, b)
		return func() error {
			// A slow model, a rate limit and a wait for the budget are all calls under way.
			if b.calls > 0 {
				watch.Heard(time.Now())
			}
			watch.Sampled(time.Now(), vitals)
			return nil
		}
	})
}

// vitals returns nil if the back end cannot tell.
func (s *Supervisor) vitals(ctx context.Context, b *box) *sandbox.Vitals {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	vitals, err := s.opts.Backend.Vitals(ctx, b.ID)
	if errors.Is(err, sandbox.ErrNoVitals) {
		return b.ownVitals()
	} else if err != nil {
		return nil
	}
	return &vitals
}

// witness shows a box's watch a sign of life, and has the agent looked at if that changes its state.
func (s *Supervisor) witness(b *box, show func(*watchdog.Watch)) {
	settings := s.config().Watchdog
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.watch == nil {
		return
	}
	before := b.watch.Trouble(settings).Cause
	if show(b.watch); b.watch.Trouble(settings).Cause != before {
		s.Wake()
	}
}

func (s *Supervisor) treat(a agent, b *box, remedy swarm.Remedy, t watchdog.Trouble) error {
	switch {
	case remedy == "":
		return s.setStatus(a, swarm.AgentWorking)
	case remedy == swarm.RemedyNoted && a.Status == swarm.AgentStalled:
		return nil
	case remedy == swarm.RemedyRestarted: // announced once the sandbox is gone, since it may have had its tries
		return s.retire(a, t)
	}
	if err := s.announce(a, t, remedy); err != nil {
		return err
	}
	switch remedy {
	case swarm.RemedyNoted:
		return s.setStatus(a, swarm.AgentStalled)
	case swarm.RemedyExtended:
		b.watch = nil
		return nil
	case swarm.RemedyNudged:
		if err := s.tell(a, fmt.Sprintf("nudge%d", a.Orders), swarm.Mail{Priority: swarm.PriorityUrgent, Subject: "Your turn was interrupted",
			Body: "The watchdog ended your turn, because " + t.Detail + ". Do not do the same again. Give a command that may hang a timeout, " +
				"and try another way. If you are waiting for another agent, end your turn: mail will wake you."}); err != nil {
			return err
		}
		a.Nudged = true
		return s.interrupt(a)
	}
	a.EndedBy = "tier1"
	return s.endAgent(a, swarm.AgentFailed, t.Detail, swarm.Fleet)
}

// interrupt ends the turn that an agent is in, if any, so that a new one brings its mail.
func (s *Supervisor) interrupt(a agent) error {
	if !a.inTurn() || a.Ending != nil {
		return nil
	}
	a.Redirected = true
	return s.retire(a, a.trouble())
}

// announce records an incident, and tells the monitor of it.
func (s *Supervisor) announce(a agent, t watchdog.Trouble, remedy swarm.Remedy) error {
	incident := swarm.Incident{Agent: a.Name, Cause: t.Cause, Remedy: remedy, Tier: t.Tier, Detail: t.Detail}
	if err := s.putNotice("watchdog."+string(remedy), source{a.RunID, a.Name}, incident); err != nil {
		return err
	}
	if a.ID == "" || a.Rights.Watches || a.Judges != "" {
		return nil
	}
	monitor, err := s.standing(swarm.RoleMonitor, s.config().Watchdog.Tier2)
	if err != nil {
		return nil //nolint:nilerr // a swarm need not have one
	}
	return s.tell(monitor, fmt.Sprintf("incident%d", s.seq), swarm.Mail{
		Subject: fmt.Sprintf("The watchdog has %s %s", remedy, a.Name), Body: t.Detail, Payload: payload(incident),
	})
}
