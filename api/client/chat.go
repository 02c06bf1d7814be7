package client

import (
	"context"
	"iter"
	"net/url"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Say adds a message to the swarm's conversation and returns it. For a command
// that the fleet answers it returns the answer. Either is what FollowReply takes.
func (s *Swarm) Say(ctx context.Context, req swarm.ChatRequest) (swarm.ChatMessage, error) {
	return post[swarm.ChatMessage](ctx, s, req, "chat")
}

// FollowReply yields the steps of the reply to a message, with no gap across a
// restart of the fleet. It ends with the reply or an error.
func (s *Swarm) FollowReply(ctx context.Context, said swarm.ChatMessage) iter.Seq2[swarm.ChatUpdate, error] {
	return func(yield func(swarm.ChatUpdate, error) bool) {
		if said.Outcome != "" {
			yield(swarm.ChatUpdate{Reply: &said}, nil)
			return
		}
		for update, err := range follow[swarm.ChatUpdate](ctx, s.client, s.path("chat", said.ID, "reply"), url.Values{}) {
			if !yield(update, err) || update.Reply != nil {
				return
			}
		}
	}
}

// InterruptChat ends the reply to a message, begun or not, and returns that reply.
// It is safe to repeat.
func (s *Swarm) InterruptChat(ctx context.Context, messageID string) (swarm.ChatMessage, error) {
	return post[swarm.ChatMessage](ctx, s, nil, "chat", messageID, "interrupt")
}

// Chat yields the conversation so far. Of the query it takes After and Last.
func (s *Swarm) Chat(ctx context.Context, q swarm.FeedQuery) iter.Seq2[swarm.ChatMessage, error] {
	return list[swarm.ChatMessage](ctx, s.client, s.path("chat"), values(q))
}

// FollowChat is to Chat what FollowEvents is to Events.
func (s *Swarm) FollowChat(ctx context.Context, q swarm.FeedQuery) iter.Seq2[swarm.ChatMessage, error] {
	return follow[swarm.ChatMessage](ctx, s.client, s.path("chat"), values(q))
}

// ChatCommands yields the commands: the built-in ones, then the workflows and the skills.
func (s *Swarm) ChatCommands(ctx context.Context) iter.Seq2[swarm.ChatCommand, error] {
	return list[swarm.ChatCommand](ctx, s.client, s.path("chat", "commands"), url.Values{})
}
