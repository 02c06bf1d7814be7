package supervisor

import (
	"fmt"
	"slices"

	"github.com/overstory-swarm/overstory/fleet/internal/rules"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// waits are what agents wait for, by the id of the one who waits.
type waits struct {
	questions map[string][]mail
	children  map[string][]string // that are live; for a coordinator, the first agents of its live runs
	merges    map[string][]queueEntry
}

func (s *Supervisor) waits() waits { return s.waitsAmong(s.mail.live) }

// waitsAmong leaves out all other questions. No sleeper is anybody's child.
func (s *Supervisor) waitsAmong(questions index) waits {
	w := waits{map[string][]mail{}, map[string][]string{}, map[string][]queueEntry{}}
	for question := range s.mail.each(questions) {
		w.questions[question.Sender] = append(w.questions[question.Sender], question)
	}
	for _, e := range s.agents.awake {
		if a := s.agents.rows[e.id]; a.RootID != a.ID && s.active(a) {
			w.children[a.ParentID] = append(w.children[a.ParentID], a.ID)
		}
	}
	for r := range s.runs.each(s.runs.awake) {
		if parent := r.Root.ParentID; parent != "" {
			w.children[parent] = append(w.children[parent], r.rootID())
		}
	}
	for m := range s.merges.eachLive() {
		w.merges[m.QueuerID] = append(w.merges[m.QueuerID], m)
	}
	return w
}

// A crew is what is still live of one run.
type crew struct {
	agents []agent
	merges []queueEntry
	asked  []mail // its own open questions
	// questions are those that its idle agents wait on, then those of the agents
	// that these wait for, and so on, in whatever run.
	questions  []mail
	deadlocked bool
}

func (s *Supervisor) crews() map[string]crew {
	crews := map[string]crew{}
	for _, e := range s.agents.awake {
		if a := s.agents.rows[e.id]; a.RunID != "" && s.active(a) {
			c := crews[a.RunID]
			c.agents = append(c.agents, a)
			crews[a.RunID] = c
		}
	}
	for m := range s.merges.eachLive() {
		c := crews[m.RunID]
		c.merges = append(c.merges, m)
		crews[m.RunID] = c
	}
	for q := range s.mail.each(s.mail.awake) {
		if c := crews[q.RunID]; q.RunID != "" {
			c.asked = append(c.asked, q)
			crews[q.RunID] = c
		}
	}
	w := s.waitsAmong(s.mail.awake)
	look := func(id string) rules.Waiter { return s.waiter(s.agents.rows[id], w) }
	for id, c := range crews {
		var ids []string
		for _, a := range c.agents {
			ids = append(ids, a.ID)
		}
		trail := rules.Trail(ids, look)
		for _, id := range trail {
			if s.waiting(s.agents.rows[id]) {
				c.questions = append(c.questions, w.questions[id]...)
			}
		}
		c.deadlocked = !slices.ContainsFunc(c.merges, queueEntry.inQueue) && rules.Deadlocked(trail, look)
		crews[id] = c
	}
	return crews
}

func (s *Supervisor) waiting(a agent) bool {
	return a.Status == swarm.AgentIdle && a.Ending == nil && len(s.unread[a.ID]) == 0
}

func (s *Supervisor) waiter(a agent, w waits) (waiter rules.Waiter) {
	questions, children, merges := w.questions[a.ID], w.children[a.ID], w.merges[a.ID]
	// One whose wait is over has only not been looked at yet.
	if !s.waiting(a) || (len(questions)+len(children)+len(merges) == 0 && !a.Rights.Standing) {
		return rules.Waiter{Moving: true}
	}
	waiter.For = slices.Clone(children)
	for _, m := range merges {
		if m.inQueue() || m.Errand.Kind == yielding {
			waiter.Moving = true
		} else {
			waiter.For = append(waiter.For, m.Errand.AgentID)
		}
	}
	for _, q := range questions {
		if q.toOutside() {
			waiter.Person = true
		} else {
			waiter.For = append(waiter.For, q.Mailbox)
		}
	}
	return waiter
}

// waitingFor says what a person must do for the crew to go on.
func (c crew) waitingFor() string {
	for _, q := range c.questions {
		if q.toOutside() {
			return fmt.Sprintf("a reply to %s, who asks %q: ov mail reply %s --body ANSWER", q.From, q.Subject, q.ID)
		}
	}
	for _, m := range c.merges {
		if m.Status == swarm.MergeHeld {
			return "a held merge: " + m.Reason
		}
	}
	return ""
}
