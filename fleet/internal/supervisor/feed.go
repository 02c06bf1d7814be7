package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// A source is whose activity something is. Gates have no agent, and some agents no run.
type source struct{ runID, agent string }

// subject puts blank in the place of what is not set.
func (from source) subject(blank string) string {
	return cmp.Or(from.runID, blank) + "." + cmp.Or(strings.ToLower(from.agent), blank)
}

func (s *Supervisor) emit(ctx context.Context, from source, output ...link.Output) error {
	entries := make([][]byte, len(output))
	for i, out := range output {
		var err error
		// The runner has cut it, and added a mark. This is for one that has not.
		text := clip(s.mask(out.Text), int(s.opts.Limits.OutputLine)+maxLabel)
		activity := swarm.Activity{RunID: from.runID, Agent: from.agent, Kind: swarm.ActivityKind(clip(string(out.Kind), maxLabel)), Text: text}
		if entries[i], err = json.Marshal(activity); err != nil {
			return err
		}
	}
	defer s.opts.Changed()
	return s.activity.Append(ctx, from.subject("-"), entries...)
}

// A selection is the run and the agents that a query names.
type selection struct {
	source
	holders index // the agents: all that have had the name, or the one with the id
	byID    bool
	heir    indexed // the next to have that one's name, if any has
}

// selected refuses a filter that names nothing. It needs the state held.
func (s *Supervisor) selected(runID, agentName string) (sel selection, err error) {
	if agentName != "" {
		a, err := s.findAgent(agentName)
		if err != nil {
			return sel, err
		}
		sel.agent, sel.holders = a.Name, s.byName[strings.ToLower(a.Name)]
		if sel.byID = a.ID == agentName; sel.byID {
			i, _ := sel.holders.search(a.Born)
			if i+1 < len(sel.holders) {
				sel.heir = sel.holders[i+1]
			}
			sel.holders = sel.holders[i : i+1]
		}
	}
	if sel.runID = runID; runID != "" {
		_, err = s.findRun(runID)
	}
	return sel, err
}

func checkFeed(q swarm.FeedQuery, follow bool) error {
	switch {
	case follow && !q.Until.IsZero():
		return swarm.Errorf(swarm.Invalid, "a feed that ends at a time cannot be followed").WithHint("leave until out")
	case q.Gates && q.Agent != "":
		return swarm.Errorf(swarm.Invalid, "the activity of gates has no agent").WithHint("give gates or agent, and not both")
	}
	for kind := range strings.SplitSeq(q.Kinds, ",") {
		if all := swarm.ActivityKinds(); q.Kinds != "" && !slices.Contains(all, swarm.ActivityKind(kind)) {
			return swarm.Errorf(swarm.Invalid, "%.80q is not a kind of activity", kind).WithHint("give some of %v, with commas between", all)
		}
	}
	return nil
}

// Activity returns the swarm's activity, which with follow does not end until ctx does.
func (s *Supervisor) Activity(ctx context.Context, q swarm.FeedQuery, follow bool) (iter.Seq2[swarm.Activity, error], error) {
	var filter string
	var ended time.Time // when the agent with that id lost its name
	if err := cmp.Or(checkFeed(q, follow), s.read(func() error {
		sel, err := s.selected(q.Run, q.Agent)
		if q.Gates {
			sel.agent = "-"
		}
		// With one agent the subject is known, and the store need not search. A follower of a name also waits for its heirs.
		if sel.byID || (len(sel.holders) == 1 && !follow) {
			a := s.agents.rows[sel.holders[0].id]
			if sel.runID = cmp.Or(sel.runID, a.RunID, "-"); a.CreatedAt.After(q.Since) {
				q.Since = a.CreatedAt
			}
			ended = s.agents.rows[sel.heir.id].CreatedAt
		}
		filter = sel.subject("*")
		return err
	})); err != nil {
		return nil, err
	}
	kinds := strings.Split(q.Kinds, ",")
	show := func(stored natsbus.Entry) (a swarm.Activity, shown bool, err error) {
		err = json.Unmarshal(stored.Data, &a)
		a.Seq, a.Time = stored.Seq, stored.Time
		return a, q.Kinds == "" || slices.Contains(kinds, string(a.Kind)), err
	}
	counts := func(stored natsbus.Entry) bool {
		if q.Kinds == "" {
			return true
		}
		_, shown, _ := show(stored) // the read that follows tells of a failure
		return shown
	}
	w, err := windowOf(ctx, s.activity, q)
	if err == nil {
		w, err = w.before(ctx, s.activity, ended)
	}
	if err == nil && q.Last > 0 {
		w, err = w.last(ctx, s.activity, filter, counts, q.Last)
	}
	if err != nil {
		return nil, err
	}
	entries := func(ctx context.Context) iter.Seq2[natsbus.Entry, error] {
		return s.activity.After(ctx, w.after, filter, follow)
	}
	return readFeed(ctx, s.ctx, entries, w, follow, show), nil
}

