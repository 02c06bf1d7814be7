// Package watchdog tells an agent that is stuck from one that is only slow, and
// says what to do about it. It does no I/O: a supervisor shows it what a sandbox
// does, and carries out its remedies.
//
// Tier 0 is the rules here. Tier 1 is a model's verdict on what they leave in
// doubt. Tier 2 is the monitor, an agent that hears of every incident.
package watchdog

import (
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxBackoff ends the doubling of the pause before a restart.
const maxBackoff = 5 * time.Minute

// Settings are a swarm's watchdog section.
type Settings struct {
	Tier0, Tier1, Tier2 bool

	Stale      time.Duration // of silence, after which an agent is stalled
	NudgeAfter time.Duration // from then until it is nudged
	Zombie     time.Duration // of silence, after which it is restarted

	MaxRestarts   int           // in a row, with no turn that ends well
	FirstBackoff  time.Duration // doubles with each
	TriageTimeout time.Duration
	NotifyParent  bool
}

// Defaults are Overstory's, where it has the setting.
func Defaults() Settings {
	return Settings{
		Tier0: true, Stale: 5 * time.Minute, NudgeAfter: time.Minute, Zombie: 10 * time.Minute,
		MaxRestarts: 3, FirstBackoff: time.Second, TriageTimeout: 2 * time.Minute, NotifyParent: true,
	}
}

// Backoff returns the pause before a restart that follows so many in a row. It
// reports false if there is to be none.
func (s Settings) Backoff(restarts int) (time.Duration, bool) {
	pause := s.FirstBackoff
	for range restarts {
		pause = min(2*pause, maxBackoff)
	}
	return pause, s.Tier0 && restarts < s.MaxRestarts
}

// A Trouble is what is wrong with a sandbox that is still there. The zero value is nothing.
type Trouble struct {
	Cause  swarm.Cause   `json:"cause,omitempty"`
	Detail string        `json:"detail,omitempty"`
	Tier   int           `json:"tier,omitempty"`
	Lasted time.Duration `json:"-"`
}

// Doubtful reports whether an agent might have this trouble and yet be well.
func (t Trouble) Doubtful() bool {
	return t.Cause == swarm.CauseSilent || t.Cause == swarm.CauseSpinning || t.Cause == swarm.CauseLooping
}

// NeedsHandoff reports whether the agent's session is part of the trouble.
func (t Trouble) NeedsHandoff() bool {
	return t.Cause == swarm.CauseContextFull || t.Cause == swarm.CauseSessionLost || t.Cause == swarm.CauseLooping
}

// Remedy is tier 0's answer to a trouble, or "" to leave it be. mayNudge is false
// once a nudge has been tried, and for a script.
func (s Settings) Remedy(t Trouble, mayNudge bool) swarm.Remedy {
	switch t.Cause {
	case "", swarm.CauseSpinning: // it may be a long build, and its turn has a limit
		return ""
	case swarm.CauseLooping:
		if mayNudge {
			return swarm.RemedyNudged
		}
	case swarm.CauseSilent:
		if mayNudge && t.Lasted >= min(s.Stale+s.NudgeAfter, s.Zombie) {
			return swarm.RemedyNudged
		}
		if t.Lasted < s.Zombie {
			return swarm.RemedyNoted
		}
	}
	return swarm.RemedyRestarted
}

// contextFull is how the providers and the CLIs say it.
var contextFull = lazyre.New(`(?i)prompt is too long|context[_ ](length|window|limit|size)|maximum context|input token count.*exceeds|too large to compact`)

// ContextFull reports whether a turn failed because its conversation has outgrown the model.
func ContextFull(failure string) bool { return contextFull().MatchString(failure) }
