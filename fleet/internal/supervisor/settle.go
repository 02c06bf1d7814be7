package supervisor

import "time"

// settle does all that the live records call for, and wakes whoever awaits a
// change. It runs with the state held.
func (s *Supervisor) settle() {
	s.due = time.Time{}
	s.slots.SetLimit(s.config().Agents.MaxConcurrent)

	s.makeRound()

	// One step can call for another, as when a run's new builder needs a sandbox.
	for again := true; again; {
		before := s.seq
		if err := s.settleOnce(); err != nil {
			s.opts.Log.Error("cannot write the journal; will try again", "error", err)
			s.passed(time.Now().Add(retryAfter))
			break
		}
		if again = s.seq != before; !again && len(s.sleepers) == 0 {
			s.lull()
		}
	}

	s.alarm.Stop()
	if !s.due.IsZero() {
		s.alarm.Reset(time.Until(s.due))
	}
	close(s.changed)
	s.changed = make(chan struct{})
	s.opts.Changed()
}

func (s *Supervisor) settleOnce() error {
	if err := s.catchUp(s.ctx); err != nil {
		return err
	}
	if s.settlePrune() {
		return nil
	}
	if err := s.settleRestraints(); err != nil {
		return err
	}
	if err := s.settleClaims(); err != nil { // before a run can end unclaimed
		return err
	}
	s.settlePicker()
	waits, cramped := s.waitsAmong(s.mail.awake), s.opts.Disk.Low()
	for _, a := range s.agents.awakeRows() {
		// Settling one agent can change another.
		if a = s.agents.rows[a.ID]; cramped && s.needsRoom(a) {
			s.slots.Release(a.ID)
		} else if err := s.settleAgent(a, waits); err != nil {
			return err
		}
	}
	if err := s.settleRoom(cramped); err != nil { // once each has asked for its slot
		return err
	}
	if err := s.closeDeadQuestions(); err != nil {
		return err
	}
	s.settleOutbox()
	s.settlePulls()
	s.settleRules()
	s.settleSchedules()
	if err := s.settleQueue(); err != nil {
		return err
	}
	crews := s.crews()
	for _, r := range s.runs.awakeRows() {
		if err := s.settleRun(r, crews[r.ID]); err != nil {
			return err
		}
	}
	s.settleRetention()
	s.settleDigest()
	s.settleSpares()
	return nil
}

// passed reports whether a deadline has passed, and if not sees to it that
// settle runs when it has.
func (s *Supervisor) passed(deadline time.Time) bool {
	if !time.Now().Before(deadline) {
		return true
	}
	if s.due.IsZero() || deadline.Before(s.due) {
		s.due = deadline
	}
	return false
}
