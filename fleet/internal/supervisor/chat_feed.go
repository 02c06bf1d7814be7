package supervisor

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// replySteps are the kinds of activity that someone who waits for a reply is shown.
const replySteps = "said,ran,edited,error,progress"

// Chat returns the conversation, which with follow does not end until ctx does.
func (s *Supervisor) Chat(ctx context.Context, q swarm.FeedQuery, follow bool) (iter.Seq2[swarm.ChatMessage, error], error) {
	if q != (swarm.FeedQuery{After: q.After, Last: q.Last, Limit: q.Limit}) {
		return nil, swarm.Errorf(swarm.Invalid, "the conversation has no filters").WithHint("give only after, last and limit")
	}
	var batch []mail
	if err := s.read(func() error { batch = s.conversation(q.After, q.Last); return nil }); err != nil {
		return nil, err
	}
	return func(yield func(swarm.ChatMessage, error) bool) {
		for after := q.After; ; {
			for _, m := range batch {
				view, err := s.view(ctx).ofRemark(m)
				if after = m.Born; swarm.CodeOf(err) != swarm.Gone && (!yield(view, err) || err != nil) {
					return
				}
			}
			if !follow {
				return
			}
			if err := s.await(ctx, func() bool { batch = s.conversation(after, 0); return len(batch) > 0 }); err != nil {
				yield(swarm.ChatMessage{}, err)
				return
			}
		}
	}, nil
}

// conversation returns what has been said since a sequence number, or unless last is zero so many at the end of that.
func (s *Supervisor) conversation(after uint64, last int) (said []mail) {
	for _, e := range slices.Backward(s.threads[chatThread]) {
		if e.born <= after || (last > 0 && len(said) == last) {
			break
		}
		// Anyone can name a thread, but only its own agent has a voice in this one.
		if m := s.mail.rows[e.id]; !m.Purged && (m.Remark != nil || s.agents.rows[m.Sender].Role == swarm.RoleChat) {
			said = append(said, m)
		}
	}
	slices.Reverse(said)
	return said
}

func (v viewer) ofRemark(m mail) (swarm.ChatMessage, error) {
	r := cmp.Or(m.Remark, &remark{Outcome: swarm.ChatAnswered})
	letter, _, err := v.ofMail(m)
	return swarm.ChatMessage{
		ID: m.ID, Seq: m.Born, From: cmp.Or(r.By, m.From), Text: letter.Body, Outcome: r.Outcome,
		ReplyTo: r.Of.MessageID, RunID: r.RunID, Cost: r.Spent.Cost(), BudgetLeftUSD: r.LeftUSD, CreatedAt: m.CreatedAt,
	}, err
}

// ChatReply yields the steps of the reply to a message that come after a seq of activity, and then the reply.
func (s *Supervisor) ChatReply(ctx context.Context, id string, after uint64) (iter.Seq2[swarm.ChatUpdate, error], error) {
	var m mail
	if err := s.read(func() (err error) { m, err = s.findMessage(id); return err }); err != nil {
		return nil, err
	}
	return func(yield func(swarm.ChatUpdate, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		reply, err := s.followReply(ctx, m, after, func(step swarm.Activity) {
			if ctx.Err() == nil && !yield(swarm.ChatUpdate{Step: &step}, nil) {
				cancel()
			}
		})
		if ctx.Err() == nil {
			yield(swarm.ChatUpdate{Reply: &reply}, err)
		}
	}, nil
}

// followReply shows the activity of a message's exchange, and of no other, and returns the reply.
func (s *Supervisor) followReply(ctx context.Context, m mail, after uint64, show func(swarm.Activity)) (swarm.ChatMessage, error) {
	q := swarm.FeedQuery{Agent: m.Mailbox, Kinds: replySteps, After: after}
	// bound narrows q to what is known of the exchange, and reports whether that has begun or ended.
	bound := func() bool {
		if reply, ok := s.mail.rows[replyID(m.ID)]; ok {
			q.Since, q.Until = reply.Remark.Of.Since, reply.CreatedAt.Add(time.Millisecond) // records' times are rounded down
		} else if x := s.agents.rows[m.Mailbox].Exchange; x.MessageID == m.ID {
			q.Since = x.Since
		}
		return !q.Since.IsZero() || !q.Until.IsZero()
	}
	var pause string
	if err := s.await(ctx, func() bool { pause = s.pauseNote(); return bound() }); err != nil {
		return swarm.ChatMessage{}, err
	}
	if pause != "" && after == 0 && q.Until.IsZero() { // or the person would wait with no word
		show(swarm.Activity{Time: now(), Agent: swarm.RoleChat, Kind: swarm.ActivityProgress, Text: "waiting for " + pause})
	}

	// pass shows the steps that q selects, for as long as they are sure to be this exchange's.
	pass := func(ctx context.Context, follow bool) error {
		steps, err := s.Activity(ctx, q, follow)
		if err != nil {
			return err
		}
		for step, err := range steps {
			if err := cmp.Or(err, s.read(func() error { bound(); return nil })); err != nil || (follow && !q.Until.IsZero()) {
				return err
			}
			q.After = step.Seq
			show(step)
		}
		return nil
	}
	if q.Until.IsZero() {
		open, replied := context.WithCancel(ctx)
		defer replied()
		go func() {
			defer replied()
			_ = s.await(open, func() bool { return s.replied(m.ID) }) // the wait below meets any failure again
		}()
		_ = pass(open, true) // the next pass takes up where this one ends
	}
	if err := s.await(ctx, func() bool { return bound() && !q.Until.IsZero() }); err != nil {
		return swarm.ChatMessage{}, err
	}
	if !q.Since.IsZero() {
		if err := pass(ctx, false); err != nil {
			return swarm.ChatMessage{}, err
		}
	}
	return s.awaitReply(ctx, m.ID)
}
