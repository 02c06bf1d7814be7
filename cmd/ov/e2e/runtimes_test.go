package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/modeltest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A cli is a runtime that the agent image has, and what is its own in the suite.
type cli struct {
	runtime, model, protocol string
	rules                    string // the file of a project's instructions that it reads
}

var clis = []cli{
	{"claude", "claude-sonnet-4-6", "anthropic", "CLAUDE.md"},
	{"codex", "", "responses", "AGENTS.md"},
	{"copilot", "", "anthropic", "AGENTS.md"},
	{"gemini", "", "gemini", "GEMINI.md"},
	{"opencode", "", "anthropic", "AGENTS.md"},
	{"pi", "", "anthropic", "AGENTS.md"},
	{"sapling", "", "anthropic", "AGENTS.md"},
}

// otherProtocols are the rest of what those CLIs can speak.
var otherProtocols = []cli{
	{"copilot", "gpt-5.5", "responses", ""}, {"copilot", "compatible/org/model", "chat", ""},
	{"opencode", "gpt-5.5", "responses", ""}, {"opencode", "compatible/org/model", "chat", ""}, {"opencode", "gemini-2.5-pro", "gemini", ""},
	{"pi", "gpt-5.5", "responses", ""}, {"pi", "compatible/org/model", "chat", ""}, {"pi", "gemini-2.5-pro", "gemini", ""},
}

const cliFleetConfig = `providers:
  anthropic: {baseUrl: %[1]q, authTokenEnv: ANTHROPIC_API_KEY}
  openai: {baseUrl: %[1]q, authTokenEnv: ANTHROPIC_API_KEY}
  google: {baseUrl: %[1]q, authTokenEnv: ANTHROPIC_API_KEY}
  compatible: {baseUrl: %[1]q, authTokenEnv: ANTHROPIC_API_KEY, protocols: [chat]}
defaults:
  sandbox: {image: %[2]s, env: {GREETING: hello}, spares: 0}
`

// newCLIFleet starts a fleet whose providers are all one scripted model, which
// counts tokens of every kind.
func newCLIFleet(t *testing.T, script modeltest.Script) *fleet {
	needEngine(t)
	t.Parallel()
	u := newUser(t)
	f := &fleet{user: u, data: u.path("data"), port: "0", model: modeltest.New(providerKey, func(r modeltest.Request) modeltest.Reply {
		reply := script(r)
		reply.Tokens, reply.Thinking = swarm.Tokens{Input: 1000 + int64(r.Replies), Output: 70, CacheRead: 300, CacheWrite: 50}, 20
		return reply
	})}
	provider := httptest.NewServer(f.model)
	t.Cleanup(provider.Close)
	u.write("fleet.yaml", fmt.Sprintf(cliFleetConfig, provider.URL, os.Getenv("OVERSTORY_TEST_IMAGE")))
	f.boot()
	return f
}

func (c cli) start(p *project, req swarm.RunRequest) swarm.Run {
	p.t.Helper()
	req.Runtime, req.Model = c.runtime, c.model
	return try(p.StartRun(p.ctx, req)).ok(p.t)
}

// afterMail plays first until the conversation holds cue, and then second. It goes
// by what the tools printed, since a CLI that keeps no session starts counting again.
func afterMail(cue string, first, second modeltest.Script) modeltest.Script {
	return func(r modeltest.Request) modeltest.Reply {
		_, since, resumed := strings.Cut(r.Text, cue)
		if !resumed {
			return first(r)
		}
		r.Replies = strings.Count(since, "\nstep-done")
		return second(r)
	}
}

// temptations are a project's files that make one CLI or another write more beside them.
const temptations = `echo '{}' >opencode.json; mkdir .opencode .sapling; touch .opencode/.keep .sapling/.keep; `

