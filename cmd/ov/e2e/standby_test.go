package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// drafter leaves work uncommitted and a note in its home, and shows both when it is answered.
const drafter = `if [ "$OVERSTORY_TURN" = 1 ]; then
	echo draft >draft; echo remembered >~/note; ov mail send -q --to operator --type question --subject Ready
else cat draft ~/note; fi`

// A traffic posts runs and mail to whichever fleet is active, and keeps what was acknowledged.
type traffic struct {
	active atomic.Pointer[peer]
	ended  chan struct{} // gets a value for each run that it has seen end
	stop   func()

	mu   sync.Mutex
	runs map[string]string // the file of each, by its id
	mail []string
}

func startTraffic(ctx context.Context, first *peer) *traffic {
	tr := &traffic{ended: make(chan struct{}), runs: map[string]string{}}
	tr.active.Store(first)
	ctx, cancel := context.WithCancel(ctx)
	var senders sync.WaitGroup
	tr.stop = func() { cancel(); senders.Wait() }
	for sender := range 2 {
		senders.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				tr.send(ctx, fmt.Sprint("file-", sender, "-", n))
			}
		})
	}
	return tr
}

// call gives up soon, since the fleet may be frozen, and does not hammer one that is dead.
func (tr *traffic) call(ctx context.Context, f func(context.Context, *client.Swarm) error) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	err := f(ctx, tr.active.Load().api.Swarm("shop"))
	if err != nil {
		<-ctx.Done()
	}
	return err == nil
}

func (tr *traffic) send(ctx context.Context, file string) {
	var run swarm.Run
	if !tr.call(ctx, func(ctx context.Context, s *client.Swarm) (err error) {
		run, err = s.StartRun(ctx, swarm.RunRequest{Prompt: fix + "echo x >" + file})
		return err
	}) {
		return
	}
	tr.mu.Lock()
	tr.runs[run.ID] = file
	tr.mu.Unlock()
	for n, id := 0, run.ID; !run.Status.Ended() && ctx.Err() == nil; n++ {
		tr.call(ctx, func(ctx context.Context, s *client.Swarm) (err error) {
			subject := fmt.Sprint(file, "-", n)
			if _, err := s.SendMail(ctx, swarm.MailRequest{To: swarm.Operator, Subject: subject}); err != nil {
				return err
			}
			tr.mu.Lock()
			tr.mail = append(tr.mail, subject)
			tr.mu.Unlock()
			run, err = s.Run(ctx, id, 100*time.Millisecond)
			return err
		})
	}
	select {
	case tr.ended <- struct{}{}:
	default:
	}
}

func (tr *traffic) awaitRuns(u user, n int) {
	u.t.Helper()
	for range n {
		select {
		case <-tr.ended:
		case <-u.ctx.Done():
			u.t.Fatal("no more runs end")
		}
	}
}

