package supervisor

import (
	"slices"
	"strings"
	"time"
)

// A sleeper is a parked agent that waits for nothing but a person, and that nothing but
// its run waits for. Settle passes over it, its run and its questions, so that a change
// costs no more for the thousands that may wait so. Any record that names it rouses it.

const (
	// manySleepers is the fewest that are worth passing over.
	manySleepers = 32
	// roundDelay is how long after it has passed over the sleepers settle looks at them all. So
	// that is how late they meet what names none of them: a deadline, a pause, a new setting.
	roundDelay = time.Second
)

// sleepers has the ids of each one's questions, by its own.
type sleepers map[string][]string

// lull puts all to sleep who may. It follows a settle that has looked at everything.
func (s *Supervisor) lull() {
	s.roundAt = time.Time{}
	if len(s.agents.live) < manySleepers {
		return
	}
	questions, wanted := sleepers{}, map[string]bool{} // wanted are the agents and runs that have more to do with others
	for _, e := range s.mail.live {
		q := s.mail.rows[e.id]
		if questions[q.Sender] = append(questions[q.Sender], q.ID); !q.toOutside() {
			wanted[q.Sender], wanted[q.Mailbox] = true, true
		}
	}
	for _, m := range s.merges.liveRows() {
		wanted[m.RunID], wanted[m.QueuerID], wanted[s.authorOf(m.Branch).ID] = true, true, true
	}
	found := sleepers{}
	var agents, runs, mail []string
	for id, own := range questions {
		if a := s.agents.rows[id]; a.Parked && s.waiting(a) && s.alone(a) && !wanted[id] && (a.RunID == "" || !wanted[a.RunID]) {
			found[id] = own
			agents, runs, mail = append(agents, id), append(runs, a.RunID), append(mail, own...)
		}
	}
	if len(found) >= manySleepers {
		s.sleepers = found
		s.agents.lull(agents)
		s.runs.lull(runs)
		s.mail.lull(mail)
	}
}

// alone reports whether an agent is all that its team has ever had, and answers to no other.
func (s *Supervisor) alone(a agent) bool {
	r, inRun := s.runs.rows[a.RunID]
	return a.ParentID == "" && !a.Rights.Standing && !a.onErrand() && len(s.byTeam[a.team()]) == 1 &&
		(!inRun || (r.rootID() == a.ID && r.Ending == nil && len(s.agentsOf[r.ID]) == 1))
}

// makeRound rouses all sleepers if it is time, and else sees to it that the time comes.
func (s *Supervisor) makeRound() {
	if len(s.sleepers) == 0 {
		return
	}
	if s.roundAt.IsZero() {
		s.roundAt = time.Now().Add(roundDelay)
	}
	if s.passed(s.roundAt) {
		s.sleepers = nil
		s.agents.rouseAll()
		s.runs.rouseAll()
		s.mail.rouseAll()
	}
}

// rouseNamed rouses the sleepers that an entry has to do with.
func (l *ledger) rouseNamed(e entry) {
	if len(l.sleepers) == 0 {
		return
	}
	var named []string
	switch {
	case e.Run != nil:
		named = []string{e.Run.rootID(), e.Run.Root.ParentID}
	case e.Agent != nil:
		named = []string{e.Agent.ID, e.Agent.RootID, l.runs.rows[e.Agent.RunID].rootID()}
	case e.Mail != nil:
		named = []string{e.Mail.Sender, e.Mail.Mailbox}
	case e.Merge != nil:
		named = []string{e.Merge.QueuerID, l.byBranch[strings.ToLower(e.Merge.Branch)], l.runs.rows[e.Merge.RunID].rootID()}
	}
	// All of one at once: an agent that is seen without its question is taken for done.
	for _, id := range named {
		if questions, asleep := l.sleepers[id]; asleep {
			delete(l.sleepers, id)
			l.agents.rouse(id)
			l.runs.rouse(l.agents.rows[id].RunID)
			l.mail.rouse(questions...)
		}
	}
}

// awakeRows is liveRows, less the sleepers'.
func (t *table[R]) awakeRows() []R { return t.of(t.awake) }

func (t *table[R]) lull(ids []string) {
	t.asleep = make(map[string]bool, len(ids))
	for _, id := range ids {
		t.asleep[id] = true
	}
	t.awake = slices.DeleteFunc(slices.Clone(t.live), func(e indexed) bool { return t.asleep[e.id] })
}

func (t *table[R]) rouse(ids ...string) {
	for _, id := range ids {
		delete(t.asleep, id)
		if r, ok := t.rows[id]; ok {
			t.set(r)
		}
	}
}

func (t *table[R]) rouseAll() { t.lull(nil) }
