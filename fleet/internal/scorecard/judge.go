// Package scorecard works out which runtime and model get work merged, and which
// should get the next. It does no I/O, and reads no clock.
//
// Judge turns ended runs into results, a Board keeps those of the last 30 days, a
// Tally adds them up into rows, and Choose is the routing rule.
package scorecard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/reasons"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Key is a row of the scorecard.
type Key struct {
	Runtime string `json:"runtime"`
	Model   string `json:"model,omitempty"`
	Mixed   bool   `json:"mixed,omitempty"` // others wrote code too, under its lead
}

// KeyOf leaves out the account, which does not change what a model can do.
func KeyOf(runtime, model, provider string) Key {
	return Key{Runtime: runtime, Model: strings.TrimPrefix(model, provider+"/")}
}

func (k Key) String() string {
	if k.Model == "" {
		return k.Runtime
	}
	return k.Runtime + " with " + k.Model
}

// A Result is what became of one piece of work. It is stored, once its runs are not.
type Result struct {
	ID string `json:"id"` // that of its first run
	Key
	Account string         `json:"account,omitempty"`
	Outcome swarm.Outcome  `json:"outcome"`
	At      time.Time      `json:"at"` // when that was settled
	Pull    bool           `json:"pull,omitempty"`
	Fixes   int            `json:"fixes,omitempty"`
	Took    swarm.Duration `json:"took,omitzero"` // until it was merged
	Cost    Cost           `json:"cost,omitzero"`
}

// A Run is one that has ended, with what the fleet knows beside its record.
type Run struct {
	swarm.Run
	Key        Key
	Spent      Cost
	Thwarted   bool          // its first agent never got a turn, or failed for want of its model's answer
	Merges     []swarm.Merge // of its branches, oldest first; also those that were queued after its end
	RevertedAt time.Time
}

// Judge returns a result for each piece of work in a lineage: a run, and then each that resumes the one before.
func Judge(lineage []Run) (results []Result) {
	first, inherited := 0, 0
	for i, r := range lineage {
		last := i == len(lineage)-1
		goesOn := !last && r.carriesOnIn(lineage[i+1])
		if goesOn && r.Key.Runtime == lineage[i+1].Key.Runtime && r.Key.Model == lineage[i+1].Key.Model {
			continue
		}
		result := judge(lineage[first:i+1], goesOn)
		result.Fixes += inherited
		// Whoever takes over another's work is not at the first try.
		if first, inherited = i+1, 0; goesOn && r.neededFixing() {
			inherited = 1
		}
		results = append(results, result)
	}
	return results
}

// carriesOnIn reports whether next is more of the same work, and not a new task after that was done.
func (r Run) carriesOnIn(next Run) bool {
	if r.Pull != nil {
		return next.Pull != nil && next.Pull.Number == r.Pull.Number
	}
	return r.Status != swarm.RunSucceeded && !r.landedLate()
}

// neededFixing reports whether it is the work's own doing that the run was resumed.
func (r Run) neededFixing() bool { return r.Status == swarm.RunSucceeded || r.failure().Counts() }

// judge takes the runs of one piece of work. handedOver says that another runtime or model went on with it.
func judge(runs []Run, handedOver bool) Result {
	result := Result{ID: runs[0].ID, Key: runs[0].Key, Account: runs[len(runs)-1].Provider}
	var began, reverted time.Time
	for i, r := range runs {
		result.Mixed, result.Cost = result.Mixed || r.Key.Mixed, result.Cost.Plus(r.Spent)
		if result.Fixes += r.mergeRounds(); i > 0 && runs[i-1].neededFixing() {
			result.Fixes++
		}
		began, reverted = cmp.Or(began, r.StartedAt), cmp.Or(r.RevertedAt, reverted)
	}
	result.Pull = runs[0].Pull != nil && !handedOver
	result.Outcome, result.At = outcomeOf(runs, handedOver)
	switch {
	case result.Outcome != swarm.OutcomeMerged:
	case !reverted.IsZero():
		result.Outcome, result.At = swarm.OutcomeReverted, reverted
	default:
		result.Took = swarm.Duration(max(0, result.At.Sub(cmp.Or(began, runs[0].CreatedAt))))
	}
	return result
}

