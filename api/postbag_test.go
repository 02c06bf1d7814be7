package api_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestMailThatIsSentAtOnceIsEachAnsweredForItself(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	const senders, each = 48, 4 // more senders than one emptying of the postbag takes
	var acknowledged [senders][]swarm.Sent
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := range each {
				body := fmt.Sprint(sender, "/", i)
				if _, err := p.SendMail(p.ctx, swarm.MailRequest{To: "nobody", Body: body}); swarm.CodeOf(err) != swarm.NotFound {
					t.Errorf("mail to nobody gave %v", err)
				}
				sent, err := p.SendMail(p.ctx, swarm.MailRequest{To: swarm.Operator, Body: body})
				if err != nil || sent.Body != body {
					t.Errorf("the mail %s was answered with %q, %v", body, sent.Body, err)
				}
				acknowledged[sender] = append(acknowledged[sender], sent)
			}
		})
	}
	sending.Wait()

	p.restart(func() {})
	kept := all(t, p.Mailbox(p.ctx, swarm.MailQuery{}))
	equal(t, "kept", len(kept), senders*each)
	for _, m := range kept {
		var sender, i int
		try(fmt.Sscanf(m.Body, "%d/%d", &sender, &i)).ok(t)
		equal(t, "the next of its sender's", m.ID, acknowledged[sender][0].ID)
		acknowledged[sender] = acknowledged[sender][1:]
	}
}
