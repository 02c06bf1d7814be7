package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/api/internal/caller"
	"github.com/overstory-swarm/overstory/api/internal/telegram/telegramtest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// These tests are of the bot and Telegram over hours, on a fake clock. Their fleet has needs and
// no swarm; the bot's tests with a real one are in api and cmd/ov/e2e.

type rig struct {
	*telegramtest.Server
	t    *testing.T
	opts Options
	stop func()

	mu     sync.Mutex
	needs  []swarm.Need
	notes  map[string][]byte
	log    strings.Builder
	outage func(*http.Request) error // stands between the bot and Telegram
}

// withBot calls test with a running bot, whose users have the ids from 1 on.
func withBot(t *testing.T, users int64, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Server: telegramtest.New(), t: t, notes: map[string][]byte{}}
		r.opts = Options{
			URL: "http://127.0.0.1", Token: func() (string, error) { return telegramtest.Token, nil }, Transport: r,
			Users: map[int64]swarm.Grant{}, Store: r, Watch: everySecond, Log: slog.New(slog.NewTextHandler(r, nil)),
			As: func(swarm.Identity) *client.Client { return caller.Within(t.Context(), http.HandlerFunc(r.serveFleet)) },
		}
		for id := range users {
			r.opts.Users[id+1] = swarm.Grant{Role: swarm.TokenAdmin, Swarms: []string{"*"}}
		}
		r.start()
		defer func() { r.stop() }()
		test(t, r)
	})
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { Serve(ctx, r.opts) })
	r.stop = func() { cancel(); running.Wait() }
}

func everySecond(ctx context.Context, _ func(string) bool) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		for ctx.Err() == nil && yield(time.Now()) {
			sleep(ctx, time.Second)
		}
	}
}

func (r *rig) locked(f func()) { r.mu.Lock(); defer r.mu.Unlock(); f() }

func (r *rig) serveFleet(w http.ResponseWriter, _ *http.Request) {
	var overview swarm.Overview // which also reads as an empty page
	r.locked(func() { overview.Needs = r.needs })
	_ = json.NewEncoder(w).Encode(overview)
}

func (r *rig) RoundTrip(req *http.Request) (_ *http.Response, err error) {
	if r.locked(func() {
		if r.outage != nil {
			err = r.outage(req)
		}
	}); err != nil {
		return nil, err
	}
	return caller.Within(req.Context(), r.Server).HTTP.Transport.RoundTrip(req)
}

func (r *rig) Recall(_ context.Context, name string) (notes []byte, _ error) {
	r.locked(func() { notes = r.notes[name] })
	return notes, nil
}

func (r *rig) Keep(_ context.Context, name string, notes []byte) error {
	r.locked(func() { r.notes[name] = notes })
	return nil
}

func (r *rig) Write(p []byte) (n int, err error) {
	r.locked(func() { n, err = r.log.Write(p) })
	return n, err
}

// after lets time pass, and returns what the bot has done and logged by then.
func (r *rig) after(d time.Duration) (state telegramtest.State, log string) {
	time.Sleep(d)
	synctest.Wait()
	_ = r.Await(r.t.Context(), func(s telegramtest.State) bool {
		state, state.Messages = s, slices.Clone(s.Messages)
		return true
	})
	r.locked(func() { log = r.log.String() })
	return state, log
}

