//go:build linux

package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestAgentsWorkOneAtATimeOnAHostWithNoMemoryToSpare(t *testing.T) {
	f := newFleet(t, "limits: {freeMemory: 1000t}")
	shop, blog := f.newProject("shop", ""), f.newProject("blog", "")
	b := shop.newBarrier()
	first := shop.startRun(b.String())
	b.reached()
	second := blog.startRun("true")
	contains(t, await[swarm.Run](blog, "run.queued", swarm.FeedQuery{}, 2).Reason, "waits for memory", "limits.freeMemory")
	waiting := try(blog.Agent(f.ctx, second.Agent, 0)).ok(t)
	equal(t, "its agent", waiting.Status, swarm.AgentQueued)
	contains(t, waiting.Reason, "waits for memory")

	b.release()
	shop.ended(first, swarm.RunSucceeded)
	equal(t, "its reason at the end", blog.ended(second, swarm.RunSucceeded).Reason, "")
}

func TestAnAgentSaysThatItWaitsForASlot(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "agents: {maxConcurrent: 1}")
	b := p.newBarrier()
	p.sling("first", b.String())
	p.sling("second", "true")
	b.reached()
	contains(t, p.agent("second").Reason, "waits for a slot", "agents.maxConcurrent")

	b.release()
	equal(t, "its reason as it boots", await[swarm.Agent](p, "agent.booting", swarm.FeedQuery{}, 2).Reason, "")
	p.agentEnded("second", swarm.AgentCompleted)
}

func TestAFloodOfOutputIsLeftOutOfTheFeedAndCostsNoWork(t *testing.T) {
	p := newFleet(t, "limits: {outputPerHour: 100k}").newProject("shop", "")
	flood := p.ended(p.startRun("seq 5000; touch done"), swarm.RunSucceeded)
	equal(t, "the lines of its answer", len(strings.Fields(flood.Answer)), 5000)
	p.ended(p.startRun("echo a quiet neighbour"), swarm.RunSucceeded)
	feed := p.feed()
	contains(t, feed, "past limits.outputPerHour", "a quiet neighbour")
	if lines := strings.Count(feed, "\n"); lines > 500 {
		t.Errorf("the feed has %d lines", lines)
	}
}

func TestAFloodOfMailIsRefused(t *testing.T) {
	p := newFleet(t, "limits: {mailPerHour: 4}").newProject("shop", "")
	const send = `curl -s -H "Authorization: Bearer $OVERSTORY_TOKEN" $OVERSTORY_URL/api/v1/swarms/shop/mail -d '{"to": "operator", "body": "%s"}' | tail -c 300; `
	needProgram(t, "curl")
	short, long := fmt.Sprintf(send, "short"), fmt.Sprintf(send, strings.Repeat("x", 40_000))
	p.sling("flooder", long+short+short)
	contains(t, p.agentEnded("flooder", swarm.AgentCompleted).Answer, "flooder is past its limit of 4 mails an hour", "rate_limited")
	p.sling("neighbour", short)
	p.agentEnded("neighbour", swarm.AgentCompleted)
	for from, want := range map[string]int{"flooder": 2, "neighbour": 1} {
		equal(t, "mail from "+from, len(all(t, p.Mailbox(p.ctx, swarm.MailQuery{From: from, Type: swarm.MailStatus}))), want)
	}
}

// fills writes 20 MB a second to a file for a while, and then hangs.
func fills(file string) string {
	return "for i in $(seq 60); do head -c 2000000 /dev/urandom >>" + file + "; sleep 0.1; done; sleep 600"
}

func TestAWorkspaceThatOutgrowsItsLimitIsCutOff(t *testing.T) {
	p := newFleet(t, "limits: {workspace: 4m}").newProject("shop", gate("if [ -e greedy ]; then "+fills("junk.tmp")+"; fi")+"merge: {healRounds: 0}")
	b := p.newBarrier()
	neighbour := p.startRun(b.String() + "; touch modest")
	b.reached()

	flood := p.ended(p.startRun("echo kept >draft; "+fills("junk.tmp")), swarm.RunFailed)
	contains(t, flood.Reason, "its workspace grew to", "limits.workspace")
	equal(t, "its work", p.fetch(try(p.Agent(p.ctx, flood.Agent, 0)).ok(t).Save, "show FETCH_HEAD:draft"), "kept")
	contains(t, p.ended(p.startRun("touch greedy"), swarm.RunFailed).Reason, `the gate "limits.workspace" failed`)

	b.release()
	p.ended(neighbour, swarm.RunSucceeded)
}

func TestAWorkspaceMayNotTakeTheLastOfTheDisk(t *testing.T) {
	f := newCrampedFleet(t)
	p := f.newProject("shop", "")
	b := p.newBarrier()
	flood := p.startRun(b.String() + "; for i in $(seq 14); do head -c 1000000 /dev/zero >>junk.tmp; sleep 0.25; done; sleep 600")
	b.reached()
	f.fillDisk(16*mib - 4096)
	b.release()
	contains(t, p.ended(flood, swarm.RunFailed).Reason, "while the fleet's disk was nearly full")
}
