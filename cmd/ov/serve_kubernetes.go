package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/overstory-swarm/overstory/fleet"
)

const (
	// dialLimit is how long an address has to answer. A lost first packet is sent again after a second.
	dialLimit = 2 * time.Second
	// linkPatience is how long a fleet that has just started may take to appear behind its Service.
	linkPatience = 2 * time.Minute
)

func clusterFlags(flags *pflag.FlagSet, cluster *fleet.Cluster) {
	flags.StringVar(&cluster.Namespace, "namespace", "", "kubernetes: the namespace for agents' pods")
	flags.StringVar(&cluster.RunnerImage, "runner-image", "", "kubernetes: the fleet's own image, from which each pod gets ov")
	flags.StringVar(&cluster.LinkAddress, "link-address", "", "kubernetes: the HOST:PORT at which pods reach the fleet, which listens on that port")
}

// checkNetworkCommand is what the fleet runs in a pod, to learn what agents can reach.
func (a *app) checkNetworkCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "check-network LINK ADDRESS...",
		Hidden: true,
		Args:   cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			link, others := args[0], args[1:]
			// Some network plug-ins are late to apply a policy, and others to connect a pod at all.
			early := make([]bool, len(others))
			for i, address := range others {
				early[i] = dial(cmd.Context(), &net.Dialer{}, address) == nil
			}
			if err := awaitLink(cmd.Context(), link); err != nil {
				return fmt.Errorf("a pod cannot reach the link: %w; check --link-address and the NetworkPolicy", err)
			}
			for i, address := range others {
				if early[i] || dial(cmd.Context(), &net.Dialer{}, address) == nil {
					a.out.line("reached %s", address)
				} else {
					a.out.line("kept from %s", address)
				}
			}
			return cmd.Context().Err() // which fails every dial
		},
	}
}

func awaitLink(ctx context.Context, address string) error {
	link := &tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}} // nothing is sent
	for began := time.Now(); ; time.Sleep(dialLimit / 4) {
		if err := dial(ctx, link, address); err == nil || ctx.Err() != nil || time.Since(began) > linkPatience {
			return err
		}
	}
}

type dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

func dial(ctx context.Context, d dialer, address string) error {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	conn, err := d.DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
