package api

import (
	"context"
	"net/http"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/api/internal/caller"
	"github.com/overstory-swarm/overstory/api/internal/telegram"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// serveTelegram runs the fleet's bot, if it has one, until ctx ends.
func (s *server) serveTelegram(ctx context.Context) error {
	bot, err := s.fleet.Telegram()
	if bot == nil || err != nil {
		return err
	}
	defer bot.Transport.CloseIdleConnections()
	telegram.Serve(ctx, telegram.Options{
		URL: bot.URL, Token: bot.Token, Transport: bot.Transport, Users: bot.Users,
		Store: bot, Watch: s.fleet.Watch, Log: s.opts.Log,
		As: func(who swarm.Identity) *client.Client {
			return caller.Within(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				s.echo.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), ownKey{}, who)))
			}))
		},
	})
	return nil
}
