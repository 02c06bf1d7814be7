package telegram

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// chatPace is Telegram's limit for one chat.
	chatPace = time.Second
	// lookPause spaces the looks at a busy fleet that find nothing to tell.
	lookPause = 250 * time.Millisecond
	// lastWrite is what a write in hand gets at shutdown, so that it is not sent again afterwards.
	lastWrite = 2 * time.Second
)

// A person is a listed user, and their chat with the bot. All but its channels belong to serve.
type person struct {
	swarm.Identity
	id    int64
	bot   *bot
	fleet *client.Client
	log   *slog.Logger

	inbox   chan update
	heard   chan struct{} // answers each update in the inbox
	changed chan struct{}

	notes
	kept    []byte // the notes as they are in the store
	menuDue bool
}

// notes are what outlasts a restart.
type notes struct {
	Update    int64    `json:"update,omitzero"` // the last that was acted on
	Swarm     string   `json:"swarm,omitzero"`  // where messages go
	BudgetUSD *float64 `json:"budgetUsd,omitzero"`
	Talks     []*talk  `json:"talks,omitempty"`
	Cards     []*card  `json:"cards,omitempty"`
	Outbox    []letter `json:"outbox,omitempty"`
}

// A letter is a message that has yet to be sent.
type letter struct {
	Text  string `json:"text"`
	Quiet bool   `json:"quiet,omitzero"`
	Asks  string `json:"asks,omitzero"` // the pin of the need whose answer it asks for
}

// A write is one call that changes the chat.
type write struct {
	method string
	in     request
	done   func(messageID int64) // of a new message; zero if Telegram will never take it
}

func (p *person) watch(ctx context.Context) {
	for range p.bot.Watch(ctx, p.Sees) {
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
}

// serve acts on the user's updates as they come, and between them brings the chat up to
// date, one write at a time. So a /stop waits for no backlog, and for no rate limit.
func (p *person) serve(ctx context.Context) {
	failures := trouble{log: p.log}
	next := time.Now().Add(chatPace) // the earliest for a write, since the last may have been just before a restart
	var due, away bool
	for ctx.Err() == nil {
		var turn <-chan time.Time
		if due {
			turn = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
		case <-p.changed:
			due = true
		case u := <-p.inbox:
			p.hear(ctx, u)
			p.heard <- struct{}{}
			if due = true; away {
				next = time.Now()
			}
		case <-turn:
			wrote, err := p.catchUp(ctx)
			pause := lookPause
			switch due, away = wrote || err != nil, isAway(err); {
			case err != nil && ctx.Err() == nil:
				pause = failures.pauseAfter(err)
			case wrote:
				pause, failures = chatPace, trouble{log: p.log}
			}
			next = time.Now().Add(pause) // from the answer on, since only then has the request surely been counted
		}
	}
}

// catchUp makes the most pressing write, if one is due.
func (p *person) catchUp(ctx context.Context) (wrote bool, _ error) {
	defer p.keep(ctx)
	for _, find := range []func(context.Context) (*write, error){p.nextLetter, p.nextCard, p.nextRemark, p.nextProgress, p.nextMenu} {
		w, err := find(ctx)
		if err != nil {
			return false, err
		}
		if w != nil {
			return true, p.send(ctx, *w)
		}
	}
	return false, nil
}

func (p *person) send(ctx context.Context, w write) error {
	if err := p.bot.writes.Wait(ctx); err != nil {
		return err
	}
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { sleep(lingering, lastWrite); cancel() })()

	var answer json.RawMessage
	if w.in.Scope.Chat == 0 {
		w.in.Chat = p.id
	}
	switch err := p.bot.api.call(lingering, w.method, w.in, &answer); {
	case isHopeless(err):
		p.log.Warn("Telegram has refused a call for good", "error", err)
	case err != nil:
		return err
	}
	var sent message
	_ = json.Unmarshal(answer, &sent) // some methods answer only true
	w.done(sent.ID)
	return nil
}

// tell queues a text of any length.
func (p *person) tell(text string, quiet bool) {
	for i, part := range split(text) {
		p.Outbox = append(p.Outbox, letter{Text: part, Quiet: quiet || i > 0})
	}
}

// nextRemark comes after the cards, so that a busy conversation holds up no need.
func (p *person) nextRemark(ctx context.Context) (*write, error) {
	p.relay(ctx)
	return p.nextLetter(ctx)
}

func (p *person) nextLetter(context.Context) (*write, error) {
	if len(p.Outbox) == 0 {
		return nil, nil
	}
	l := p.Outbox[0]
	in := plain(l.Text)
	in.Quiet, in.Markup.ForceReply = l.Quiet, l.Asks != ""
	return &write{"sendMessage", in, func(id int64) {
		if c := p.cardWith(l.Asks); c != nil {
			c.Prompts = append(c.Prompts, id)
		}
		p.Outbox = p.Outbox[1:]
	}}, nil
}

// notesName has the bot's id, since those of updates and messages are of one bot.
func (p *person) notesName() string { return fmt.Sprintf("%d-%d", p.bot.self.ID, p.id) }

func (p *person) recall(ctx context.Context) (err error) {
	if p.kept, err = p.bot.Store.Recall(ctx, p.notesName()); err != nil || p.kept == nil {
		return err
	}
	return json.Unmarshal(p.kept, &p.notes)
}

// keep stores the notes if they have changed. If it cannot, the bot goes on: a full disk is when it is needed.
func (p *person) keep(ctx context.Context) {
	notes, err := json.Marshal(p.notes)
	if bytes.Equal(notes, p.kept) {
		return
	}
	if err == nil {
		err = p.bot.Store.Keep(context.WithoutCancel(ctx), p.notesName(), notes)
	}
	if p.kept = notes; err != nil {
		p.log.Warn("cannot keep the Telegram bot's notes, so a restart may repeat its messages", "error", err)
	}
}
