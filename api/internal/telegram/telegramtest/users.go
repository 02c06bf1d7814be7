package telegramtest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Say has a user write to the bot in private. More adds fields of the Bot API's Message, or replaces them.
func (s *Server) Say(user int64, text string, more map[string]any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serial++
	m := object{"message_id": s.serial, "date": 1, "text": text, "from": object{"id": user, "is_bot": false}, "chat": object{"id": user, "type": "private"}}
	maps.Copy(m, more)
	s.known[user] = true
	s.push("message", m)
}

// Reply has a message's reader reply to it.
func (s *Server) Reply(to Message, text string) {
	s.Say(to.Chat, text, object{"reply_to_message": to.object()})
}

// Press has a user press a button, which the message need not have, and returns the id of the press.
func (s *Server) Press(user int64, m Message, data string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := strconv.FormatInt(s.next, 10)
	s.push("callback_query", object{"id": id, "from": object{"id": user, "is_bot": false}, "message": m.object(), "chat_instance": "1", "data": data})
	return id
}

func (s *Server) push(kind string, what object) {
	s.updates = append(s.updates, object{"update_id": s.next, kind: what})
	s.next++
	s.wake()
}

// Renumber moves the ids of the coming updates. After a week without one, Telegram
// starts anywhere. A step back also stands for an update that was never confirmed.
func (s *Server) Renumber(by int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next += by
}

// Flood refuses all writes for a while, as Telegram may at any time.
func (s *Server) Flood(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flooded = time.Now().Add(d)
}

// In returns the messages in a user's chat, oldest first, less those that have been deleted.
func (s State) In(user int64) []Message {
	return slices.DeleteFunc(slices.Clone(s.Messages), func(m Message) bool { return m.Chat != user || m.Deleted })
}

// AwaitMessage returns the last message in a user's chat that has all those words, in its text or on its buttons.
func (s *Server) AwaitMessage(ctx context.Context, user int64, words ...string) (found Message, _ error) {
	err := s.Await(ctx, func(state State) bool {
		for _, found = range slices.Backward(state.In(user)) {
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(found.Text+"\n"+found.Labels(), word) }) {
				return true
			}
		}
		return false
	})
	return found, err
}

// Labels returns those of the buttons, with commas between.
func (m Message) Labels() string {
	var labels []string
	for _, b := range m.Buttons {
		labels = append(labels, b.Text)
	}
	return strings.Join(labels, ", ")
}

// Data returns that of the button with a label.
func (m Message) Data(label string) string {
	return m.Buttons[slices.IndexFunc(m.Buttons, func(b Button) bool { return b.Text == label })].Data
}

// Await returns once the state is as wanted. The function must keep no part of it.
func (s *Server) Await(ctx context.Context, wanted func(State) bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		if s.state.Pending = len(s.updates); wanted(s.state) {
			return nil
		}
		if !s.wait(ctx) {
			return fmt.Errorf("%w, at %+v", ctx.Err(), s.state)
		}
	}
}

// Meet has a user be one who wrote to the bot long ago. It may write to no other.
func (s *Server) Meet(user int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known[user] = true
}