func (r *rig) fail(runs int, detail string) {
	r.locked(func() {
		for range runs {
			r.needs = append(r.needs, swarm.Need{ID: fmt.Sprint(len(r.needs)), SwarmID: "shop", Kind: swarm.NeedRun, Detail: detail})
		}
	})
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestANightOfFailuresReachesFortyUsersWithinTheLimits(t *testing.T) {
	withBot(t, 40, func(t *testing.T, r *rig) {
		r.stop()
		for id := range r.opts.Users {
			r.Meet(id)
		}
		r.fail(5, "")
		r.start()
		state, _ := r.after(12 * time.Second)
		equal(t, "refusals", fmt.Sprint(state.Refusals), "[]")
		for id := range r.opts.Users {
			equal(t, "a user's cards", len(state.In(id)), 5)
		}
	})
}

func TestAFloodWaitIsKeptAndHoldsUpNoCommand(t *testing.T) {
	withBot(t, 1, func(t *testing.T, r *rig) {
		r.Flood(5 * time.Minute)
		r.Say(1, "/budget 1", nil)
		r.after(time.Minute)
		r.Say(1, "/budget 2", nil)
		state, _ := r.after(time.Minute)
		equal(t, "updates that wait", state.Pending, 0)
		state, _ = r.after(3*time.Minute + 5*time.Second)
		equal(t, "tries in the meantime", strings.Count(fmt.Sprint(state.Refusals), "Too Many"), 1)
		if got := state.In(1); len(got) != 2 || !strings.Contains(got[0].Text, "$1.00") || !strings.Contains(got[1].Text, "$2.00") {
			t.Errorf("the answers: %+v", got)
		}
	})
}

func TestAnOutageLosesNothingAndIsLoggedOnceWithoutTheToken(t *testing.T) {
	withBot(t, 1, func(t *testing.T, r *rig) {
		r.Meet(1)
		r.after(time.Second)
		r.locked(func() {
			r.outage = func(req *http.Request) error { return fmt.Errorf("the proxy cannot reach %s", req.URL) }
		})
		r.fail(1, "")
		r.after(2 * pollFor)
		r.Say(1, "/budget", nil)
		r.after(10 * time.Minute)
		r.locked(func() { r.outage = nil })
		state, log := r.after(maxPause + 5*time.Second)
		equal(t, "messages", len(state.In(1)), 2)
		equal(t, "lines for polling and for writing", strings.Count(log, "/bot4242:[token]/"), 2)
		equal(t, "the token is in the log", strings.Contains(log, telegramtest.Token), false)
	})
}

func TestAWrongTokenIsExplainedAndReadAgain(t *testing.T) {
	withBot(t, 1, func(t *testing.T, r *rig) {
		r.stop()
		tokens := []string{"hush/../x", "4242:hush", telegramtest.Token}
		r.opts.Token = func() (token string, _ error) {
			r.locked(func() { token, tokens = tokens[0], tokens[min(1, len(tokens)-1):] })
			return token, nil
		}
		r.start()
		r.Say(1, "/start", nil)
		state, log := r.after(10 * time.Second)
		equal(t, "messages", len(state.In(1)), 1)
		if !strings.Contains(log, "is not like 123456:") || !strings.Contains(log, "@BotFather") || strings.Contains(log, "hush") {
			t.Errorf("the log:\n%s", log)
		}
	})
}

func TestAnUpdateCountsOnceWhateverItsID(t *testing.T) {
	withBot(t, 1, func(t *testing.T, r *rig) {
		r.after(time.Second)
		r.locked(func() {
			r.outage = func(req *http.Request) error {
				if strings.HasSuffix(req.URL.Path, "getUpdates") {
					return errors.New("down")
				}
				return nil
			}
		})
		r.Say(1, "/budget 3", nil) // to the poll that is under way
		state, _ := r.after(5 * time.Second)
		equal(t, "updates that it could not confirm", state.Pending, 1)
		r.stop()
		r.outage = nil
		r.start()
		state, _ = r.after(2 * pollFor)
		equal(t, "answers, and updates that wait", fmt.Sprint(len(state.In(1)), state.Pending), "1 0")

		r.Renumber(-500)
		r.Say(1, "/budget", nil)
		if state, _ = r.after(5 * time.Second); len(state.In(1)) != 2 || !strings.Contains(state.In(1)[1].Text, "$3.00") {
			t.Errorf("after a lower id: %+v", state.In(1))
		}
	})
}

func TestAUserWhoHasYetToWriteIsLeftAloneUntilThen(t *testing.T) {
	withBot(t, 1, func(t *testing.T, r *rig) {
		r.fail(2, strings.Repeat("🔥", maxText)) // too long for a card
		state, log := r.after(10 * time.Minute)
		if len(state.Refusals) > 1 || !strings.Contains(log, "send /start") {
			t.Errorf("refusals: %v, and the log:\n%s", state.Refusals, log)
		}
		r.Say(1, "/start", nil)
		state, _ = r.after(5 * time.Second)
		equal(t, "the help and the cards", len(state.In(1)), 3)
	})
}

func TestOnlyAListedUsersOwnWordsInPrivateCount(t *testing.T) {
	withBot(t, 1, func(t *testing.T, r *rig) {
		r.Meet(1)
		r.fail(1, "")
		state, _ := r.after(5 * time.Second)
		card := state.In(1)[0]
		r.Press(77, card, card.Data("Resume"))
		r.Say(1, "/budget 1", map[string]any{"chat": map[string]any{"id": -5, "type": "group"}})
		for range 100 {
			r.Say(77, "/budget 1", nil)
		}
		r.Say(1, "/budget 1", map[string]any{"forward_origin": map[string]any{"type": "hidden_user"}})
		r.Say(1, "", map[string]any{"sticker": map[string]any{}})
		r.Say(1, "/budget NaN", nil)
		r.Say(1, "/budget@"+telegramtest.Username, nil)
		state, log := r.after(10 * time.Second)
		equal(t, "answers to presses, and refusals", len(state.Toasts)+len(state.Refusals), 0)
		equal(t, "lines for strangers", strings.Count(log, "obeys only"), strangersLogged)
		equal(t, "the log has the stranger's id", strings.Contains(log, "id=77"), true)
		want := []string{"Resume", "someone else's words", "only text", "not a budget", "only the swarm's budgets"}
		if !slices.EqualFunc(state.Messages, want, func(m telegramtest.Message, words string) bool { return strings.Contains(m.Text+m.Labels(), words) }) {
			t.Errorf("the messages: %+v", state.Messages[1:])
		}
	})
}

func TestACardIsOnlyForTheCommitThatItShowed(t *testing.T) {
	withBot(t, 1, func(t *testing.T, r *rig) {
		r.Meet(1)
		hold := func(commit string) {
			r.locked(func() { r.needs = []swarm.Need{{ID: "m", SwarmID: "shop", Kind: swarm.NeedMerge, Commit: commit}} })
		}
		hold("aaaa")
		state, _ := r.after(5500 * time.Millisecond)
		hold("bbbb")
		press := r.Press(1, state.In(1)[0], state.In(1)[0].Data("Approve")) // before the bot has looked again
		state, _ = r.after(5 * time.Second)
		equal(t, "the answer", state.Toasts[press], explain(errOver))
		equal(t, "the cards", state.In(1)[0].Labels()+"; "+state.In(1)[1].Labels(), "✓ No longer listed; See the diff, Approve, Cancel the merge")
	})
}
