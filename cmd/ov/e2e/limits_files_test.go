package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	aSkill    = "---\ndescription: Greets.\n---\n"
	aWorkflow = "steps: {a: {prompt: x}}\n"
	aRole     = "instructions: x\n"
)

// padded is a file of n bytes: a start, as many of a line as fit, and empty lines.
func padded(start, line string) sized {
	return func(n int) string {
		text := start + strings.Repeat(line, (n-len(start))/len(line))
		return text + strings.Repeat("\n", n-len(text))
	}
}

func TestARepositorysFileAtALimitIsReadAndOneMoreIsNot(t *testing.T) {
	f := newCappedFleet(t, "")
	f.newProjectWith("shop", `{"mulch": {"enabled": true}}`)
	f.send(adminToken, "PUT pause", nil) // so that what is taken starts nothing
	one := func(file string, text sized) func(int) { return func(n int) { f.write("shop/"+file, text(n)) } }
	// The shortest lines cost a reader the most.
	notes := padded("", `{"type":"convention","content":"x"}`+"\n")
	profile := func(n int) string { return letters(`{"id":"1","name":"p","sections":[{"body":"@"}]}`, 0)(n) + "\n" }
	const sling = `{"prompt":"x","profile":"p"}`

	for _, tt := range []struct {
		what         string
		limit        int
		write        func(n int)
		route, body  string
		past, within string // in the answer
	}{
		{"a tracker's file", 8 << 20, one(".seeds/issues.jsonl", padded("", "x\n")), "GET tasks", "", "the limit is 8388608", "is not JSON"},
		{"a domain", 1 << 20, one(".mulch/expertise/a.jsonl", notes), "GET config", "", "a.jsonl is skipped", ""},
		{"all domains", 4 << 20, func(n int) {
			for i := range 5 {
				f.write(fmt.Sprintf("shop/.mulch/expertise/%d.jsonl", i), notes((n+i)/5))
			}
		}, "GET config", "", "4.jsonl is skipped", ""},
		{"the prompts", 8 << 20, one(".canopy/prompts.jsonl", padded(profile(1), `{"id":"2","name":"q"}`+"\n")), "POST agents", sling, "the limit is 8388608", `"queued"`},
		{"a profile", 64 << 10, one(".canopy/prompts.jsonl", profile), "POST agents", sling, "limit of 64 KiB", `"queued"`},
		{"a skill", 256 << 10, one(".claude/skills/greet/SKILL.md", padded(aSkill, "x\n")), "GET skills", "", "at most 262144 bytes", "Greets."},
		{"a workflow", 256 << 10, one(".overstory/workflows/mine.yaml", padded(aWorkflow, "#\n")), "GET workflows", "", "the limit is 262144", "mine"},
		{"workflows", 100, func(n int) {
			for i := range n {
				f.write(fmt.Sprintf("shop/.overstory/workflows/w%03d.yaml", i), aWorkflow)
			}
		}, "GET workflows", "", "more than 100 workflows", "w099"},
	} {
		for n, want := range map[int]string{tt.limit: tt.within, tt.limit + 1: tt.past} {
			f.sh("cd shop; git rm -rq --ignore-unmatch .seeds .mulch .canopy .claude .overstory/workflows")
			tt.write(n)
			f.sh("cd shop; git add -A; git commit -qm Files; git push -q origin main")
			f.send(adminToken, "GET instructions?fetch=true", nil)
			_, answer := f.send(adminToken, tt.route, strings.NewReader(tt.body))
			if !strings.Contains(answer, want) || (n == tt.limit && strings.Contains(answer, tt.past)) {
				t.Errorf("%s of %d: got %.600s, want %q", tt.what, n, answer, want)
			}
		}
	}
}

