package swarm

import "math"

// A Budget bounds what is spent on models. A zero is no bound.
type Budget struct {
	USD            float64 `json:"usd"`
	Tokens         int64   `json:"tokens" doc:"Of all kinds, at any price."`
	UnbilledTokens int64   `json:"unbilledTokens" doc:"The default bound on tokens that dollars do not count: the unpriced and the included."`
	DefaultUSD     bool    `json:"defaultUsd" doc:"Nobody asked for usd, so models of unknown price may run."`
}

// NeedsPrices reports whether someone counts on the budget's dollars, so that
// nothing of unknown cost may run under it.
func (b Budget) NeedsPrices() bool { return b.USD > 0 && !b.DefaultUSD }

// A BudgetRequest names a budget. What it leaves out is the swarm's.
type BudgetRequest struct {
	BudgetUSD    *float64 `json:"budgetUsd,omitempty" doc:"The most to spend, in dollars."`
	BudgetTokens *int64   `json:"budgetTokens,omitempty" doc:"The most to spend, in tokens of all kinds."`
}

// Over returns b with what the request names in place of b's own.
func (r BudgetRequest) Over(b Budget) Budget {
	if r.BudgetUSD != nil {
		b.USD, b.DefaultUSD = *r.BudgetUSD, false
	}
	if r.BudgetTokens != nil {
		b.Tokens, b.UnbilledTokens = *r.BudgetTokens, 0
	}
	return b
}

func (r BudgetRequest) check() error {
	const hint = "leave it out for the swarm's"
	switch {
	case r.BudgetUSD != nil && (!(*r.BudgetUSD > 0) || math.IsInf(*r.BudgetUSD, 0)):
		return Errorf(Invalid, "budgetUsd must be a number above zero").WithHint(hint)
	case r.BudgetTokens != nil && *r.BudgetTokens <= 0:
		return Errorf(Invalid, "budgetTokens must be above zero").WithHint(hint)
	}
	return nil
}

// A BudgetWarning is the data of the event budget.warning.
type BudgetWarning struct {
	Scope   string `json:"scope" enum:"agent,run,swarm,fleet,message" doc:"Whose budget it is. A swarm's and the fleet's are for a day."`
	Budget  Budget `json:"budget"`
	Spent   Usage  `json:"spent"`
	Message string `json:"message"`
}
