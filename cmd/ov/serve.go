package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/overstory-swarm/overstory/api"
	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (a *app) serveCommand() *cobra.Command {
	var host, certFile, keyFile, logFormat string
	var port uint16
	opts := fleet.Options{Version: version, Fallback: os.Getenv("OVERSTORY_SANDBOX_FALLBACK") == "process"}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the fleet",
		Long: `Run the fleet.

OVERSTORY_TOKEN sets the admin token. Without it the first start makes one,
prints it once, and keeps it in the data folder, where ov finds it.

Stopping the fleet leaves its agents running. The next start adopts them.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if opts.Log, err = newLog(logFormat, os.Stderr); err != nil {
				return err
			}
			// First, so that a taken port leaves no data folder behind.
			listener, err := listen(net.JoinHostPort(host, strconv.Itoa(int(port))))
			if err != nil {
				return err
			}
			defer listener.Close()
			scheme := "http"
			if certFile != "" {
				if listener, err = secure(listener, certFile, keyFile); err != nil {
					return err
				}
				scheme = "https"
			}
			return a.serve(cmd.Context(), scheme, listener, opts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&host, "host", "127.0.0.1", "the address to listen on")
	flags.Uint16Var(&port, "port", 7321, "the port to listen on; 0 takes a free one")
	flags.StringVar(&opts.DataDir, "data", defaultDataDir(), "the folder that holds all state (OVERSTORY_DATA)")
	flags.StringVar(&opts.ConfigFile, "config", os.Getenv("OVERSTORY_CONFIG"), "the operator's fleet.yaml (OVERSTORY_CONFIG)")
	flags.StringVar(&opts.Sandbox, "sandbox", "auto", "where agents run: auto, docker or process")
	flags.StringVar(&logFormat, "log-format", cmp.Or(os.Getenv("OVERSTORY_LOG_FORMAT"), "auto"), "text, json, or auto: text only on a terminal (OVERSTORY_LOG_FORMAT)")
	flags.StringVar(&certFile, "tls-cert", "", "serve HTTPS with this PEM certificate chain")
	flags.StringVar(&keyFile, "tls-key", "", "its PEM key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	unsupported(cmd, "leave it out: the console is built in, at /", "dev", "dev-port=")
	return cmd
}

func listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, swarm.Errorf(swarm.Conflict, "the port of %s is already in use", address).
			WithHint("stop what listens there, or choose another with --port")
	case err != nil:
		return nil, swarm.Errorf(swarm.Invalid, "%v", err).WithHint("check --host and --port")
	}
	return listener, nil
}

func (a *app) serve(ctx context.Context, scheme string, listener net.Listener, opts fleet.Options) (err error) {
	started := paceHeap()
	m, err := fleet.Open(ctx, opts)
	started()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()

	token := strings.TrimSpace(os.Getenv("OVERSTORY_TOKEN"))
	if token == "" {
		var made bool
		if token, made, err = m.AdminToken(); err != nil {
			return err
		}
		if made {
			a.out.line("Admin token, shown only this once: %s", token)
		}
	}
	health := m.Health()
	opts.Log.Info("serving", "url", scheme+"://"+listener.Addr().String(), "version", version, "data", opts.DataDir, "sandbox", health.Sandbox)
	level := slog.LevelInfo
	if health.WeakIsolation {
		level = slog.LevelWarn
	}
	opts.Log.Log(ctx, level, health.Isolation)
	defer opts.Log.Info("stopping; agents at work keep running, and the next start adopts them")
	return api.Serve(ctx, m, listener, api.Options{AdminToken: token, Log: opts.Log})
}
