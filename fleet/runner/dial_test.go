package runner

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

func identity(t *testing.T, seed string) link.Identity {
	t.Helper()
	id, err := link.NewIdentity([]byte(seed))
	if err != nil {
		t.Fatal(err)
	}
	return id
}

// clientOf returns a client that trusts the fleet with that seed, and calls that server.
func clientOf(t *testing.T, seed string, server *tls.Config, handler http.HandlerFunc) *fleetClient {
	t.Helper()
	fleet := httptest.NewUnstartedServer(handler)
	fleet.Listener, fleet.Config.ErrorLog = tls.NewListener(fleet.Listener, server), log.New(io.Discard, "", 0)
	fleet.Start()
	t.Cleanup(fleet.Close)
	t.Setenv(sandbox.LinkCertEnv, identity(t, seed).Cert)
	connect, err := connectorFor(link.TLSScheme + fleet.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	return newFleetClient("secret", connect)
}

func TestARequestThatAFrozenFleetHoldsGoesToItsStandby(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	active, standby := identity(t, "seed"), identity(t, "seed")
	var frozen atomic.Bool
	service := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if frozen.Load() {
			return standby.Server, nil
		}
		return active.Server, nil
	}}
	var orders atomic.Int32
	pulsed := make(chan struct{}, 1)
	client := clientOf(t, "seed", service, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.URL.Path == link.OrderPath && orders.Add(1) > 1:
			_, _ = io.WriteString(w, `{"number": 7}`)
		case r.URL.Path == link.PulsePath && !frozen.Load():
			select {
			case pulsed <- struct{}{}:
			default:
			}
			_, _ = io.WriteString(w, "1000000")
		default:
			frozen.Store(true)
			<-r.Context().Done()
		}
	})
	defer client.startPulse(ctx)()
	<-pulsed
	var order link.Order
	if err := client.call(ctx, link.OrderPath, nil, &order); err != nil || order.Number != 7 {
		t.Errorf("got %+v, %v; want the standby's order", order, err)
	}
}

func TestARunnerTellsAnotherFleetNothing(t *testing.T) {
	client := clientOf(t, "seed", identity(t, "another seed").Server, func(http.ResponseWriter, *http.Request) { t.Error("it sent a request") })
	if err := client.call(t.Context(), link.JobPath, nil, nil); !errors.Is(err, errOrphaned) {
		t.Errorf("got %v, want %v", err, errOrphaned)
	}
}