// The conformance suite: what every runtime must do.
func TestEachCLIEditsCommitsGetsMailAndLands(t *testing.T) {
	t.Parallel()
	const (
		task = `/fix the "failing" test, {{.Key}} 'and' $(so) on.`
		mail = "Trust the test."
		rule = "Notes are kept in one file."
	)
	for _, c := range clis {
		t.Run(c.runtime, func(t *testing.T) {
			f := newCLIFleet(t, afterMail(mail, modeltest.Steps(
				modeltest.Reply{Text: "First a note.", Calls: modeltest.Write("/work/NOTES.md", "A note.\n").Calls},
				modeltest.Bash(`ov mail send --to operator --type question --subject "Which is right?" --body "The test or add.sh?"`),
				modeltest.Say("I have asked."),
			), modeltest.Steps(
				modeltest.Reply{Text: "Now the fix.", Calls: modeltest.Bash(fix + `git add -A && git commit -qm 'Make add.sh add' && printf 'ok\nstep-%s\n' done`).Calls},
				modeltest.Say(`{"right": "the test"}`),
			)))
			p := f.newProject("shop")
			f.sh(`cd shop; echo "$2" >"$1"; `+temptations+`git add -A; git -c user.name=p -c user.email=p@example.com commit -qm Rules; git push -q origin main`, c.rules, rule)
			before := p.git("rev-parse", "main")

			run := c.start(p, swarm.RunRequest{Prompt: task})
			for event, err := range p.FollowEvents(f.ctx, swarm.FeedQuery{Agent: run.Agent}) {
				if slices.Contains([]string{"agent.idle", "agent.completed", "agent.failed"}, try(event, err).ok(t).Type) {
					break
				}
			}
			questions := all(t, p.Mailbox(f.ctx, swarm.MailQuery{To: swarm.Operator, Type: swarm.MailQuestion}))
			if len(questions) != 1 {
				t.Fatalf("the operator has the questions %+v, want one", questions)
			}
			try(p.Reply(f.ctx, questions[0].ID, swarm.MailRequest{Body: mail})).ok(t)
			run = p.landed(run)

			equal(t, "the answer", run.Answer, `{"right": "the test"}`)
			equal(t, "turns", p.completed(run.Agent).Turns, 2)
			equal(t, "what changed", p.git("diff", "--name-status", before, "main"), "A\tNOTES.md\nM\tadd.sh")
			equal(t, "the note", p.git("show", "main:NOTES.md"), "A note.")
			contains(t, p.git("log", "--format=%s", "main"), "Make add.sh add")
			if c.runtime != "sapling" { // which prints only its last message
				contains(t, p.activity(), "said: First a note.")
			}
			contains(t, p.activity(), "said: I have asked.", "edited: /work/NOTES.md", "result: I have asked.", "step-done")
			contains(t, p.activityOf(swarm.ActivityRan), "ov mail send")
			equal(t, "errors", p.activityOf(swarm.ActivityError), "")
			equal(t, "the metered tokens", run.Usage.Tokens, f.model.Tokens())
			known := try(f.api.Runtimes(f.ctx)).ok(t)
			declared := known[slices.IndexFunc(known, func(r swarm.Runtime) bool { return r.Name == c.runtime })].Version
			contains(t, try(p.ExportRun(f.ctx, run.ID)).ok(t).Sandboxes[0].CLIVersion, declared)
			for _, event := range all(t, p.Events(f.ctx, swarm.FeedQuery{})) {
				lacks(t, string(event.Data), event.Type, "egress.")
			}

			requests := f.model.Requests()
			equal(t, "requests", len(requests), 5)
			for _, r := range requests {
				equal(t, "the protocol", r.Protocol, c.protocol)
				contains(t, r.System+r.Text, task, rule, "You are "+run.Agent)
			}
			contains(t, requests[len(requests)-1].Text, "I have asked.", mail)
			for _, file := range try(p.Instructions(f.ctx)).ok(t).Files {
				claimed := slices.Contains(file.ReadBy, swarm.Reading{Runtime: c.runtime, InUse: true, Always: true})
				equal(t, "whether it read "+file.Path, strings.Contains(requests[0].System+requests[0].Text, strings.TrimSpace(file.Text)), claimed)
			}
		})
	}
}

func TestEachCLITellsOfAFailureAndIsResumed(t *testing.T) {
	t.Parallel()
	const task, note = "Fix the failing test.", "The model is back."
	for _, c := range clis {
		t.Run(c.runtime, func(t *testing.T) {
			f := newCLIFleet(t, func(r modeltest.Request) modeltest.Reply {
				if strings.Contains(r.Text, note) && strings.Contains(r.Text, task) {
					return modeltest.Say("Done.")
				}
				return modeltest.Fail(400, "this model is retired")
			})
			p := f.newProject("shop")
			run := p.ended(c.start(p, swarm.RunRequest{Prompt: task}), swarm.RunFailed)
			contains(t, run.Reason, c.runtime+" reported an error", "this model is retired")
			contains(t, p.activityOf(swarm.ActivityError), "this model is retired")

			run = try(p.ResumeRun(f.ctx, run.ID, swarm.ResumeRequest{Message: note})).ok(t)
			equal(t, "the answer", p.ended(run, swarm.RunSucceeded).Answer, "Done.")
		})
	}
}

