package supervisor

import (
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// indexes find records by more than their ids. They follow from the records, in
// whatever order those are applied.
type indexes struct {
	byName   map[string]index  // the agents that have had each name, in lower case
	byBranch map[string]string // the newest agent of each branch, in lower case
	byTask   map[string]index  // agents
	byTeam   map[string]index  // agents
	agentsOf map[string]index  // by run, with those on errands
	parents  map[string]bool   // the agents that have had a child

	ofPull  map[string]index  // runs
	sequels map[string]string // the run that resumes each run
	inLine  map[string]index  // the live runs of each concurrency key

	failures []failure // of runs, oldest first

	receipts map[string]receipt // by key

	lastScout string // the newest run that looks for contradictions

	scheduled map[string]index // the runs of each schedule
	allowed   map[string]index // the runs and the mail of each allowance

	mergesOf map[string]index // by run
	byRoute  map[route]index

	lostChanges index  // the merges that failed to change a task
	lastClosed  uint64 // the Since of the newest claim that is closed

	unread    map[string]index // by mailbox
	threads   map[string]index
	outbox    index             // the mail that has yet to reach another swarm
	shutdowns map[string]string // by mailbox, a mail from outside that asks for its agent's end
}

// A route is a branch and the target that it is merged into.
type route struct{ branch, into string }

func newIndexes(c census) indexes {
	sized := func(keys int) map[string]index { return make(map[string]index, keys) }
	return indexes{
		byName: sized(c.agents), byBranch: make(map[string]string, c.agents), byTask: sized(c.agents), byTeam: sized(c.runs), agentsOf: sized(c.runs),
		mergesOf: sized(c.merges), byRoute: make(map[route]index, c.merges), threads: sized(c.mail),
		scheduled: sized(0), allowed: sized(0), ofPull: sized(0), inLine: sized(0), unread: sized(0),
		parents: map[string]bool{}, sequels: map[string]string{}, receipts: map[string]receipt{}, shutdowns: map[string]string{},
	}
}

func (l *ledger) indexReceipt(r *receipt) {
	if r != nil {
		l.receipts[r.Key] = *r
	}
}

func (l *ledger) indexRun(r run) {
	l.indexReceipt(r.Receipt)
	l.indexScout(r)
	l.indexScheduled(r)
	l.indexAllowed(r.Allowance, r.ID, r.Born)
	if key := r.ConcurrencyKey; key != "" {
		l.inLine[key] = l.inLine[key].with(r.ID, r.Born, r.live())
	}
	if r.PullID != "" {
		l.ofPull[r.PullID] = l.ofPull[r.PullID].with(r.ID, r.Born, true)
	}
	if r.Status == swarm.RunFailed {
		l.indexFailure(r)
	}
	if r.ResumedFrom != "" {
		l.sequels[r.ResumedFrom] = r.ID
	}
}

func (l *ledger) indexAgent(a agent) {
	l.indexReceipt(a.Receipt)
	if branch := strings.ToLower(a.Branch); l.agents.rows[l.byBranch[branch]].Born < a.Born {
		l.byBranch[branch] = a.ID
	}
	name := strings.ToLower(a.Name)
	l.byName[name] = l.byName[name].with(a.ID, a.Born, true)
	if a.RunID != "" {
		l.agentsOf[a.RunID] = l.agentsOf[a.RunID].with(a.ID, a.Born, true)
	}
	if a.ParentID != "" {
		l.parents[a.ParentID] = true
	}
	if !a.onErrand() {
		l.byTask[a.Task] = l.byTask[a.Task].with(a.ID, a.Born, true)
		l.byTeam[a.team()] = l.byTeam[a.team()].with(a.ID, a.Born, true)
	}
}

func (l *ledger) indexMerge(m queueEntry) {
	l.indexReceipt(m.Receipt)
	if m.RunID != "" {
		l.mergesOf[m.RunID] = l.mergesOf[m.RunID].with(m.ID, m.Born, true)
	}
	way := route{m.Branch, m.Into}
	l.byRoute[way] = l.byRoute[way].with(m.ID, m.Born, true)
	// The claim tells of a closing that fails.
	if m.changesTask() && m.Status == swarm.MergeFailed && m.Cancelled == "" && m.QueuedBy != swarm.Fleet {
		l.lostChanges = l.lostChanges.with(m.ID, m.Born, true)
	}
}

func (l *ledger) indexMail(m mail) {
	l.indexReceipt(m.Receipt)
	if l.unread[m.Mailbox] = l.unread[m.Mailbox].with(m.ID, m.Born, !m.Read); len(l.unread[m.Mailbox]) == 0 {
		delete(l.unread, m.Mailbox)
	}
	l.threads[m.ThreadID] = l.threads[m.ThreadID].with(m.ID, m.Born, true)
	if m.Remark != nil {
		l.indexAllowed(m.Remark.Allowance, m.ID, m.Born)
	}
	if isForeign(m.Mailbox) {
		l.outbox = l.outbox.with(m.ID, m.Born, !m.Read)
	}
	if m.fromOutside() && strings.Contains(strings.ToLower(m.Subject), "shutdown") {
		l.shutdowns[m.Mailbox] = m.ID
	}
}

func (l *ledger) agentNamed(name string) (agent, bool) {
	holders := l.byName[strings.ToLower(name)]
	if len(holders) == 0 {
		return agent{}, false
	}
	return l.agents.rows[holders[len(holders)-1].id], true
}

// targetOf returns the branch that an agent's is merged into.
func (l *ledger) targetOf(a agent) string {
	if r := l.runs.rows[a.RunID]; r.PullID != "" && r.Base == a.Base {
		return r.target()
	}
	return a.Base
}

// lastMergeOf returns the newest merge of an agent's branch into its target, if any.
func (l *ledger) lastMergeOf(a agent) queueEntry {
	merges := l.byRoute[route{a.Branch, l.targetOf(a)}]
	if len(merges) == 0 {
		return queueEntry{}
	}
	return l.merges.rows[merges[len(merges)-1].id]
}

// reindex makes the indexes anew, as loading the records that are left would.
func (l *ledger) reindex() {
	l.indexes = newIndexes(census{runs: len(l.runs.all), agents: len(l.agents.all), mail: len(l.mail.all), merges: len(l.merges.all)})
	for _, g := range l.groups.rows {
		l.indexReceipt(g.Receipt)
	}
	for _, c := range l.claimed.rows {
		l.indexClaim(c)
	}
	for _, spec := range l.specs {
		l.indexReceipt(spec.Receipt)
	}
	for _, e := range l.runs.all {
		l.indexRun(l.runs.rows[e.id])
	}
	for _, e := range l.agents.all {
		l.indexAgent(l.agents.rows[e.id])
	}
	for _, e := range l.merges.all {
		l.indexMerge(l.merges.rows[e.id])
	}
	for _, e := range l.mail.all {
		l.indexMail(l.mail.rows[e.id])
	}
}
