package runtimes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A claudeLine is one line of --output-format=stream-json.
type claudeLine struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	Session string `json:"session_id"`
	Error   string `json:"error"` // set when a model call failed

	Message struct {
		Content claudeContent `json:"content"`
	} `json:"message"`

	// Of the subtype api_retry.
	Attempt    int `json:"attempt"`
	MaxRetries int `json:"max_retries"`

	// Of the type result, whose subtype is "success" even after an API error.
	IsError bool     `json:"is_error"`
	Result  string   `json:"result"`
	Errors  []string `json:"errors"`
	Status  int      `json:"api_error_status"`
}

type claudeBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`

	// Of the type tool_use.
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`

	// Of the type tool_result.
	Content claudeContent `json:"content"`
	IsError bool          `json:"is_error"`
}

// claudeContent is a list of blocks, which may be written as a string.
type claudeContent []claudeBlock

func (c *claudeContent) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = claudeContent{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	return json.Unmarshal(data, (*[]claudeBlock)(c))
}

func (c claudeContent) text() string {
	var texts []string
	for _, block := range c {
		texts = append(texts, block.Text)
	}
	return strings.Join(texts, "\n")
}

// A claudeReader reads Claude Code's stream, whose form Amp has taken too.
type claudeReader struct {
	emit      emitFunc
	maxAnswer int64

	session string
	last    *claudeLine // the last result
	stray   tail        // lines that are not the CLI's JSON
	tooLong bool        // a line was cut
}

func (r *claudeReader) maxLine() int64 { return max(maxEvent, r.maxAnswer) }

func (r *claudeReader) read(raw []byte, cut bool) {
	var line claudeLine
	if cut || json.Unmarshal(raw, &line) != nil || line.Type == "" {
		r.tooLong = r.tooLong || cut
		r.stray.add(raw)
		r.emit(swarm.ActivityOutput, string(raw))
		return
	}
	switch {
	case line.Subtype == "init" && usableSession(line.Session):
		r.session = line.Session
	case line.Subtype == "api_retry":
		r.emit(swarm.ActivityError, fmt.Sprintf("the model call failed (%s); retry %d of %d", line.Error, line.Attempt, line.MaxRetries))
	case line.Type == "assistant" && line.Error != "":
		r.emit(swarm.ActivityError, line.Message.Content.text())
	case line.Type == "assistant", line.Type == "user":
		for _, block := range line.Message.Content {
			r.readBlock(block, line.Type)
		}
	case line.Type == "result":
		r.last = &line
	}
}

func (r *claudeReader) readBlock(b claudeBlock, author string) {
	switch {
	case b.Type == "tool_use":
		toolCall(r.emit, b.Name, gjson.ParseBytes(b.Input))
	case b.Type == "tool_result" && b.IsError:
		r.emit(swarm.ActivityError, b.Content.text())
	case b.Type == "tool_result":
		r.emit(swarm.ActivityOutput, b.Content.text())
	case author == "assistant":
		r.emit(swarm.ActivitySaid, b.Text)
	default:
		r.emit(swarm.ActivityOutput, b.Text)
	}
}

func (r *claudeReader) sessionSoFar() string { return r.session }

func (r *claudeReader) result(exit error, stderr string) Result {
	res := Result{Session: r.session}
	printed := cmp.Or(stderr, r.stray.String())
	switch {
	case r.last != nil && r.last.IsError && r.last.Status == http.StatusRequestEntityTooLarge:
		// Claude Code hides the gateway's message behind a guess of its own.
		res.Failure = "made a model request too large for the provider, or for limits.modelRequest in fleet.yaml"
	case r.last != nil && r.last.IsError:
		res.Failure = explain("reported an error", cmp.Or(r.last.Result, strings.Join(r.last.Errors, "; "), r.last.Error, stderr, r.last.Subtype))
	case exit != nil:
		res.Failure = explain(exit.Error(), printed)
	case r.last == nil && r.tooLong:
		res.Failure = fmt.Sprintf("gave no result, and printed a line too long to read (over %d bytes)", r.maxLine())
	case r.last == nil:
		res.Failure = explain("exited without a result", printed)
	default:
		res.Answer = r.last.Result
	}
	return res
}
