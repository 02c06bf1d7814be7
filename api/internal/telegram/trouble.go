package telegram

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

const (
	// A failed call is tried again after minPause, and then ever later, up to maxPause.
	minPause, maxPause = time.Second, time.Minute
	// awayPause is the wait for a user who takes no messages, unless they write first.
	awayPause = time.Hour
)

// A trouble is a series of failures. Its log has each cause once, however long that lasts.
type trouble struct {
	log   *slog.Logger
	pause time.Duration
	hint  string
}

// pauseAfter returns how long to wait before the next try.
func (t *trouble) pauseAfter(err error) time.Duration {
	t.pause = min(max(minPause, 2*t.pause), maxPause)
	wait, hint := t.pause, "check telegram and network in fleet.yaml"
	switch r := refusalIn(err); {
	case isAway(err):
		wait, hint = awayPause, "have the user send /start to the bot"
	case r.Code == http.StatusTooManyRequests:
		wait, hint = max(minPause, time.Duration(r.Parameters.RetryAfter)*time.Second), "it passes by itself"
	case r.Code == http.StatusUnauthorized, r.Code == http.StatusNotFound:
		hint = "check telegram.token against the one from @BotFather"
	case r.Code == http.StatusConflict:
		hint = "give this fleet a bot of its own, with no webhook"
	}
	if hint != t.hint {
		t.hint = hint
		t.log.Warn("the Telegram bot has failed, and will try again", "error", err, "hint", hint)
	}
	return wait
}

// refusalIn returns the zero refusal if Telegram has not answered.
func refusalIn(err error) refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return *r
	}
	return refusal{}
}

// isAway reports whether a user has blocked the bot, or has yet to write to it.
func isAway(err error) bool {
	r := refusalIn(err)
	return r.Code == http.StatusForbidden || strings.Contains(r.Description, "chat not found")
}

// isHopeless reports whether a call would fail whenever it was made, as an edit of a deleted message does.
func isHopeless(err error) bool { return refusalIn(err).Code == http.StatusBadRequest && !isAway(err) }
