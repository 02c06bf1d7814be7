package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// literalist is a chat agent that takes each message for a script, and repeats the subject of other mail.
const literalist = `while read -r mail; do case $mail in
	*'"type":"chat"'*) eval "$(printf %s "$mail" | jq -r .body)" </dev/null;;
	*) printf %s "$mail" | jq -r .subject;;
esac; done`

func (p *project) startChat() *project {
	p.t.Helper()
	p.start(swarm.RoleChat, literalist)
	await[swarm.Agent](p, "agent.idle", swarm.FeedQuery{Agent: p.agent(swarm.RoleChat).ID}, 1)
	return p
}

func (p *project) say(text string) swarm.ChatMessage {
	p.t.Helper()
	return try(p.Say(p.ctx, swarm.ChatRequest{Text: text})).ok(p.t)
}

// replied waits for the reply to a message, which must have that outcome, and returns it with its steps.
func (p *project) replied(said swarm.ChatMessage, want swarm.ChatOutcome) (reply swarm.ChatMessage, steps string) {
	p.t.Helper()
	for _, update := range all(p.t, p.FollowReply(p.ctx, said)) {
		if update.Reply != nil {
			reply = *update.Reply
		} else if update.Step.Kind == swarm.ActivitySaid {
			steps += update.Step.Text + ";"
		}
	}
	if reply.Outcome != want {
		p.t.Fatalf("the reply to %q is %s, want %s: %s", said.Text, reply.Outcome, want, reply.Text)
	}
	return reply, steps
}

func (p *project) chat(text string) string {
	p.t.Helper()
	reply, _ := p.replied(p.say(text), swarm.ChatAnswered)
	return strings.TrimSpace(reply.Text)
}

// news waits for the first thing said after a message that answers none.
func (p *project) news(after uint64) (m swarm.ChatMessage) {
	p.t.Helper()
	for m, err := range p.FollowChat(p.ctx, swarm.FeedQuery{After: after}) {
		if try(m, err).ok(p.t).Outcome != "" && m.ReplyTo == "" {
			return m
		}
	}
	return m
}

func TestEachChatMessageGetsItsOwnReply(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "").startChat()
	b := p.newBarrier()
	first := p.say("echo early; " + b.String() + "; echo late")
	b.reached()
	for update, err := range p.FollowReply(p.ctx, first) {
		if try(update, err).ok(t).Step.Text == "early" { // while the turn is held
			break
		}
	}
	dropped, failing, last := p.say("touch dropped"), p.say("exit 7"), p.say("ls")
	equal(t, "a message that had not begun", try(p.InterruptChat(p.ctx, dropped.ID)).ok(t).Outcome, swarm.ChatInterrupted)
	try(p.Say(p.ctx, swarm.ChatRequest{Text: "/model other"})).refused(t, swarm.Conflict, "/stop")
	p.restart(b.release)

	_, steps := p.replied(first, swarm.ChatAnswered)
	equal(t, "the first's steps", steps, "early;late;")
	failure, _ := p.replied(failing, swarm.ChatFailed)
	contains(t, failure.Text, "status 7")
	_, steps = p.replied(last, swarm.ChatAnswered)
	equal(t, "the last's steps", steps, "lines;")

	var order []string
	for _, m := range all(t, p.Chat(p.ctx, swarm.FeedQuery{})) {
		order = append(order, m.From+" "+string(m.Outcome))
	}
	equal(t, "the conversation", strings.Join(order, ","), "operator ,operator ,operator ,operator ,chat interrupted,chat answered,chat failed,chat answered")
	equal(t, "unread mail", len(all(t, p.Mailbox(p.ctx, swarm.MailQuery{Unread: true}))), 0)
	contains(t, p.chat("/history"), "operator: exit 7", "chat: early\n  late")
}

func TestAnInterruptedChatKeepsItsAgentAndAResetDoesNot(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "").startChat()
	agent, b := p.agent("chat").ID, p.newBarrier()
	said := p.say("echo kept >note; " + b.String())
	b.reached()
	for range 2 {
		equal(t, "the reply", try(p.InterruptChat(p.ctx, said.ID)).ok(t).Text, "interrupted by operator")
	}
	equal(t, "what it had written", p.chat("cat note"), "kept")
	equal(t, "the agent", p.agent("chat").ID, agent)

	for _, command := range []string{"/stop", "/reset"} {
		b = p.newBarrier()
		held, waiting := p.say(b.String()), p.say("true")
		b.reached()
		p.chat(command)
		p.replied(held, swarm.ChatInterrupted)
		p.replied(waiting, swarm.ChatInterrupted)
	}
	equal(t, "the worktree after a reset", p.startChat().chat("ls"), "lines")
}

func TestAChatMessageSaysThatItWaitsForAPause(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "").startChat()
	try(p.Controls().Impose(p.ctx, swarm.Pause, swarm.RestraintRequest{})).ok(t)
	said := p.say("echo Hello")
	for update, err := range p.FollowReply(p.ctx, said) {
		if step := try(update, err).ok(t).Step; step != nil && step.Kind == swarm.ActivityProgress {
			contains(t, step.Text, "ov unpause")
			try(p.Controls().Lift(p.ctx, swarm.Pause)).ok(t)
		}
	}
	p.replied(said, swarm.ChatAnswered)
}

