package api_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestAStartFromTheDigestShowsWhatTheJournalHas(t *testing.T) {
	f, _ := newMeteredFleet(t, "")
	p := f.newProject("shop", "")
	file := p.data("swarms", p.id, "digest")
	old := p.ended(p.startRun(": an old title\ntouch old; "+ask("dear")), swarm.RunSucceeded)
	var note swarm.Sent
	for i := range 500 { // a shorter journal gets no file
		note = try(p.SendMail(p.ctx, swarm.MailRequest{To: swarm.Operator, Subject: fmt.Sprint("note ", i), Body: "a body"})).ok(t)
	}
	f.restart(func() {})
	contains(t, string(must(os.ReadFile(file))), "an old title")

	// These are past the file's end, and one changes a record that is in it.
	p.ended(p.startRun("touch new; exit 1"), swarm.RunFailed)
	try(p.MarkRead(p.ctx, note.ID)).ok(t)
	shown := func() string {
		return string(must(json.Marshal([]any{
			all(t, p.Runs(p.ctx, swarm.RunQuery{})), all(t, p.Agents(p.ctx, swarm.AgentQuery{})), all(t, p.Merges(p.ctx, swarm.MergeQuery{})),
			all(t, p.Mailbox(p.ctx, swarm.MailQuery{})), all(t, p.Costs(p.ctx, swarm.CostQuery{})),
			all(t, p.Events(p.ctx, swarm.FeedQuery{Run: old.ID})), all(t, p.Events(p.ctx, swarm.FeedQuery{Last: 20})),
		})))
	}
	before := shown()
	f.restart(func() {})
	equal(t, "what is shown after a start from the digest", shown(), before)

	p.configure(shortRetention)
	p.until(func() bool {
		return p.records() == "" && !strings.Contains(string(must(os.ReadFile(file))), "an old title")
	})
	f.restart(func() {})
	equal(t, "records after their purge and a start", p.records(), "")
}
