package api

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/overstory-swarm/overstory/api/internal/console"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// consoleRoutes name no audience either: each page calls the API's routes with its session's token.
func (s *server) consoleRoutes() {
	pages := console.New(console.Options{
		API: s.echo, Sessions: s.fleet, MaxBody: s.fleet.Limits().RequestBody,
		Admit: func(ctx context.Context, token string, answer http.Header, serve func(context.Context, swarm.Identity) error) error {
			return s.signIn(ctx, token, func(ctx context.Context, p pass) error {
				if err := s.pacer.admit(ctx, p, answer); err != nil {
					return err
				}
				// A page is several calls, and counts as one request.
				return serve(context.WithValue(context.WithValue(ctx, passKey{}, p), pacedKey{}, true), p.Identity)
			})
		},
		Follow: func(ctx context.Context, w http.ResponseWriter, swarmID string, look func() (console.Frame, error)) {
			follow(ctx, s, echo.NewResponse(w, s.echo), passOf(ctx).caller, swarmID, look)
		},
		Explain: func(ctx context.Context, err error) swarm.Problem { return s.problemOf(ctx, err).Problem },
	})
	s.echo.Pre(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if r := c.Request(); r.Context().Value(linkKey{}) == nil && console.Serves(r.URL.Path) {
				pages.ServeHTTP(c.Response(), r)
				return nil
			}
			return next(c)
		}
	})
}
