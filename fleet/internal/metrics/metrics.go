package metrics

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Readings are those of one scrape.
type Readings struct {
	Swarms []Swarm
	Fleet  *Fleet // nil for a caller who does not see every swarm
}

// Describe implements prometheus.Collector. Which metrics there are depends on the readings.
func (Readings) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (r Readings) Collect(out chan<- prometheus.Metric) {
	w := writer{out: out, descs: map[string]*prometheus.Desc{}}
	if r.Fleet != nil {
		r.Fleet.write(w)
	}
	for _, s := range r.Swarms {
		s.write(w.with("swarm", s.ID))
	}
}

func (f Fleet) write(w writer) {
	w.with("version", f.Version).with("sandbox", f.Sandbox).gauge("build_info", "The version of ov, and where agents run.", 1)
	w.gauge("fleet_agent_slots", "How many agents may work at once.", float64(f.MaxAgents))
	f.Today.write(w, "fleet_")
	if f.Disk != nil {
		w.gauge("disk_free_bytes", "Free on the disk of the data folder.", float64(f.Disk.Free))
		w.gauge("disk_size_bytes", "The size of that disk.", float64(f.Disk.Size))
		w.gauge("disk_needed_bytes", "With less free than this, new work is refused.", float64(f.Disk.Needed))
	}
	for provider, c := range f.Cooldowns {
		w := w.with("provider", provider)
		w.gauge("provider_cooldown_left_seconds", "Until requests go to a rate-limited provider again.", c.Left.Seconds())
		w.counter("provider_cooldown_seconds_total", "Time in which requests to a provider were held.", c.Total.Seconds())
	}
}

func (d Day) write(w writer, whose string) {
	w.gauge(whose+"spent_today_dollars", "Spent on models since 00:00 UTC.", d.Spent.PricedUSD)
	if used, bounded := budget.Used(d.Budget, d.Spent); bounded {
		w.gauge(whose+"daily_budget_used_ratio", "The share of the daily budget that is spent, in dollars or tokens, whichever is nearer its end.", used)
	}
}

func (s Swarm) write(w writer) {
	w.gauge("swarm_up", "1 if the swarm is open, and its remote and configuration could be read at the last try.", one(!s.Broken && !s.Problem))
	if s.Broken {
		return
	}
	w.gauge("swarm_paused", "1 while no turn or merge starts.", one(s.Paused.InForce()))
	w.gauge("swarm_draining", "1 while new work is refused.", one(s.Draining.InForce()))
	s.writeWork(w)
	s.writeNeeds(w)
	s.writeSpending(w)
	for _, hook := range s.Webhooks {
		w := w.with("webhook", hook.Name)
		w.gauge("webhook_up", "1 unless the webhook is failing or disabled.", one(hook.Status == swarm.WebhookActive))
		w.gauge("webhook_backlog_events", "Events, of any type, that the webhook has yet to get to.", float64(hook.Backlog))
		w.counter("webhook_given_up_total", "Deliveries that ended as failed or missed.", float64(hook.GivenUp))
	}
}

func (s Swarm) writeWork(w writer) {
	for event, n := range s.Outcomes {
		if noun, outcome, _ := strings.Cut(event, "."); noun == "watchdog" {
			w.with("remedy", outcome).counter("watchdog_incidents_total", "The watchdog's findings, by what it did.", float64(n))
		} else {
			w.with("outcome", outcome).counter(noun+"_outcomes_total", "How often a "+noun+" came to each outcome.", float64(n))
		}
	}
	writeLive(w, "runs", s.Runs, swarm.RunQueued, swarm.RunRunning)
	writeLive(w, "agents", s.Agents, swarm.AgentQueued, swarm.AgentBooting, swarm.AgentWorking, swarm.AgentIdle, swarm.AgentStalled)
	writeLive(w, "merges", s.Merges, swarm.MergeQueued, swarm.MergeMerging, swarm.MergeHeld)
	w.gauge("agent_oldest_wait_seconds", "The longest that a queued agent has waited.", age(s.AgentsWaitSince))
	w.gauge("merge_oldest_wait_seconds", "The age of the oldest merge that is queued or merging.", age(s.MergesWaitSince))
}

func writeLive[Status ~string](w writer, nouns string, counts map[Status]int, statuses ...Status) {
	for _, status := range statuses {
		w.with("status", string(status)).gauge(nouns, "The "+nouns+" that have not ended.", float64(counts[status]))
	}
}

func (s Swarm) writeNeeds(w writer) {
	for _, kind := range []swarm.NeedKind{swarm.NeedQuestion, swarm.NeedStep, swarm.NeedMerge, swarm.NeedRun, swarm.NeedBudget, swarm.NeedSchedule, swarm.NeedTask, swarm.NeedRouting, swarm.NeedRule} {
		var count, oldest float64
		for _, n := range s.Needs {
			if n.Kind == kind {
				count, oldest = count+1, max(oldest, age(n.Since))
			}
		}
		w := w.with("kind", string(kind))
		w.gauge("needs", "What is listed under Needs you.", count)
		w.gauge("need_oldest_age_seconds", "The age of the oldest of those.", oldest)
	}
}

func (s Swarm) writeSpending(w writer) {
	s.Today.write(w, "")
	for provider, spent := range s.Spent {
		if provider == "" { // the turns of unmetered CLIs, of which nothing is counted
			continue
		}
		w := w.with("provider", provider)
		w.counter("spent_dollars_total", "Spent on models whose price is known.", spent.PricedUSD)
		w.counter("model_requests_total", "Requests that were charged.", float64(spent.Requests))
		w.counter("model_tokens_total", "Tokens of all kinds, at any price.", float64(spent.Tokens.Total()))
		w.counter("model_unpriced_tokens_total", "Tokens whose price the fleet does not know.", float64(spent.UnpricedTokens))
	}
}

func one(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// age is 0 for the zero time.
func age(since time.Time) float64 {
	if since.IsZero() {
		return 0
	}
	return max(0, time.Since(since).Seconds())
}
