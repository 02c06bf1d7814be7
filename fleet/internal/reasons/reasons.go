// Package reasons has the openings of the reasons by which the scorecard tells
// why work failed. Whoever gives such a reason begins it with one of these.
//
// They are formats, in which %s is one word. Records keep the words that they were
// given, so after a rewording the scorecard must go on knowing the old ones.
package reasons

import (
	"regexp"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
)

// Why a merge failed.
const (
	GateFailed   = "the gate %q failed"
	TargetBroken = "%s fails the gates by itself"
	Conflict     = "%s conflicts with %s"
	ChangesAsked = "%s asks for changes"
	Cancelled    = "cancelled by %s"
)

// Why a run failed.
const (
	MergeCancelled = "its merge was cancelled by %s"
	RunTimedOut    = "it timed out after %s"
	AgentFailed    = "%s failed: " // and then the agent's own reason
	TurnTimedOut   = "its turn did not end within %s"
	PullNotOpen    = "its pull request is not open: "
)

// Why a budget refused a request. The first four are its name.
const (
	AgentBudget = "the agent's budget"
	RunBudget   = "the run's budget"
	SwarmBudget = "the swarm's daily budget"
	FleetBudget = "the fleet's daily budget"
	NoPrice     = "the price of the model %.80q is unknown"
)

// Why no request to a provider can work.
const (
	NoKey        = "the fleet has no key for the provider %s"
	MalformedKey = "the key for the provider %s has"
	KeyWanted    = "the provider %s wants a key"
	KeyRejected  = "the provider %s rejected the fleet's key"
	NoCredit     = "the fleet's account with the provider %s is out of credit"
	Overloaded   = "the provider %s is rate limited or overloaded"
)

var verbs = strings.NewReplacer("%s", `\S+`, "%q", `".*"`, `%\.80q`, `".*"`)

// Pattern matches a reason that begins with one of the openings. It looks no
// further, since a reason may go on to quote an agent or a gate.
func Pattern(openings ...string) lazyre.Regexp {
	patterns := make([]string, len(openings))
	for i, opening := range openings {
		patterns[i] = verbs.Replace(regexp.QuoteMeta(opening))
	}
	return lazyre.New("^(?:" + strings.Join(patterns, "|") + ")")
}
