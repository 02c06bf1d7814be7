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
	"sync"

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

Stopping the fleet leaves its agents running. The next start adopts them.

If fleet.yaml names an external NATS, the first fleet there is the active one, and
any other is a standby that takes over when it stops.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if opts.Log, err = newLog(logFormat, os.Stderr); err != nil {
				return err
			}
			// First, so that a taken port leaves no data folder behind.
			p, err := listen(net.JoinHostPort(host, strconv.Itoa(int(port))))
			if err != nil {
				return err
			}
			defer p.Close()
			if certFile != "" {
				if p.tls, err = loadTLS(certFile, keyFile); err != nil {
					return err
				}
			}
			for started := sync.OnceFunc(paceHeap()); ; {
				if err := a.serve(cmd.Context(), p, opts, started); !errors.Is(err, fleet.ErrDeposed) {
					return err
				}
				opts.Log.Warn("a standby has taken over")
			}
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&host, "host", "127.0.0.1", "the address to listen on")
	flags.Uint16Var(&port, "port", 7321, "the port to listen on; 0 takes a free one")
	flags.StringVar(&opts.DataDir, "data", defaultDataDir(), "the folder that holds all state (OVERSTORY_DATA)")
	flags.StringVar(&opts.ConfigFile, "config", os.Getenv("OVERSTORY_CONFIG"), "the operator's fleet.yaml (OVERSTORY_CONFIG)")
	flags.StringVar(&opts.Sandbox, "sandbox", "auto", "where agents run: auto, docker, kubernetes or process")
	clusterFlags(flags, &opts.Cluster)
	flags.StringVar(&logFormat, "log-format", cmp.Or(os.Getenv("OVERSTORY_LOG_FORMAT"), "auto"), "text, json, or auto: text only on a terminal (OVERSTORY_LOG_FORMAT)")
	flags.StringVar(&certFile, "tls-cert", "", "serve HTTPS with this PEM certificate chain")
	flags.StringVar(&keyFile, "tls-key", "", "its PEM key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	unsupported(cmd, "leave it out: the console is built in, at /", "dev", "dev-port=")
	return cmd
}

// serve runs the fleet until ctx ends or a standby takes over.
func (a *app) serve(ctx context.Context, p servingPort, opts fleet.Options, started func()) (err error) {
	token, stopStandby := strings.TrimSpace(os.Getenv("OVERSTORY_TOKEN")), func() {}
	opts.Standby = func() error {
		if token == "" {
			return swarm.Errorf(swarm.Invalid, "a fleet on an external NATS makes no admin token of its own").
				WithHint("set OVERSTORY_TOKEN, to the same for the fleet and its standbys")
		}
		started()
		opts.Log.Info("joining the fleet on NATS", "url", p.url())
		stopStandby = api.StandBy(p.lend(), version)
		return nil
	}
	m, err := fleet.Open(ctx, opts)
	started()
	stopStandby()
	if errors.Is(err, context.Canceled) { // as a standby's life ends
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()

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
	opts.Log.Info("serving", "url", p.url(), "version", version, "data", opts.DataDir, "sandbox", health.Sandbox)
	level := slog.LevelInfo
	if health.WeakIsolation {
		level = slog.LevelWarn
	}
	opts.Log.Log(ctx, level, health.Isolation)
	if err = api.Serve(ctx, m, p.lend(), api.Options{AdminToken: token, Log: opts.Log}); ctx.Err() != nil {
		_ = p.Close() // so that callers are refused, and do not wait for the fleet to close
		opts.Log.Info("stopping; agents at work keep running, and the next start adopts them")
	}
	return err
}
