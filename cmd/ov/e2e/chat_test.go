package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/modeltest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// literalist is a chat agent that takes each message, a line with no quotes in it, for a script.
const literalist = rogueText + `mail=$(cat); eval "$(printf %s "$mail" | sed -n 's/.*"body":"\([^"]*\)","type":"chat".*/\1/p')"`

// forget starts afresh what await looks through.
func (s screen) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.output.Reset()
}

// enter types a line, and waits for a pattern in what comes after that.
func (s screen) enter(keys, pattern string) {
	s.t.Helper()
	s.forget()
	s.press(keys)
	s.await(`(?s)(` + pattern + `)`)
}

// idle is the end of the screen once a reply is over.
const idle = `.*(\n|\x1b\[K)> $`

func TestChatAtATerminal(t *testing.T) {
	f := newFleet(t)
	f.user = f.with("OVERSTORY_URL="+f.url(), "OVERSTORY_TOKEN="+adminToken)
	p := f.newProject("shop")
	try(p.StartAgent(p.ctx, swarm.AgentRequest{Role: swarm.RoleChat, Runtime: "shell", Prompt: literalist})).ok(t)
	p.await("chat", "agent.idle")

	stdout, stderr := p.exits(0, ov, "chat", "expr", "6", "+", "36")
	equal(t, "one message's output", stdout, "42")
	contains(t, stderr, "42")
	equal(t, "the reply to standard input", p.sh(`printf '\357\273\277echo piped' | "$1" chat -q`, ov), "piped")
	stdout, _ = p.exits(1, ov, "chat", "--format", "json", "exit 3")
	contains(t, stdout, `"success":false`, `"outcome":"failed"`, "status 3")
	once := p.start(ov, "chat", "expr 1 + 100; sleep 1000")
	once.await(`(101)`)
	equal(t, "the exit status after a signal", once.stop(syscall.SIGINT), 1)
	contains(t, once.printed(), "interrupted by operator")

	chat := p.atTerminal("chat")
	chat.await(`(?s)(Ctrl-D leaves.*operator: exit 3.*> )$`)
	chat.enter(strings.Repeat("\x1b[A", 4)+"\r", `42\r\n`+idle)
	equal(t, "how often the reply is shown", strings.Count(chat.printed(), "42\r\n"), 1)
	chat.enter("echo $text\r", `rogue`+idle)
	lacks(t, "the terminal", chat.printed(), "\x1b]", "\x1b[5;35m", "\a", "\u009b", "\u202e")

	// A step shows while its turn goes on, and what is typed meanwhile outlasts a restart of the fleet.
	chat.enter("expr 2 + 200; sleep 1000\r", `202\r\n.*\(working\) > `)
	chat.enter("expr 3 + 300\r", `300\r\n`)
	chat.enter("/tokens\r", `Requests: 0`)
	equal(t, "ov serve's exit status", f.server.stop(syscall.SIGTERM), 0)
	f.boot()
	chat.enter("never mind\x03\x03", `\(interrupted by operator\).*303\r\n`+idle)

	chat.forget()
	p.ov("chat", "expr 4 + 400")
	chat.await(`(?s)(operator: expr 4 \+ 400.*404\r\n` + idle + `)`)

	long := strings.Repeat("x", 5000)
	chat.enter("printf "+"\x1b[200~"+long+"\x1b[201~"+" | wc -c\r", `\[text 1: 5000 characters\].*5000\r\n`+idle)
	chat.enter(long+"\r", `Not sent`)
	chat.enter("/ag\t\r", `chat \(chat\) is idle`)
	chat.enter("/nosuch\r", `there is no command /nosuch`)
	chat.enter("/solo "+"\x1b[200~"+fix+"echo Mended.\r\x1b[201~\r", `Started the run.*has ended: succeeded.*landed on main.*Mended\.`)
	chat.enter("/reset\r", `has reset the conversation`)
	chat.press("\x04")
	chat.ends(0)
	contains(t, chat.printed(), "\x1b[?2004l")

	p.sh(`git clone -q "$1" broken; cd broken; mkdir -p .overstory; echo 'a: [' >.overstory/config.yaml
		git add -A; git -c user.name=Ann -c user.email=ann@example.com commit -qm Break; git push -q`, p.remote)
	chat = p.atTerminal("chat")
	chat.await(`(?s)(not valid YAML.*> )$`)
	chat.press("/Quit\r")
	chat.ends(0)
}

func TestChatWithClaude(t *testing.T) {
	needEngine(t)
	t.Parallel()
	u := newUser(t)
	f := u.serveScript(u.path("data"), func(r modeltest.Request) modeltest.Reply {
		switch last := r.Text[max(0, strings.LastIndex(r.Text, "Question ")):]; {
		case strings.HasPrefix(last, "Question 1"):
			return modeltest.Bash("sleep 1000")
		case strings.HasPrefix(last, "Question 3"):
			return modeltest.Reply{Calls: modeltest.Bash("true").Calls, Tokens: swarm.Tokens{Output: 1e6}}
		}
		return modeltest.Say("Answered by " + r.Model + ".")
	})
	f.user = f.with("OVERSTORY_URL="+f.url(), "OVERSTORY_TOKEN="+adminToken)
	p := f.newProject("shop")
	p.ov("swarm", "add", p.id, p.remote, "--replace", "--config", p.write("chat.yaml", "roles: {chat: {runtime: claude}}"))
	heard := func() string { all := f.model.Requests(); return all[len(all)-1].Text }

	chat := p.atTerminal("chat", "--max-budget-usd", "1")
	chat.await(`(> )$`)
	chat.enter("Question 1\r", `\$ sleep 1000`)
	chat.enter("\x03", `interrupted by operator`+idle)
	chat.enter("/model claude-haiku-4-5\r", `has set the model`)
	chat.enter("Question 2\r", `Answered by claude-haiku-4-5`+idle)
	contains(t, heard(), "Question 1", "Question 2")
	chat.enter("Question 3\r", `the message's budget.*\$0\.00 of the budget is left`+idle)
	chat.enter("Question 4\r", `the message's budget.*`+idle)
	chat.enter("/tokens\r", `Requests: 3`)
	chat.enter("/reset\r", `has reset`)
	chat.press("/quit\r")
	chat.ends(0)

	p.json(0, "chat", "Question 5").is("reply.outcome", "answered").is("reply.text", "Answered by claude-haiku-4-5.")
	lacks(t, "the session after a reset", heard(), "Question 2")
}