// Events returns the swarm's events, which with follow do not end until ctx does.
func (s *Supervisor) Events(ctx context.Context, q swarm.FeedQuery, follow bool) (iter.Seq2[swarm.Event, error], error) {
	err := checkFeed(q, follow)
	switch {
	case err != nil:
	case q.Gates:
		err = swarm.Errorf(swarm.Invalid, "gates have activity, and no events of their own").WithHint("leave gates out")
	case q.Kinds != "":
		err = swarm.Errorf(swarm.Invalid, "only activity has kinds").WithHint("leave kinds out")
	case q.Run == "": // a run that is still there has all its events
		q.After, err = s.pastHorizon(q.After)
	}
	if err != nil {
		return nil, err
	}
	w, err := windowOf(ctx, s.journal, q)
	if err != nil {
		return nil, err
	}
	var from source
	var past trail
	var end uint64
	if err := s.read(func() error {
		sel, err := s.selected(q.Run, q.Agent)
		if sel.byID {
			w.after = max(w.after, sel.holders[0].born-1)
		}
		if sel.heir.born > 0 {
			w.upTo = min(w.upTo, sel.heir.born-1)
		}
		from, past, end = sel.source, s.trails.of(sel.source, w), s.seq
		return err
	}); err != nil {
		return nil, err
	}
	if q.Last > 0 {
		past = past[max(0, len(past)-q.Last):]
	}
	entries := func(ctx context.Context) iter.Seq2[natsbus.Entry, error] {
		return func(yield func(natsbus.Entry, error) bool) {
			if past.read(ctx, s.journal, yield) && follow {
				s.journal.After(ctx, max(w.after, end), recordPrefix+">", true)(yield)
			}
		}
	}
	return readFeed(ctx, s.ctx, entries, w, follow, func(stored natsbus.Entry) (swarm.Event, bool, error) {
		return s.view(ctx).eventOf(stored, s.opts.ID, from)
	}), nil
}

// eventOf returns an entry as an event, if it is one and is from that source.
func (v viewer) eventOf(stored natsbus.Entry, swarmID string, from source) (_ swarm.Event, shown bool, _ error) {
	var e entry
	if err := json.Unmarshal(stored.Data, &e); err != nil || e.Event == "" {
		return swarm.Event{}, false, err
	}
	about, peer := e.about()
	if !matches(from.runID, about.runID) || (!matches(from.agent, about.agent) && !matches(from.agent, peer)) {
		return swarm.Event{}, false, nil
	}
	data, err := v.ofEntry(e)
	if swarm.CodeOf(err) == swarm.Gone { // it is being purged
		return swarm.Event{}, false, nil
	}
	return swarm.Event{
		Seq: stored.Seq, Time: stored.Time, Type: e.Event, SwarmID: swarmID,
		RunID: about.runID, Agent: about.agent, Actor: e.Actor, Data: data,
	}, true, err
}

// pastHorizon refuses a cursor that would skip purged events, and has a reader
// with none start where the history is whole.
func (s *Supervisor) pastHorizon(after uint64) (horizon uint64, err error) {
	err = s.read(func() error {
		if after > s.seq {
			return swarm.Errorf(swarm.Gone, "the cursor is at %d, past the last event, as when a swarm is restored or added again", after).
				WithHint("list the records for their present state, and go on from after=%d", s.seq)
		}
		if horizon = s.purge.Horizon; after == 0 || after >= horizon {
			return nil
		}
		return swarm.Errorf(swarm.Gone, "the events up to %d were removed for their age, and the cursor is at %d", horizon, after).
			WithHint("list the records for their present state, and go on from after=%d; retention.records says how long events are kept", horizon)
	})
	return max(after, horizon), err
}

// about says whose event an entry is. Mail is also its other party's.
func (e entry) about() (_ source, peer string) {
	switch {
	case e.Notice != nil:
		return source{e.Notice.RunID, e.Notice.Agent}, ""
	case e.Run != nil:
		return source{runID: e.Run.ID}, ""
	case e.Agent != nil:
		return source{e.Agent.RunID, e.Agent.Name}, ""
	case e.Rule != nil:
		return source{}, ""
	case e.Pull != nil:
		return source{runID: e.Pull.ID}, ""
	case e.Group != nil, e.Dismissal != nil:
		return source{}, ""
	case e.Claim != nil:
		return source{runID: e.Claim.RunID}, ""
	case e.Step != nil:
		return source{runID: e.Step.RunID}, ""
	case e.Spec != nil:
		return source{runID: e.Spec.RunID}, ""
	case e.Merge != nil:
		return source{e.Merge.RunID, e.Merge.Agent}, ""
	case e.Mail.Sender == swarm.Operator, e.Mail.Sender == swarm.Fleet:
		return source{e.Mail.RunID, e.Mail.To}, ""
	default:
		return source{e.Mail.RunID, e.Mail.From}, e.Mail.To
	}
}
