package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/schedule"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// The two kinds of subject in a swarm's journal.
const (
	recordPrefix = "record."
	textPrefix   = "text."
)

// A ledger is the journal, and the state that its entries add up to. The state
// changes only by applying an entry that is on disk.
type ledger struct {
	journal *natsbus.Journal
	seq     uint64              // of the journal's last entry
	unsure  bool                // an append failed, and may have been written all the same
	hide    func(string) string // masks secrets, in free text on its way to the journal
	noted   func(entry)         // if set, is shown each new event

	runs    table[run]
	agents  table[agent]
	mail    table[mail]
	merges  table[queueEntry]
	pulls   table[pull]
	groups  table[taskGroup]
	claimed table[claim] // by task
	specs   map[specKey]spec
	purge   purge // the last
	books
	rulebook
	trails trails
	daily  map[string][]share // by day, the sums of its bills; nil once one has changed
	scores
	indexes
	sleepers sleepers

	steps     map[string]map[string]step // by run, and then by name
	dismissed map[string]time.Time       // by the id of a need
	marks     map[string]schedule.Mark   // by the name of a schedule
}

// load reads the whole journal.
func (l *ledger) load(ctx context.Context, journal *natsbus.Journal) error {
	var d digest
	end, _, err := d.update(ctx, journal)
	if err != nil {
		return err
	}
	return l.loadDigest(journal, d, end)
}

func (l *ledger) loadDigest(journal *natsbus.Journal, d digest, end uint64) error {
	l.journal, l.dismissed, l.steps = journal, map[string]time.Time{}, map[string]map[string]step{}
	c := d.census()
	l.runs, l.agents, l.mail, l.merges = newTable[run](c.runs), newTable[agent](c.agents), newTable[mail](c.mail), newTable[queueEntry](c.merges)
	l.specs, l.indexes, l.trails = map[specKey]spec{}, newIndexes(c), newTrails(c)
	l.seq, l.unjudged = end, make(map[string]bool, c.runs)
	l.marks = map[string]schedule.Mark{}
	l.books = books{make(map[billKey]bill, c.bills), make(map[string][]billKey, 2*c.bills)}
	l.daily = map[string][]share{}
	err := l.loadRecords(d)
	l.closeBills()
	l.sumDays()
	return err
}

// catchUp learns whether a failed append was written.
func (l *ledger) catchUp(ctx context.Context) error {
	if !l.unsure {
		return nil
	}
	for stored, err := range l.journal.After(ctx, l.seq, ">", false) {
		if err == nil && strings.HasPrefix(stored.Subject, recordPrefix) {
			err = l.replay(stored)
		}
		if err != nil {
			return err
		}
		l.seq = stored.Seq
	}
	l.unsure = false
	return nil
}

func (l *ledger) replay(stored natsbus.Entry) error {
	var e entry
	if err := json.Unmarshal(stored.Data, &e); err != nil {
		return err
	}
	l.applyAt(stored.Seq, e)
	return nil
}

// applyAt is apply for an entry that was written after the load.
func (l *ledger) applyAt(seq uint64, e entry) {
	l.apply(e)
	l.rouseNamed(e)
	if e.Event != "" {
		l.trails.add(e, seq)
		if l.noted != nil {
			l.noted(e)
		}
	}
}

func (l *ledger) apply(e entry) {
	switch {
	case e.Run != nil:
		r := *e.Run
		r.Cost = l.spentBy(r.ID).Cost()
		l.runs.set(r)
		l.indexRun(r)
		l.showPull(r.PullID)
	case e.Agent != nil:
		a := *e.Agent
		a.Cost = l.spentBy(a.ID).Cost()
		l.agents.set(a)
		l.indexAgent(a)
	case e.Mail != nil:
		m := *e.Mail
		m.Body, m.Payload = "", nil
		l.mail.set(m)
		l.indexMail(m)
		// A reply closes its questions itself, so no crash can come between the two.
		for _, id := range m.Answered {
			if question, ok := l.mail.rows[id]; ok {
				question.Awaited = false
				l.mail.set(question)
			}
		}
	case e.Merge != nil:
		l.merges.set(*e.Merge)
		l.indexMerge(*e.Merge)
	case e.Pull != nil:
		l.pulls.set(*e.Pull)
		l.showPull(e.Pull.ID)
	case e.Rule != nil:
		l.applyRule(*e.Rule)
	case e.Bill != nil:
		l.applyBill(*e.Bill)
		l.daily[e.Bill.Day] = nil
	case e.Spec != nil:
		l.specs[specKey{e.Spec.RunID, e.Spec.Task}] = *e.Spec
		l.indexReceipt(e.Spec.Receipt)
	case e.Group != nil:
		l.groups.set(*e.Group)
		l.indexReceipt(e.Group.Receipt)
	case e.Step != nil:
		l.applyStep(*e.Step)
	case e.Claim != nil:
		l.claimed.set(*e.Claim)
		l.indexClaim(*e.Claim)
	case e.Mark != nil:
		l.marks[e.Mark.Name] = *e.Mark
	case e.Dismissal != nil:
		l.dismissed[e.Dismissal.ID] = e.Dismissal.At
	case e.Purge != nil:
		l.applyPurge(*e.Purge)
		l.trimTrails()
		l.sumDays()
	}
	l.noteForScores(e)
}

// nextSeq is the sequence number that the next entry gets.
func (l *ledger) nextSeq() uint64 { return l.seq + 1 }

func (l *ledger) putRun(event, actor string, r run) error {
	r.Born, r.Cost = cmp.Or(r.Born, l.nextSeq()), l.spentBy(r.ID).Cost()
	r.Reason, r.Ending = l.hide(r.Reason), r.Ending.masked(l.hide)
	return l.put("run."+r.ID, entry{Event: event, Actor: actor, Run: &r})
}

func (l *ledger) putAgent(event, actor string, a agent) error {
	a.Born, a.UpdatedAt, a.Cost = cmp.Or(a.Born, l.nextSeq()), now(), l.spentBy(a.ID).Cost()
	a.Reason, a.Ending = l.hide(a.Reason), a.Ending.masked(l.hide)
	a.Parked = a.Status == swarm.AgentIdle && a.Sandbox == nil
	a.SaveFailure, a.Session = l.hide(a.SaveFailure), l.hide(a.Session)
	return l.put("agent."+a.ID, entry{Event: event, Actor: actor, Agent: &a})
}

func (m mail) subject() string { return "mail." + m.Mailbox + "." + m.ID }

func (l *ledger) putMail(event, actor string, m mail) error {
	m.Born = cmp.Or(m.Born, l.nextSeq())
	return l.put(m.subject(), entry{Event: event, Actor: actor, Mail: &m})
}

func (l *ledger) putMerge(event, actor string, m queueEntry) error {
	m.Born, m.Reason = cmp.Or(m.Born, l.nextSeq()), l.hide(m.Reason)
	return l.put("merge."+m.ID, entry{Event: event, Actor: actor, Merge: &m})
}

func (l *ledger) put(subject string, e entry) error {
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if err := l.append(recordPrefix+subject, data); err != nil {
		return err
	}
	l.applyAt(l.seq, e)
	return nil
}

// putText stores a long text of the record with that id.
func (l *ledger) putText(owner, text string) (textRef, error) {
	if text == "" {
		return 0, nil
	}
	err := l.append(textPrefix+owner, []byte(l.hide(text)))
	return textRef(l.seq), err
}

func (l *ledger) append(subject string, data []byte) error {
	if err := l.journal.Append(l.seq, subject, data); err != nil {
		l.unsure = true
		return err
	}
	l.seq++
	return nil
}
