package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/overstory-swarm/overstory/api/client"
)

const natsPassword = "secret-nats-password"

// natsServer is NATS's own program, at the version of go.mod.
var natsServer = sync.OnceValue(func() string {
	path := filepath.Join(filepath.Dir(ov), "nats-server")
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w", "-o", path, "github.com/nats-io/nats-server/v2")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build nats-server: %v\n%s", err, out))
	}
	return path
})

const natsConfig = `server_name: n%[1]d
listen: %[2]s
max_payload: 8MB
jetstream { store_dir: n%[1]d, sync_interval: always }
tls { cert_file: nats.crt, key_file: nats.key }
accounts { overstory { jetstream: enabled, users: [{user: fleet, password: %[5]s}] } }
cluster { name: test, listen: %[3]s, routes: [%[4]s] }
`

// startNATS starts three servers that want TLS and a password, and names them in the user's fleet.yaml.
func (u user) startNATS() (servers []*daemon) {
	needProgram(u.t, "openssl")
	u.sh(`openssl req -x509 -newkey ed25519 -nodes -keyout nats.key -out nats.crt -subj /CN=nats -addext subjectAltName=IP:127.0.0.1 2>&1`)
	program := natsServer()
	var clients, peers []string
	for range 3 {
		clients, peers = append(clients, freeAddress()), append(peers, freeAddress())
	}
	for i := range clients {
		routes := "nats://" + strings.Join(peers, ", nats://")
		servers = append(servers, u.start(program, "--config", u.write(fmt.Sprint("n", i, ".conf"), fmt.Sprintf(natsConfig, i, clients[i], peers[i], routes, natsPassword))))
	}
	for _, s := range servers {
		s.await(`(Server is ready)`)
	}
	u.sh(`echo "nats: {url: [$1], user: fleet, passwordEnv: NATS_PASSWORD, caFile: nats.crt}" >>fleet.yaml`, "'tls://"+strings.Join(clients, "', 'tls://")+"'")
	return servers
}

// freeAddress returns one below the ports that the system hands out, so that no connection takes it meanwhile.
func freeAddress() string {
	for {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 20000+rand.IntN(10000))); err == nil {
			check(listener.Close())
			return listener.Addr().String()
		}
	}
}

// A peer is one of the fleets on a NATS cluster, which may be a standby.
type peer struct {
	user
	name, address string
	server        *daemon
	api           *client.Client
}

func (u user) newPeer(name string) *peer {
	p := &peer{user: u.with("OVERSTORY_TOKEN="+adminToken, "NATS_PASSWORD="+natsPassword), name: name, address: freeAddress()}
	p.api = client.New("http://"+p.address, adminToken)
	return p
}

func (p *peer) boot() *peer {
	_, port, _ := net.SplitHostPort(p.address)
	p.server = p.start(ov, "serve", "--port", port, "--data", p.name, "--config", "fleet.yaml", "--sandbox", sandboxKind())
	return p
}

func (p *peer) serves()   { p.server.await(`"msg":"(serving)"`) }
func (p *peer) standsBy() { p.server.await(`"msg":"(standing by)"`) }
