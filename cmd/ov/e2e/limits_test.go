package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/modeltest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// memoryCap is all that the fleet may map for its data. Go's runtime ends a process that asks for more.
const memoryCap = 512 << 20

// newCappedFleet starts a fleet under memoryCap, with those limits in its fleet.yaml.
func newCappedFleet(t *testing.T, limits string) *fleet {
	t.Parallel()
	if runtime.GOOS != "linux" {
		leaveOut(t, "Linux, where a limit on data holds for mapped memory too")
	}
	u := newUser(t)
	f := u.prepare(u.path("data"), modeltest.Steps(modeltest.Say("Fine.")))
	u.write("fleet.yaml", string(must(os.ReadFile(u.path("fleet.yaml"))))+"limits: {"+limits+"}\n")
	f.sandbox, f.binary = "process", u.write("capped-ov", fmt.Sprintf("#!/bin/sh\nulimit -d %d && exec %s \"$@\"\n", memoryCap>>10, ov))
	check(os.Chmod(f.binary, 0o755))
	f.boot()
	equal(t, "the cap", f.figure("limits", "Max data size"), memoryCap)
	t.Cleanup(func() { t.Logf("the fleet has mapped %d MiB", f.figure("status", "VmData:")>>10) })
	return f
}

// figure returns the number after a label in one of the server's files in /proc.
func (f *fleet) figure(file, label string) int {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", f.server.cmd.Process.Pid, file))
	match := regexp.MustCompile(label + `\s+(\d+)`).FindSubmatch(text)
	if match == nil {
		f.t.Fatalf("ov serve has no %q in /proc; it has ended", label)
	}
	return must(strconv.Atoi(string(match[1])))
}

// send makes a request such as "POST /mcp". A path with no slash first is of the swarm shop.
func (f *fleet) send(token, route string, body io.Reader, header ...string) (status int, answer string) {
	f.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/api/v1/swarms/shop/" + path
	}
	req := must(http.NewRequestWithContext(f.ctx, method, f.url()+path, body))
	req.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		f.t.Fatalf("%s: %.300v", route, err)
	}
	defer res.Body.Close()
	text, _ := io.ReadAll(res.Body) // after a refusal the fleet may hang up
	return res.StatusCode, string(text)
}

// A sized makes a request's body, with a part of that size.
type sized func(n int) string

// letters puts n bytes in the place of the @ in a body, less those that count toward the limit already.
func letters(body string, counted int) sized {
	return func(n int) string { return strings.Replace(body, "@", strings.Repeat("a", n-counted), 1) }
}

// items puts n of them there, each with its number in the place of a #.
func items(body, item string) sized {
	return func(n int) string {
		list := make([]string, n)
		for i := range list {
			list[i] = strings.ReplaceAll(item, "#", strconv.Itoa(i))
		}
		return strings.Replace(body, "@", strings.Join(list, ","), 1)
	}
}

