package telegram

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// settleTime lets a fleet that has just started find its problems again, which are the only needs that it does not keep.
	settleTime = time.Minute
	// maxToast is the length of the answer to a press.
	maxToast = 200
)

var errOver = swarm.Errorf(swarm.Conflict, "that no longer waits for you, or has changed")

func (p *person) cardWith(pin string) *card {
	if i := slices.IndexFunc(p.Cards, func(c *card) bool { return c.Pin == pin }); i >= 0 {
		return p.Cards[i]
	}
	return nil
}

// nextCard keeps the user's cards in step with the needs that the user may see.
func (p *person) nextCard(ctx context.Context) (*write, error) {
	if i := slices.IndexFunc(p.Cards, func(c *card) bool { return c.Verdict != "" }); i >= 0 {
		return p.closing(p.Cards[i], p.Cards[i].Verdict), nil
	}
	overview, err := p.fleet.Overview(ctx, swarm.OverviewQuery{})
	if err != nil {
		return nil, err
	}
	listed := map[*card]bool{}
	for _, n := range overview.Needs {
		c := p.cardWith(pin(n))
		if c == nil {
			in := plain(describe(n))
			in.Markup.Rows = buttonsFor(n, p.Role)
			return &write{"sendMessage", in, func(id int64) { p.Cards = append(p.Cards, &card{Pin: pin(n), Kind: n.Kind, Message: id}) }}, nil
		}
		listed[c] = true
	}
	for _, c := range p.Cards {
		if !listed[c] && (c.Kind != swarm.NeedProblem || time.Since(p.bot.started) > settleTime) {
			return p.closing(c, "No longer listed"), nil
		}
	}
	return nil, nil
}

// closing puts a verdict in the place of a card's buttons, and forgets the card.
func (p *person) closing(c *card, verdict string) *write {
	in := request{Message: c.Message, Markup: markup{Rows: [][]button{{{"✓ " + verdict, "closed"}}}}}
	return &write{"editMessageReplyMarkup", in, func(int64) {
		p.Cards = slices.DeleteFunc(p.Cards, func(other *card) bool { return other == c })
	}}
}

// needOf returns the need of a card, if that is still as it was shown.
func (p *person) needOf(ctx context.Context, c *card) (swarm.Need, error) {
	if c == nil || c.Verdict != "" {
		return swarm.Need{}, errOver
	}
	overview, err := p.fleet.Overview(ctx, swarm.OverviewQuery{})
	if err != nil {
		return swarm.Need{}, err
	}
	if i := slices.IndexFunc(overview.Needs, func(n swarm.Need) bool { return pin(n) == c.Pin }); i >= 0 {
		return overview.Needs[i], nil
	}
	return swarm.Need{}, errOver
}

// pressed acts on a button, which the user's app shows as busy until the press is acknowledged.
func (p *person) pressed(ctx context.Context, q *press) (err error) {
	if pin, label, _ := strings.Cut(q.Data, " "); q.Data == stopData {
		err = p.stop(ctx, q.Message.ID)
	} else {
		err = p.decide(ctx, p.cardWith(pin), label)
	}
	toast := request{Press: q.ID}
	if err != nil {
		toast.Text, toast.Alert = clip(explain(err), maxToast), true
	}
	if p.bot.api.call(ctx, "answerCallbackQuery", toast, nil) != nil {
		return err // it is soon too late for that, so a message says it
	}
	return nil
}

// decide does what a label stands for. An app can send any label, not only those that it was shown.
func (p *person) decide(ctx context.Context, c *card, label string) error {
	n, err := p.needOf(ctx, c)
	if err != nil {
		return err
	}
	choices := choicesFor(n)
	switch i := slices.IndexFunc(choices, func(c choice) bool { return c.label == label }); {
	case i < 0:
		return errOver
	case label == writing.label:
		p.Outbox = append(p.Outbox, letter{Text: cardOpening + ": your answer to " + n.Agent + "\n\n" + n.Title, Asks: c.Pin})
		return nil
	case label == showing.label:
		diff, err := p.fleet.Swarm(n.SwarmID).MergeDiff(ctx, n.ID)
		if err == nil {
			p.tell(describeDiff(diff), false)
		}
		return err
	default:
		return p.carryOut(ctx, c, n, choices[i], label)
	}
}

func (p *person) carryOut(ctx context.Context, c *card, n swarm.Need, chosen choice, words string) error {
	err := chosen.do(ctx, p.fleet.Swarm(n.SwarmID), n, words)
	if err == nil {
		c.Verdict = chosen.done
	}
	return err
}

// isAboutNeed reports whether the bot sent a message as a card, or to ask for the answer to one.
func (p *person) isAboutNeed(m *message) bool {
	return m != nil && m.From.ID == p.bot.self.ID && strings.HasPrefix(m.Text, cardOpening)
}

// answered takes a reply to a card.
func (p *person) answered(ctx context.Context, m *message) error {
	i := slices.IndexFunc(p.Cards, func(c *card) bool { return c.Message == m.ReplyTo.ID || slices.Contains(c.Prompts, m.ReplyTo.ID) })
	if i < 0 {
		return errOver
	}
	n, err := p.needOf(ctx, p.Cards[i])
	if err != nil {
		return err
	}
	chosen, ok := written[n.Kind]
	if !ok {
		return swarm.Errorf(swarm.Invalid, "that takes no written answer").WithHint("use its buttons, or write without replying to it")
	}
	return p.carryOut(ctx, p.Cards[i], n, chosen, m.Text)
}
