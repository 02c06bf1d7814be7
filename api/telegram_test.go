package api_test

import (
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/api/internal/telegram/telegramtest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A phone is one user's chat with the fleet's bot.
type phone struct {
	*telegramtest.Server
	f  *testFleet
	id int64
}

// newBotFleet starts a fleet whose bot has users with those grants, and the ids from 1 on.
func newBotFleet(t *testing.T, grants ...string) (f *testFleet, phones []phone) {
	telegram, token := telegramtest.New(), filepath.Join(t.TempDir(), "token")
	check(os.WriteFile(token, []byte(telegramtest.Token+"\r\n"), 0o600))
	server := httptest.NewServer(telegram)
	t.Cleanup(server.Close)
	config := fmt.Sprintf("telegram:\n  apiUrl: %s\n  token: {file: %s}\n  users:\n", server.URL, token)
	for i, grant := range grants {
		config += fmt.Sprintf("    - {id: %d, %s}\n", i+1, grant)
		telegram.Meet(int64(i + 1))
	}
	f = newFleet(t, config)
	for i := range grants {
		phones = append(phones, phone{telegram, f, int64(i + 1)})
	}
	return f, phones
}

func (p phone) until(wanted func(telegramtest.State) bool) {
	p.f.t.Helper()
	try(0, p.Await(p.f.ctx, wanted)).ok(p.f.t)
}

// keptTheRules checks that Telegram has refused the bot nothing, and has been sent only text.
func (p phone) keptTheRules() {
	p.until(func(s telegramtest.State) bool {
		equal(p.f.t, "what Telegram refused", fmt.Sprint(s.Refusals), "[]")
		for _, m := range s.Messages {
			equal(p.f.t, "more than text is in "+m.Text, m.Rich, false)
		}
		return true
	})
}

func (p phone) write(text string) { p.Say(p.id, text, nil) }

func (p phone) gets(words ...string) telegramtest.Message {
	p.f.t.Helper()
	return try(p.AwaitMessage(p.f.ctx, p.id, words...)).ok(p.f.t)
}

// press returns what the app then shows, which is nothing if all is well.
func (p phone) press(m telegramtest.Message, data string) (toast string) {
	p.f.t.Helper()
	id := p.Press(p.id, m, data)
	p.until(func(s telegramtest.State) (answered bool) { toast, answered = s.Toasts[id]; return answered })
	return toast
}

func (p phone) choose(label string, words ...string) {
	p.f.t.Helper()
	m := p.gets(append(words, label)...)
	equal(p.f.t, "the answer to "+label, p.press(m, m.Data(label)), "")
}

func (p phone) chat() (messages []telegramtest.Message) {
	p.until(func(s telegramtest.State) bool { messages = s.In(p.id); return true })
	return messages
}

func TestTheBotHasTheSwarmsConversation(t *testing.T) {
	f, phones := newBotFleet(t, "role: run, swarms: ['*']", "role: read, swarms: [shop]", "role: run, swarms: [shop]")
	ann, reader, bob := phones[0], phones[1], phones[2]
	p := f.newProject("shop", "").startChat()
	f.newProject("bank", "")
	p.addWorkflow("say-hi", "steps: {a: {script: echo greeted}}")

	ann.write("hello")
	ann.write("/swarm SHOP")
	reader.write("/swarm bank")
	reader.write("/reset")
	ann.gets("several swarms", "/swarm ID")
	reader.gets("Not done", "bank")
	reader.gets("telegram:2 may not")

	first, second := p.newBarrier(), p.newBarrier()
	try(p.Controls().Impose(p.ctx, swarm.Pause, swarm.RestraintRequest{})).ok(t)
	ann.write(first.String() + "; echo step$((1+1)); " + second.String())
	ann.gets("Working…", "is paused")
	try(p.Controls().Lift(p.ctx, swarm.Pause)).ok(t)
	first.reached().release()
	ann.choose("Stop", "step2")
	ann.gets("interrupted by telegram:1")

	// It is 9,000 units long, and a restart falls between its parts.
	ann.write(`echo '<b>touch</b> /reset'; for i in $(seq 1800); do echo 🐞🐞; done; echo the" "end`)
	ann.gets("<b>touch</b> /reset\n🐞")
	bob.write("/budget 0.25")
	bob.gets("$0.25")
	f.restart(func() { bob.write("/say_hi@" + telegramtest.Username + " please") })
	bob.gets("Started the run")
	equal(t, "its budget", all(t, p.Runs(p.ctx, swarm.RunQuery{Label: []string{"chat"}}))[0].Budget.USD, 0.25)
	equal(t, "a run's end is quiet", bob.gets("has ended: succeeded", "greeted").Quiet, false)
	ann.gets("greeted")
	var told string
	ann.until(func(s telegramtest.State) bool {
		told = fmt.Sprint(s.In(ann.id))
		return !strings.Contains(told, "Working…")
	})
	equal(t, "what has come of the long reply", fmt.Sprint(strings.Count(told, "🐞"), strings.Count(told, "the end")), "3600 1")

	p.chat("echo from" + `" "the" "terminal`)
	equal(t, "another's message is quiet", bob.gets("operator wrote").Quiet, true)
	equal(t, "and so is its reply", bob.gets("from the terminal").Quiet, true)
	contains(t, p.chat("/history"), "telegram:1: echo '<b>")
	bob.until(func(s telegramtest.State) bool {
		return slices.Contains(s.Menus[bob.id], "say_hi") && slices.Contains(s.Menus[bob.id], "tokens")
	})

	check(p.Delete(p.ctx, true))
	f.newProject("shop", "").startChat()
	bob.write("echo a$((1+1))")
	bob.gets("a2")
	bob.keptTheRules()
}

func TestTheBotsButtonsAnswerWhatNeedsAPerson(t *testing.T) {
	f, phones := newBotFleet(t, "role: admin, swarms: [shop]", "role: run, swarms: [shop]", "role: admin, swarms: [bank]")
	admin, runner, outsider := phones[0], phones[1], phones[2]
	p := f.newProject("shop", "")
	p.addWorkflow("ship", "steps: {a: {approve: 'Ship it?', script: 'true'}}")
	p.sling("ann", asks("operator")+"cat")
	p.sling("bob", asks("operator")+"cat")
	held, waiting := p.startRun("echo '# note' >>.overstory/config.yaml"), p.follow("ship", "it")
	failed, unwanted := p.ended(p.startRun("exit 3"), swarm.RunFailed), p.follow("ship", "junk")
	flaky := p.ended(p.startRun(`[ "$OVERSTORY_TURN" != 1 ] || exit 4; cat`), swarm.RunFailed)

	question := runner.gets("a question from ann", "Which colour?")
	merge := admin.gets("a held merge", "Approve")
	equal(t, "a runner's buttons", runner.gets("a held merge").Labels(), "See the diff, Cancel the merge")
	contains(t, runner.press(runner.gets("a held merge"), merge.Data("Approve")), "telegram:2 may not")
	contains(t, outsider.press(telegramtest.Message{Chat: outsider.id}, merge.Data("Approve")), "no longer waits")
	admin.gets("a step to approve", "of: it", "Ship it?")
	admin.gets("a failed run", "status 3")
	f.restart(func() {})

	runner.choose("Yes", "from ann")
	contains(t, runner.press(question, question.Data("No")), "no longer waits")
	contains(t, p.agentEnded("ann", swarm.AgentCompleted).Answer, `"body":"Yes"`)
	runner.choose("Write an answer", "from bob")
	runner.Reply(runner.gets("your answer to bob"), "/blue, please")
	contains(t, p.agentEnded("bob", swarm.AgentCompleted).Answer, `"body":"/blue, please"`)

	admin.choose("See the diff")
	admin.gets(`".overstory/config.yaml" +1 -0`, "+# note")
	admin.choose("Approve", "a held merge")
	admin.choose("Approve", "of: it")
	admin.choose("Cancel the run", "of: junk")
	admin.choose("Dismiss", "status 3")
	admin.Reply(admin.gets("status 4"), "Try harder")
	p.ended(unwanted, swarm.RunCancelled)
	equal(t, "approved by", try(p.Merge(p.ctx, p.ended(held, swarm.RunSucceeded).MergeID, 0)).ok(t).ApprovedBy, "telegram:1")
	p.ended(waiting, swarm.RunSucceeded)
	equal(t, "what was dismissed", await[swarm.Need](p, "need.dismissed", swarm.FeedQuery{}, 1).ID, failed.ID)

	admin.gets("a held merge", "✓ Approved")
	admin.gets("from ann", "✓ No longer listed")
	admin.gets("status 4", "✓ Resumed")
	contains(t, p.ended(all(t, p.Runs(p.ctx, swarm.RunQuery{ResumedFrom: flaky.ID}))[0], swarm.RunSucceeded).Answer, "Try harder")
	equal(t, "the admin's seven cards and a diff", len(admin.chat()), 8)
	admin.keptTheRules()
	equal(t, "another swarm's admin's messages", len(outsider.chat()), 0)
}

func TestTheBotCancelsAMergeAndResumesItsRun(t *testing.T) {
	f, phones := newBotFleet(t, "role: run, swarms: [shop]")
	ann, p := phones[0], f.newProject("shop", "")
	held := p.startRun("echo '# note' >>.overstory/config.yaml")
	ann.choose("Cancel the merge")
	ann.gets("a held merge", "✓ Cancelled")
	contains(t, try(p.Merge(p.ctx, p.ended(held, swarm.RunFailed).MergeID, 0)).ok(t).Reason, "cancelled by telegram:1")

	ann.choose("Resume")
	ann.gets("a failed run", "✓ Resumed")
	equal(t, "who resumed it", all(t, p.Runs(p.ctx, swarm.RunQuery{ResumedFrom: held.ID}))[0].StartedBy, "telegram:1")
}

func TestABusyConversationHoldsUpNoNeed(t *testing.T) {
	f, phones := newBotFleet(t, "role: run, swarms: [shop]")
	ann, p := phones[0], f.newProject("shop", "").startChat()
	ann.write("/swarm shop")
	ann.gets("You are talking")
	for range 30 {
		p.say("true")
	}
	p.say("echo the last")
	p.ended(p.startRun("exit 3"), swarm.RunFailed)
	ann.gets("a failed run")
	lacks(t, fmt.Sprint(ann.chat()), "the last")
}

// serveApart has the built ov serve the fleet, which must be stopped, until kill.
func (f *testFleet) serveApart() (kill func()) {
	_, port, _ := net.SplitHostPort(f.addr)
	var log strings.Builder
	serve := exec.CommandContext(f.ctx, ov, "serve", "--port", port, "--data", f.data(), "--config", filepath.Join(f.dir, "fleet.yaml"), "--sandbox", "process")
	serve.Env, serve.Stderr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.dir, "OVERSTORY_TOKEN=" + adminToken}, &log
	check(serve.Start())
	return func() {
		check(serve.Process.Kill())
		_ = serve.Wait() // it has been killed
		contains(f.t, log.String(), "the Telegram bot is listening")
		lacks(f.t, log.String(), telegramtest.Token)
	}
}

