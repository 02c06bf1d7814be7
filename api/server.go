// Package api serves a fleet over HTTP, on two listeners. People and pipelines
// call the first with their tokens. Sandboxes call the second, the link, with
// their own. The routes are the same on both, and each says who may call it.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"
	"golang.org/x/sync/errgroup"

	"github.com/overstory-swarm/overstory/fleet"
)

const (
	// readTimeout bounds the wait for a request's headers, and then for its JSON body.
	readTimeout = time.Minute
	idleTimeout = 2 * time.Minute
	// drainTimeout is how long answers in hand have to go out at shutdown.
	drainTimeout = 3 * time.Second
)

// Options say how to serve a fleet.
type Options struct {
	AdminToken string // required
	Log        *slog.Logger
}

type server struct {
	fleet   *fleet.Manager
	opts    Options
	echo    *echo.Echo
	huma    huma.API
	pacer   pacer
	metrics processMetrics
}

// Serve serves the fleet on listener and on its link until ctx ends, and closes
// both. Requests that are waiting then get a 503. So they do if a standby takes over,
// and the error is then fleet.ErrDeposed.
func Serve(ctx context.Context, m *fleet.Manager, listener net.Listener, opts Options) error {
	if opts.AdminToken == "" {
		return errors.Join(errors.New("the admin token is empty"), listener.Close())
	}
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	link, err := m.ListenLink()
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	s := newServer(m, opts)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.serve(ctx, listener) })
	group.Go(func() error { return s.serve(context.WithValue(ctx, linkKey{}, true), link) })
	group.Go(func() error { return s.serveTelegram(ctx) })
	group.Go(func() error {
		select {
		case <-m.Deposed():
			return fleet.ErrDeposed
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}

func (s *server) serve(ctx context.Context, listener net.Listener) error {
	srv := &http.Server{
		Handler:           s.echo,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: readTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, srv.Close())
	case <-ctx.Done():
	}
	defer func() { <-failed }()
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if srv.Shutdown(drain) != nil {
		return srv.Close()
	}
	return nil
}