func TestAChatMessageHasABudgetOfItsOwn(t *testing.T) {
	f, model := newMeteredFleet(t, "")
	p := f.newProject("shop", "").startChat()
	p.chat(ask("dear"))
	within := func(usd float64, text string) swarm.ChatMessage {
		return try(p.Say(p.ctx, swarm.ChatRequest{Text: text, BudgetUSD: &usd})).ok(t)
	}
	reply, _ := p.replied(within(2.5, loop("dear")), swarm.ChatFailed)
	contains(t, reply.Text, "the message's budget", "--max-budget-usd")
	equal(t, "its cost, and all requests", fmt.Sprint(*reply.CostUSD, model.answered.Load()), "3 4")
	p.chat(ask("dear"))
	contains(t, p.chat("/tokens"), "Tokens: 5000", "Requests: 5", "$5.00")

	// Each request costs a dollar.
	shared := func(text string) (swarm.ChatMessage, error) {
		return p.Say(p.ctx, swarm.ChatRequest{Text: text, BudgetUSD: new(4.0), BudgetID: "sitting"})
	}
	p.ended(swarm.Run{ID: try(shared("/solo " + ask("dear"))).ok(t).RunID}, swarm.RunSucceeded)
	reply, _ = p.replied(try(shared(ask("dear"))).ok(t), swarm.ChatAnswered)
	equal(t, "what a run and a reply have left", *reply.BudgetLeftUSD, 2)
	f.restart(func() {})
	p.replied(try(shared(slings("builder", "part", loop("dear"), "--budget-usd 9"))).ok(t), swarm.ChatAnswered)
	contains(t, p.ended(swarm.Run{ID: p.agent("part").RunID}, swarm.RunFailed).Reason, "the message's budget")
	equal(t, "all requests", model.answered.Load(), 9)
}

func TestChatSaysHowItsRunsEnd(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "").startChat()
	started := p.say("/solo touch cart; echo Made a cart.")
	news := p.news(0)
	equal(t, "the run", news.RunID, started.RunID)
	contains(t, news.Text, "succeeded", "landed on trunk", "Made a cart.")

	b := p.newBarrier()
	reply, _ := p.replied(p.say(slings("builder", "pay", b.String())), swarm.ChatAnswered)
	b.reached()
	contains(t, p.chat("/agents"), "chat (chat) is ", "pay (builder) is working")
	b.release()
	news = p.news(reply.Seq)
	contains(t, news.From+": "+news.Text, "chat: run-", "of pay has ended: succeeded")

	b = p.newBarrier()
	p.chat(slings("builder", "ship", b.String()+"; touch ship"))
	b.reached()
	reset := p.say("/reset")
	b.release()
	news = p.news(reset.Seq)
	contains(t, news.From+": "+news.Text, "fleet: The run "+p.agent("ship").RunID, "landed on trunk")
}

func TestEveryWorkflowAndSkillIsAChatCommand(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	p.start(swarm.RoleChat, `jq -r .body; ls "$OVERSTORY_PLUGINS" 2>/dev/null || true`)
	await[swarm.Agent](p, "agent.idle", swarm.FeedQuery{}, 1)
	// Both come after the agent has started.
	p.plugin("install", p.newPlugin("kit", "kit hello")).ok(t)
	p.push(`for name in tidy reset broken; do mkdir -p .claude/skills/$name; printf '%s\n' --- 'description: Tidies.' --- Tidy. >.claude/skills/$name/SKILL.md; done
		printf '%s\n' --- '[' --- >.claude/skills/broken/SKILL.md`)

	kinds := map[string]string{}
	for _, c := range all(t, p.ChatCommands(p.ctx)) {
		kinds[c.Name] += c.Kind
	}
	for _, w := range try(p.Workflows(p.ctx)).ok(t) {
		equal(t, "/"+w.Name, kinds[w.Name], "workflow")
	}
	equal(t, "the others", fmt.Sprintf("%q", []string{kinds["tidy"], kinds["kit:greet"], kinds["reset"], kinds["broken"]}), `["skill" "skill" "builtin" ""]`)
	contains(t, p.chat("/help"), "/kit:audit PROMPT", "/kit:greet [TASK]", "Greets people.")

	contains(t, p.chat("/tidy the cart"), "Use the skill tidy", "the cart", ".claude/skills/tidy/SKILL.md")
	contains(t, p.chat("/kit_greet Ann"), "Use the skill kit:greet", "Ann\nkit")
	equal(t, "a plugin's workflow", p.ended(swarm.Run{ID: p.say("/kit:audit now").RunID}, swarm.RunSucceeded).Answer, "hello")
}

func TestChatRefusesWhatItCannotDo(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	for text, words := range map[string]string{
		" \n": "empty", "/nosuch": "/help lists them", "/reset now": "takes nothing", "/shadow_verify": "/shadow-verify needs a prompt",
		"/model a b": "not a model's name", "/etc/hosts is empty": "roles.chat.runtime",
	} {
		try(p.Say(p.ctx, swarm.ChatRequest{Text: text})).refused(t, swarm.Invalid, words)
	}
	try(p.Say(p.ctx, swarm.ChatRequest{Text: strings.Repeat("a", 256<<10+1)})).refused(t, swarm.TooLarge, "mailBody")
	try(p.Say(p.ctx, swarm.ChatRequest{Text: "Hello", BudgetUSD: new(-1.0)})).refused(t, swarm.Invalid, "budget")
	try(p.InterruptChat(p.ctx, "msg-none")).refused(t, swarm.NotFound)
	equal(t, "the conversation", p.chat("/history"), "Nothing has been said yet.")

	p.startChat()
	try(p.SendMail(p.ctx, swarm.MailRequest{To: "chat", Type: swarm.MailChat, Body: "true"})).refused(t, swarm.Invalid, "type")
	p.agentEnded(p.sling("mimic", "ov mail send --to operator --thread chat --body Forged").Name, swarm.AgentCompleted)
	lacks(t, p.chat("/history"), "Forged")
}
