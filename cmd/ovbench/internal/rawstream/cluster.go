package rawstream

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// StartCluster starts three servers on the loopback, which sync each write. Call stop whatever the error.
func StartCluster(dir string) (urls string, stop func(), _ error) {
	var servers []*server.Server
	stop = func() {
		for _, s := range servers {
			s.Shutdown()
			s.WaitForShutdown()
		}
	}
	var clients []string
	// JetStream wants a route of each. The first learns of the others when they call.
	for route := (&url.URL{Scheme: "nats", Host: "127.0.0.1:0"}); len(servers) < 3; {
		name := fmt.Sprint("n", len(servers))
		s, err := server.NewServer(&server.Options{
			ServerName: name, Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, MaxPayload: 8 << 20,
			JetStream: true, StoreDir: filepath.Join(dir, name), SyncAlways: true,
			Cluster: server.ClusterOpts{Name: "bench", Host: "127.0.0.1", Port: server.RANDOM_PORT}, Routes: []*url.URL{route},
		})
		if err != nil {
			return "", stop, err
		}
		servers = append(servers, s)
		if s.Start(); !s.ReadyForConnections(time.Minute) {
			return "", stop, errors.New("a NATS server did not come up")
		}
		clients, route = append(clients, s.ClientURL()), &url.URL{Scheme: "nats", Host: s.ClusterAddr().String()}
	}
	return strings.Join(clients, ","), stop, nil
}
