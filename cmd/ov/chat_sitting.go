package main

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// recalled is how many messages a sitting starts with: the last few on the screen, the rest for the up arrow.
	recalled, recalledOnScreen = 100, 6

	idlePrompt, busyPrompt = "> ", "(working) > "
)

// A sitting is one person's time in the conversation, at a terminal. It shows what
// everyone says, and the reply to each message in turn, while the person types on.
type sitting struct {
	*app
	swarm  *client.Swarm
	editor *editor
	tasks  sync.WaitGroup

	known   map[string]bool     // the messages that are on the screen, by id
	waiting []swarm.ChatMessage // those with no reply yet, of which the first is being followed
	replies chan followed

	terms swarm.ChatRequest // the budget that all its messages share
}

// followed is how the wait for a reply has ended.
type followed struct {
	reply   swarm.ChatMessage
	printer *replyPrinter
	err     error
}

// converse holds a sitting until the person leaves.
func (a *app) converse(ctx context.Context, s *client.Swarm, budgetUSD *float64) error {
	past, err := collect(s.Chat(ctx, swarm.FeedQuery{Last: recalled}), 0)
	if err != nil {
		return err
	}
	commands, err := collect(s.ChatCommands(ctx), 0)
	if err != nil { // as for a broken configuration, which is a reason to talk
		a.advise("Tab will complete no commands: %v", err)
	}
	e, err := openEditor(idlePrompt, append(each(commands, func(c swarm.ChatCommand) string { return "/" + c.Name }), "/quit"))
	if err != nil {
		return err
	}
	defer e.close()

	above := *a // prints above the line that is being typed
	above.out = &terminal{w: e}
	above.log = above.out
	st := &sitting{app: &above, swarm: s, editor: e, known: map[string]bool{}, replies: make(chan followed, 1), terms: swarm.ChatRequest{BudgetUSD: budgetUSD, BudgetID: rand.Text()}}
	ctx, cancel := context.WithCancel(ctx)
	defer st.tasks.Wait()
	defer cancel()

	st.advise("Talking to the swarm %s.\n/help lists the commands, Ctrl-C interrupts a reply, and Ctrl-D leaves.\n", a.swarmID)
	seq := st.catchUp(ctx, past)
	go func() { // nothing can interrupt its read, and ov exits after this
		e.read()
		time.AfterFunc(shortPatience, cancel) // so that Ctrl-D works even while the fleet does not answer
		e.typed <- "/quit"
	}()
	if err = st.run(ctx, seq); len(st.waiting) > 0 {
		st.advise("The agent carries on. ov chat shows its reply, and ov chat /stop interrupts it.")
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// catchUp shows the end of the conversation so far, and returns the seq of that.
func (st *sitting) catchUp(ctx context.Context, past []swarm.ChatMessage) (seq uint64) {
	var open []swarm.ChatMessage
	for i, m := range past {
		if seq = m.Seq; i >= len(past)-recalledOnScreen {
			st.quote(m)
		}
		open = slices.DeleteFunc(open, func(asked swarm.ChatMessage) bool { return asked.ID == m.ReplyTo })
		if m.Outcome == "" {
			st.editor.remember(m.Text)
			open = append(open, m)
		}
	}
	for _, m := range open {
		st.expect(ctx, m)
	}
	return seq
}

func (st *sitting) run(ctx context.Context, after uint64) (err error) {
	heard, lost := make(chan swarm.ChatMessage), make(chan error, 1)
	st.tasks.Go(func() {
		for m, err := range st.swarm.FollowChat(ctx, swarm.FeedQuery{After: after}) {
			if err != nil {
				lost <- err
				return
			}
			select {
			case heard <- m:
			case <-ctx.Done():
			}
		}
	})
	for resized := resizes(ctx); err == nil; {
		select {
		case line := <-st.editor.typed:
			switch strings.ToLower(strings.TrimSpace(line)) {
			case "/quit", "/exit":
				return nil
			case ctrlC:
				st.report(st.interrupt(ctx))
			default:
				st.report(st.send(ctx, line))
			}
		case m := <-heard:
			st.hear(ctx, m)
		case f := <-st.replies:
			if err = f.err; err == nil {
				st.conclude(f.printer, f.reply)
				st.waiting = st.waiting[1:]
				st.followNext(ctx)
			}
		case <-resized:
			st.editor.resize()
		case err = <-lost:
		}
	}
	return err
}

// report shows a failure that the sitting outlasts.
func (st *sitting) report(err error) {
	if err != nil {
		st.fail(err)
	}
}

func (st *sitting) send(ctx context.Context, line string) error {
	req := st.terms
	req.Text = line
	said, err := st.say(ctx, st.swarm, req)
	switch {
	case err != nil:
		return err
	case said.Outcome != "":
		st.known[said.ID] = true
		st.out.line("%s\n", said.Text)
		return nil
	}
	st.expect(ctx, said)
	return nil
}

func (st *sitting) interrupt(ctx context.Context) error {
	if len(st.waiting) == 0 {
		st.advise("No reply is under way. Ctrl-D leaves.")
		return nil
	}
	_, err := st.swarm.InterruptChat(ctx, st.waiting[0].ID)
	return err
}

// hear shows what has been added to the conversation, unless it comes to the screen another way.
func (st *sitting) hear(ctx context.Context, m swarm.ChatMessage) {
	if st.known[m.ID] || (m.ReplyTo != "" && st.known[m.ReplyTo]) {
		return
	}
	if st.quote(m); m.Outcome == "" {
		st.expect(ctx, m)
	}
}

// quote indents further lines, so that none can pass for another's words.
func (st *sitting) quote(m swarm.ChatMessage) {
	st.out.line("%s: %s", m.From, strings.ReplaceAll(strings.TrimSpace(m.Text), "\n", "\n  "))
}

// expect has the reply to a message shown, after those to earlier ones.
func (st *sitting) expect(ctx context.Context, m swarm.ChatMessage) {
	st.known[m.ID] = true
	if st.waiting = append(st.waiting, m); len(st.waiting) == 1 {
		st.followNext(ctx)
	}
}

func (st *sitting) followNext(ctx context.Context) {
	if len(st.waiting) == 0 {
		st.editor.setPrompt(idlePrompt)
		return
	}
	st.editor.setPrompt(busyPrompt)
	said, printer := st.waiting[0], &replyPrinter{steps: st.out, out: st.out}
	st.tasks.Go(func() {
		reply, err := st.awaitReply(ctx, st.swarm, said, printer.step)
		st.replies <- followed{reply, printer, err}
	})
}

func (st *sitting) conclude(printer *replyPrinter, reply swarm.ChatMessage) {
	switch reply.Outcome {
	case swarm.ChatAnswered:
		printer.answer(reply.Text)
	case swarm.ChatInterrupted:
		st.out.line("(%s)", reply.Text)
	case swarm.ChatFailed:
		st.fail(errors.New(reply.Text))
	}
	if reply.BudgetLeftUSD != nil {
		st.advise("(%s of the budget is left)", swarm.Dollars(*reply.BudgetLeftUSD))
	}
	st.out.line("")
}
