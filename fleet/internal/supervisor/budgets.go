package supervisor

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// limitsOf returns the budgets that an agent's spending on a day counts against.
func (s *Supervisor) limitsOf(a agent, r run, day string) []budget.Limit {
	own := budget.Limit{Scope: budget.OfAgent, Budget: a.Budget, Account: s.account(a.ID, a.Before)}
	shared := budget.Limit{Scope: budget.OfRun, Budget: r.Budget, Account: s.account(r.ID, r.Before)}
	if root, ok := s.agents.rows[a.RootID]; ok && a.RunID == "" {
		// With no run, the budget of the topmost agent is that of all below it.
		shared = budget.Limit{Scope: budget.OfAgent, Budget: root.Budget, Account: s.account(a.team(), swarm.Usage{})}
		if root.ID == a.ID {
			own.Budget = swarm.Budget{}
		}
	}
	daily := budget.Limit{Scope: budget.OfSwarm, Budget: s.config().Budget.Daily, Account: s.account(day, swarm.Usage{})}
	return append([]budget.Limit{own, shared, daily, s.opts.Bank.Fleet(day)}, s.limitsOfAllowance(a, r)...)
}

// account returns that of an agent, a run or a day. before is what those that it
// resumes had spent. With no owner it is a new one, which is not kept.
func (s *Supervisor) account(owner string, before swarm.Usage) *budget.Account {
	account := s.accounts[owner]
	if account == nil {
		account = budget.NewAccount(before.Plus(s.spentBy(owner)))
	}
	if owner != "" {
		s.accounts[owner] = account
	}
	return account
}

// agentBudget returns an agent's own. No run's budget bounds one that has no
// run, so it gets a run's as well, and the lower of the two holds.
func (s *Supervisor) agentBudget(a agent) swarm.Budget {
	view, _ := s.opts.Project.Last()
	b, ofRun := view.Config.Budget.Agent, view.Config.Budget.Run
	if a.RunID == "" {
		b = swarm.Budget{
			USD: lower(b.USD, ofRun.USD), DefaultUSD: b.USD == 0 && ofRun.DefaultUSD,
			Tokens: lower(b.Tokens, ofRun.Tokens), UnbilledTokens: ofRun.UnbilledTokens,
		}
	}
	return a.Asked.Over(b)
}

// lower returns the lower of two bounds, of which zero is none.
func lower[T int64 | float64](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// runBudget returns that of a run which asked for so much.
func (s *Supervisor) runBudget(asked swarm.BudgetRequest) swarm.Budget {
	view, _ := s.opts.Project.Last()
	return asked.Over(view.Config.Budget.Run)
}

// checkFunds refuses, before it is recorded, an agent whose first request would be.
func (s *Supervisor) checkFunds(a agent, r run) error {
	a.ID, a.Budget = "", s.agentBudget(a)
	if _, recorded := s.runs.rows[r.ID]; !recorded {
		r.ID = ""
	}
	limits := s.limitsOf(a, r, budget.Day(time.Now()))
	for _, l := range limits {
		if a.Unmetered && (l.Budget.NeedsPrices() || l.Budget.Tokens > 0) {
			return swarm.Errorf(swarm.Invalid, "the runtime %s is unmetered, so the fleet cannot hold it to the %s's budget", a.Runtime, l.Scope).
				WithHint("choose another runtime, or run it where no budget is set")
		}
	}
	if a.Unmetered || a.Provider == "" {
		return nil
	}
	model := strings.TrimPrefix(a.Model, a.Provider+"/")
	least := budget.Charge{Model: model, Basis: s.opts.Gateway.Basis(a.Provider, model), Tokens: swarm.Tokens{Input: 1}}
	if least.Basis == budget.Priced {
		least.USD = 1
	}
	return s.opts.Bank.Check(limits, least)
}

// enforce ends an agent whose request a budget has refused, and its run unless
// the budget was the agent's own and the run can do without it.
func (s *Supervisor) enforce(a agent, err error) error {
	refusal, ok := errors.AsType[*budget.Refusal](err)
	switch {
	case !ok:
		return nil
	case refusal.Scope != budget.OfAgent && a.Exchange.MessageID != "": // a later message may have the means
		return s.cutReply(a, swarm.ChatFailed, refusal.Error())
	case refusal.Scope == budget.OfAgent && a.ID != s.runs.rows[a.RunID].rootID():
		return s.endAgent(a, swarm.AgentFailed, refusal.Error(), swarm.Fleet)
	}
	return s.failWithRun(a, refusal.Error())
}

// failWithRun fails an agent, and its run if it has one, for a cause that a person must mend.
func (s *Supervisor) failWithRun(a agent, reason string) error {
	var err error
	if r, ok := s.runs.rows[a.RunID]; ok && r.live() && r.Ending == nil {
		err = s.endRun(r, swarm.RunFailed, reason+s.howToResume(r), swarm.Fleet)
	}
	return cmp.Or(err, s.endAgent(a, swarm.AgentFailed, reason, swarm.Fleet))
}
