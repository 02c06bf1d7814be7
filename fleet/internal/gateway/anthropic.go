package gateway

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
)

// pinnedRegionFactor is what Anthropic adds for keeping a request in one region.
const pinnedRegionFactor = 1.1

// anthropicLocalType matches the types of tool that a CLI runs itself. Listing
// these, and not the hosted ones, keeps out whatever a provider adds next.
var anthropicLocalType = lazyre.New(`^(|custom|(bash|text_editor|computer|memory|wait)_\d+)$`)

var anthropic = protocol{
	name:      "anthropic",
	usualPath: "/v1/messages",
	endpoints: []endpoint{{path: exactly("/v1/messages")}, {path: exactly("/v1/messages/count_tokens"), free: true}},
	query:     "beta=true",
	headers:   []string{"Anthropic-Version", "Anthropic-Beta"},
	keyHeader: "X-Api-Key",
	rules: map[string]rule{
		"*.tools":       hostedUnless(anthropicLocalTool),
		"*.content":     hostedUnless(addsNoHostedTool),
		"*.toolchanges": hostedUnless(addsNoHostedTool),
		".mcpservers":   hosted,
		".container":    hosted,
		".plugins":      hosted, // OpenRouter's
		"source.url":    fetched,

		".speed":     unpriced,
		".fallbacks": unpriced,
		".models":    unpriced, // OpenRouter's
		".inferencegeo": func(r *request, region *node) error {
			if region.text() != "global" {
				r.surcharge = pinnedRegionFactor
			}
			return nil
		},
		"cachecontrol.ttl": func(r *request, ttl *node) error {
			r.cachesForAnHour = r.cachesForAnHour || ttl.text() != "5m"
			return nil
		},

		"*.source": func(r *request, source *node) error {
			if source.get("type").text() == "base64" {
				r.attach(source.get("mediatype").text(), source.get("data"))
			}
			return nil
		},
		"source.fileid":            unseen,
		"thread.previousmessageid": unseen,
		"resumption.token":         unseen,
		"edits.type": func(r *request, edit *node) error {
			r.compacts = r.compacts || strings.HasPrefix(edit.text(), "compact")
			return nil
		},
	},
	bound: func(r *request) (err error) {
		r.maxOutput, err = r.root.number("max_tokens")
		return err
	},
	count: countAnthropic,
	errorBody: func(status int, message string) any {
		type detail struct {
			Type    string `json:"type"`
			Message string `json:"message"`
		}
		return struct {
			Type  string `json:"type"`
			Error detail `json:"error"`
		}{"error", detail{errorType(status), message}}
	},
}

func anthropicLocalTool(tool *node) bool {
	return anthropicLocalType().MatchString(tool.get("type").text())
}

// addsNoHostedTool looks at a block of a message, which may define a tool too.
func addsNoHostedTool(block *node) bool {
	definition := block.get("tool").get("definition")
	return definition == nil || anthropicLocalTool(definition)
}

func countAnthropic(m *meter, event gjson.Result) {
	switch event.Get("type").Str {
	case "content_block_delta":
		m.saw(event.Get("delta"))
	case "message_start":
		takeAnthropicUsage(m, event.Get("message.usage"))
	case "message_stop":
		m.ended = true
	case "error":
		m.fail(event)
	default: // message_delta, or a whole message
		if usage := event.Get("usage"); usage.Get("output_tokens").Exists() {
			takeAnthropicUsage(m, usage)
			m.counted = true
		}
	}
}

// takeAnthropicUsage keeps what an earlier event said of a kind that this one leaves out.
func takeAnthropicUsage(m *meter, usage gjson.Result) {
	passes := []gjson.Result{usage}
	for _, pass := range usage.Get("iterations").Array() {
		if kind := pass.Get("type").Str; kind == "compaction" || kind == "advisor_message" { // not in the totals
			passes = append(passes, pass)
		}
	}
	for path, into := range map[string]*int64{
		"input_tokens":                             &m.Input,
		"output_tokens":                            &m.Output,
		"cache_read_input_tokens":                  &m.CacheRead,
		"cache_creation_input_tokens":              &m.CacheWrite,
		"cache_creation.ephemeral_1h_input_tokens": &m.hourWrites,
	} {
		var sum int64
		for _, pass := range passes {
			sum += tokensAt(pass, path)
		}
		if tokensAt(usage, path) > 0 {
			*into = sum
		} else {
			*into += sum
		}
	}
}
