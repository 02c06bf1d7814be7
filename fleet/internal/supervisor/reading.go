package supervisor

import (
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/internal/metrics"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Reading returns what the metrics say of the swarm, whose webhooks those are. It walks no history.
func (s *Supervisor) Reading(webhooks []swarm.Webhook) (metrics.Swarm, error) {
	r := metrics.Swarm{
		ID: s.opts.ID, Outcomes: map[string]int{}, Spent: map[string]swarm.Usage{},
		Runs: map[swarm.RunStatus]int{}, Agents: map[swarm.AgentStatus]int{}, Merges: map[swarm.MergeStatus]int{},
	}
	err := s.read(func() error {
		for event := range outcomes {
			r.Outcomes[event] = s.tally[event]
		}
		for run := range s.runs.eachLive() {
			r.Runs[run.Status]++
		}
		for a := range s.agents.eachLive() {
			if r.Agents[a.Status]++; a.Status == swarm.AgentQueued {
				r.AgentsWaitSince = earlier(r.AgentsWaitSince, a.UpdatedAt)
			}
		}
		for m := range s.merges.eachLive() {
			if r.Merges[m.Status]++; m.Status != swarm.MergeHeld {
				r.MergesWaitSince = earlier(r.MergesWaitSince, m.CreatedAt)
			}
		}
		for day := range s.daily {
			for _, sh := range s.sharesOn(day) {
				r.Spent[sh.provider] = r.Spent[sh.provider].Plus(sh.spent)
			}
		}
		for _, hook := range webhooks {
			r.Webhooks = append(r.Webhooks, metrics.Webhook{Webhook: hook, Backlog: len(s.trails[source{}].after(hook.After))})
		}
		r.Restraints, r.Needs = s.restraints, s.needs()
		r.Today = metrics.Day{Spent: s.spentBy(budget.Day(time.Now())), Budget: s.config().Budget.Daily}
		return nil
	})
	return r, err
}

// earlier takes the zero time for none.
func earlier(first, t time.Time) time.Time {
	if first.IsZero() || t.Before(first) {
		return t
	}
	return first
}
