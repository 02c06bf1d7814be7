package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/pack"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// noticeSubject is shared by notices, which are no record's state.
const noticeSubject = recordPrefix + "notice"

var entryCodec = sync.OnceValue(pack.For[entry])

// A digest is all that a load needs of a journal, up to some entry. It is made from
// the journal alone and never from a ledger, so one that is brought up to date loads
// as a new one would.
type digest struct {
	Seq     uint64    // of the last entry in it
	At      time.Time // and its time, which tells this journal from any other
	Removed uint64    // how many entries the journal had lost by then
	Gists   []gist    // in the order of their last entries
}

// A gist is one record's part of a digest, or one notice's. Whom a record is about never changes.
type gist struct {
	Subject string
	Events  trail
	Last    string // packed
}

// update has the digest follow the journal. It returns the journal's end as it was
// before, and whether the digest has changed enough to be worth saving.
func (d *digest) update(ctx context.Context, journal *natsbus.Journal) (end uint64, notable bool, _ error) {
	end, removed, err := journal.Extent(ctx)
	if err != nil {
		return 0, false, err
	}
	if d.Seq > 0 {
		last, err := journal.Get(ctx, d.Seq)
		if err != nil && swarm.CodeOf(err) != swarm.Gone {
			return 0, false, err
		}
		if notable = !last.Time.Equal(d.At); notable {
			*d = digest{}
		}
	}
	shrunk := d.Seq > 0 && removed != d.Removed
	notable, d.Removed = notable || shrunk || end-d.Seq >= digestLag, removed
	if end > d.Seq {
		err = d.extend(ctx, journal)
	}
	if shrunk && err == nil {
		err = d.shrink(ctx, journal)
	}
	return end, notable, err
}

// extend takes in the entries that follow. Of each record it decodes only the last.
func (d *digest) extend(ctx context.Context, journal *natsbus.Journal) error {
	type news struct {
		last   natsbus.Entry
		events trail
	}
	var notices []*news
	records := map[string]*news{}
	if err := journal.Scan(ctx, d.Seq, recordPrefix+">", func(stored natsbus.Entry) error {
		d.Seq, d.At = stored.Seq, stored.Time
		isEvent := bytes.HasPrefix(stored.Data, []byte(`{"event":`))
		if stored.Subject == noticeSubject {
			if isEvent {
				notices = append(notices, &news{stored, trail{stored.Seq}})
			}
			return nil
		}
		n := records[stored.Subject]
		if n == nil {
			n = &news{}
			records[stored.Subject] = n
		}
		if n.last = stored; isEvent {
			n.events = append(n.events, stored.Seq)
		}
		return nil
	}); err != nil {
		return err
	}

	d.Gists = slices.DeleteFunc(d.Gists, func(old gist) bool {
		n := records[old.Subject]
		if n != nil {
			n.events = append(old.Events, n.events...)
		}
		return n != nil
	})
	all := slices.AppendSeq(notices, maps.Values(records))
	slices.SortFunc(all, func(a, b *news) int { return cmp.Compare(a.last.Seq, b.last.Seq) })
	var packed []byte
	for _, n := range all {
		var e entry
		if err := json.Unmarshal(n.last.Data, &e); err != nil {
			return fmt.Errorf("load the journal's entry %d: %w", n.last.Seq, err)
		}
		// These are read from the journal, on demand.
		if e.Mail != nil {
			e.Mail.Body, e.Mail.Payload = "", nil
		} else if e.Notice != nil {
			e.Notice.Data = nil
		}
		packed = entryCodec().Append(packed[:0], &e)
		d.Gists = append(d.Gists, gist{n.last.Subject, n.events, string(packed)})
		*n = news{} // so that a long journal is not held twice
	}
	return nil
}

// shrink drops what the journal has lost. A record goes whole or from its oldest
// entry on, so the last entry of a subject that is still there is too.
func (d *digest) shrink(ctx context.Context, journal *natsbus.Journal) error {
	there, err := journal.Subjects(ctx, recordPrefix+">")
	if err != nil {
		return err
	}
	var horizon uint64
	if i := slices.IndexFunc(d.Gists, func(g gist) bool { return g.Subject == recordPrefix+purgeSubject }); i >= 0 {
		e, err := d.Gists[i].entry()
		if err != nil {
			return err
		}
		horizon = e.Purge.Horizon
	}
	d.Gists = slices.DeleteFunc(d.Gists, func(g gist) bool {
		if g.Subject != noticeSubject || g.Events[0] > horizon {
			return !there[g.Subject]
		}
		e, err := g.entry() // the load tells of a failure
		return err == nil && !there[recordPrefix+"run."+e.Notice.RunID]
	})
	return nil
}

// kind is the first word of a record's subject.
func (g gist) kind() string {
	kind, _, _ := strings.Cut(strings.TrimPrefix(g.Subject, recordPrefix), ".")
	return kind
}

func (g gist) entry() (entry, error) { return new(unpacker).unpack(g) }

// An unpacker has room for one of each record that a long past is made of. The tables
// copy what they are given, so a load would otherwise allocate all of that twice.
type unpacker struct {
	entry entry
	run   run
	agent agent
	mail  mail
	merge queueEntry
	bill  bill
}

// unpack returns an entry whose record lasts until the next call.
func (u *unpacker) unpack(g gist) (entry, error) {
	switch u.entry = (entry{}); g.kind() {
	case "run":
		u.entry.Run = cleared(&u.run)
	case "agent":
		u.entry.Agent = cleared(&u.agent)
	case "mail":
		u.entry.Mail = cleared(&u.mail)
	case "merge":
		u.entry.Merge = cleared(&u.merge)
	case "bill":
		u.entry.Bill = cleared(&u.bill)
	}
	// A copy, or each record would keep the whole of the digest's file in memory.
	if err := entryCodec().UnpackInto(&u.entry, strings.Clone(g.Last)); err != nil {
		return entry{}, fmt.Errorf("load %s: %w", g.Subject, err)
	}
	return u.entry, nil
}

func cleared[T any](value *T) *T {
	*value = *new(T)
	return value
}

// A census says about how many records a ledger is to hold, so that its maps need not grow.
type census struct{ runs, agents, mail, merges, bills, events int }

func (d digest) census() (c census) {
	for _, g := range d.Gists {
		switch c.events += len(g.Events); g.kind() {
		case "run":
			c.runs++
		case "agent":
			c.agents++
		case "mail":
			c.mail++
		case "merge":
			c.merges++
		case "bill":
			c.bills++
		}
	}
	return c
}