func outcomeOf(runs []Run, handedOver bool) (swarm.Outcome, time.Time) {
	last, landed := runs[len(runs)-1], time.Time{}
	for _, r := range runs {
		landed = cmp.Or(r.landedAt(), landed)
	}
	switch pull, succeeded := last.Pull, last.Status == swarm.RunSucceeded; {
	case !last.Deliver.Gated():
		return swarm.OutcomeNotMeant, last.EndedAt
	case handedOver && slices.ContainsFunc(runs, func(r Run) bool { return r.Status == swarm.RunSucceeded }):
		return swarm.OutcomeHandedOver, last.EndedAt
	case handedOver: // its own failure stands, whatever became of the work
	case pull != nil && pull.State == swarm.PullOpen:
		return swarm.OutcomeOpen, last.EndedAt
	case pull != nil && pull.State == swarm.PullMerged:
		return swarm.OutcomeMerged, pull.EndedAt
	case pull != nil:
		return swarm.OutcomeClosed, pull.EndedAt
	case !landed.IsZero() && (succeeded || last.landedLate()):
		return swarm.OutcomeMerged, landed
	case succeeded && len(last.Unmerged) == 0 && len(last.failedMerges()) == 0:
		return swarm.OutcomeNoChange, last.EndedAt
	}
	// To cancel another try does not take back the failure before it.
	for _, r := range slices.Backward(runs) {
		if outcome := r.failure(); outcome.Counts() {
			return outcome, r.EndedAt
		}
	}
	return last.failure(), last.EndedAt
}

// landedAt is when the last change of the run's reached its base, if any did.
func (r Run) landedAt() (at time.Time) {
	for _, m := range r.Merges {
		if m.Status == swarm.MergeMerged && m.Into == r.Base && m.Before != m.Commit && m.EndedAt.After(at) {
			at = m.EndedAt
		}
	}
	return at
}

// landedLate reports whether someone has merged the work of a run that had ended without that.
func (r Run) landedLate() bool { return r.landedAt().After(r.EndedAt) && len(r.failedMerges()) == 0 }

// failedMerges returns those that failed, and were their branches' last.
func (r Run) failedMerges() (failed []swarm.Merge) {
	for i, m := range r.Merges {
		if m.Status == swarm.MergeFailed && !r.triedAgain(i) {
			failed = append(failed, m)
		}
	}
	return failed
}

func (r Run) triedAgain(i int) bool {
	return slices.ContainsFunc(r.Merges[i+1:], func(m swarm.Merge) bool { return m.Branch == r.Merges[i].Branch })
}

// mergeRounds counts how often a merge went back to its author, or failed and was followed by another.
func (r Run) mergeRounds() (rounds int) {
	for i, m := range r.Merges {
		if rounds += m.Rounds; m.Status == swarm.MergeFailed && r.triedAgain(i) && !targetBroken().MatchString(m.Reason) {
			rounds++
		}
	}
	return rounds
}

// Records have their causes only in words.
var (
	targetBroken = reasons.Pattern(reasons.TargetBroken)

	mergeCauses = []cause{
		{swarm.OutcomeOutage, targetBroken},
		{swarm.OutcomeGates, reasons.Pattern(reasons.GateFailed)},
		{swarm.OutcomeConflict, reasons.Pattern(reasons.Conflict)},
		{swarm.OutcomeRejected, reasons.Pattern(reasons.Cancelled, reasons.ChangesAsked)},
	}
	runCauses = []cause{
		{swarm.OutcomeRejected, reasons.Pattern(reasons.MergeCancelled)},
		{swarm.OutcomeTimeout, reasons.Pattern(reasons.RunTimedOut, reasons.AgentFailed+reasons.TurnTimedOut)},
		{swarm.OutcomeBudget, reasons.Pattern(reasons.RunBudget, reasons.AgentBudget)},
		{swarm.OutcomeOutage, reasons.Pattern(
			reasons.SwarmBudget, reasons.FleetBudget, // which other runs have spent
			reasons.NoPrice, reasons.NoKey, reasons.MalformedKey, reasons.KeyWanted, reasons.KeyRejected, reasons.NoCredit, reasons.Overloaded,
			reasons.PullNotOpen,
		)},
	}
)

type cause struct {
	outcome swarm.Outcome
	reason  lazyre.Regexp
}

func explain(causes []cause, reason string) swarm.Outcome {
	for _, c := range causes {
		if c.reason().MatchString(reason) {
			return c.outcome
		}
	}
	return ""
}

// failure says why a run's work did not land, given that it did not.
func (r Run) failure() swarm.Outcome {
	switch {
	case r.Status == swarm.RunCancelled:
		return swarm.OutcomeCancelled
	case r.Thwarted && r.Status == swarm.RunFailed:
		return swarm.OutcomeOutage
	}
	outcome := explain(runCauses, r.Reason)
	for _, m := range r.failedMerges() {
		outcome = cmp.Or(outcome, explain(mergeCauses, m.Reason))
	}
	return cmp.Or(outcome, swarm.OutcomeFailed)
}
