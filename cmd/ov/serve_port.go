package main

import (
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A servingPort stays open while a standby's server and the fleet's take turns at it.
type servingPort struct {
	*net.TCPListener
	tls *tls.Config // nil for plain HTTP
}

func listen(address string) (p servingPort, _ error) {
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return p, swarm.Errorf(swarm.Conflict, "the port of %s is already in use", address).
			WithHint("stop what listens there, or choose another with --port")
	case err != nil:
		return p, swarm.Errorf(swarm.Invalid, "%v", err).WithHint("check --host and --port")
	}
	return servingPort{TCPListener: listener.(*net.TCPListener)}, nil
}

func (p servingPort) url() string {
	if p.tls != nil {
		return "https://" + p.Addr().String()
	}
	return "http://" + p.Addr().String()
}

// lend returns a listener for one server. Close the last before lending another.
func (p servingPort) lend() net.Listener {
	_ = p.SetDeadline(time.Time{}) // it fails only once the port is closed, and so does Accept
	if p.tls != nil {
		return tls.NewListener(loan{p.TCPListener}, p.tls)
	}
	return loan{p.TCPListener}
}

type loan struct{ *net.TCPListener }

// Close ends the wait in Accept, and leaves the port open.
func (l loan) Close() error { return l.SetDeadline(time.Now()) }
