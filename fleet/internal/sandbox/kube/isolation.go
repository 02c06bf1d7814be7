package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

const (
	// probeID is that of the pod that tries the network. It is of no swarm, so List leaves it out.
	probeID = "network-check"
	// probeMemory is enough for ov to dial.
	probeMemory = 128 << 20
	// probeRetry is the wait after a check that came to nothing, and doubles each time up to maxProbeRetry.
	probeRetry, maxProbeRetry = 15 * time.Second, time.Hour
)

// A verdict is what is known of the network that pods have.
type verdict struct {
	clause   string
	enforced bool
}

var unchecked = verdict{clause: "but whether the cluster keeps it off the network has not been checked yet"}

// Info implements [sandbox.Backend].
func (b *Backend) Info() sandbox.Info {
	network := b.network.Load()
	return sandbox.Info{
		Name: "kubernetes", Remote: true, Weak: !network.enforced,
		Isolation: "Each agent is in a pod with no capabilities and no service account token, sees only its own files, has limits on memory and CPU, " + network.clause + ".",
	}
}

// CheckNetwork starts to find out, from inside a pod that is placed like an agent's, whether
// the cluster enforces a NetworkPolicy. Any cluster accepts one. The answer goes to Info and the log.
func (b *Backend) CheckNetwork(at sandbox.Placement) {
	b.tasks.Go(func() {
		for retry := probeRetry; ; retry = min(2*retry, maxProbeRetry) {
			found, err := b.probe(b.ctx, at)
			if b.ctx.Err() != nil {
				return
			}
			if err == nil {
				b.network.Store(&found)
				if found.enforced {
					b.cluster.Log.Info(b.Info().Isolation)
				} else {
					b.cluster.Log.Warn(b.Info().Isolation)
				}
				return
			}
			b.cluster.Log.Warn("cannot check the agents' network; will try again", "error", err)
			select {
			case <-time.After(retry):
			case <-b.ctx.Done():
				return
			}
		}
	})
}

// probe has a pod dial the link, which must answer, and two addresses that answer unless a policy is in the way.
func (b *Backend) probe(ctx context.Context, at sandbox.Placement) (_ verdict, err error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	link, server := b.template.opts.LinkAddress, b.api.Get().URL()
	decoy, err := listenToward(link)
	if err != nil {
		return verdict{}, err
	}
	defer func() { _ = decoy.Close() }()
	apiServer := net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443"))

	pod := b.template.bare(probeID, at)
	dial := confined(runner, b.cluster.RunnerImage, resourcesOf(probeMemory, 0, sandbox.Placement{}))
	dial.Command = []string{"ov", "check-network", link, apiServer, decoy.Addr().String()}
	pod.Spec.Containers = []corev1.Container{dial}
	if err := b.Remove(ctx, probeID); err != nil { // that of a fleet that died
		return verdict{}, err
	}
	defer func() { _ = b.Remove(b.ctx, probeID) }() // or the next check does
	var reason string
	if err := b.start(ctx, pod, func(now string) {
		if now != "" && reason == "" {
			reason = now
			b.cluster.Log.Warn("the check of the agents' network is held up: " + reason)
		}
	}); err != nil {
		return verdict{}, err
	}
	exit, err := b.Wait(ctx, probeID)
	if err != nil {
		return verdict{}, err
	}

	// Only a pod that says so of both has been kept from them.
	var reached []string
	for _, target := range []struct{ address, name string }{{apiServer, "the API server"}, {decoy.Addr().String(), "another port of the fleet"}} {
		switch {
		case strings.Contains(exit.Log, "reached "+target.address+"\n"):
			reached = append(reached, target.name)
		case exit.Code != 0 || !strings.Contains(exit.Log, "kept from "+target.address+"\n"):
			return verdict{}, errors.New(cmp.Or(strings.TrimSpace(exit.Log), "its pod printed nothing"))
		}
	}
	if len(reached) > 0 {
		return verdict{clause: fmt.Sprintf("but no NetworkPolicy keeps it off the network, so egress.allow does not bind it: a test pod reached %s", strings.Join(reached, " and "))}, nil
	}
	return verdict{"and is under a NetworkPolicy that the cluster enforces: a test pod reached the link, and neither the API server nor another port of the fleet", true}, nil
}

// listenToward listens on a free port, at the address that this machine has on the way to
// another. The kernel completes each handshake, so nothing has to accept.
func listenToward(address string) (net.Listener, error) {
	route, err := net.Dial("udp", address) // which sends nothing
	if err != nil {
		return nil, err
	}
	defer func() { _ = route.Close() }()
	return net.ListenTCP("tcp", &net.TCPAddr{IP: route.LocalAddr().(*net.UDPAddr).IP})
}
