package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxNeeds bounds the needs of each kind, so that a night of failures hides nothing else.
const maxNeeds = 25

var urgency = []swarm.NeedKind{swarm.NeedQuestion, swarm.NeedStep, swarm.NeedMerge, swarm.NeedProblem, swarm.NeedBudget, swarm.NeedRun, swarm.NeedSchedule, swarm.NeedTask, swarm.NeedRouting, swarm.NeedRule}

// Overview returns what needs a person in the swarms that a caller sees, and what those are doing.
func (m *Manager) Overview(ctx context.Context, by swarm.Caller, q swarm.OverviewQuery) (swarm.Overview, error) {
	o := swarm.Overview{Needs: []swarm.Need{}, Swarms: []swarm.Glance{}}
	var needs []swarm.Need
	for _, record := range m.registry.all() {
		if by.Sees(record.ID) && (q.Swarm == "" || key(q.Swarm) == key(record.ID)) {
			if glance, own, there := m.glance(record.ID); there {
				o.Swarms, needs = append(o.Swarms, glance), append(needs, own...)
			}
		}
	}
	if q.Swarm != "" && len(o.Swarms) == 0 {
		return o, errNoSwarm(q.Swarm)
	}
	if slices.Contains(by.Swarms, "*") { // the others may not know what the whole fleet spends
		needs = append(needs, m.fleetNeeds()...)
	}

	slices.SortStableFunc(needs, func(a, b swarm.Need) int {
		longestWaitFirst := a.Since.Compare(b.Since)
		if a.Dismissible {
			longestWaitFirst *= -1 // nothing waits, so the news comes first
		}
		return cmp.Or(slices.Index(urgency, a.Kind)-slices.Index(urgency, b.Kind), longestWaitFirst)
	})
	shown := map[swarm.NeedKind]int{}
	for _, n := range needs {
		if shown[n.Kind]++; shown[n.Kind] > maxNeeds {
			o.MoreNeeds++
			continue
		}
		if s, err := m.supervisor(n.SwarmID); err == nil {
			n = s.Detail(ctx, n)
		}
		o.Needs = append(o.Needs, n)
	}
	return o, nil
}

// glance reports false for a swarm that is being added or deleted.
func (m *Manager) glance(id string) (g swarm.Glance, needs []swarm.Need, there bool) {
	info, err := m.Swarm(id)
	if err != nil {
		return g, nil, false
	}
	g = swarm.Glance{ID: info.ID, Agents: []swarm.Worker{}, Queue: []swarm.Merge{}}
	if s, err := m.supervisor(id); err == nil {
		if g, needs, err = s.Glance(); err != nil {
			return g, nil, false
		}
	}
	if g.Restraints, g.Problem = info.Restraints, info.Problem; g.Problem != "" {
		needs = append(needs, swarm.Need{ID: "problem", SwarmID: info.ID, Kind: swarm.NeedProblem, Title: "The swarm cannot work", Detail: g.Problem})
	}
	return g, needs, true
}

func (m *Manager) fleetNeeds() (needs []swarm.Need) {
	today := budget.Day(time.Now())
	if warning, near := m.bank.Near(m.bank.Fleet(today)); near {
		needs = append(needs, swarm.Need{
			ID: "budget-" + today, Kind: swarm.NeedBudget, Title: warning.Message,
			Detail: "At its end, agents that call a model fail until 00:00 UTC. It is set under budget in fleet.yaml.",
		})
	}
	return needs
}
