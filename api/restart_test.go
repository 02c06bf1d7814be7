package api_test

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestARestartKeepsEveryRecordAndRepeatsNoTurn(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "agents: {maxConcurrent: 1}\nsandbox: {spares: 0}") // which would add to the activity at any time
	p.ended(p.startRun("touch done; echo the answer"), swarm.RunSucceeded)
	asking := p.startRun(asks("operator") + "touch answered")
	question := p.question(asking.Agent)
	b := p.newBarrier()
	working := p.startRun("echo $OVERSTORY_TURN >>turns; " + b.String() + "; ov mail send --to operator --body back")
	b.reached()
	queued := p.startRun("touch queued")

	state := func() string {
		return string(must(json.Marshal([]any{
			all(t, p.Swarms(p.ctx)), all(t, p.Runs(p.ctx, swarm.RunQuery{})), all(t, p.Agents(p.ctx, swarm.AgentQuery{})),
			all(t, p.Mailbox(p.ctx, swarm.MailQuery{})), all(t, p.Merges(p.ctx, swarm.MergeQuery{})),
			all(t, p.Events(p.ctx, swarm.FeedQuery{})), all(t, p.Activity(p.ctx, swarm.FeedQuery{})),
		})))
	}
	before := state()
	p.restart(func() {})
	equal(t, "state", state(), before)

	// This time the turn goes on while the fleet is away.
	p.restart(b.release)
	try(p.Reply(p.ctx, question.ID, swarm.MailRequest{Body: "blue"})).ok(t)
	for _, run := range []swarm.Run{working, asking, queued} {
		p.ended(run, swarm.RunSucceeded)
	}
	equal(t, "turns", p.git("show trunk:turns"), "1")
	equal(t, "mail sent while it was away", len(all(t, p.Mailbox(p.ctx, swarm.MailQuery{From: working.Agent}))), 1)
}

func TestAMergeThatARestartCutsLandsOnce(t *testing.T) {
	for _, step := range []string{"gate", "pre-receive", "post-receive"} {
		t.Run(step, func(t *testing.T) {
			p := newFleet(t, "").newProject("shop", "")
			b := p.newBarrier()
			if step == "gate" {
				p.setGate(b.String())
			} else {
				p.setGate("true")
				check(os.WriteFile(filepath.Join(p.remote, "hooks", step), []byte("#!/bin/sh\n"+b.String()), 0o700))
			}
			run := p.startRun("touch file")
			b.reached()
			p.restart(b.release)

			run = p.ended(run, swarm.RunSucceeded)
			equal(t, "commit", run.Commit, p.git("rev-parse trunk"))
			equal(t, "merge commits", p.git("rev-list --merges --count trunk"), "1")
			merge := try(p.Merge(p.ctx, run.MergeID, 0)).ok(t)
			equal(t, "reason", merge.Reason, "")
			equal(t, "gates on the record", len(merge.Gates), 1)
		})
	}
}

func TestAPushInDoubtIsSettledByTheRemote(t *testing.T) {
	for _, step := range []string{"pre-receive", "post-receive"} {
		t.Run(step, func(t *testing.T) {
			p := newFleet(t, "").newProject("shop", "")
			b := p.newBarrier()
			check(os.WriteFile(filepath.Join(p.remote, "hooks", step), []byte("#!/bin/sh\n"+b.String()), 0o700))
			run := p.startRun("touch file")
			b.reached()
			// A cancel is too late now, and its answer waits for the run's end.
			go func() { _, _ = p.CancelRun(p.ctx, run.ID) }()
			p.until(func() bool { return p.journalHas("its run ended: cancelled") })
			p.restart(func() {
				b.release()
				check(os.Rename(p.remote, p.remote+".away"))
			})
			p.until(func() bool { return try(p.Get(p.ctx)).ok(t).Problem != "" })
			check(os.Rename(p.remote+".away", p.remote))
			equal(t, "commit", p.ended(run, swarm.RunSucceeded).Commit, p.git("rev-parse trunk"))
			equal(t, "merge commits", p.git("rev-list --merges --count trunk"), "1")
		})
	}
}

// until waits for a state that no event announces.
func (p *project) until(reached func() bool) {
	p.t.Helper()
	for tick := time.Tick(10 * time.Millisecond); !reached(); {
		select {
		case <-tick:
		case <-p.ctx.Done():
			p.t.Fatal("the state was never reached")
		}
	}
}

func (p *project) journalHas(text string) bool {
	return exec.Command("grep", "-rqF", text, p.data("nats")).Run() == nil
}

func TestADataFolderInUseOrOfANewerFormatIsRefused(t *testing.T) {
	f := newFleet(t, "")
	opts := fleet.Options{DataDir: f.data(), Sandbox: "process", Binary: ov}
	try(fleet.Open(f.ctx, opts)).refused(t, swarm.Conflict, "in use", "--data")

	opts.DataDir = t.TempDir()
	check(os.WriteFile(filepath.Join(opts.DataDir, "format.json"), []byte(`{"format": 2}`), 0o600))
	try(fleet.Open(f.ctx, opts)).refused(t, swarm.Unsupported, "format 2", "newer ov")
	equal(t, "the folder", sh(t, opts.DataDir, "ls"), "format.json")
}

func TestLinkWaits(t *testing.T) { // the name is in the socket's path, which must be short
	dir := t.TempDir()
	m := try(fleet.Open(t.Context(), fleet.Options{DataDir: dir, Sandbox: "process", Binary: ov})).ok(t)
	caller, err := net.Dial("unix", filepath.Join(dir, "link", "link.sock"))
	check(m.Close())
	if err != nil {
		t.Fatalf("a fleet that does not serve yet turns a runner away: %v", err)
	}
	defer caller.Close()
	check(caller.SetDeadline(time.Now().Add(patience)))
	if _, err := caller.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
		t.Errorf("a fleet that has closed keeps a runner waiting: %v", err)
	}
}
