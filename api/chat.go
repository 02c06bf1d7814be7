package api

import (
	"cmp"
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (s *server) chatRoutes() {
	handle(s, route{"POST /{swarmId}/chat", runners, http.StatusCreated, "say", "Say something to the chat agent, or give a command"},
		func(ctx context.Context, sup fleet.Supervisor, by swarm.Caller, in *body[swarm.ChatRequest]) (swarm.ChatMessage, error) {
			return sup.Say(ctx, by, in.Body)
		})
	handleFeed(s, route{"GET /{swarmId}/chat", readers, http.StatusOK, "listChat", "List or follow the conversation"},
		swarmFeed(s, fleet.Supervisor.Chat), func(m swarm.ChatMessage) uint64 { return m.Seq })
	handle(s, route{"GET /{swarmId}/chat/commands", readers, http.StatusOK, "listChatCommands", "List the conversation's commands"},
		func(ctx context.Context, sup fleet.Supervisor, by swarm.Caller, _ *struct{}) (swarm.Page[swarm.ChatCommand], error) {
			return sup.ChatCommands(ctx, by)
		})
	handle(s, route{"POST /{swarmId}/chat/{id}/interrupt", runners, http.StatusOK, "interruptChat", "End the reply to a message, and keep the session"},
		func(ctx context.Context, sup fleet.Supervisor, by swarm.Caller, in *byID) (swarm.ChatMessage, error) {
			return sup.InterruptChat(ctx, by, in.ID)
		})

	op := s.operation(route{"GET /{swarmId}/chat/{id}/reply", readers, http.StatusOK, "followChatReply", "Follow the reply to a message"})
	op.Responses = map[string]*huma.Response{"200": {Description: "A stream of its steps, which ends with the reply.", Content: map[string]*huma.MediaType{
		eventStream: {Schema: s.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[swarm.ChatUpdate](), true, "")},
	}}}
	register(s, op, s.followReply)
}

type replyInput struct {
	ID          string `path:"id"`
	After       uint64 `query:"after" doc:"Start after the step with this seq."`
	LastEventID uint64 `header:"Last-Event-ID" doc:"Takes the place of 'after' when a stream is resumed."`
}

func (s *server) followReply(ctx context.Context, c call, in *replyInput) (*huma.StreamResponse, error) {
	supervisor, err := s.fleet.Supervisor(c.swarmID)
	if err != nil {
		return nil, err
	}
	last := cmp.Or(in.LastEventID, in.After)
	updates, err := supervisor.ChatReply(ctx, in.ID, last)
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		stream(ctx, humaecho.UnwrapV4(hc).Response(), updates, func(u swarm.ChatUpdate) uint64 {
			if u.Step != nil {
				last = u.Step.Seq
			}
			return last
		})
	}}, err
}