func TestAPluginAtALimitIsTakenAndOneMoreIsRefused(t *testing.T) {
	f := newCappedFleet(t, "")
	file := func(path, text string) string {
		return `{"path":"` + path + `","kind":"plain","data":` + toJSON([]byte(text)) + `}`
	}
	many := func(path, text string) sized { return items("@", file(path, text)) }
	large := func(path, start string) sized {
		return func(n int) string { return file(path, padded(start, "#\n")(n)) }
	}
	for i, tt := range []struct {
		what  string
		limit int
		files sized
	}{
		{"skills", 500, many("skills/s#/SKILL.md", aSkill)},
		{"roles", 100, many("roles/r#.yaml", aRole)},
		{"workflows", 100, many("workflows/w#.yaml", aWorkflow)},
		{"a skill", 256 << 10, large("skills/large/SKILL.md", aSkill)},
		{"a skill's cases", 256 << 10, func(n int) string {
			return file("skills/tried/SKILL.md", aSkill) + "," + large("skills/tried/evals.yaml", "cases: {one: {prompt: x, check: x}}\n")(n)
		}},
		{"a role", 256 << 10, large("roles/large.yaml", aRole)},
		{"a workflow", 256 << 10, large("workflows/large.yaml", aWorkflow)},
	} {
		install := func(n int) (int, string) {
			return f.send(adminToken, "POST /api/v1/plugins", strings.NewReader(fmt.Sprintf(`{"source":"/p%d","upload":{"files":[%s]}}`, i, tt.files(n))))
		}
		if status, answer := install(tt.limit + 1); status/100 != 4 || !strings.Contains(answer, fmt.Sprint(" ", tt.limit, " ")) {
			t.Errorf("%s past %d: got %d %.300s", tt.what, tt.limit, status, answer)
		}
		if status, answer := install(tt.limit); status/100 != 2 {
			t.Errorf("%s of %d: got %d %.300s", tt.what, tt.limit, status, answer)
		}
	}
}

func TestAShellsMessageAtTheLimitIsTakenAndOneMoreEndsIt(t *testing.T) {
	f := newCappedFleet(t, "")
	p := f.newProject("shop")
	p.sling("host", "sleep 600")
	p.await("host", "agent.working")
	// say returns the last message of a shell that is sent those.
	say := func(messages ...string) (out swarm.ShellOutput, err error) {
		conn, _, err := websocket.Dial(f.ctx, f.url()+"/api/v1/swarms/shop/agents/host/shell", //nolint:bodyclose // the library does
			&websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + adminToken}}})
		check(err)
		defer func() { _ = conn.CloseNow() }()
		for _, message := range messages {
			_ = conn.Write(f.ctx, websocket.MessageText, []byte(message)) // the read says why it was cut
		}
		for err == nil && out.ExitCode == nil && out.Problem == nil {
			err = wsjson.Read(f.ctx, conn, &out)
		}
		return out, err
	}
	const limit, reader = 128 << 10, `{"command":["grep","-q","yes"]}`
	input := padded(`{"stdin":`+toJSON([]byte("yes\n"))+`}`, " ")
	if out, err := say(reader, input(limit)); out.ExitCode == nil || *out.ExitCode != 0 {
		t.Errorf("a message at the limit: got %+v, %v", out, err)
	}
	for _, messages := range [][]string{{padded(reader, " ")(limit + 1)}, {reader, input(limit + 1)}} {
		if out, err := say(messages...); websocket.CloseStatus(err) != websocket.StatusMessageTooBig {
			t.Errorf("message %d past the limit: got %+v, %v", len(messages), out, err)
		}
	}
	if out, err := say(letters(`{"command":["@"]}`, 1)(16<<10 + 1)); out.Problem == nil || !strings.Contains(out.Problem.Detail, "limit of 16 KiB") {
		t.Errorf("a command past the limit: got %+v, %v", out, err)
	}
}

func TestAFleetFileAtTheLimitIsReadAndOneMoreIsRefused(t *testing.T) {
	f := newCappedFleet(t, "")
	config := padded(f.sh("cat fleet.yaml")+"\n", "#\n")
	serve := func(file string) []string {
		return []string{f.binary, "serve", "--port", "0", "--data", f.path("other"), "--sandbox", "process", "--config", file}
	}
	f.write("large.yaml", config(4<<20+1))
	for _, file := range []string{"large.yaml", "/dev/zero"} {
		_, said := f.exits(1, serve(file)...)
		contains(t, said, file, "limit of 4MiB")
	}
	f.write("large.yaml", config(4<<20))
	f.start(serve("large.yaml")...).await(`"msg":"(serving)"`)
}
