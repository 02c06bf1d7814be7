package supervisor

import (
	"context"
	"slices"
	"sort"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// A trail is the sequence numbers of some events, in order. None is changed in
// place, so a reader needs no lock for the part that it was given.
type trail []uint64

// trails say where the events are of each run, of each agent's name in lower
// case, and of the whole swarm. A feed reads those entries and no others.
type trails map[source]trail

func newTrails(c census) trails {
	t := make(trails, c.runs+c.agents)
	t[source{}] = make(trail, 0, c.events)
	return t
}

// add puts events on the trails of whom their entry is about.
func (t trails) add(e entry, seqs ...uint64) {
	about, peer := e.about()
	sources := []source{{}, {runID: about.runID}, {agent: strings.ToLower(about.agent)}, {agent: strings.ToLower(peer)}}
	for i, from := range sources {
		if slices.Index(sources, from) == i {
			t[from] = append(t[from], seqs...)
		}
	}
}

// of returns the events of a source in a window.
func (t trails) of(from source, w window) trail {
	ofRun, ofAgent := t[source{runID: from.runID}].in(w), t[source{agent: strings.ToLower(from.agent)}].in(w)
	switch {
	case from.agent == "":
		return ofRun
	case from.runID == "":
		return ofAgent
	}
	return slices.DeleteFunc(slices.Clone(ofRun), func(seq uint64) bool {
		_, found := slices.BinarySearch(ofAgent, seq)
		return !found
	})
}

func (t trail) in(w window) trail {
	t = t.after(w.after)
	return t[:len(t)-len(t.after(w.upTo))]
}

func (t trail) after(seq uint64) trail {
	return t[sort.Search(len(t), func(i int) bool { return t[i] > seq }):]
}

// read yields the trail's entries, less any that were purged, and reports whether it got to the end.
func (t trail) read(ctx context.Context, journal *natsbus.Journal, yield func(natsbus.Entry, error) bool) bool {
	for _, seq := range t {
		stored, err := journal.Get(ctx, seq)
		if swarm.CodeOf(err) != swarm.Gone && (!yield(stored, err) || err != nil) {
			return false
		}
	}
	return true
}

// loadRecords applies each record's last entry, and lays the trails.
func (l *ledger) loadRecords(d digest) error {
	var u unpacker
	for _, g := range d.Gists {
		e, err := u.unpack(g)
		if err != nil {
			return err
		}
		if l.apply(e); len(g.Events) > 0 {
			l.trails.add(e, g.Events...)
		}
	}
	for _, t := range l.trails {
		slices.Sort(t)
	}
	l.trimTrails()
	return nil
}

// trimTrails drops what no feed can ask for since the last purge.
func (l *ledger) trimTrails() {
	for from, t := range l.trails {
		_, runStays := l.runs.rows[from.runID]
		switch holders := l.byName[from.agent]; {
		case from == source{}:
			l.trails[from] = t.after(l.purge.Horizon)
		case len(holders) > 0:
			l.trails[from] = t.after(min(l.purge.Horizon, holders[0].born-1))
		case !runStays:
			delete(l.trails, from)
		}
	}
}