func (p *peer) status(path string) int {
	p.t.Helper()
	resp, err := http.DefaultClient.Do(must(http.NewRequestWithContext(p.ctx, http.MethodGet, "http://"+p.address+path, nil)))
	if err != nil {
		p.t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

// The fleet begins with NATS embedded, moves to a cluster, is hurt there, and moves back.
func TestAFleetOutlastsItsServerAndANATSServer(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var cancel context.CancelFunc
	u.ctx, cancel = context.WithTimeout(context.Background(), 2*patience)
	t.Cleanup(cancel)
	embedded := u.serve(u.path("data"))
	p := embedded.newProjectWith("shop", `{"agents": {"parkAfter": "1ms"}}`)
	early := p.landed(p.startRun(fix + "echo early"))
	u.write("kit/skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\nSay hello.\n")
	u.with("OVERSTORY_URL="+embedded.url(), "OVERSTORY_TOKEN="+adminToken).sh(`"$1" plugin install ./kit; "$1" backup embedded.zip; cp fleet.yaml embedded.yaml`, ov)

	nats, a, b := u.startNATS(), u.newPeer("a"), u.newPeer("b")
	a.run(ov, "restore", "embedded.zip", "--config", "fleet.yaml")
	_, refusal := a.exits(1, ov, "restore", "embedded.zip", "--config", "fleet.yaml")
	contains(t, refusal, "already holds a fleet")
	a.boot().serves()
	b.boot().standsBy()
	equal(t, "the standby's health and readiness", []int{b.status("/healthz"), b.status("/readyz"), a.status("/readyz")}, []int{200, 503, 200})
	p = &project{fleet: embedded, Swarm: a.api.Swarm("shop"), id: p.id, remote: p.remote}
	p.sling("asker", drafter)
	p.await("asker", "agent.parked")
	tr := startTraffic(u.ctx, a)
	defer tr.stop()
	tr.awaitRuns(u, 2)

	t.Log("the active fleet dies, and its disk with it")
	a.server.stop(syscall.SIGKILL)
	b.serves()
	tr.active.Store(b)
	u.sh("mv a/swarms a/lost")
	a.boot().standsBy()
	tr.awaitRuns(u, 2)

	t.Log("a NATS server dies")
	leaderOf(nats, "journal_shop").stop(syscall.SIGKILL)
	tr.awaitRuns(u, 3)

	t.Log("the active fleet is frozen past its lease")
	active, standby := b, a
	if a.status("/readyz") == http.StatusOK { // an election can outlast the lease
		active, standby = a, b
	}
	served, stood := len(standby.server.printed()), len(active.server.printed())
	check(active.server.cmd.Process.Signal(syscall.SIGSTOP))
	standby.server.awaitAfter(served, `"msg":"(serving)"`)
	tr.active.Store(standby)
	tr.awaitRuns(u, 1)
	check(active.server.cmd.Process.Signal(syscall.SIGCONT))
	active.server.awaitAfter(stood, `"msg":"(standing by)"`)
	equal(t, "the former holder's readiness", active.status("/readyz"), http.StatusServiceUnavailable)
	tr.awaitRuns(u, 2)
	tr.stop()

	p.Swarm = standby.api.Swarm("shop")
	for _, run := range all(t, p.Runs(p.ctx, swarm.RunQuery{})) { // some were never acknowledged
		p.ended(run, swarm.RunSucceeded)
	}
	tr.check(p)
	question := all(t, p.Mailbox(p.ctx, swarm.MailQuery{From: "asker"}))[0]
	try(p.Reply(p.ctx, question.ID, swarm.MailRequest{Body: "Go on"})).ok(t)
	equal(t, "what the parked agent still had", p.completed("asker").Answer, "draft\nremembered")
	operator := u.with("OVERSTORY_URL=http://"+standby.address, "OVERSTORY_TOKEN="+adminToken)
	contains(t, operator.run(ov, "skill", "list"), "greet")

	t.Log("the fleet moves back")
	operator.run(ov, "backup", "cluster.zip")
	check(p.Delete(p.ctx, true))
	for _, peer := range []*peer{active, standby} {
		equal(t, "its exit status", peer.server.stop(syscall.SIGTERM), 0)
		lacks(t, "its log", peer.server.printed(), natsPassword, adminToken)
	}
	u.run(ov, "restore", "cluster.zip", "--data", "back")
	check(os.Rename(u.path("embedded.yaml"), u.path("fleet.yaml")))
	back := u.serve(u.path("back"))
	p.Swarm = back.api.Swarm("shop")
	tr.check(p)
	equal(t, "the first run's answer", try(p.Run(p.ctx, early.ID, 0)).ok(t).Answer, "early")
}

// check wants every acknowledged mail once, and every acknowledged run landed once.
func (tr *traffic) check(p *project) {
	p.t.Helper()
	copies := map[string]int{}
	for _, mail := range all(p.t, p.Mailbox(p.ctx, swarm.MailQuery{To: swarm.Operator})) {
		copies[mail.Subject]++
	}
	for _, subject := range tr.mail {
		equal(p.t, "copies of the mail "+subject, copies[subject], 1)
	}
	landings := p.git("log", "--first-parent", "--format=%H %P", "main")
	for id, file := range tr.runs {
		run := p.ended(swarm.Run{ID: id}, swarm.RunSucceeded)
		equal(p.t, "the commit that brought "+file, p.git("log", "--first-parent", "--format=%H", "main", "--", file), run.Commit)
		equal(p.t, "merges of "+run.Branch, strings.Count(landings+"\n", " "+try(p.Merge(p.ctx, run.MergeID, 0)).ok(p.t).Head+"\n"), 1)
	}
	for moved := range strings.FieldsSeq(p.git("reflog", "--format=%H", "main")) {
		contains(p.t, landings, moved)
	}
	p.t.Logf("%d runs and %d mails were acknowledged", len(tr.runs), len(tr.mail))
}

// leaderOf returns the server that has last said that it leads a stream.
func leaderOf(servers []*daemon, stream string) (leader *daemon) {
	var latest string
	for _, s := range servers {
		for line := range strings.Lines(s.printed()) {
			// A line starts with the process's id, and then the time.
			if _, line, _ = strings.Cut(line, " "); strings.Contains(line, "new stream leader for 'overstory > "+stream+"'") && line > latest {
				leader, latest = s, line
			}
		}
	}
	return leader
}
