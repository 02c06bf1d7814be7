package telegram

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// These keep the progress of a reply to a phone's screen.
	stepsShown, maxStep = 6, 300
	// stopData is the callback data of the button that interrupts a reply.
	stopData = "stop"
)

// A talk is a swarm's conversation, as far as a user has been told of it.
type talk struct {
	Swarm string    `json:"swarm"`
	Born  time.Time `json:"born"` // the swarm's, since another may take its id
	Seq   uint64    `json:"seq"`

	Waiting  []string  `json:"waiting,omitempty"` // the user's messages that have no reply yet
	Since    time.Time `json:"since,omitzero"`    // when the agent could turn to the first of them
	Progress progress  `json:"progress,omitzero"`
}

// A progress is the message that shows a reply's steps, until the reply comes.
type progress struct {
	Of      string `json:"of"` // the user's message
	Message int64  `json:"message"`
	Text    string `json:"text"`
}

// join has the user talk to a swarm, and follow its conversation from now on.
func (p *person) join(ctx context.Context, id string) (*talk, error) {
	s, err := p.choose(ctx, id)
	if err != nil {
		return nil, err
	}
	info, err := s.Get(ctx)
	if err != nil {
		return nil, err
	}
	p.Swarm, p.menuDue = info.ID, p.menuDue || p.Swarm != info.ID
	if i := slices.IndexFunc(p.Talks, func(t *talk) bool { return t.isOf(info) }); i >= 0 {
		return p.Talks[i], nil
	}
	t := &talk{Swarm: info.ID, Born: info.CreatedAt}
	for last, err := range s.Chat(ctx, swarm.FeedQuery{Last: 1}) {
		if t.Seq = last.Seq; err != nil {
			return nil, err
		}
	}
	p.Talks = append(p.Talks, t)
	p.keep(ctx) // before anything is said, or a restart would join after the reply
	return t, nil
}

func (t *talk) isOf(s swarm.Swarm) bool { return t.Swarm == s.ID && t.Born.Equal(s.CreatedAt) }

func (p *person) say(ctx context.Context, text string) error {
	t, err := p.join(ctx, p.Swarm)
	if swarm.CodeOf(err) == swarm.NotFound && p.Swarm != "" {
		return swarm.Errorf(swarm.NotFound, "you no longer see the swarm %s", p.Swarm).WithHint("choose another with /swarm")
	}
	if err != nil {
		return err
	}
	said, err := p.fleet.Swarm(t.Swarm).Say(ctx, swarm.ChatRequest{Text: text, BudgetUSD: p.BudgetUSD})
	if err == nil && said.ID == "" { // all else comes with the conversation
		p.pass(t, said)
	}
	return err
}

// relay queues the next thing that has been said in any of the user's conversations, and forgets those that are gone.
func (p *person) relay(ctx context.Context) {
	p.Talks = slices.DeleteFunc(p.Talks, func(t *talk) bool {
		s := p.fleet.Swarm(t.Swarm)
		if info, err := s.Get(ctx); err != nil || !t.isOf(info) {
			return err == nil || swarm.CodeOf(err) == swarm.NotFound
		}
		for m, err := range s.Chat(ctx, swarm.FeedQuery{After: t.Seq}) {
			if err != nil || len(p.Outbox) > 0 {
				break // a swarm that is broken is one of the needs
			}
			t.Seq = m.Seq
			p.pass(t, m)
		}
		return false
	})
}

// pass queues a message of the conversation. Other people's exchanges make no sound.
func (p *person) pass(t *talk, m swarm.ChatMessage) {
	if m.ReplyTo != "" || (m.Outcome == "" && len(t.Waiting) == 0) {
		t.Since = m.CreatedAt
	}
	text, quiet := m.Text, m.ReplyTo != "" && !slices.Contains(t.Waiting, m.ReplyTo)
	t.Waiting = slices.DeleteFunc(t.Waiting, func(id string) bool { return id == m.ReplyTo })
	switch m.Outcome {
	case "":
		if m.From == p.Name {
			t.Waiting = append(t.Waiting, m.ID)
			return
		}
		text, quiet = m.From+" wrote:\n"+text, true
	case swarm.ChatAnswered:
		text = cmp.Or(strings.TrimSpace(text), "The agent has finished, and said nothing.")
	default:
		text = "No reply (" + string(m.Outcome) + "): " + text
	}
	p.tell(p.heading(t)+text, quiet)
}

// heading names the swarm, for a user who follows several.
func (p *person) heading(t *talk) string {
	if len(p.Talks) == 1 {
		return ""
	}
	return "[" + t.Swarm + "] "
}

// nextProgress shows, updates or removes the steps of a reply that the user waits for.
func (p *person) nextProgress(ctx context.Context) (*write, error) {
	for _, t := range p.Talks {
		shown := &t.Progress
		if shown.Of != "" && !slices.Contains(t.Waiting, shown.Of) {
			return &write{"deleteMessage", request{Message: shown.Message}, func(int64) { *shown = progress{} }}, nil
		}
		if len(t.Waiting) == 0 {
			continue
		}
		text := p.heading(t) + "Working…" + p.stepsOf(ctx, t)
		if info, err := p.fleet.Swarm(t.Swarm).Get(ctx); err == nil && info.Paused.InForce() {
			text += "\nThe swarm is paused, so no turn starts until ov unpause."
		}
		in := plain(text)
		in.Markup.Rows = [][]button{{{"Stop", stopData}}}
		switch {
		case shown.Of == "":
			in.Quiet = true
			return &write{"sendMessage", in, func(id int64) { *shown = progress{t.Waiting[0], id, text} }}, nil
		case shown.Text != text && shown.Message != 0:
			in.Message = shown.Message
			return &write{"editMessageText", in, func(int64) { shown.Text = text }}, nil
		}
	}
	return nil, nil
}

func (p *person) stepsOf(ctx context.Context, t *talk) (lines string) {
	q := swarm.FeedQuery{Agent: swarm.RoleChat, Since: t.Since, Kinds: "said,ran,edited,error,progress", Last: stepsShown}
	for step, err := range p.fleet.Swarm(t.Swarm).Activity(ctx, q) {
		if err != nil {
			break // the reply comes all the same
		}
		if lines += "\n"; step.Kind != swarm.ActivitySaid {
			lines += string(step.Kind) + ": "
		}
		lines += clip(strings.TrimSpace(step.Text), maxStep)
	}
	return lines
}

// stop interrupts the reply whose progress a message shows.
func (p *person) stop(ctx context.Context, messageID int64) error {
	for _, t := range p.Talks {
		if t.Progress.Message == messageID {
			return outcome(p.fleet.Swarm(t.Swarm).InterruptChat(ctx, t.Progress.Of))
		}
	}
	return errOver
}
