package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A check is something that must hold.
type check struct {
	name string
	run  func(evidence, complain)
}

// checks are what must hold after a drill.
var checks = []check{
	{"G1", checkAcknowledged},
	{"G2", checkMailArrived}, {"G2", checkMailRead},
	{"G3", checkNoneStopped}, {"G3", checkNoneRepeated}, {"G3", checkMergesStayEnded},
	{"G4", checkWorkKept},
	{"G5", checkTarget},
	{"G9", checkRunsEnded},
	{"containers", checkContainers},
	{"recovery", checkJobsDone},
}

type complain func(format string, args ...any)

type violation struct{ check, text string }

func (e evidence) violations() []violation { return e.violationsOf(checks) }

func (e evidence) violationsOf(checks []check) (found []violation) {
	for _, check := range checks {
		check.run(e, func(format string, args ...any) {
			found = append(found, violation{check.name, fmt.Sprintf(format, args...)})
		})
	}
	return found
}

func (e evidence) agentsByName() map[string]swarm.Agent {
	return byKey(e.agents, func(a swarm.Agent) string { return a.Name })
}

// checkAcknowledged looks for all that the operator and the agents were told is there.
func checkAcknowledged(e evidence, complain complain) {
	runs := byKey(e.runs, func(r swarm.Run) string { return r.ID })
	for _, told := range e.receipts.runs {
		if runs[told.ID].Title != told.Title {
			complain("the run %s is gone", told.ID)
		}
	}
	mail := byKey(e.mail, func(m swarm.Mail) string { return m.ID })
	for _, told := range e.receipts.mail {
		if m := mail[told.ID]; m.To != told.To || m.Subject != told.Subject || m.Body != told.Body {
			complain("the mail %s is gone, or has changed", told.ID)
		}
	}
	events := byKey(e.events, func(event swarm.Event) uint64 { return event.Seq })
	for _, told := range e.receipts.events {
		if event := events[told.Seq]; event.Type != told.Type || !bytes.Equal(event.Data, told.Data) {
			complain("the event %d, %s, is gone, or has changed", told.Seq, told.Type)
		}
	}
	agents := e.agentsByName()
	for d, doer := range e.deeds {
		there := true
		switch d.verb {
		case started:
			there = agents[d.object].Parent == doer
		case mailed:
			there = slices.ContainsFunc(e.mail, func(m swarm.Mail) bool { return m.From == doer && m.To == d.object })
		case queued:
			there = slices.ContainsFunc(e.merges, func(m swarm.Merge) bool { return m.QueuedBy == doer && m.Agent == d.object })
		}
		if !there {
			complain("%s %s %s, and no record shows it", doer, d.verb, d.object)
		}
	}
}

// checkMailArrived holds what each agent's model was shown against what was sent to the agent.
func checkMailArrived(e evidence, complain complain) {
	sent, shown := map[string][]string{}, map[string][]string{}
	for _, m := range e.mail {
		sent[m.To] = append(sent[m.To], m.ID)
	}
	for _, x := range e.exchanges {
		for _, id := range x.mail {
			if !slices.Contains(shown[x.agent], id) {
				shown[x.agent] = append(shown[x.agent], id)
			}
		}
	}
	for _, a := range e.agents {
		due, got := sent[a.Name], shown[a.Name]
		if a.Status == swarm.AgentStopped { // before it had the last of it, perhaps
			due = due[:min(len(due), len(got))]
		}
		if !slices.Equal(due, got) {
			complain("%s was sent %v, and its model was shown %v", a.Name, due, got)
		}
	}
}

// checkMailRead wants an answer of the model's before each mail that counts as read.
func checkMailRead(e evidence, complain complain) {
	answered := map[string]time.Time{}
	for _, x := range slices.Backward(e.exchanges) {
		for _, id := range x.mail {
			if x.answered {
				answered[id] = x.at
			}
		}
	}
	for _, read := range dataOf[swarm.Mail](e.events, "mail.read") {
		if at, ok := answered[read.value.ID]; !ok || read.at.Before(at.Truncate(time.Millisecond)) {
			complain("%s counted as read before any turn of %s that carried it had ended well", read.value.ID, read.value.To)
		}
	}
	agents := e.agentsByName()
	for _, m := range e.mail {
		if !m.Read && agents[m.To].Status == swarm.AgentCompleted {
			complain("%s completed with %s unread", m.To, m.ID)
		}
	}
}

// checkNoneStopped wants a fault of the drill's behind each container that an agent lost.
func checkNoneStopped(e evidence, complain complain) {
	agents := e.agentsByName()
	for _, incident := range dataOf[swarm.Incident](e.events, "watchdog.") {
		a, cause := agents[incident.value.Agent], incident.value.Cause
		if a.ID != "" && cause == swarm.CauseDied &&
			!slices.ContainsFunc(e.lives, func(l life) bool { return l.agentID == a.ID && l.struck && l.started.Before(incident.at) }) {
			complain("%s lost a container that no fault had touched: %s", a.Name, incident.value.Detail)
		}
	}
	lives := slices.DeleteFunc(slices.Clone(e.lives), func(l life) bool { return l.agentID != e.bystanderID })
	if a := agents["bystander"]; len(lives) != 1 || a.Turns != 1 || a.Status != swarm.AgentStopped {
		complain("the bystander was to have one turn in one container until it was stopped, and had %d in %d until it %s", a.Turns, len(lives), a.Status)
	}
}