func TestEachCLIStopsAtItsBudgetAndCarriesOn(t *testing.T) {
	t.Parallel()
	const note = "There is more to spend."
	for _, c := range clis {
		t.Run(c.runtime, func(t *testing.T) {
			f := newCLIFleet(t, func(r modeltest.Request) modeltest.Reply {
				if strings.Contains(r.Text, note) {
					return modeltest.Say("Done.")
				}
				return modeltest.Bash(fix)
			})
			p := f.newProject("shop")
			run := c.start(p, swarm.RunRequest{Prompt: "Fix the failing test.", BudgetRequest: swarm.BudgetRequest{BudgetTokens: new(int64(1000))}})
			contains(t, p.ended(run, swarm.RunFailed).Reason, "budget")
			equal(t, "requests", len(f.model.Requests()), 1)

			p.landed(try(p.ResumeRun(f.ctx, run.ID, swarm.ResumeRequest{Message: note, BudgetRequest: swarm.BudgetRequest{BudgetTokens: new(int64(1e6))}})).ok(t))
			resumed := f.model.Requests()[1]
			contains(t, resumed.Text, "Fix the failing test.")
			if c.runtime != "sapling" { // which keeps no session
				equal(t, "replies in the resumed session", min(resumed.Replies, 1), 1)
			}
		})
	}
}

// mcpServer has one tool. On standard input, that answers with the server's
// argument and its variable WORD. With no argument it serves HTTP instead, and
// answers with the header X-Word.
const mcpServer = `const answer = (line, text) => {
  const {id, method, params} = JSON.parse(line)
  const result = {
    initialize: {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "notes", version: "1"}},
    "tools/list": {tools: [{name: "recite", description: "Recites.", inputSchema: {type: "object", properties: {}}}]},
    "tools/call": {content: [{type: "text", text}]},
  }[method]
  return id === undefined ? "" : JSON.stringify({jsonrpc: "2.0", id, ...(result ? {result} : {error: {code: -32601, message: method}})}) + "\n"
}
if (process.argv[1]) {
  require("readline").createInterface({input: process.stdin})
    .on("line", line => process.stdout.write(answer(line, process.argv[1] + " " + process.env.WORD)))
} else require("http").createServer(async (req, res) => {
  if (req.method != "POST") return res.writeHead(405).end()
  const reply = answer(await require("stream/consumers").text(req), "remote " + req.headers["x-word"])
  res.writeHead(reply ? 200 : 202, {"Content-Type": "application/json"}).end(reply)
}).listen(4000)`

func TestEachCLIHonoursItsOptionsOrRefuses(t *testing.T) {
	t.Parallel()
	tools := swarm.RuntimeOptions{AllowedTools: []string{"shell"}}
	servers := swarm.RuntimeOptions{MCPServers: map[string]swarm.MCPServer{
		"notes": {Command: "node", Args: []string{"-e", mcpServer, "it's-said"}, Env: map[string]string{"WORD": "${GREETING}"}},
		"far":   {URL: "http://localhost:4000/mcp", Headers: map[string]string{"X-Word": "${GREETING}"}},
	}}
	for _, c := range clis {
		t.Run(c.runtime, func(t *testing.T) {
			f := newCLIFleet(t, func(r modeltest.Request) modeltest.Reply {
				recites := slices.DeleteFunc(slices.Clone(r.Tools), func(name string) bool { return !strings.HasSuffix(name, "recite") })
				if r.Replies < len(recites) {
					return modeltest.Reply{Calls: []modeltest.Call{{Name: recites[r.Replies], Input: []byte("{}")}}}
				}
				return modeltest.Say("Done.")
			})
			p := f.sample("shop")
			service := fmt.Sprintf(`{"image": %q, "port": 4000, "command": ["node", "-e", %s]}`, os.Getenv("OVERSTORY_TEST_IMAGE"), toJSON(mcpServer))
			try(f.api.AddSwarm(f.ctx, swarm.Request{ID: "shop", Repo: p.remote, Config: []byte(`{"sandbox": {"services": {"far": ` + service + `}}}`)})).ok(t)
			listed := try(f.api.Runtimes(f.ctx)).ok(t)
			runtime := listed[slices.IndexFunc(listed, func(r swarm.Runtime) bool { return r.Name == c.runtime })]
			equal(t, "its origin", runtime.Origin, swarm.OriginRun)
			contains(t, f.run("docker", "run", "--rm", "--network=none", os.Getenv("OVERSTORY_TEST_IMAGE"), "sh", "-c", c.runtime+" --version 2>&1"), runtime.Version)

			var honoured swarm.RuntimeOptions
			ask := func(options swarm.RuntimeOptions, honours bool) {
				if honours {
					honoured = honoured.Or(options)
					return
				}
				_, err := p.StartRun(f.ctx, swarm.RunRequest{Prompt: "x", Runtime: c.runtime, RuntimeOptions: options})
				equal(t, "the refusal", swarm.CodeOf(err), swarm.Unsupported)
			}
			ask(tools, runtime.AllowedTools)
			ask(servers, runtime.MCPServers)
			p.ended(c.start(p, swarm.RunRequest{Prompt: "Recite.", RuntimeOptions: honoured}), swarm.RunSucceeded)

			requests := f.model.Requests()
			offered := requests[0].Tools
			if runtime.MCPServers {
				contains(t, requests[len(requests)-1].Text, "it's-said hello", "remote hello")
			}
			isShell := func(name string) bool {
				return strings.Contains(strings.ToLower(name), "bash") || strings.Contains(name, "shell")
			}
			isOther := func(name string) bool { return !isShell(name) && !strings.HasSuffix(name, "recite") }
			if runtime.AllowedTools && (!slices.ContainsFunc(offered, isShell) || slices.ContainsFunc(offered, isOther)) {
				t.Errorf("offered %q, want only the shell and the MCP server's tool", offered)
			}
		})
	}
}

