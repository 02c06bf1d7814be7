package supervisor

import (
	"context"
	"encoding/json"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// These stand for the retention's work among the records that tasks are at work on.
	retentionTask = "retention"
	pruneTask     = "prune"

	// maxReviewGap is how late a record may go. A review reads all the records,
	// so those that are due at about the same time share one.
	maxReviewGap = time.Hour
	// firstReview keeps that reading out of the way of a start.
	firstReview = 5 * time.Second
	// writeLag is the time that a record's last event has to reach the journal,
	// and so to be behind the horizon when the record goes.
	writeLag = time.Second
)

// A review is one search for the records that are past their time.
type review struct {
	at      time.Time
	keep    swarm.Duration // the retention that it went by
	seq     uint64         // the journal's last entry then
	next    time.Time      // when another record is due, if any is
	more    bool           // it left some that are due already
	horizon uint64         // the last event that was older than keep
}

// settleRetention carries out a purge that is recorded, and starts a review
// when one may find something.
func (s *Supervisor) settleRetention() {
	keep, last := s.config().Retention.Records, s.review
	gap := last.at.Add(min(time.Duration(keep)/10, maxReviewGap))
	switch {
	case s.busy[retentionTask] != nil, s.backups > 0:
	case s.purge.pending():
		s.finishPurge()
	case last.at.IsZero() && !s.passed(s.opened.Add(min(time.Duration(keep)/10, firstReview))):
	case keep != last.keep, last.more,
		s.seq != last.seq && s.passed(gap),
		!last.next.IsZero() && s.passed(last.next) && s.passed(gap):
		s.startReview(keep)
	}
}

func (s *Supervisor) startReview(keep swarm.Duration) {
	r := review{at: time.Now(), keep: keep, horizon: max(s.review.horizon, s.purge.Horizon)}
	s.spawn(retentionTask, func(ctx context.Context) func() error {
		cutoff := r.at.Add(-time.Duration(keep))
		var err error
		if r.horizon, err = s.lastEventBefore(ctx, cutoff, r.horizon); err != nil {
			return s.retryLater(ctx, "cannot look for old records", err)
		}
		// Scores outlive the records, so there may be no purge left to take them.
		if r.next, err = s.eraseScores(ctx, r.at); err != nil {
			return s.retryLater(ctx, "cannot erase old scores", err)
		}
		return func() error {
			if keep != s.config().Retention.Records {
				return nil
			}
			found := s.expired(cutoff.Add(-writeLag))
			r.seq, r.more = s.seq, found.full()
			if due := found.oldestLeft.Add(time.Duration(keep) + writeLag); !found.oldestLeft.IsZero() && (r.next.IsZero() || due.Before(r.next)) {
				r.next = due
			}
			for _, a := range found.worktrees {
				if err := s.drop(s.agents.rows[a]); err != nil {
					return err
				}
			}
			if found.pending() {
				found.Horizon, found.Cutoff, found.Totals = r.horizon, cutoff, s.totalsWith(found.Agents)
				if err := s.keepScores(found.Runs); err != nil {
					return err
				}
				if err := s.putPurge(found.purge); err != nil {
					return err
				}
			}
			s.review = r
			return nil
		}
	})
}

// lastEventBefore reads on from the event at seq.
func (s *Supervisor) lastEventBefore(ctx context.Context, cutoff time.Time, seq uint64) (uint64, error) {
	for stored, err := range s.journal.After(ctx, seq, recordPrefix+">", false) {
		if err != nil || !stored.Time.Before(cutoff) {
			return seq, err
		}
		var e struct{ Event string }
		if err := json.Unmarshal(stored.Data, &e); err != nil {
			return seq, err
		}
		if e.Event != "" {
			seq = stored.Seq
		}
	}
	return seq, nil
}

// retryLater is the result of a task that failed, and that settle will start again.
func (s *Supervisor) retryLater(ctx context.Context, what string, err error) func() error {
	if ctx.Err() == nil {
		s.opts.Log.Warn(what+"; will try again", "error", err)
	}
	pause(ctx, time.Minute)
	return func() error { return nil }
}

// settlePrune removes the objects that purged refs have left, while nothing can
// be using them. New work ends that, and waits until git has gone: it reports so.
func (s *Supervisor) settlePrune() (wait bool) {
	if interrupt := s.busy[pruneTask]; interrupt != nil {
		if wait = !s.quiet(); wait {
			interrupt()
		}
		return wait
	}
	if !s.opts.Repo.Littered() || s.backups > 0 || s.purge.pending() || s.opts.Disk.Low() || len(s.stock.spares) > 0 || !s.quiet() {
		return false
	}
	var named []string
	for _, a := range s.agents.rows {
		if s.ownsWorktree(a) { // with work that could not be saved
			return false
		}
		named = append(named, a.BaseCommit, a.Start, a.Commit)
	}
	s.spawn(pruneTask, func(ctx context.Context) func() error {
		if err := s.opts.Repo.Prune(ctx, named); err != nil {
			return s.retryLater(ctx, "cannot prune the repository", err)
		}
		return func() error { return nil }
	})
	return false
}

// quiet reports whether the swarm has no sandbox but spares, and nothing that settle looks after.
func (s *Supervisor) quiet() bool {
	for _, a := range s.agents.live {
		// A standing agent that has had no mail yet has no worktree.
		if a := s.agents.rows[a.id]; a.Workspace || a.Ending != nil || a.Unfinished || len(s.unread[a.ID]) > 0 {
			return false
		}
	}
	return len(s.runs.live)+len(s.merges.live)+len(s.boxes) == len(s.stock.spares)
}