func TestInputAtALimitIsTakenAndOneMoreIsRefused(t *testing.T) {
	f := newCappedFleet(t, "")
	remote := toJSON(f.newProject("shop").remote)
	f.send(adminToken, "PUT pause", nil) // so that what is taken starts nothing
	const configure, emptyConfig, emptyMail = "PUT /api/v1/swarms/other", `{"sandbox":{"setup":""}}`, `{"to":"operator","body":"x"}`
	config := func(text string) string { return `{"repo":` + remote + `,"config":` + text + `}` }
	plugin := func(name, files string) string {
		return `{"source":"/` + name + `","upload":{"files":[{"path":"roles/` + name + `.yaml","kind":"plain","data":"aW5zdHJ1Y3Rpb25zOiB4"},` + files + `]}}`
	}
	for _, tt := range []struct {
		what, route string
		limit       int
		body        sized
	}{
		{"a request", "POST mail", 4 << 20, func(n int) string { return emptyMail + strings.Repeat(" ", n-len(emptyMail)) }},
		{"a run's prompt", "POST runs", 1 << 20, letters(`{"prompt":"@"}`, 0)},
		{"an agent's prompt", "POST agents", 1 << 20, letters(`{"prompt":"@"}`, 0)},
		{"a spec", "POST specs", 1 << 20, letters(`{"task":"a","body":"@"}`, 0)},
		{"a schema", "POST runs", 256 << 10, letters(`{"prompt":"x","schema":{"title":"@"}}`, len(`{"title":""}`))},
		{"a mail", "POST mail", 256 << 10, letters(`{"to":"operator","body":"@","payload":{}}`, len("{}"))},
		{"a mail of commas", "POST mail", 256 << 10, func(n int) string { return `{"to":"operator","body":` + toJSON(`"`+strings.Repeat(",", n-1)) + "}" }},
		{"a subject", "POST mail", 1000, letters(`{"to":"operator","subject":"@"}`, 0)},
		{"a run's labels", "POST runs", 32, items(`{"prompt":"x","labels":{@}}`, `"k#":"v"`)},
		{"an agent's name", "POST agents", 63, letters(`{"prompt":"x","name":"@"}`, 0)},
		{"an agent's files", "POST agents", 200, items(`{"prompt":"x","files":[@]}`, `"f#"`)},
		{"a glob's choices", "POST agents", 1000, items(`{"prompt":"x","files":["{@}"]}`, "")},
		{"a group's tasks", "POST groups", 1000, items(`{"name":"g","tasks":[@]}`, `"t#"`)},
		{"a token's swarms", "POST /api/v1/tokens", 100, items(`{"name":"t","role":"read","swarms":[@]}`, `"s#"`)},
		{"a swarm's id", "POST /api/v1/swarms", 63, letters(`{"id":"@","repo":`+remote+`}`, 0)},
		{"a swarm's config", configure, 256 << 10, letters(config(`{"sandbox":{"setup":"@"}}`), len(emptyConfig))},
		{"a role's name", configure, 20, letters(config(`{"roles":{"@":{"instructions":"x"}}}`), 0)},
		{"the notes that are told", configure, 64, func(n int) string { return config(fmt.Sprintf(`{"mulch":{"primeSize":"%dKiB"}}`, n)) }},
		{"a gate's retries", configure, 5, func(n int) string {
			return config(fmt.Sprintf(`{"project":{"qualityGates":[{"name":"g","command":"x","retries":%d}]}}`, n))
		}},
		{"schedules", configure, 50, items(config(`{"schedules":[@]}`), `{"name":"s#","cron":"0 0 29 2 *","prompt":"x"}`)},
		{"webhooks", configure, 20, items(config(`{"webhooks":[@]}`), `{"name":"w#","url":"`+f.url()+`/#","secret":{"env":"GIT_TOKEN"},"events":["run.failed"]}`)},
		{"candidates", configure, 16, items(config(`{"routing":{"candidates":[@]}}`), `{"runtime":"claude","model":"m#"}`)},
		{"services", configure, 8, items(config(`{"sandbox":{"services":{@}}}`), `"s#":{"image":"postgres","port":543#}`)},
		{"a plugin's files", "POST /api/v1/plugins", 5000, func(n int) string { return items(plugin("many", "@"), `{"path":"#","kind":"submodule"}`)(n - 1) }},
	} {
		status, answer := f.send(adminToken, tt.route, strings.NewReader(tt.body(tt.limit+1)))
		if status != http.StatusRequestEntityTooLarge && status != http.StatusUnprocessableEntity || !strings.Contains(answer, strconv.Itoa(tt.limit)) || len(answer) > 1<<10 {
			t.Errorf("%s past %d: got %d %.300s", tt.what, tt.limit, status, answer)
		}
		if status, answer := f.send(adminToken, tt.route, strings.NewReader(tt.body(tt.limit))); status/100 != 2 {
			t.Errorf("%s of %d: got %d %.300s", tt.what, tt.limit, status, answer)
		}
	}

	// To take these, the swarm would need a tracker or a model, or the disk much time.
	for _, tt := range []struct{ route, body, want string }{
		{"GET runs?limit=1001", "", "limit of 1000"},
		{"POST chat", letters(`{"text":"@"}`, 0)(256<<10 + 1), "limits.mailBody"},
		{"POST tasks", letters(`{"title":"@"}`, 0)(251), "250 bytes"},
		{"POST tasks", letters(`{"title":"x","description":"@"}`, 0)(60<<10 + 1), "limit of 61440"},
		{"POST tasks", items(`{"title":"x","labels":[@]}`, `"l#"`)(21), "limit of 20"},
		{"POST /api/v1/plugins", plugin("large", `{"path":"a","kind":"plain","data":`+toJSON(make([]byte, swarm.MaxPluginSize+1-len("instructions: x")))+`}`), "limit of 32 MiB"},
		// Within the limit on a body, and wrong all over.
		{"POST agents", items(`{"files":[@]}`, "0")(2<<20 - 8), "limit of 150000"},
		{"POST agents", items(`{"files":[@]}`, "0")(150_000 - 1), "expected string"},
	} {
		if status, answer := f.send(adminToken, tt.route, strings.NewReader(tt.body)); status/100 != 4 || !strings.Contains(answer, tt.want) {
			t.Errorf("%s: got %d %.300s, want %q", tt.route, status, answer, tt.want)
		}
	}
	_, answer := f.send(adminToken, "POST mail", strings.NewReader(emptyMail), "Idempotency-Key", strings.Repeat("k", 256))
	contains(t, answer, "limit of 255")
}

// endless is a body of spaces, which are fit to start JSON and a form alike.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat(" ", len(p))), nil }

