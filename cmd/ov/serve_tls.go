package main

import (
	"crypto/tls"
	"sync/atomic"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// loadTLS returns a configuration that reads the files for each new connection, so a
// renewed certificate needs no restart, and keeps the last good pair while they are being replaced.
func loadTLS(certFile, keyFile string) (*tls.Config, error) {
	var last atomic.Pointer[tls.Certificate]
	read := func() error {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil {
			last.Store(&pair)
		}
		return err
	}
	if err := read(); err != nil {
		return nil, swarm.Errorf(swarm.Invalid, "cannot use the certificate: %v", err).WithHint("give --tls-cert a PEM chain, and --tls-key its PEM key")
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		_ = read()
		return last.Load(), nil
	}}, nil
}