// checkNoneRepeated lets an answered turn come again only if its container was
// hit, which may have been before the runner could report.
func checkNoneRepeated(e evidence, complain complain) {
	agents, seen := e.agentsByName(), map[int]bool{0: true}
	for _, x := range e.exchanges {
		if seen[x.repeats] {
			continue
		}
		seen[x.repeats] = true
		at := e.exchanges[x.repeats-1].at
		if !slices.ContainsFunc(e.lives, func(l life) bool {
			return l.agentID == agents[x.agent].ID && l.struck && l.started.Before(at) && l.died.After(at)
		}) {
			complain("%s was given the turn again that it had finished at %s", x.agent, at.Format(time.StampMilli))
		}
	}
}

func checkMergesStayEnded(e evidence, complain complain) {
	ended := map[string]bool{}
	for _, m := range dataOf[swarm.Merge](e.events, "merge.") {
		if ended[m.value.ID] {
			complain("%s had ended, and then was %s", m.value.ID, m.value.Status)
		}
		ended[m.value.ID] = m.value.Status.Ended()
	}
}

func checkWorkKept(e evidence, complain complain) {
	for d, doer := range e.deeds {
		if d.verb == wrote && !e.kept[d.object] {
			complain("%s wrote %s, which is on none of its refs and in no kept worktree", doer, d.object)
		}
	}
}

// checkTarget holds the remote's reflog against the fleet's merges, both ways.
func checkTarget(e evidence, complain complain) {
	merges, landed := byKey(e.merges, func(m swarm.Merge) string { return m.ID }), map[string]bool{}
	for i, m := range e.moves {
		switch {
		case !m.forward, len(m.landings) == 0, i > 0 && m.from != e.moves[i-1].to:
			complain("the target did not move forward to %s", m.to)
		case !m.passes:
			complain("the target moved to %s, which fails the gate", m.to)
		}
		for _, l := range m.landings {
			switch merge := merges[l.mergeID]; {
			case landed[l.mergeID]:
				complain("%s landed twice", l.mergeID)
			case merge.Status != swarm.MergeMerged || merge.Commit != l.commit:
				complain("the target got %s, and the merge %q says %s %s", l.commit, l.mergeID, merge.Status, merge.Commit)
			case merge.Batch != len(m.landings):
				complain("%s says that its batch had %d merges, and the target moved by %d", merge.ID, merge.Batch, len(m.landings))
			}
			landed[l.mergeID] = true
		}
	}
	for _, merge := range e.merges {
		// One that had nothing left to add names the tip that it found.
		foundThere := merge.Batch == 0 && slices.ContainsFunc(e.moves, func(m move) bool { return m.to == merge.Commit })
		if merge.Status == swarm.MergeMerged && !landed[merge.ID] && !foundThere {
			complain("%s says that it landed as %s, where the target never was", merge.ID, merge.Commit)
		}
	}
}

func checkRunsEnded(e evidence, complain complain) {
	for _, r := range e.runs {
		if !r.Status.Ended() {
			complain("%s (%s) is still %s", r.ID, r.Title, r.Status)
		} else if r.Status != swarm.RunSucceeded && r.Reason == "" {
			complain("%s has %s with no reason", r.ID, r.Status)
		}
	}
}

func checkContainers(e evidence, complain complain) {
	for _, id := range e.left {
		complain("the container %.12s is left", id)
	}
	last := map[string]life{}
	for _, l := range slices.SortedFunc(slices.Values(e.lives), func(a, b life) int { return a.started.Compare(b.started) }) {
		if l.agentID == "" || l.started.IsZero() {
			continue
		}
		if before, ok := last[l.agentID]; ok && (before.running() || before.died.After(l.started)) {
			complain("%s had the containers %.12s and %.12s at once", l.agentID, before.id, l.id)
		}
		last[l.agentID] = l
	}
}

// checkJobsDone wants each job to end as it would have with no faults.
func checkJobsDone(e evidence, complain complain) {
	if e.trouble != nil {
		complain("the drill could not go on: %v", e.trouble)
	}
	byTitle, landed := map[string][]swarm.Run{}, byKey(e.landed, func(file string) string { return file })
	for _, r := range e.runs {
		byTitle[r.Title] = append(byTitle[r.Title], r)
	}
	for _, j := range e.receipts.jobs {
		if runs := byTitle[j.String()]; len(runs) != 1 {
			complain("job %s has %d runs", j.number, len(runs))
		} else if status, reason := j.outcome(); runs[0].Status != status || !strings.Contains(runs[0].Reason, reason) {
			complain("%s, of the %s job %s, has %s: %s", runs[0].ID, j.kind, j.number, runs[0].Status, runs[0].Reason)
		}
		for _, file := range j.yield() {
			if landed[file] == "" {
				complain("%s did not land", file)
			}
		}
	}
	for _, a := range e.agents {
		if a.Status == swarm.AgentFailed {
			complain("%s has failed: %s", a.Name, a.Reason)
		}
	}
}