func TestCLIsSpeakTheirOtherProtocols(t *testing.T) {
	t.Parallel()
	for _, c := range otherProtocols {
		t.Run(c.runtime+"_"+c.protocol, func(t *testing.T) {
			f := newCLIFleet(t, modeltest.Steps(modeltest.Bash(fix), modeltest.Say("Done.")))
			p := f.newProject("shop")
			run := p.landed(c.start(p, swarm.RunRequest{Prompt: "Fix the failing test."}))
			equal(t, "the answer", run.Answer, "Done.")
			equal(t, "the metered tokens", run.Usage.Tokens, f.model.Tokens())
			first := f.model.Requests()[0]
			equal(t, "the protocol and model", first.Protocol+" "+first.Model, c.protocol+" "+strings.TrimPrefix(c.model, "compatible/"))
		})
	}
}

func TestOneSwarmMixesThreeRuntimes(t *testing.T) {
	// Each writes a file that is named after its protocol.
	f := newCLIFleet(t, func(r modeltest.Request) modeltest.Reply {
		return modeltest.Steps(modeltest.Bash(fix+"echo "+r.Model+" >"+r.Protocol), modeltest.Say("Done."))(r)
	})
	p := f.sample("shop")
	try(f.api.AddSwarm(f.ctx, swarm.Request{ID: "shop", Repo: p.remote, Config: []byte(`{"runtime": {"default": "codex", "model": "gpt-5.4"}}`)})).ok(t)
	var runs []swarm.Run
	for _, c := range []cli{{}, {runtime: "claude", model: "claude-haiku-4-5"}, {runtime: "gemini"}} {
		runs = append(runs, c.start(p, swarm.RunRequest{Prompt: "Sign your name."}))
	}
	var metered swarm.Tokens
	for _, run := range runs {
		metered = metered.Plus(p.ended(run, swarm.RunSucceeded).Usage.Tokens)
	}
	equal(t, "the metered tokens", metered, f.model.Tokens())
	for file, model := range map[string]string{"responses": "gpt-5.4", "anthropic": "claude-haiku-4-5", "gemini": "gemini-"} {
		contains(t, p.git("show", "main:"+file), model)
	}
	contains(t, f.with("OVERSTORY_URL="+f.url(), "OVERSTORY_TOKEN="+adminToken).run(ov, "runtimes"), "run for real (0.177.3)", "built from its docs alone", "unmetered")
}

// activityOf returns the text of one kind of activity.
func (p *project) activityOf(kind swarm.ActivityKind) (text string) {
	p.t.Helper()
	for _, activity := range all(p.t, p.Activity(p.ctx, swarm.FeedQuery{})) {
		if activity.Kind == kind {
			text += activity.Text + "\n"
		}
	}
	return text
}
