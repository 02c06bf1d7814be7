// Package telegramtest is a Bot API server for tests, written from Telegram's
// documentation. It has the methods that the bot calls, and their limits. Where the
// documentation allows a burst, or does not say how it counts, this is the stricter.
package telegramtest

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf16"
)

// The one bot that the server knows.
const (
	BotID    = 4242
	Username = "fleet_bot"
	Token    = "4242:the-bots_secret"
)

var (
	validCommand  = regexp.MustCompile(`^[a-z0-9_]{1,32}$`)
	commandInText = regexp.MustCompile(`\B/\w+(?:$|[^\w/.])`)
)

type object = map[string]any

// A Message is one that the bot has sent, as it is now.
type Message struct {
	ID, Chat       int64
	Text           string
	Buttons        []Button
	ForceReply     bool
	Quiet, Deleted bool
	Rich           bool // it has a parse mode, previews of its links, or a command that a touch would send
}

// A Button is one of a message's inline keyboard.
type Button struct {
	Text string `json:"text"`
	Data string `json:"callback_data"`
}

// A State is what the bot has done so far.
type State struct {
	Messages []Message
	Toasts   map[string]string  // by the id of the press
	Menus    map[int64][]string // the commands, by chat
	Refusals []string
	Pending  int // the updates that it has not confirmed
}

// A Server is the Bot API, and the users' apps.
type Server struct {
	mu      sync.Mutex
	changed chan struct{} // closed and replaced at each change
	state   State
	serial  int64 // of messages
	next    int64 // the next update's id
	updates []object
	polls   int
	known   map[int64]bool // the chats in which the bot has been written to
	last    map[int64]time.Time
	recent  []time.Time // the writes of the last second
	flooded time.Time
}

// New returns a server to whose bot nobody has written.
func New() *Server {
	return &Server{
		changed: make(chan struct{}), next: 1000, known: map[int64]bool{}, last: map[int64]time.Time{},
		state: State{Toasts: map[string]string{}, Menus: map[int64][]string{}},
	}
}

func (s *Server) wake() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// wait gives up the lock until something changes, and reports false if ctx ends first.
func (s *Server) wait(ctx context.Context) bool {
	changed := s.changed
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-changed:
		return true
	case <-ctx.Done():
		return false
	}
}

type request struct {
	Offset, Limit, Timeout int64
	Allowed                []string `json:"allowed_updates"`

	Chat      int64  `json:"chat_id"`
	Message   int64  `json:"message_id"`
	Press     string `json:"callback_query_id"`
	Text      string
	ParseMode string `json:"parse_mode"`
	Entities  []entity
	Quiet     bool `json:"disable_notification"`
	Previews  struct {
		Off bool `json:"is_disabled"`
	} `json:"link_preview_options"`
	Markup struct {
		Rows       [][]Button `json:"inline_keyboard"`
		ForceReply bool       `json:"force_reply"`
	} `json:"reply_markup"`
	Commands []struct{ Command, Description string }
	Scope    struct {
		Chat int64 `json:"chat_id"`
	}
}

type entity struct {
	Type           string
	Offset, Length int
}

// isRich reports whether a text would be more than text. No entity is found inside code.
func (in request) isRich() bool {
	text := utf16.Encode([]rune(in.Text))
	for _, e := range in.Entities[:min(len(in.Entities), 100)] {
		if (e.Type != "code" && e.Type != "pre") || e.Offset+e.Length > len(text) {
			return true
		}
		clear(text[e.Offset : e.Offset+e.Length])
	}
	return in.ParseMode != "" || !in.Previews.Off || commandInText.MatchString(string(utf16.Decode(text)))
}

type failure struct {
	code, retryAfter int
	description      string
}

func bad(why string) *failure {
	return &failure{code: http.StatusBadRequest, description: "Bad Request: " + why}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in request
	var result any
	var failed *failure
	method, ours := strings.CutPrefix(r.URL.Path, "/bot"+Token+"/")
	err := json.NewDecoder(r.Body).Decode(&in)
	s.mu.Lock()
	switch {
	case !ours:
		failed = &failure{code: http.StatusUnauthorized, description: "Unauthorized"}
	case err != nil:
		failed = bad(err.Error())
	default:
		result, failed = s.call(r.Context(), method, in)
	}
	status, answer := http.StatusOK, object{"ok": true, "result": result}
	if failed != nil {
		s.state.Refusals = append(s.state.Refusals, failed.description)
		status, answer = failed.code, object{"ok": false, "error_code": failed.code, "description": failed.description}
		if failed.retryAfter > 0 {
			answer["parameters"] = object{"retry_after": failed.retryAfter}
		}
	}
	s.wake()
	s.mu.Unlock()
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // it fails only if the bot has gone
}