func TestAnEndlessBodyIsReadNoFurtherThanTheLimit(t *testing.T) {
	f := newCappedFleet(t, "")
	f.newProject("shop")
	// net/http reads twice 256 KiB more, in the hope of keeping the connection.
	const most = 4<<20 + 1<<20
	for _, tt := range []struct{ route, token, contentType string }{
		{"POST runs", adminToken, "application/json"},
		{"POST /mcp", adminToken, "application/json"},
		{"POST /api/mail", adminToken, "application/json"},
		{"POST runs", "", "application/json"},
		{"POST forge/webhook", "", "application/json"},
		{"POST /sign-in", "", "application/x-www-form-urlencoded"},
	} {
		before := f.figure("io", "rchar:")
		status, answer := f.send(tt.token, tt.route, endless{}, "Content-Type", tt.contentType, "Accept", "application/json, text/event-stream")
		if read := f.figure("io", "rchar:") - before; status/100 != 4 || read > most {
			t.Errorf("%s: read %d bytes, and answered %d %.300s", tt.route, read, status, answer)
		}
	}
}

func TestWhatAnAgentOrARepositorySendsPastALimitIsRefusedOrCut(t *testing.T) {
	needProgram(t, "curl")
	// These two are lowered, to spare the disk and the time.
	f := newCappedFleet(t, "push: 1MiB, callsPerMinute: 20")
	p := f.newProjectWith("shop", `{"deliver": "branch"}`)

	model := p.startRun(`head -c 67108865 /dev/zero >~/body
ask() { curl -s -o ~/answer -w '%{size_upload} %{http_code} ' -X POST -T ~/body -H "x-api-key: $ANTHROPIC_API_KEY" "$@" "$ANTHROPIC_BASE_URL/v1/messages"; grep -o limits.modelRequest ~/answer; }
ask | { read -r sent rest; [ $sent -lt 33554432 ] && echo "$rest, before half was sent"; }
ask -H 'Transfer-Encoding: chunked' | cut -d' ' -f2-; rm ~/body`)
	equal(t, "a model request with its length, and one without", p.ended(model, swarm.RunSucceeded).Answer, "413 limits.modelRequest, before half was sent\n413 limits.modelRequest")

	talk := p.ended(p.startRun(`head -c 1048577 /dev/zero | tr '\0' a`), swarm.RunSucceeded)
	equal(t, "a long answer", fmt.Sprint(len(talk.Answer), strings.TrimLeft(talk.Answer, "a")), "1048576 [cut]")
	longest := 0
	for _, line := range all(t, p.Activity(f.ctx, swarm.FeedQuery{Run: talk.ID})) {
		longest = max(longest, len(line.Text))
	}
	equal(t, "the longest line in the feed", longest, 64<<10)
	contains(t, p.ended(p.startRun("head -c 1048577 /dev/urandom >large"), swarm.RunFailed).Reason, "limits.push")

	f.write("shop/.overstory/workflows/wide.yaml", "steps:\n a: {each: '1..33', script: 'true'}\n b: {script: 'true'}")
	f.write("shop/.overstory/workflows/long.yaml", "{steps: {"+items("@", "s#: {script: x}")(501)+"}}")
	f.write("shop/.overstory/workflows/slow.yaml", "steps:\n a: {repeat: {max: 21}, script: x}\n b: {script: x}")
	f.write("shop/.overstory/workflows/heavy.yaml", "steps:\n a: {prompt: '${{ len(map(1..65, prompt)) }}'}")
	f.sh("cd shop; git add -A; git commit -qm Workflows; git push -q origin main")
	start := func(workflow, prompt string) string {
		run, err := p.StartRun(f.ctx, swarm.RunRequest{Workflow: workflow, Prompt: prompt, Runtime: "claude"})
		if err != nil {
			return err.Error()
		}
		return p.ended(run, swarm.RunFailed).Reason
	}
	contains(t, start("wide", "x"), "limits.fanOut")
	contains(t, start("long", "x"), "more than 500 steps")
	contains(t, start("slow", "x"), "from 1 to 20")
	contains(t, start("heavy", strings.Repeat("a", 1<<20)), "too much memory")
	f.write("shop/.overstory/config.yaml", strings.Repeat("#", 256<<10+1))
	f.sh("cd shop; git commit -qam Config; git push -q origin main")
	contains(t, start("solo", "x"), "config.yaml", "262144")

	_, made := f.send(adminToken, "POST /api/v1/tokens", strings.NewReader(`{"name":"eager","role":"read","swarms":["*"]}`))
	calls, token := 0, fromJSON[swarm.Token](t, made).Secret
	for status := http.StatusOK; status != http.StatusTooManyRequests && calls < 200; calls++ {
		status, _ = f.send(token, "GET runs?limit=1", nil)
	}
	equal(t, "a token's calls are refused, and not before the 21st", calls > 20 && calls < 200, true)
}
