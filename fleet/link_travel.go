package fleet

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/supervisor"
	"github.com/overstory-swarm/overstory/fleet/internal/tarball"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// listenTLS listens on every address, since the one that sandboxes dial is a Service's.
func (m *Manager) listenTLS() (net.Listener, error) {
	_, port, addressErr := net.SplitHostPort(m.linkAddress)
	identity, err := link.NewIdentity(m.data.LinkSeed)
	if err := cmp.Or(addressErr, err); err != nil {
		return nil, fmt.Errorf("listen on the link: %w", err)
	}
	listener, err := tls.Listen("tcp", ":"+port, identity.Server)
	if err != nil {
		return nil, fmt.Errorf("listen on the link: %w", err)
	}
	return listener, nil
}

func serveSession(w http.ResponseWriter, r *http.Request, guest supervisor.Guest) error {
	packed, err := guest.RecallSession(r.Context())
	if err != nil {
		return err
	}
	defer packed.Close()
	if _, err := io.Copy(w, packed); err != nil {
		panic(http.ErrAbortHandler) // so that the runner asks again
	}
	return nil
}

// servePlugin sends one version's files to a sandbox that has no mount of them.
func (m *Manager) servePlugin(w http.ResponseWriter, r *http.Request) error {
	return take(r, func(folder string) error {
		dir := filepath.Join(m.data.plugins(), folder)
		if _, err := os.Stat(dir); err != nil || !fs.ValidPath(folder) || folder == "." {
			return swarm.Errorf(swarm.NotFound, "the fleet has no plugin in the folder %q", folder)
		}
		if err := tarball.Write(w, os.DirFS(dir), nil); err != nil {
			panic(http.ErrAbortHandler)
		}
		return nil
	})
}
