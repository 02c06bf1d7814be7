package supervisor

import (
	"slices"

	"github.com/overstory-swarm/overstory/fleet/internal/slots"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// The reasons of a queued run or agent that is held up.
const (
	noSlot   = "it waits for a slot; see the swarm's agents.maxConcurrent, and limits.agents in fleet.yaml"
	noRoom   = "it waits for room on the fleet's disk, which is nearly full; the fleet's log names the folder"
	noMemory = "it waits for memory on the fleet's host; see limits.freeMemory in fleet.yaml"
	noCPU    = "it waits for CPU, which the fleet's other agents are using up; see limits.cpuPressure in fleet.yaml"
)

var shortages = map[slots.Shortage]string{slots.Slots: noSlot, slots.Memory: noMemory, slots.CPU: noCPU}

// shortageIn returns a reason if it is one of those, or else "".
func shortageIn(reason string) string {
	if reason == noSlot || reason == noRoom || reason == noMemory || reason == noCPU {
		return reason
	}
	return ""
}

// hostShortageIn is shortageIn, less the wait for a slot. That is everyday, so it makes no event and is no run's reason.
func hostShortageIn(reason string) string {
	if reason == noSlot {
		return ""
	}
	return shortageIn(reason)
}

func (a agent) need() slots.Need {
	if a.Workspace || a.onErrand() {
		return slots.Continue
	}
	return slots.Begin
}

// shortageFor returns the reason of an agent that is held up, or "".
func (s *Supervisor) shortageFor(a agent, cramped bool) string {
	switch {
	case a.Status != swarm.AgentQueued:
		return ""
	case cramped && s.needsRoom(a):
		return noRoom
	}
	return shortages[s.slots.Shortage(a.ID)]
}

// needsRoom reports whether all that an agent waits for is a new worktree. A
// judge is part of the work in hand.
func (s *Supervisor) needsRoom(a agent) bool {
	return a.Status == swarm.AgentQueued && !a.Workspace && a.Ending == nil && !a.onErrand() && s.whyNeedless(a) == ""
}

// settleRoom has the records say what waits for the host, and makes what room it can on the disk.
func (s *Supervisor) settleRoom(cramped bool) error {
	for _, e := range slices.Clone(s.agents.awake) {
		a := s.agents.rows[e.id]
		if event, changed := explain(&a.Reason, s.shortageFor(a, cramped), "agent.queued"); changed {
			if err := s.putAgent(event, swarm.Fleet, a); err != nil {
				return err
			}
		}
	}
	for _, r := range s.runs.awakeRows() {
		if event, changed := explain(&r.Reason, hostShortageIn(s.agents.rows[r.rootID()].Reason), "run."+string(r.Status)); changed {
			if err := s.putRun(event, swarm.Fleet, r); err != nil {
				return err
			}
		}
	}
	if !cramped {
		return nil
	}
	return s.shedWorktree()
}

// explain has a reason tell of that shortage, or of none. Only the start of a wait for the host is an event.
func explain(reason *string, shortage, start string) (event string, changed bool) {
	last := shortageIn(*reason)
	if last == shortage {
		return "", false
	}
	if *reason = shortage; hostShortageIn(last) == "" && hostShortageIn(shortage) != "" {
		event = start
	}
	return event, true
}

// shedWorktree drops the oldest kept worktree whose work is saved. They go one
// at a time, since one may be enough.
func (s *Supervisor) shedWorktree() error {
	agents := s.agents.liveRows()
	if slices.ContainsFunc(agents, func(a agent) bool { return a.Dropped && a.Workspace }) {
		return nil
	}
	for _, a := range agents {
		if s.ownsWorktree(a) && s.whyKeep(a, swarm.CleanRequest{All: true}) == "" {
			s.logOf(source{a.RunID, a.Name}).Warn("removing a worktree early, to make room; its work is saved")
			return s.drop(a)
		}
	}
	return nil
}
