package gateway

import (
	"cmp"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// What a request can cost at worst, in tokens. No token is shorter than a byte.
const (
	maxPreamble   = 4_000     // what a provider adds, as to explain tools to the model
	maxImage      = 50_000    // gpt-4o-mini's dearest
	maxContext    = 1_050_000 // the largest window of a model in listPrices
	unknownOutput = 400_000   // three times the longest reply of those
)

// What a request has likely cost, when its provider does not say. They lean
// high, so that cutting replies short is no way around a budget.
const (
	bytesPerToken   = 3
	tokensPerSecond = 100 // for thinking, which is not shown
	likelyImage     = 2_000
	likelyUnseen    = 100_000
)

// hourWriteFactor is the price of caching a token for an hour, over that of input.
const hourWriteFactor = 2

// A tariff is how one model's tokens are paid for at one provider.
type tariff struct {
	config.Price
	basis  budget.Basis
	priced bool // its price is known, even if it is not charged
}

var dateSuffix = lazyre.New(`[-@]20\d\d-?\d\d-?\d\d$`)

func (p *provider) tariff(model string) tariff {
	t := tariff{basis: budget.Unpriced}
	undated := dateSuffix().ReplaceAllString(model, "")
	for _, prices := range p.prices {
		price, ok := prices[model]
		if !ok {
			price, ok = prices[undated]
		}
		if ok && t.basis == budget.Unpriced {
			t = tariff{price, budget.Priced, true}
		}
		t.MaxOutput = cmp.Or(t.MaxOutput, price.MaxOutput)
	}
	if p.Billing != config.BillingUse {
		t.basis = budget.Included
	}
	return t
}

// A usage is tokens, told apart as far as their prices differ.
type usage struct {
	swarm.Tokens
	hourWrites int64 // those of CacheWrite that are kept for an hour
}

func (t tariff) dollars(u usage) float64 {
	hourWrites := min(u.hourWrites, u.CacheWrite)
	input := float64(u.Input)*t.Input + float64(u.CacheRead)*t.CacheRead +
		float64(u.CacheWrite-hourWrites)*t.CacheWrite + float64(hourWrites)*max(t.CacheWrite, hourWriteFactor*t.Input)
	output := float64(u.Output) * t.Output
	if long := t.LongPrompt; long.Above > 0 && u.Total()-u.Output > int64(long.Above) {
		input, output = input*long.InputFactor, output*long.OutputFactor
	}
	return (input + output) / 1e6
}

func (c *call) charge(u usage) budget.Charge {
	charge := budget.Charge{Provider: c.provider.name, Model: c.request.model, Tokens: u.Tokens, Basis: c.tariff.basis}
	switch usd := c.tariff.dollars(u) * c.request.surcharge; charge.Basis {
	case budget.Priced:
		charge.USD = usd
	case budget.Included:
		charge.IncludedUSD = usd
	case budget.Unpriced:
	}
	return charge
}

// worstCase is the most that the request can cost.
func (c *call) worstCase() budget.Charge {
	r := c.request
	in := int64(len(r.body)) - r.imageBytes + r.images*maxImage + maxPreamble
	if r.unseen {
		in = max(in, maxContext)
	}
	out := cmp.Or(r.maxOutput, int64(c.tariff.MaxOutput), unknownOutput) * max(r.choices, 1)
	if r.compacts {
		in, out = 2*in, 2*out
	}

	worst := c.charge(usage{Tokens: swarm.Tokens{Input: in, Output: out}})
	written := usage{Tokens: swarm.Tokens{CacheWrite: in, Output: out}}
	if r.cachesForAnHour {
		written.hourWrites = in
	}
	read := usage{Tokens: swarm.Tokens{CacheRead: in, Output: out}}
	worst.USD = max(worst.USD, c.charge(written).USD, c.charge(read).USD)
	return worst
}

// estimate fills in what the provider has not counted, after so long at work.
func (c *call) estimate(m *meter, elapsed time.Duration) budget.Charge {
	r, u := c.request, m.usage
	if u.Total() == u.Output {
		u.Input = (int64(len(r.body))-r.imageBytes)/bytesPerToken + r.images*likelyImage
		if r.unseen {
			u.Input += likelyUnseen
		}
	}
	likely := max(m.shown/bytesPerToken, int64(elapsed.Seconds()*tokensPerSecond))
	u.Output = max(u.Output, min(likely, c.worstCase().Tokens.Output))
	charge := c.charge(u)
	charge.Estimated = true
	return charge
}
