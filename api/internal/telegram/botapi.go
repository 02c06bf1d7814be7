package telegram

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
)

const (
	// pollFor is how long Telegram holds a request for updates.
	pollFor = 50 * time.Second
	// callTimeout is the time that a call has, beyond pollFor if it is a poll.
	callTimeout = 20 * time.Second
	// maxAnswer is far more than the one update or message that an answer holds.
	maxAnswer = 1 << 20
)

var validToken = regexp.MustCompile(`^[0-9]+:[\w-]+$`)

// These are the Bot API's objects, with the fields that the bot uses.
type (
	update struct {
		ID      int64    `json:"update_id"`
		Message *message `json:"message"`
		Press   *press   `json:"callback_query"`
	}
	message struct {
		ID        int64     `json:"message_id"`
		From      user      `json:"from"`
		Chat      user      `json:"chat"`
		Text      string    `json:"text"`
		ReplyTo   *message  `json:"reply_to_message"`
		Forwarded *struct{} `json:"forward_origin"`
		ViaBot    *struct{} `json:"via_bot"`
	}
	press struct {
		ID      string  `json:"id"`
		From    user    `json:"from"`
		Message message `json:"message"`
		Data    string  `json:"data"`
	}
	user struct {
		ID       int64  `json:"id"`
		Username string `json:"username"`
	}
	markup struct {
		Rows       [][]button `json:"inline_keyboard,omitzero"`
		ForceReply bool       `json:"force_reply,omitzero"`
	}
	button struct {
		Text string `json:"text"`
		Data string `json:"callback_data"`
	}
	entity struct {
		Type   string `json:"type"`
		Offset int    `json:"offset"`
		Length int    `json:"length"`
	}
	previews struct {
		Off bool `json:"is_disabled"`
	}
	menuItem struct {
		Command     string `json:"command"`
		Description string `json:"description"`
	}
	scope struct {
		Type string `json:"type"`
		Chat int64  `json:"chat_id"`
	}
)

// A request has the parameters of all the methods that the bot calls.
type request struct {
	Offset  int64    `json:"offset,omitzero"`
	Limit   int      `json:"limit,omitzero"`
	Timeout int      `json:"timeout,omitzero"`
	Allowed []string `json:"allowed_updates,omitzero"`

	Chat     int64    `json:"chat_id,omitzero"`
	Message  int64    `json:"message_id,omitzero"`
	Text     string   `json:"text,omitzero"`
	Entities []entity `json:"entities,omitzero"`
	Previews previews `json:"link_preview_options,omitzero"`
	Quiet    bool     `json:"disable_notification,omitzero"`
	Markup   markup   `json:"reply_markup,omitzero"`

	Press string `json:"callback_query_id,omitzero"`
	Alert bool   `json:"show_alert,omitzero"`

	Menu  []menuItem `json:"commands,omitzero"`
	Scope scope      `json:"scope,omitzero"`
}

// origin returns whose update it is, and from which chat. A private chat has its user's id.
func (u update) origin() (_ user, chat int64) {
	switch {
	case u.Message != nil:
		return u.Message.From, u.Message.Chat.ID
	case u.Press != nil:
		return u.Press.From, u.Press.Message.Chat.ID
	}
	return user{}, 0
}

// A refusal is the Bot API's own answer to a call that failed.
type refusal struct {
	Code        int    `json:"error_code"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter int `json:"retry_after"`
	} `json:"parameters"`
}

func (r *refusal) Error() string {
	return fmt.Sprintf("Telegram answered %d, %s", r.Code, r.Description)
}

// A botAPI calls Telegram as one bot. The token is in every URL, and in none of its errors.
type botAPI struct {
	url       string
	token     func() (string, error)
	transport http.RoundTripper
}

func (b botAPI) call(ctx context.Context, method string, in request, out any) error {
	token, err := b.token()
	if err != nil {
		return err
	}
	if !validToken.MatchString(token) {
		return errors.New("telegram.token is not like 123456:ABC-def")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout+time.Duration(in.Timeout)*time.Second)
	defer cancel()
	// Whatever stands between may quote the path.
	_, secret, _ := strings.Cut(token, ":")
	hide := strings.NewReplacer(secret, "[token]").Replace
	refused, err := b.post(ctx, b.url+"/bot"+token+"/"+method, in, out)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %s", method, hide(err.Error()))
	case refused != nil:
		refused.Description = hide(refused.Description)
		return fmt.Errorf("%s: %w", method, refused)
	}
	return nil
}

// post follows no redirect, which would take the token elsewhere.
func (b botAPI) post(ctx context.Context, url string, in request, out any) (*refusal, error) {
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := b.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer := struct {
		OK     bool `json:"ok"`
		Result any  `json:"result"`
		refusal
	}{Result: out}
	switch err := json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(&answer); {
	case err != nil:
		return nil, fmt.Errorf("cannot read an answer with the status %d: %w", resp.StatusCode, err)
	case !answer.OK:
		return &answer.refusal, nil
	}
	return nil, nil
}
