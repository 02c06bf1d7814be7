package watchdog

import (
	"hash/crc64"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxRepeats of one step with one result is no longer a retry.
const maxRepeats = 8

var (
	// timing is what differs between two runs of the same failing test.
	timing = lazyre.New(`[0-9][0-9.:]* ?(ns|µs|ms|s|secs?|seconds?)\b|\d\d:\d\d:\d\d[0-9.]*`)
	table  = crc64.MakeTable(crc64.ECMA)
)

// A loop counts how often in a row a step has had the same result. It goes by
// the result and not by failure, which only some CLIs report.
type loop struct {
	command string // of the step under way
	sum     uint64 // of that, and its output so far

	repeated string // the step before it
	lastSum  uint64
	count    int
}

func (l *loop) add(kind swarm.ActivityKind, text string) {
	switch kind {
	case swarm.ActivityRan:
		if l.sum != l.lastSum {
			l.count = 0
		}
		l.repeated, l.lastSum, l.count = l.command, l.sum, l.count+1
		l.command, l.sum = text, crc64.Checksum([]byte(text), table)
	case swarm.ActivityOutput, swarm.ActivityError:
		l.sum = crc64.Update(l.sum, table, timing().ReplaceAll([]byte(text), nil))
	case swarm.ActivityEdited:
		*l = loop{}
	}
}

func (l *loop) stuck() bool { return l.count >= maxRepeats && l.command == l.repeated }
