package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// The fleet's journal says whether a swarm is paused or draining. The swarm's
// own follows it with a notice, on a subject that retention leaves alone.
const restraintSubject = "restraint"

// onPause is the reason of a queued agent that a pause holds up.
const onPause = "it waits for the swarm to be unpaused"

func (s *Supervisor) paused() bool { return s.restraints.Paused.InForce() }

func (s *Supervisor) loadRestraints(ctx context.Context) error {
	seq, err := s.journal.Last(ctx, recordPrefix+restraintSubject)
	if seq == 0 {
		return err
	}
	stored, err := s.journal.Get(ctx, seq)
	e := entry{Notice: &notice{}}
	if err := cmp.Or(err, json.Unmarshal(stored.Data, &e)); err != nil {
		return err
	}
	return json.Unmarshal(e.Notice.Data, &s.restraints)
}

// Heed returns once the supervisor goes by what Options.Restraints now says.
func (s *Supervisor) Heed() {
	_ = s.change(s.followRestraints) // settle logs and retries what fails, and starts nothing meanwhile
}

// followRestraints announces each restraint that has been imposed or lifted.
func (s *Supervisor) followRestraints() error {
	want, actor := s.opts.Restraints()
	for s.restraints != want {
		next, event := s.restraints, "swarm.undrained"
		switch {
		case next.Paused != want.Paused:
			if next.Paused, event = want.Paused, "swarm.unpaused"; want.Paused.InForce() {
				event = "swarm.paused"
			}
		default:
			if next.Draining = want.Draining; want.Draining.InForce() {
				event = "swarm.draining"
			}
		}
		data, _ := json.Marshal(next) // a plain struct always can be
		if err := s.put(restraintSubject, entry{Event: event, Actor: actor, Notice: &notice{Data: data}}); err != nil {
			return err
		}
		s.restraints = next
	}
	return nil
}

// settleRestraints has queued agents say that they wait for a pause, and stops
// the clocks of runs for as long as it lasts.
func (s *Supervisor) settleRestraints() error {
	if err := s.followRestraints(); err != nil {
		return err
	}
	for _, a := range s.agents.awakeRows() {
		switch waits := s.paused() && a.Status == swarm.AgentQueued; {
		case waits && a.Reason == "":
			a.Reason = onPause
		case !waits && a.Reason == onPause:
			a.Reason = ""
		default:
			continue
		}
		if err := s.putAgent("", swarm.Fleet, a); err != nil {
			return err
		}
	}
	for _, r := range s.runs.awakeRows() {
		switch stopped := !r.StoppedAt.IsZero(); {
		case s.paused() && !stopped && r.timed():
			r.StoppedAt = now()
		case !s.paused() && stopped:
			r.Stopped, r.StoppedAt = r.Stopped+swarm.Duration(now().Sub(r.StoppedAt)), time.Time{}
		default:
			continue
		}
		if err := s.putRun("", swarm.Fleet, r); err != nil {
			return err
		}
	}
	return nil
}

// A stopwatch is the time that does not count towards a run's timeout.
type stopwatch struct {
	Stopped   swarm.Duration `json:"stopped,omitzero"`
	StoppedAt time.Time      `json:"stoppedAt,omitzero"` // since when more is being added to that
}

// timed reports whether the run is on its way to a timeout.
func (r run) timed() bool { return r.Timeout > 0 && !r.StartedAt.IsZero() && r.StoppedAt.IsZero() }

func (r run) deadline() time.Time { return r.StartedAt.Add(time.Duration(r.Timeout + r.Stopped)) }

// pauseNote is what runs wait for because of a pause, if there is one.
func (s *Supervisor) pauseNote() string {
	if !s.paused() {
		return ""
	}
	whose, flag := s.scopeOf(s.restraints.Paused)
	return fmt.Sprintf("the end of a pause of %s (%v): ov unpause %s", whose, s.restraints.Paused, flag)
}

// admit refuses new work while the swarm is draining.
func (s *Supervisor) admit() error {
	drain := s.restraints.Draining
	if !drain.InForce() {
		return nil
	}
	whose, flag := s.scopeOf(drain)
	return swarm.Errorf(swarm.Draining, "%s is being drained (%v), so it takes no new work", whose, drain).
		WithHint("try again once that is over; an admin ends it with: ov undrain %s", flag)
}

// admitFrom lets through only the agents of work in hand, which may need more agents and merges to finish.
func (s *Supervisor) admitFrom(by swarm.Caller) error {
	if by.AgentID != "" && !s.agents.rows[by.AgentID].Rights.Standing {
		return nil
	}
	return s.admit()
}

// admitMerge also lets anyone deliver the work of a live run.
func (s *Supervisor) admitMerge(by swarm.Caller, m swarm.Merge) error {
	if r, ok := s.runs.rows[s.authorOf(m.Branch).RunID]; ok && r.live() {
		return nil
	}
	return s.admitFrom(by)
}

// admitMail lets a person write only to the agents of work in hand. To any other, mail is new work.
func (s *Supervisor) admitMail(by swarm.Caller, to agent) error {
	if by.AgentID != "" || !s.restraints.Draining.InForce() || to.RunID != "" || s.occupied(to, s.waits()) {
		return nil
	}
	return s.admit()
}

// occupied is active, but for a standing agent that waits for nothing in particular.
func (s *Supervisor) occupied(a agent, w waits) bool {
	return s.active(a) && (!a.Rights.Standing || !s.waiting(a) || len(w.questions[a.ID])+len(w.children[a.ID]) > 0)
}

func (s *Supervisor) scopeOf(i swarm.Imposed) (whose, flag string) {
	if i.Fleet {
		return "the fleet", "--fleet"
	}
	return "the swarm " + s.opts.ID, "-s " + s.opts.ID
}

// Live counts the swarm's work.
func (s *Supervisor) Live() swarm.Work {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.work()
}

// AwaitDrain returns once no work is left, the drain is lifted, or it cannot wait any longer.
func (s *Supervisor) AwaitDrain(ctx context.Context, patience time.Duration) {
	_ = s.awaitFor(ctx, patience, func() bool { return !s.restraints.Draining.InForce() || s.work() == swarm.Work{} })
}

func (s *Supervisor) work() swarm.Work {
	live, w := swarm.Work{Runs: len(s.runs.live), Merges: len(s.merges.live)}, s.waits()
	for _, a := range s.agents.liveRows() {
		if s.occupied(a, w) {
			live.Agents++
		}
	}
	return live
}
