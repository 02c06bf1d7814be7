package gateway

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// maxTokens keeps a faulty provider's counts clear of overflow.
const maxTokens = 1 << 40

// maxTextDepth is past where any provider puts text in an event. Each level is another pass over it.
const maxTextDepth = 16

// A meter reads a reply as it passes. It keeps counts, and none of the text.
type meter struct {
	usage
	shown int64 // bytes of the model's writing, for an estimate

	counted bool   // usage is the provider's count, if the reply ends here
	mayEnd  bool   // the model has finished, though more may follow
	ended   bool   // the final event has come
	failure string // that event, if it was an error

	onlyCount bool // the last event held nothing but the count
}

// readLine reads one line of server-sent events.
func (m *meter) readLine(p *protocol, line []byte) {
	m.onlyCount = false
	data, ok := bytes.CutPrefix(line, []byte("data:"))
	switch data = bytes.TrimSpace(data); {
	case !ok || m.ended:
	case string(data) == "[DONE]":
		m.ended = true
	default:
		p.count(m, gjson.ParseBytes(data))
	}
}

// saw counts the text in a part of an event.
func (m *meter) saw(part gjson.Result) { m.shown += textIn(part, maxTextDepth) }

func textIn(part gjson.Result, levels int) (size int64) {
	switch {
	case part.Type != gjson.JSON:
		return int64(len(part.Str))
	case levels == 0:
		return int64(len(part.Raw))
	}
	for key, value := range part.All() {
		if key.Str != "type" && key.Str != "role" {
			size += textIn(value, levels-1)
		}
	}
	return size
}

func (m *meter) fail(event gjson.Result) { m.ended, m.failure = true, event.Raw }

// idle reports whether the provider gave up before it did any work.
func (m *meter) idle() bool { return m.failure != "" && m.Total() == 0 && m.shown == 0 }

func tokensAt(usage gjson.Result, path string) int64 {
	return min(max(usage.Get(path).Int(), 0), maxTokens)
}
