package api

import (
	"encoding/json"
	"net"
	"net/http"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// StandBy answers for a fleet that waits for its lease: it is alive, and takes no
// request. stop closes the listener and its connections.
func StandBy(listener net.Listener, version string) (stop func()) {
	const waiting = "this fleet is a standby"
	srv := &http.Server{ReadHeaderTimeout: readTimeout, IdleTimeout: idleTimeout}
	srv.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Writing fails only if the caller has gone.
		if r.URL.Path == healthPath {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(swarm.Health{Status: swarm.HealthStandby, Problem: waiting, Version: version})
			return
		}
		w.Header().Set("Content-Type", problemType)
		w.WriteHeader(http.StatusServiceUnavailable)
		_ = json.NewEncoder(w).Encode(newProblem(http.StatusServiceUnavailable, swarm.Unavailable, waiting, "call the one whose "+readyPath+" answers 200"))
	})
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = srv.Serve(listener) // the next to accept there meets the same failure, and tells of it
	}()
	return func() {
		_ = srv.Close()
		<-done
	}
}
