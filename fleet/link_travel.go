package fleet

import (
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/overstory-swarm/overstory/fleet/internal/supervisor"
	"github.com/overstory-swarm/overstory/fleet/internal/tarball"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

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
