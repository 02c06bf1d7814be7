package runtimes

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// maxEvent is far more than a model can say in one reply, so that the
	// limits on the feed and the answer never cost a result line.
	maxEvent = 16 << 20
	// maxSession bounds an id that is stored, and comes back as an argument.
	maxSession = 128
)

// usableSession reports whether an id can come back as an argument, and not pass for a flag.
func usableSession(id string) bool {
	return len(id) <= maxSession && !strings.HasPrefix(id, "-") && !strings.ContainsRune(id, 0)
}

// A reader makes sense of one turn's standard output.
type reader interface {
	// maxLine is the longest line that it needs whole.
	maxLine() int64
	read(line []byte, cut bool)
	// sessionSoFar is the id that the CLI has given its session, if it has yet.
	sessionSoFar() string
	// result is the outcome, given how the program ended and the last of its
	// standard error. Failure is a phrase that follows the program's name.
	result(exit error, stderr string) Result
}

type emitFunc = func(swarm.ActivityKind, string)

func (a Adapter) newReader(t Turn, emit emitFunc) (reader, error) {
	switch {
	case a.Reader == "claude":
		return &claudeReader{emit: emit, maxAnswer: t.MaxAnswer}, nil
	case a.Reader == "rules", a.Reader == "" && len(a.Output) > 0:
		return newRuleReader(a.Output, t.MaxAnswer, emit)
	case a.Reader == "text", a.Reader == "":
		return &textReader{emit: emit, maxAnswer: t.MaxAnswer}, nil
	}
	return nil, fmt.Errorf("the reader %.40q is not claude, rules or text", a.Reader)
}

var (
	shellTool = lazyre.New(`(?i)bash|shell`)
	editTool  = lazyre.New(`(?i)edit|write|create|replace|patch|delete`)
	patchFile = lazyre.New(`(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)$`)
)

// toolCall emits the activity of a call to a tool, which CLIs name much alike.
func toolCall(emit emitFunc, name string, input gjson.Result) {
	first := func(keys ...string) (value string) {
		for _, key := range keys {
			value = cmp.Or(value, input.Get(key).Str)
		}
		return value
	}
	command, path := first("command", "cmd"), first("file_path", "filePath", "notebook_path", "path")
	patched := patchFile().FindAllStringSubmatch(cmp.Or(input.Str, first("patchText", "input")), -1)
	switch {
	case shellTool().MatchString(name) && command != "":
		emit(swarm.ActivityRan, command)
	case editTool().MatchString(name) && path != "" && command != "view":
		emit(swarm.ActivityEdited, path)
	case editTool().MatchString(name) && patched != nil:
		for _, match := range patched {
			emit(swarm.ActivityEdited, match[1])
		}
	default:
		emit(swarm.ActivityRan, strings.TrimSpace(name+" "+input.Raw))
	}
}
