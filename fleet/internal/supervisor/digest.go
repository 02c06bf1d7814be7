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

func (g gist) entry() (entry, error) {
	// A copy, or each record would keep the whole of the digest's file in memory.
	e, err := entryCodec().Unpack(strings.Clone(g.Last))
	if err != nil {
		err = fmt.Errorf("load %s: %w", g.Subject, err)
	}
	return e, err
}
