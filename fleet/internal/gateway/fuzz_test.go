package gateway

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

var fuzzedRequests = []string{
	`{"model":"m","max_tokens":9,"speed":"fast","tools":[{"type":"web_search_1","name":"w"},{"name":"bash"}],"tool_choice":{"name":"w"},` +
		`"messages":[{"content":[{"source":{"type":"base64","media_type":"image/png","data":"a\"\\"}}]}]}`,
	`{"model":"m","max_output_tokens":9,"background":true,"input":[{"id":"a"}],"tools":[{"type":"web_search"},{"type":"function"}]}`,
	`{"model":"m","stream":true,"n":2,"stream_options":{"include_usage":false},"web_search_options":{},"service_tier":"priority"}`,
	`{"generationConfig":{"maxOutputTokens":9},"tools":[{"googleSearch":{},"functionDeclarations":[{}]}],"contents":[{"parts":[]}]}`,
}

func decode(body string) (value map[string]any, err error) {
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	return value, decoder.Decode(&value)
}

func FuzzOutline(f *testing.F) {
	for _, body := range fuzzedRequests {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		root, err := outline(body)
		want, _ := decode(body)
		switch invalid := json.Unmarshal([]byte(body), new(json.RawMessage)); {
		case invalid != nil && (strings.Contains(invalid.Error(), " in string") || strings.Contains(invalid.Error(), `in \u`)): // left to the provider
		case invalid != nil || want == nil:
			if err == nil {
				t.Errorf("it is taken, though it is no JSON object (%v)", invalid)
			}
		case err == nil:
			var written strings.Builder
			root.write(&written)
			if got, err := decode(written.String()); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("it was written as %s (%v)", &written, err)
			}
		case !strings.Contains(err.Error(), "twice") && !strings.Contains(err.Error(), "nested"):
			t.Errorf("a JSON object %v", err)
		}
	})
}

// What goes to the provider must have nothing left to take out, and cost no more than was set aside.
func FuzzRequest(f *testing.F) {
	for i, body := range fuzzedRequests {
		f.Add(uint8(i), body)
	}
	f.Fuzz(func(t *testing.T, which uint8, body string) {
		to := findRoute(protocols[int(which)%len(protocols)].usualPath)
		first, err := readRequest(to, body, false)
		if err != nil {
			return
		}
		if json.Valid([]byte(body)) && !json.Valid([]byte(first.body)) || min(first.maxOutput, first.choices) < 0 || max(first.maxOutput, first.choices) > maxCount {
			t.Fatalf("it was read as %+v", first)
		}
		second, err := readRequest(to, first.body, false)
		if err != nil || second.body != first.body || second.model != first.model || second.maxOutput != first.maxOutput || second.choices != first.choices ||
			second.unseen && !first.unseen || second.surcharge > first.surcharge {
			t.Errorf("it was read as %+v, and then as %+v (%v)", first, second, err)
		}
	})
}

func meterOf(p *protocol, stream []byte) (m meter) {
	for line := range bytes.Lines(stream) {
		m.readLine(p, line)
	}
	m.onlyCount = false
	return m
}

func FuzzUsageStream(f *testing.F) {
	for i, events := range [][]string{
		{
			`{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_creation_input_tokens":3,"cache_creation":{"ephemeral_1h_input_tokens":2}}}}`,
			`{"type":"content_block_delta","delta":{"type":"text_delta","text":"Hi"}}`,
			`{"type":"message_delta","usage":{"output_tokens":7,"iterations":[{"type":"compaction","input_tokens":9}]}}`, `{"type":"message_stop"}`,
		},
		{`{"type":"response.output_text.delta","delta":"Hi"}`, `{"type":"response.completed","response":{"usage":{"input_tokens":5,"output_tokens":7,"input_tokens_details":{"cached_tokens":9}}}}`},
		{`{"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}`, `{"usage":{"prompt_tokens":1e99,"completion_tokens":-7,"total_tokens":20}}`, "[DONE]"},
		{`{"candidates":[{"content":{"parts":[{"text":"Hi"}]}}],"usageMetadata":{"promptTokenCount":5,"cachedContentTokenCount":2}}`, `{"error":{"code":503}}`},
	} {
		f.Add(uint8(i), []byte("data: "+strings.Join(events, "\n\ndata: ")+"\n\n"))
	}
	f.Fuzz(func(t *testing.T, which uint8, stream []byte) {
		p := protocols[int(which)%len(protocols)]
		m := meterOf(p, stream)
		if min(m.Input, m.Output, m.CacheRead, m.CacheWrite, m.hourWrites, m.Total(), m.shown) < 0 || m.shown > int64(len(stream)) {
			t.Errorf("the count is %+v", m)
		}
		if other := meterOf(p, bytes.ReplaceAll(stream, []byte("\n"), []byte("\r\n: ping\r\n"))); other != m {
			t.Errorf("the count is %+v, and with CRLF and comments %+v", m, other)
		}
		// A reply is charged at its final event.
		if later := meterOf(p, bytes.Join([][]byte{stream, stream}, []byte("\n"))); m.ended && later != m {
			t.Errorf("the count was %+v at the end, and then %+v", m, later)
		}
	})
}

func TestADeepEventIsCountedByItsSize(t *testing.T) {
	const depth = 1 << 18
	event := `data: {"choices":[{"delta":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}]}"
	if m := meterOf(&chat, []byte(event)); m.shown < depth {
		t.Errorf("got %d bytes", m.shown)
	}
}
