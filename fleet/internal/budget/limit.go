package budget

import (
	"fmt"

	"github.com/overstory-swarm/overstory/fleet/internal/reasons"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Scope says whose budget one is.
type Scope string

// The scopes. A swarm's budget and the fleet's are for a day.
const (
	OfAgent Scope = "agent"
	OfRun   Scope = "run"
	OfSwarm Scope = "swarm"
	OfFleet Scope = "fleet"

	OfMessage Scope = "message" // in the conversation with the chat agent
)

// wording is what a scope's budget is called, and how to raise it given a unit's key.
var wording = map[Scope]struct{ name, raise string }{
	OfAgent: {reasons.AgentBudget, "raise budget.agent%[1]s in the swarm's config, or start the agent with a higher budget%[1]s"},
	OfRun:   {reasons.RunBudget, "give it a higher budget%s"},
	OfSwarm: {reasons.SwarmBudget, "raise budget.daily%s in the swarm's config, or wait until 00:00 UTC"},
	OfFleet: {reasons.FleetBudget, "raise budget.daily%s in fleet.yaml, or wait until 00:00 UTC"},

	OfMessage: {"the message's budget", "ask again with a higher budget%s, which is --max-budget-usd in ov chat and /budget on Telegram"},
}

// A Limit is a budget, and the account that it bounds.
type Limit struct {
	Scope   Scope
	Budget  swarm.Budget
	Account *Account
}

// A unit is one of the measures that a budget bounds.
type unit struct {
	key   string // how the names of its settings end
	bound func(swarm.Budget) float64
	of    func(swarm.Usage) float64
	show  func(float64) string
}

var units = []unit{{
	key:   "Usd",
	bound: func(b swarm.Budget) float64 { return b.USD },
	of:    func(u swarm.Usage) float64 { return u.PricedUSD },
	show:  swarm.Dollars,
}, {
	key:   "Tokens",
	bound: func(b swarm.Budget) float64 { return float64(b.Tokens) },
	of:    func(u swarm.Usage) float64 { return float64(u.Tokens.Total()) },
	show:  func(n float64) string { return fmt.Sprintf("%.0f tokens", n) },
}, {
	key:   "Tokens",
	bound: func(b swarm.Budget) float64 { return float64(b.UnbilledTokens) },
	of:    func(u swarm.Usage) float64 { return float64(u.UnpricedTokens + u.IncludedTokens) },
	show:  func(n float64) string { return fmt.Sprintf("%.0f unbilled tokens", n) },
}}

// reached reports whether usage comes to a share of the budget.
func (u unit) reached(b swarm.Budget, usage swarm.Usage, share float64) bool {
	return u.bound(b) > 0 && u.of(usage) >= share*u.bound(b)
}

// A Refusal is a budget's final no.
type Refusal struct {
	Scope Scope
	Cause *swarm.Error
}

func (r *Refusal) Error() string { return r.Cause.Error() }
func (r *Refusal) Unwrap() error { return r.Cause }

// refusal looks only at the units that a request draws on, so that a free model
// still runs when the dollars are gone.
func (l Limit) refusal(worst Charge) *Refusal {
	words := wording[l.Scope]
	if worst.Basis == Unpriced && l.Budget.NeedsPrices() {
		return &Refusal{l.Scope, swarm.Errorf(swarm.Invalid, reasons.NoPrice+", so it cannot run under %s of %s",
			worst.Model, words.name, swarm.Dollars(l.Budget.USD)).
			WithHint("add it to prices in fleet.yaml and restart the fleet, or replace that budget with one in tokens")}
	}
	for _, u := range units {
		if u.of(worst.Usage()) > 0 && u.reached(l.Budget, l.Account.spent, 1) {
			return &Refusal{l.Scope, swarm.Errorf(swarm.Conflict, "%s of %s is used up (%s spent)",
				words.name, u.show(u.bound(l.Budget)), u.show(u.of(l.Account.spent))).WithHint(words.raise, u.key)}
		}
	}
	return nil
}

func (l Limit) warning(u unit) swarm.BudgetWarning {
	spent, bound := u.of(l.Account.spent), u.bound(l.Budget)
	return swarm.BudgetWarning{
		Scope: string(l.Scope), Budget: l.Budget, Spent: l.Account.spent,
		Message: fmt.Sprintf("%.0f%% of %s of %s is spent", 100*spent/bound, wording[l.Scope].name, u.show(bound)),
	}
}

// Used returns the share of a budget that usage comes to, in the unit that is nearest its end.
func Used(b swarm.Budget, usage swarm.Usage) (share float64, bounded bool) {
	for _, u := range units {
		if u.bound(b) > 0 {
			share, bounded = max(share, u.of(usage)/u.bound(b)), true
		}
	}
	return share, bounded
}
