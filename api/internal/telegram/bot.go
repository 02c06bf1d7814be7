// Package telegram is the fleet's Telegram bot. It calls the API in each user's
// name, so it has no access rule of its own but the list of users.
//
// An update takes effect once: Telegram keeps it until it has been acted on, and
// the calls that it leads to have its id as their idempotency key. A message to a
// user is sent at least once, and twice if the fleet dies before it has noted that.
package telegram

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// botRate is under Telegram's 30 messages a second for all chats.
	botRate = 25
	// Anyone can write to a bot, so the log has this many of those at once, and then one a minute.
	strangersLogged = 10
)

// Options say which bot to be, and for whom.
type Options struct {
	URL       string                 // of the Bot API
	Token     func() (string, error) // asked for each call
	Transport http.RoundTripper
	Users     map[int64]swarm.Grant

	As    func(swarm.Identity) *client.Client
	Watch func(_ context.Context, cares func(swarmID string) bool) iter.Seq[time.Time] // yields at once, and after each change
	Store Store
	Log   *slog.Logger
}

// A Store keeps notes across restarts. Its methods may be called at once, for different names.
type Store interface {
	// Recall returns what was last kept under a name, or nil.
	Recall(ctx context.Context, name string) ([]byte, error)
	// Keep returns once the notes, which are JSON, are on disk.
	Keep(ctx context.Context, name string, notes []byte) error
}

type bot struct {
	Options
	api       botAPI
	self      user
	started   time.Time
	people    map[int64]*person
	writes    *rate.Limiter
	strangers *rate.Limiter
}

// Serve runs the bot until ctx ends. It outlasts any trouble with Telegram, which it logs.
func Serve(ctx context.Context, opts Options) {
	b := &bot{
		Options: opts, api: botAPI{opts.URL, opts.Token, opts.Transport}, started: time.Now(), people: map[int64]*person{},
		writes: rate.NewLimiter(botRate, 1), strangers: rate.NewLimiter(rate.Every(time.Minute), strangersLogged),
	}
	if !b.insist(ctx, func() error { return b.api.call(ctx, "getMe", request{}, &b.self) }) {
		return
	}
	var group sync.WaitGroup
	defer group.Wait()
	for id, grant := range b.Users {
		p := b.newPerson(id, grant)
		if !b.insist(ctx, func() error { return p.recall(ctx) }) {
			return
		}
		b.people[id] = p
		group.Go(func() { p.watch(ctx) })
		group.Go(func() { p.serve(ctx) })
	}
	b.Log.Info("the Telegram bot is listening", "bot", "@"+b.self.Username, "users", len(b.Users))
	b.poll(ctx)
}

// insist tries until it succeeds, and reports false if ctx ends first.
func (b *bot) insist(ctx context.Context, try func() error) bool {
	for failures := (trouble{log: b.Log}); ctx.Err() == nil; {
		err := try()
		if err == nil {
			return true
		}
		if ctx.Err() == nil {
			sleep(ctx, failures.pauseAfter(err))
		}
	}
	return false
}

// poll takes one update at a time, so that a restart finds at most one that has been seen before.
func (b *bot) poll(ctx context.Context) {
	in := request{Limit: 1, Timeout: int(pollFor.Seconds()), Allowed: []string{"message", "callback_query"}}
	var updates []update
	for b.insist(ctx, func() error { updates = nil; return b.api.call(ctx, "getUpdates", in, &updates) }) {
		// An offset confirms what is before it. It is not kept, since after a quiet week the ids start anywhere.
		in.Offset = 0
		for _, u := range updates {
			b.deliver(ctx, u)
			in.Offset = u.ID + 1
		}
	}
}

// deliver returns once an update has been acted on, or ctx has ended.
func (b *bot) deliver(ctx context.Context, u update) {
	from, chat := u.origin()
	p := b.people[from.ID]
	if p == nil || chat != from.ID { // a group would read the answers
		if b.strangers.Allow() {
			b.Log.Warn("the Telegram bot obeys only telegram.users, in private chats", "id", from.ID, "username", from.Username, "chat", chat)
		}
		return
	}
	select {
	case p.inbox <- u:
		<-p.heard
	case <-ctx.Done():
	}
}

func (b *bot) newPerson(id int64, grant swarm.Grant) *person {
	who := swarm.Identity{Name: fmt.Sprint("telegram:", id), Grant: grant}
	return &person{
		bot: b, id: id, Identity: who, fleet: b.As(who), log: b.Log.With("user", id),
		inbox: make(chan update), heard: make(chan struct{}), changed: make(chan struct{}, 1), menuDue: true,
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
