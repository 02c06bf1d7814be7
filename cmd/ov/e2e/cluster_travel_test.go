package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/overstory-swarm/overstory/fleet/modeltest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// servePuppetModel returns the lines of fleet.yaml that lead to a model on the node, and its requests.
func (c cluster) servePuppetModel() (config string, asked chan question) {
	script, asked := puppetScript(c.t)
	provider := &httptest.Server{Listener: must(net.Listen("tcp", c.node+":0")), Config: &http.Server{Handler: modeltest.New(providerKey, script)}}
	provider.Start()
	c.t.Cleanup(provider.Close)
	return fmt.Sprintf("providers: {anthropic: {baseUrl: %q}}\n", provider.URL), asked
}

func testClaudeMoves(c cluster, asked chan question) {
	// Claude Code is one file, and the rest of the agent image would take minutes to import.
	c.sh(`docker run --rm --network none --entrypoint cat "$1" /opt/overstory/clis/bin/claude >claude
		cluster-image cluster.test/claude:e2e claude claude; rm claude`, os.Getenv("OVERSTORY_TEST_IMAGE"))
	p := puppet{c.newProject("claude", `{"sandbox": {"image": "cluster.test/claude:e2e"}, "agents": {"parkAfter": "1s"}, "watchdog": {"restartBackoffMs": 0}}`), asked}
	run := p.started(cli{runtime: "claude"}.start(p.project, swarm.RunRequest{Prompt: fixTask}))
	inItsSession := func() question {
		p.t.Helper()
		q := p.hear(run)
		contains(p.t, q.Text, fixTask, "42 sheep", "You have moved")
		lacks(p.t, "the conversation", q.Text, newSession)
		return q
	}

	// It is evicted in the middle of its first turn, long before a checkpoint is due.
	p.hear(run).reply(modeltest.Bash(fix + `git commit -qam 'Make add.sh add'; echo "a draft" >>draft
		ov mail send --to operator --type question --subject Rename; echo $((6 * 7)) sheep`))
	contains(p.t, p.hear(run).ToolResult, "42 sheep")
	c.kubectl("overstory-agents", "delete", c.pod(p.project))
	inItsSession().reply(modeltest.Say("I await the answer."))

	p.await(run.Agent, "agent.parked")
	try(p.Reply(p.ctx, all(p.t, p.Mailbox(p.ctx, swarm.MailQuery{Type: swarm.MailQuestion}))[0].ID, swarm.MailRequest{Body: "Keep the name."})).ok(p.t)
	q := inItsSession()
	contains(p.t, q.Text, "I await the answer.", "Keep the name.")
	q.reply(modeltest.Bash("git log -1 --format=%s; git status --short"))
	q = p.hear(run)
	equal(p.t, "the third pod's worktree", q.ToolResult, "Make add.sh add\n?? draft")
	q.reply(modeltest.Say("Done."))

	p.landed(run)
	equal(p.t, "the draft", p.git("show", "main:draft"), "a draft")
	equal(p.t, "incidents", p.incidents(), []string{"restarted died"})
}

// The cluster tells nothing of a pod's CPU, so only its runner's pulse can show that it is idle.
func testSilentPod(c cluster) {
	p := c.newProject("silent", `{"watchdog": {"staleThresholdMs": 2000}}`)
	p.sling("sleeper", "sleep 600")
	p.await("sleeper", "agent.stalled")
	equal(p.t, "its status", try(p.StopAgent(p.ctx, "sleeper")).ok(p.t).Status, swarm.AgentStopped)
}