func (s *Server) call(ctx context.Context, method string, in request) (any, *failure) {
	switch method {
	case "getMe":
		return object{"id": BotID, "is_bot": true, "first_name": "Fleet", "username": Username}, nil
	case "getUpdates":
		return s.getUpdates(ctx, in)
	case "sendMessage", "editMessageText", "editMessageReplyMarkup", "deleteMessage":
		return s.write(method, in)
	case "answerCallbackQuery":
		if _, again := s.state.Toasts[in.Press]; again {
			return nil, bad("query is too old and response timeout expired or query ID is invalid")
		}
		if units(in.Text) > 200 {
			return nil, bad("MESSAGE_TOO_LONG")
		}
		s.state.Toasts[in.Press] = in.Text
		return true, nil
	case "setMyCommands":
		return s.setMyCommands(in)
	}
	return nil, &failure{code: http.StatusNotFound, description: "Not Found"}
}

func (s *Server) getUpdates(ctx context.Context, in request) (any, *failure) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(in.Timeout)*time.Second)
	defer cancel()
	s.polls++
	s.wake()
	for poll := s.polls; poll == s.polls; {
		pending := len(s.updates)
		s.updates = slices.DeleteFunc(s.updates, func(u object) bool {
			wanted := len(in.Allowed) == 0 || slices.ContainsFunc(in.Allowed, func(kind string) bool { return u[kind] != nil })
			return u["update_id"].(int64) < in.Offset || !wanted
		})
		if len(s.updates) < pending {
			s.wake()
		}
		if len(s.updates) > 0 {
			return slices.Clone(s.updates[:min(len(s.updates), int(cmp.Or(in.Limit, 100)))]), nil
		}
		if !s.wait(ctx) {
			return []object{}, nil
		}
	}
	return nil, &failure{code: http.StatusConflict, description: "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running"}
}

func (s *Server) write(method string, in request) (any, *failure) {
	if !s.known[in.Chat] {
		return nil, bad("chat not found")
	}
	if failed := s.pace(in.Chat); failed != nil {
		return nil, failed
	}
	m := Message{Chat: in.Chat, Quiet: in.Quiet}
	i := slices.IndexFunc(s.state.Messages, func(m Message) bool { return m.ID == in.Message && m.Chat == in.Chat && !m.Deleted })
	if i >= 0 {
		m = s.state.Messages[i]
	} else if method != "sendMessage" {
		return nil, bad("message to edit not found")
	}
	if method == "deleteMessage" {
		s.state.Messages[i].Deleted = true
		return true, nil
	}
	old := m
	if method != "editMessageReplyMarkup" {
		m.Text, m.Rich = strings.TrimSpace(in.Text), in.isRich()
	}
	m.Buttons, m.ForceReply = slices.Concat(in.Markup.Rows...), in.Markup.ForceReply
	switch {
	case m.Text == "":
		return nil, bad("message text is empty")
	case units(m.Text) > 4096:
		return nil, bad("message is too long")
	case slices.ContainsFunc(m.Buttons, func(b Button) bool { return b.Data == "" || len(b.Data) > 64 }):
		return nil, bad("BUTTON_DATA_INVALID")
	case i < 0:
		s.serial++
		m.ID = s.serial
		s.state.Messages = append(s.state.Messages, m)
	case m.Text == old.Text && slices.Equal(m.Buttons, old.Buttons):
		return nil, bad("message is not modified")
	default:
		s.state.Messages[i] = m
	}
	return m.object(), nil
}

// pace allows one write a second in a chat, and 30 in all.
func (s *Server) pace(chat int64) *failure {
	now := time.Now()
	s.recent = slices.DeleteFunc(s.recent, func(t time.Time) bool { return now.Sub(t) >= time.Second })
	wait := max(s.flooded.Sub(now), s.last[chat].Add(time.Second).Sub(now))
	if len(s.recent) >= 30 {
		wait = max(wait, time.Second)
	}
	if wait > 0 {
		return &failure{http.StatusTooManyRequests, int((wait + time.Second - 1) / time.Second), "Too Many Requests"}
	}
	s.last[chat], s.recent = now, append(s.recent, now)
	return nil
}

func (s *Server) setMyCommands(in request) (any, *failure) {
	if !s.known[in.Scope.Chat] {
		return nil, bad("chat not found")
	}
	if len(in.Commands) > 100 {
		return nil, bad("BOT_COMMANDS_TOO_MUCH")
	}
	var names []string
	for _, c := range in.Commands {
		if !validCommand.MatchString(c.Command) || c.Description == "" || units(c.Description) > 256 {
			return nil, bad("BOT_COMMAND_INVALID")
		}
		names = append(names, c.Command)
	}
	s.state.Menus[in.Scope.Chat] = names
	return true, nil
}

func units(text string) int { return len(utf16.Encode([]rune(text))) }

func (m Message) object() object {
	return object{
		"message_id": m.ID, "date": 1, "text": m.Text,
		"from": object{"id": BotID, "is_bot": true}, "chat": object{"id": m.Chat, "type": "private"},
	}
}
