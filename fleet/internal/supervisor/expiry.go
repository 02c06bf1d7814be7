package supervisor

import (
	"slices"
	"time"
)

// maxPurge ends a purge early, so that its record stays small. A lineage is never split.
const maxPurge = 5000

// A lineage is what goes together: a run and those that resume it, which share
// texts, mail and refs, or else a team with no run.
type lineage struct {
	runs, agents []string
	ended        time.Time // the last of them
	needed       bool
}

// An expiry picks the records that ended before a cutoff, and that nothing needs.
type expiry struct {
	s      *Supervisor
	cutoff time.Time
	going  map[string]bool // by id

	purge
	worktrees  []string  // the agents whose worktrees have to go first
	oldestLeft time.Time // the first end that is past the cutoff
}

func (s *Supervisor) expired(cutoff time.Time) *expiry {
	x := &expiry{s: s, cutoff: cutoff, going: map[string]bool{}}
	lineages := s.lineages()
	x.pickGroups(lineages)
	for _, l := range lineages {
		x.pickLineage(l)
	}
	x.pickMerges()
	x.pickMail()
	for _, sp := range s.specs {
		if x.going[sp.RunID] {
			x.Specs = append(x.Specs, sp.id())
		}
	}
	return x
}

// lineages returns that of each team.
func (s *Supervisor) lineages() map[string]*lineage {
	of := map[string]*lineage{}
	join := func(team string, ended time.Time, live bool) *lineage {
		if of[team] == nil {
			of[team] = &lineage{}
		}
		l := of[team]
		if l.needed = l.needed || live; ended.After(l.ended) {
			l.ended = ended
		}
		return l
	}
	for _, e := range s.runs.all {
		r := s.runs.rows[e.id]
		of[r.ID] = of[r.ResumedFrom]
		l := join(r.ID, r.EndedAt, r.live() || s.pulls.rows[r.PullID].live())
		l.runs = append(l.runs, r.ID)
	}
	for _, e := range s.agents.all {
		a := s.agents.rows[e.id]
		l := join(a.team(), a.EndedAt, s.needed(a))
		l.agents = append(l.agents, a.ID)
	}

	need := func(other agent, by *lineage) {
		if l := of[other.team()]; other.ID != "" && l != by {
			l.needed = true
		}
	}
	for _, a := range s.agents.rows {
		if s.active(a) {
			need(s.agents.rows[a.ParentID], of[a.team()])
		}
		// One that never started starts on that branch if it is resumed.
		if a.From != "" && (s.active(a) || a.Turns == 0) {
			need(s.authorOf(a.From), of[a.team()])
		}
	}
	for _, m := range s.merges.liveRows() {
		need(s.authorOf(m.Branch), nil)
	}
	return of
}

// needed reports whether an agent stays, whatever its age.
func (s *Supervisor) needed(a agent) bool {
	if newest, _ := s.agentNamed(a.Name); a.Rights.Standing && a.doomed() && newest.ID == a.ID {
		return true // it is what keeps the fleet from starting another
	}
	return s.active(a) || (a.Unsaved && s.ownsWorktree(a))
}

// due reports whether what ended then is to go in this purge.
func (x *expiry) due(ended time.Time) bool {
	if ended.Before(x.cutoff) {
		return !x.full()
	}
	if x.oldestLeft.IsZero() || ended.Before(x.oldestLeft) {
		x.oldestLeft = ended
	}
	return false
}

func (x *expiry) full() bool { return len(x.going) >= maxPurge }

func (x *expiry) take(list *[]string, ids ...string) {
	for _, id := range ids {
		*list, x.going[id] = append(*list, id), true
	}
}

// stays reports whether a table has that record, and will after the purge.
func stays[R row](x *expiry, t *table[R], id string) bool {
	_, there := t.rows[id]
	return there && !x.going[id]
}

// pickGroups leaves those that stay the agents by whom their tasks' statuses go.
func (x *expiry) pickGroups(lineages map[string]*lineage) {
	for _, g := range x.s.groups.rows {
		if completed := x.s.progressOf(g).CompletedAt; !completed.IsZero() && x.due(completed) {
			x.take(&x.Groups, g.ID)
			continue
		}
		for _, task := range g.Tasks {
			if holder := x.s.holderOf(task); holder.ID != "" {
				lineages[holder.team()].needed = true
			}
		}
	}
}

func (x *expiry) pickLineage(l *lineage) {
	if l.needed || !x.due(l.ended) {
		return
	}
	l.needed = true // each of its runs leads here
	agents, bare := make([]agent, len(l.agents)), true
	for i, id := range l.agents {
		a := x.s.agents.rows[id]
		if agents[i], bare = a, bare && (!a.Workspace || x.s.inherited(a)); x.s.ownsWorktree(a) {
			x.worktrees = append(x.worktrees, id)
		}
	}
	if !bare {
		return
	}
	x.take(&x.Runs, l.runs...)
	x.take(&x.Agents, l.agents...)
	for _, a := range agents {
		if x.s.authorOf(a.Branch).ID == a.ID { // and not its heir
			x.Branches = append(x.Branches, a.Branch)
		}
	}
}

func (x *expiry) pickMerges() {
	s := x.s
	for _, m := range s.merges.rows {
		// It is how the fleet knows that an agent's work has landed.
		needed := m.live() || stays(x, &s.runs, m.RunID) || stays(x, &s.agents, s.authorOf(m.Branch).ID)
		if !needed && (x.going[m.RunID] || x.due(m.EndedAt)) {
			if later := s.byRoute[route{m.Branch, m.Into}]; m.changesTask() && later[len(later)-1].id == m.ID {
				x.Branches = append(x.Branches, m.Branch)
			}
			x.take(&x.Merges, m.ID)
		}
	}
}

// pickMail goes from the oldest, so that a question is picked before its reply.
func (x *expiry) pickMail() {
	for _, e := range x.s.mail.all {
		m := x.s.mail.rows[e.id]
		switch {
		case x.going[m.Mailbox]:
			x.going[m.ID] = true // with its agent
		case !x.needsMail(m) && x.due(m.CreatedAt):
			x.take(&x.Mail, m.ID)
		}
	}
}

func (x *expiry) needsMail(m mail) bool {
	s := x.s
	owner, owned := s.agents.rows[m.Mailbox]
	switch {
	case m.Awaited, stays(x, &s.runs, m.RunID), owned && !owner.Rights.Standing:
		return true
	case slices.ContainsFunc(m.Answered, func(id string) bool { return stays(x, &s.mail, id) }):
		return true // nothing else says that the question is closed
	case owned && s.active(owner):
		return !m.Read || s.shutdowns[owner.ID] == m.ID || (owner.Order != nil && slices.Contains(owner.Order.Mail, m.ID))
	}
	return !m.Read && isForeign(m.Mailbox)
}
