package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/scorecard"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// The results of runs follow from their records for as long as those are kept, so
// a run costs no write for them. They are stored only as a purge takes the records.

const scoresPrefix = "scores."

// scores are a swarm's results.
type scores struct {
	board    scorecard.Board
	unjudged map[string]bool // the runs of which the board has yet to hear the news
}

// noteForScores sees whether an entry that has been applied changes what became of a run.
func (l *ledger) noteForScores(e entry) {
	var runID string
	switch {
	case e.Run != nil && !e.Run.live():
		runID = e.Run.ID
	case e.Pull != nil:
		runID = e.Pull.ID
	case e.Merge != nil && e.Merge.RunID == "" && !e.Merge.live():
		var reverts bool
		if runID, reverts = strings.CutPrefix(e.Merge.Branch, revertPrefix); !reverts {
			runID = l.agents.rows[l.byBranch[strings.ToLower(e.Merge.Branch)]].RunID
		}
	}
	if runID != "" {
		l.unjudged[runID] = true
	}
	for _, result := range e.Scores {
		l.board.Put(result)
	}
}

// results returns the board, up to date. It looks only at the runs that have news.
func (s *Supervisor) results() *scorecard.Board {
	if len(s.unjudged) > 0 {
		// Ids sort by age, and the board takes results quickest in that order.
		for _, id := range slices.Sorted(maps.Keys(s.unjudged)) {
			if s.unjudged[id] {
				s.judge(id)
			}
		}
		s.unjudged = map[string]bool{}
	}
	s.board.Expire(time.Now())
	return &s.board
}

// judge puts the results of a run's lineage on the board.
func (s *Supervisor) judge(id string) {
	for s.runs.rows[id].ResumedFrom != "" {
		id = s.runs.rows[id].ResumedFrom
	}
	var lineage []scorecard.Run
	for r, ok := s.runs.rows[id]; ok && !r.live(); r, ok = s.runs.rows[s.sequels[r.ID]] {
		lineage = append(lineage, s.evidenceOf(r))
		s.board.Remove(r.ID) // it may no longer be the first of a piece of work
		delete(s.unjudged, r.ID)
	}
	for _, result := range scorecard.Judge(lineage) {
		s.board.Put(result)
	}
}

func (s *Supervisor) evidenceOf(r run) scorecard.Run {
	root, hired := s.agents.rows[r.rootID()]
	if !hired {
		root = r.root()
	}
	seen := scorecard.Run{Run: r.Run, Key: root.scoreKey(), Thwarted: root.thwarted()}
	if r.GraphText != 0 { // it goes by its main step, since the last may be a script or never reached
		root = r.root()
		seen.Key, seen.Thwarted = root.scoreKey(), !slices.ContainsFunc(s.agents.of(s.byTeam[r.ID]), func(a agent) bool { return !a.thwarted() })
	}
	merges := s.merges.of(s.mergesOf[r.ID])
	for a := range s.agents.each(s.byTeam[r.ID]) {
		seen.Key.Mixed = seen.Key.Mixed || (a.Rights.Pushes && a.Turns > 0 && a.scoreKey() != root.scoreKey())
		// A merge that is queued after the end is in no run. It is of the last to have had the branch.
		heir := s.runs.rows[s.sequels[r.ID]]
		for m := range s.merges.each(s.byRoute[route{a.Branch, r.Base}]) {
			if m.RunID == "" && !m.live() && m.Born > r.Born && (heir.ID == "" || m.Born < heir.Born) {
				merges = append(merges, m)
			}
		}
	}
	for _, m := range slices.DeleteFunc(merges, s.ofNotes) {
		seen.Merges = append(seen.Merges, m.Merge)
	}
	for m := range s.merges.each(s.byRoute[route{revertPrefix + r.ID, r.Base}]) {
		if m.Status == swarm.MergeMerged {
			seen.RevertedAt = cmp.Or(seen.RevertedAt, m.EndedAt)
		}
	}
	for _, key := range s.billsOf[r.ID] {
		seen.Spent = seen.Spent.Plus(s.costOf(s.bills[key]))
	}
	return seen
}

// thwarted reports whether an agent that has ended was kept from showing what its model can do.
func (a agent) thwarted() bool {
	return a.Orders == 0 || a.EndedFor == swarm.CauseModelCut || (a.doomed() && a.unanswered())
}

func (a agent) scoreKey() scorecard.Key { return scorecard.KeyOf(a.Runtime, a.Model, a.Provider) }

func (s *Supervisor) costOf(b bill) scorecard.Cost {
	billed := scorecard.Amount{USD: b.Spent.PricedUSD, Unknown: b.Spent.Cost().CostUSD == nil}
	cost := scorecard.Cost{Billed: billed, API: billed}
	if b.Spent.IncludedTokens == 0 {
		return cost
	}
	worth, known := b.Spent.IncludedUSD, true
	if worth == 0 { // the model had no price then, or the bill is of a version that did not note it
		worth, known = s.opts.Gateway.Worth(b.Provider, b.Model, b.Spent.Tokens)
	}
	return cost.Plus(scorecard.Cost{API: scorecard.Amount{USD: worth, Unknown: !known}, Plan: !s.opts.Gateway.Free(b.Provider)})
}

// keepScores stores the results of runs that are about to be purged. If they then
// are not, what follows from their records takes the place of what is stored.
func (s *Supervisor) keepScores(runIDs []string) error {
	board := s.results()
	var kept []scorecard.Result
	for _, id := range runIDs {
		if result, ok := board.Get(id); ok {
			kept = append(kept, result)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return s.put(fmt.Sprint(scoresPrefix, s.nextSeq()), entry{Scores: kept})
}

// eraseScores removes those that were stored so long ago that no scorecard shows them.
// It returns when the next are due, if any are left.
func (l *ledger) eraseScores(ctx context.Context, now time.Time) (next time.Time, err error) {
	for stored, err := range l.journal.After(ctx, 0, recordPrefix+scoresPrefix+"*", false) {
		if err != nil {
			return next, err
		}
		if due := stored.Time.Add(scorecard.Memory); due.After(now) {
			return due, nil
		}
		if err := l.journal.Remove(ctx, stored.Seq); err != nil {
			return next, err
		}
	}
	return next, nil
}

// Tally adds up the swarm's results from a time on.
func (s *Supervisor) Tally(since time.Time) (t scorecard.Tally, err error) {
	err = s.read(func() error { t = s.results().Tally(since); return nil })
	return t, err
}
