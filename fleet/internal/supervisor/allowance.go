package supervisor

import (
	"cmp"
	"maps"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// An allowance is a budget that messages in the conversation give to their replies and
// to the runs that they lead to, all together. The zero one is none.
type allowance struct {
	ID  string  `json:"id"`
	USD float64 `json:"usd"`
}

func allowanceOf(by swarm.Caller, req swarm.ChatRequest) allowance {
	if req.BudgetUSD == nil || *req.BudgetUSD == 0 {
		return allowance{}
	}
	return allowance{by.Name + "/" + cmp.Or(req.BudgetID, newID("budget")), *req.BudgetUSD}
}

// holdTo has a new run spend from an allowance, and show no budget beyond that.
func (r *run) holdTo(given allowance) {
	if r.Allowance = given; given.ID != "" {
		r.Budget.USD, r.Budget.DefaultUSD = lower(r.Budget.USD, r.Before.PricedUSD+given.USD), false
	}
}

// limitsOfAllowance returns the one that an agent's spending counts against, if any.
func (s *Supervisor) limitsOfAllowance(a agent, r run) []budget.Limit {
	given := r.Allowance
	if a.Exchange.MessageID != "" {
		given = a.Allowance
	}
	if given.ID == "" {
		return nil
	}
	if s.allowances[given.ID] == nil {
		s.dropAllowances()
		s.allowances[given.ID] = budget.NewAccount(s.spentOf(given))
	}
	return []budget.Limit{{Scope: budget.OfMessage, Budget: swarm.Budget{USD: given.USD}, Account: s.allowances[given.ID]}}
}

// dropAllowances forgets the accounts that no request can be under way on.
func (s *Supervisor) dropAllowances() {
	chat, _ := s.agentNamed(swarm.RoleChat)
	used := map[string]bool{chat.Allowance.ID: true}
	for _, r := range s.runs.liveRows() {
		used[r.Allowance.ID] = true
	}
	maps.DeleteFunc(s.allowances, func(id string, _ *budget.Account) bool { return !used[id] })
}

// spentOf adds up an allowance's runs, its replies, and the reply under way.
func (s *Supervisor) spentOf(given allowance) (spent swarm.Usage) {
	for _, e := range s.allowed[given.ID] {
		if m, reply := s.mail.rows[e.id]; reply {
			spent = spent.Plus(m.Remark.Spent)
		} else {
			spent = spent.Plus(s.spentBy(e.id))
		}
	}
	if a, _ := s.agentNamed(swarm.RoleChat); a.Allowance.ID == given.ID && a.Exchange.MessageID != "" && !s.replied(a.Exchange.MessageID) {
		spent = spent.Plus(s.spentOn(a))
	}
	return spent
}

func (l *ledger) indexAllowed(given allowance, id string, born uint64) {
	if given.ID != "" {
		l.allowed[given.ID] = l.allowed[given.ID].with(id, born, true)
	}
}
