package fleet

import (
	"context"
	"embed"
	"os"
	"runtime"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/slots"
)

// host describes the machine as sandboxes of that kind have it. An engine is
// always on the fleet's own machine, but its containers are not in the fleet's cgroup.
func (m *Manager) host(kind string) slots.Host {
	host := slots.Host{Files: os.DirFS("/"), Cores: runtime.NumCPU(), Confined: kind == "process"}
	if kind == "kubernetes" {
		host.Files = embed.FS{} // which says nothing, and so leaves it to the cluster's scheduler
	}
	if host.Confined {
		host.Cores = runtime.GOMAXPROCS(0) // which heeds the cgroup's quota
	}
	host.CPUTime = func(ctx context.Context, id string) (time.Duration, error) {
		vitals, err := m.backend.Vitals(ctx, id)
		return vitals.CPU, err
	}
	return host
}
