package supervisor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// failureShown is how long a failed run is listed: a weekend.
	failureShown = 72 * time.Hour
	// dismissedFor is how long a need that stays the same is kept off the list.
	dismissedFor = 30 * 24 * time.Hour
	// maxDetail keeps a list of needs short. The record has the rest.
	maxDetail = 2000
)

// needFinders are called with the state held, for every overview. So they do no I/O, and walk no history.
var needFinders = []func(*Supervisor) []swarm.Need{
	(*Supervisor).questionNeeds,
	(*Supervisor).stepNeeds,
	(*Supervisor).mergeNeeds,
	(*Supervisor).failureNeeds,
	(*Supervisor).budgetNeeds,
	(*Supervisor).routingNeeds,
	(*Supervisor).ruleNeeds,
	(*Supervisor).scheduleNeeds,
	(*Supervisor).claimNeeds,
	(*Supervisor).changeNeeds,
	(*Supervisor).pickerNeeds,
}

// A dismissal is the record that takes a need off the list.
type dismissal struct {
	swarm.Need
	At time.Time `json:"at"`
}

func (l *ledger) isDismissed(id string) bool {
	at, dismissed := l.dismissed[id]
	return dismissed && time.Since(at) <= dismissedFor
}

func (s *Supervisor) needs() (needs []swarm.Need) {
	for _, find := range needFinders {
		for _, n := range find(s) {
			if !s.isDismissed(n.ID) {
				n.SwarmID, n.Detail = s.opts.ID, clip(n.Detail, maxDetail)
				needs = append(needs, n)
			}
		}
	}
	return needs
}

// Dismiss takes a need for which nothing waits off the list. It is safe to repeat.
func (s *Supervisor) Dismiss(_ context.Context, by swarm.Caller, id string) error {
	return s.change(func() error {
		needs := s.needs()
		i := slices.IndexFunc(needs, func(n swarm.Need) bool { return n.ID == id })
		switch _, dismissed := s.dismissed[id]; {
		case i < 0 && dismissed:
			return nil
		case i < 0:
			return swarm.Errorf(swarm.NotFound, "the swarm %s has no need %.80q", s.opts.ID, id).WithHint("it may have been seen to already")
		case !needs[i].Dismissible:
			return swarm.Errorf(swarm.Conflict, "work waits for that %s", needs[i].Kind).WithHint("answer it, or cancel the work")
		}
		err := by.CheckUnlimited("dismiss that")
		if r, ok := s.runs.rows[needs[i].RunID]; ok {
			err = r.permit(by)
		}
		if err != nil {
			return err
		}
		// An id may hold a model's name, so it is no part of a subject.
		name := sha256.Sum256([]byte(id))
		return s.put(fmt.Sprintf("dismissal.%x", name[:12]), entry{Event: "need.dismissed", Actor: by.Name, Dismissal: &dismissal{needs[i], now()}})
	})
}

// questionNeeds lack their bodies, which are not in memory.
func (s *Supervisor) questionNeeds() (needs []swarm.Need) {
	for q := range s.mail.eachLive() {
		if q.Mailbox == swarm.Operator {
			needs = append(needs, swarm.Need{ID: q.ID, Kind: swarm.NeedQuestion, Title: q.Subject, RunID: q.RunID, Agent: q.From, Since: q.CreatedAt})
		}
	}
	return needs
}

func (s *Supervisor) mergeNeeds() (needs []swarm.Need) {
	for m := range s.merges.eachLive() {
		if m.Status == swarm.MergeHeld && m.Cancelled == "" {
			title := m.Branch + " into " + m.Into
			if m.Title != "" {
				title = m.Title
			}
			needs = append(needs, swarm.Need{ID: m.ID, Kind: swarm.NeedMerge, Title: title, Detail: m.Reason, RunID: m.RunID, Agent: m.Agent, Commit: m.subject(), Since: m.CreatedAt})
		}
	}
	return needs
}

// A failure is when a run failed.
type failure struct {
	at time.Time
	id string
}

func (l *ledger) indexFailure(r run) {
	f := failure{r.EndedAt, r.ID}
	i, known := slices.BinarySearchFunc(l.failures, f, func(a, b failure) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.id, b.id)) })
	if !known {
		l.failures = slices.Insert(l.failures, i, f)
	}
}

// failureNeeds are the runs that failed of late, and that nobody has resumed.
func (s *Supervisor) failureNeeds() (needs []swarm.Need) {
	for _, f := range slices.Backward(s.failures) {
		if time.Since(f.at) > failureShown {
			break
		}
		if s.sequels[f.id] == "" {
			r := s.runs.rows[f.id]
			reason, _, _ := strings.Cut(r.Reason, resumeHint)
			needs = append(needs, swarm.Need{ID: r.ID, Kind: swarm.NeedRun, Title: r.Title, Detail: reason, RunID: r.ID, Agent: r.Agent, Dismissible: true, Since: r.EndedAt})
		}
	}
	return needs
}

// budgetNeeds are the budgets of the day, and of live work, that are near their end.
func (s *Supervisor) budgetNeeds() (needs []swarm.Need) {
	look := func(scope budget.Scope, owner string, b swarm.Budget, before swarm.Usage, n swarm.Need) {
		if warning, near := s.opts.Bank.Near(budget.Limit{Scope: scope, Budget: b, Account: s.account(owner, before)}); near {
			n.ID, n.Kind, n.Title, n.Dismissible = "budget-"+owner, swarm.NeedBudget, warning.Message, true
			needs = append(needs, n)
		}
	}
	look(budget.OfSwarm, budget.Day(time.Now()), s.config().Budget.Daily, swarm.Usage{},
		swarm.Need{Detail: "At its end, agents that call a model fail until 00:00 UTC. It is set under budget in the swarm's config."})
	for r := range s.runs.eachLive() {
		look(budget.OfRun, r.ID, r.Budget, r.Before, swarm.Need{Detail: r.Title, RunID: r.ID, Agent: r.Agent})
	}
	for a := range s.agents.eachLive() {
		if !a.Status.Ended() {
			look(budget.OfAgent, a.ID, a.Budget, a.Before, swarm.Need{Detail: a.Title, RunID: a.RunID, Agent: a.Name})
		}
	}
	return needs
}