func TestAKilledFleetActsOnEachTelegramMessageOnce(t *testing.T) {
	f, phones := newBotFleet(t, "role: run, swarms: [shop]")
	ann, p := phones[0], f.newProject("shop", "").startChat()
	messages := []string{"/solo echo a", "echo b", "/solo echo c", "echo d", "/solo echo e", "echo f$((3+4))"}
	f.restart(func() {
		for pair := range slices.Chunk(messages, 2) {
			ann.write(pair[0])
			ann.write(pair[1])
			kill := f.serveApart()
			ann.until(func(s telegramtest.State) bool { return s.Pending <= 1 }) // so the second is in hand
			kill()
		}
	})
	ann.gets("f7")
	// No kill need fall between a message's effect and the note of it, so they all come again, as one would then.
	ann.Renumber(-int64(len(messages)))
	for _, text := range messages {
		ann.write(text)
	}
	ann.until(func(s telegramtest.State) bool { return s.Pending == 0 })

	equal(t, "the runs", len(all(t, p.Runs(p.ctx, swarm.RunQuery{Label: []string{"chat=command"}}))), 3)
	var said []string
	for _, m := range all(t, p.Chat(p.ctx, swarm.FeedQuery{})) {
		if m.From == "telegram:1" {
			said = append(said, m.Text)
		}
	}
	equal(t, "what was said", strings.Join(said, ", "), "echo b, echo d, echo f$((3+4))")
	equal(t, "the files with the token", sh(t, f.data(), "grep -rlsF --devices=skip --exclude-dir=bin "+telegramtest.Token+" . || true"), "")
}
