package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// interruptPatience is how long ov, once it is told to end, waits for the reply to be cut short.
const interruptPatience = 30 * time.Second

func (a *app) chatCommand() *cobra.Command {
	var req swarm.ChatRequest
	cmd := &cobra.Command{
		Use: "chat [MESSAGE]", Short: "Talk to the swarm's chat agent: one message, or at a terminal a conversation",
		Example: `  ov chat
  ov chat "Where are prices rounded?"
  ov chat --max-budget-usd 0.50 --format json <question.txt
  ov chat /help`,
		RunE: a.inSwarm(func(cmd *cobra.Command, s *client.Swarm, args []string) (err error) {
			switch req.Text = strings.Join(args, " "); {
			case req.Text == "-", len(args) == 0 && piped():
				req.Text, err = readBody("-")
			case len(args) > 0:
			case a.json || !isTerminal(os.Stdout):
				err = swarm.Errorf(swarm.Invalid, "there is no message").
					WithHint("give one as an argument or on standard input; a conversation needs a terminal, and --format text")
			default:
				return a.converse(cmd.Context(), s, req.BudgetUSD)
			}
			if err != nil {
				return err
			}
			return a.chatOnce(cmd, s, req)
		}),
	}
	cmd.Flags().Func("max-budget-usd", "the most `dollars` to spend in all, on replies and on the runs that they start", func(s string) error {
		if req.BudgetUSD = new(float64); dollars(req.BudgetUSD)(s) != nil || *req.BudgetUSD == 0 {
			return swarm.Errorf(swarm.Invalid, "write an amount above 0, like 25 or 0.50")
		}
		return nil
	})
	cmd.Flags().Func("format", "`text`, or json, which is the same as --json", func(format string) error {
		if format != "text" && format != "json" {
			return swarm.Errorf(swarm.Invalid, "use text or json")
		}
		a.json = a.json || format == "json"
		return nil
	})
	return cmd
}

type chatDocument struct {
	envelope
	Reply swarm.ChatMessage `json:"reply"`
}

// chatOnce prints the reply to one message. Unless a person is reading, that is all that goes to standard output.
func (a *app) chatOnce(cmd *cobra.Command, s *client.Swarm, req swarm.ChatRequest) error {
	ctx := cmd.Context()
	said, err := a.say(ctx, s, req)
	if err != nil {
		return err
	}
	printer := replyPrinter{steps: a.log, out: a.out}
	if a.quiet || a.json {
		printer.steps = nil
	} else if isTerminal(os.Stdout) {
		printer.steps = a.out
	}
	reply, err := a.awaitReply(ctx, s, said, printer.step)
	if err != nil && ctx.Err() != nil { // nobody would read the rest, and it costs money
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), interruptPatience)
		defer cancel()
		reply, err = s.InterruptChat(ctx, said.ID)
	}
	if err != nil {
		return err
	}
	failure := unanswered(reply)
	if failure != nil && !a.json {
		return failure
	}
	return a.show(chatDocument{envelopeOf(cmd, failure), reply}, func() { printer.answer(reply.Text) })
}

// say adds a message to the conversation, once however often it has to try.
func (a *app) say(ctx context.Context, s *client.Swarm, req swarm.ChatRequest) (swarm.ChatMessage, error) {
	ctx = client.WithIdempotencyKey(ctx, rand.Text())
	return patiently(ctx, a, shortPatience, func() (swarm.ChatMessage, error) { return s.Say(ctx, req) })
}

// awaitReply shows each step of the reply to a message once, and returns the reply.
func (a *app) awaitReply(ctx context.Context, s *client.Swarm, said swarm.ChatMessage, show func(swarm.Activity)) (swarm.ChatMessage, error) {
	var next uint64
	return patiently(ctx, a, longPatience, func() (reply swarm.ChatMessage, _ error) {
		for update, err := range s.FollowReply(ctx, said) {
			switch {
			case err != nil:
				return reply, err
			case update.Reply != nil:
				reply = *update.Reply
			case update.Step.Seq >= next:
				next = update.Step.Seq + 1
				show(*update.Step)
			}
		}
		return reply, nil
	})
}

// unanswered returns why a reply is no answer, if it is not.
func unanswered(reply swarm.ChatMessage) error {
	if reply.Outcome == swarm.ChatAnswered {
		return nil
	}
	return errors.New(reply.Text)
}

// A replyPrinter prints one reply as it comes.
type replyPrinter struct {
	steps *terminal // nil if they are not wanted
	out   *terminal
	words []string // what the agent has said since it last did something
}

func (p *replyPrinter) step(step swarm.Activity) {
	switch {
	case p.steps == nil:
	case step.Kind == swarm.ActivitySaid:
		p.words = append(p.words, strings.Fields(step.Text)...)
		p.steps.line("%s", strings.TrimRight(step.Text, "\n"))
	case step.Kind == swarm.ActivityRan:
		p.words = nil
		p.steps.line("  $ %s", oneLine(step.Text))
	default:
		p.steps.line("  %s: %s", step.Kind, oneLine(step.Text))
	}
}

// answer prints the reply's text, unless the steps have just put it in the same place.
func (p *replyPrinter) answer(text string) {
	if p.steps != p.out || !strings.HasSuffix(strings.Join(p.words, " "), strings.Join(strings.Fields(text), " ")) {
		p.out.line("%s", strings.TrimRight(text, "\n"))
	}
}
