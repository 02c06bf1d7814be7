// Package fleet manages many swarms in one process. It opens, finds and closes
// them, and gives each what they share: the store, the sandboxes, the gateway
// and the concurrency slots. Package api serves it over HTTP.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/disk"
	"github.com/overstory-swarm/overstory/fleet/internal/egress"
	"github.com/overstory-swarm/overstory/fleet/internal/gateway"
	"github.com/overstory-swarm/overstory/fleet/internal/oidc"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/slots"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// Options say how to open a fleet. Only DataDir is required.
type Options struct {
	DataDir    string
	ConfigFile string // fleet.yaml

	// Sandbox is docker, kubernetes, process or auto, the default. auto is docker, but
	// with Fallback it is process where no engine is configured.
	Sandbox  string
	Fallback bool
	Cluster  Cluster // for kubernetes

	Binary  string // the ov that runs in sandboxes; by default this program
	Version string
	Log     *slog.Logger

	// Standby is called first if NATS is external, when Open may wait for long. An error from it ends Open.
	Standby func() error
}

// A Manager is an open fleet. Its methods may be called at once.
type Manager struct {
	version string
	log     *slog.Logger
	config  config.Fleet

	data        *dataFolder
	disk        *disk.Guard
	binary      string // this version of ov, in the data folder
	bus         *natsbus.Bus
	journal     *journal
	registry    *registry
	restraints  *restraints
	plugins     *pluginStore
	tokens      *keyring
	sessions    *sessions
	issuers     *oidc.Issuers
	backend     sandbox.Backend
	gateway     *gateway.Gateway
	proxy       *egress.Proxy
	bank        *budget.Bank
	slots       *slots.Pool
	spares      *semaphore.Weighted
	watchers    watchers
	linkAddress string                       // at which remote sandboxes call; "" if they have the socket
	earlyLink   atomic.Pointer[net.Listener] // until ListenLink hands it over

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu       sync.Mutex
	swarms   map[string]*member       // by id, in lower case
	changing map[string]chan struct{} // likewise; closed when an add, a change or a delete ends
}

// Open opens the fleet in a data folder, or makes one there, and carries on
// with the work that it had in hand. It waits for no remote. With an external
// NATS it stands by until no other fleet is active.
func Open(ctx context.Context, opts Options) (_ *Manager, err error) {
	m := &Manager{version: opts.Version, log: opts.Log, swarms: map[string]*member{}, changing: map[string]chan struct{}{}}
	if m.log == nil {
		m.log = slog.New(slog.DiscardHandler)
	}
	m.ctx, m.cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			_ = m.Close() // err says more than anything that closing could add
		}
	}()

	// What can be checked comes before the data folder is touched.
	if err := m.configure(opts.ConfigFile); err != nil {
		return nil, err
	}
	if err := repo.CheckGit(ctx); err != nil {
		return nil, err
	}
	kind, err := chooseSandbox(ctx, opts)
	if err != nil {
		return nil, err
	}
	if m.linkAddress, err = opts.Cluster.check(kind); err != nil {
		return nil, err
	}

	external := m.config.NATS.External()
	if external && opts.Standby != nil {
		if err := opts.Standby(); err != nil {
			return nil, err
		}
	}

	if m.data, err = openDataFolder(opts.DataDir, external); err != nil {
		return nil, err
	}
	if external {
		if err := m.standBy(ctx, kind, opts); err != nil {
			return nil, err
		}
	}
	// Runners then wait in its queue. Hundreds that keep calling would take much of the CPU that a start needs.
	early, err := m.ListenLink()
	if err != nil {
		return nil, err
	}
	m.earlyLink.Store(&early)
	if m.disk, err = disk.Watch(m.data.root, m.config.FreeDisk, m.log, m.wakeSwarms); err != nil {
		return nil, err
	}
	if m.backend, err = m.openBackend(ctx, kind, opts); err != nil {
		return nil, err
	}
	m.slots = slots.NewPool(m.config.MaxAgents, m.host(kind), m.config.Host)
	if external {
		m.backend = leasedBackend{m.backend, m.bus}
	} else if m.bus, err = natsbus.Open(m.data.store(), m.log, m.disk.Room); err != nil {
		return nil, err
	}
	if m.journal, err = openJournal(ctx, m.bus); err != nil {
		return nil, err
	}
	if m.registry, err = openRegistry(ctx, m.journal); err != nil {
		return nil, err
	}
	if m.tokens, err = openKeyring(ctx, m.journal); err != nil {
		return nil, err
	}
	if m.sessions, err = openSessions(ctx, m.journal); err != nil {
		return nil, err
	}
	if m.restraints, err = openRestraints(ctx, m.journal); err != nil {
		return nil, err
	}
	if m.plugins, err = openPlugins(ctx, m.journal, m.data, m.pluginVault()); err != nil {
		return nil, err
	}
	for _, left := range m.registry.left {
		m.bank.Restore(left.Day, left.Spent)
	}
	return m, m.resume(ctx)
}

func (m *Manager) configure(file string) (err error) {
	if m.config, err = config.LoadFleet(file); err != nil {
		return err
	}
	for _, warning := range m.config.Warnings {
		m.log.Warn(warning)
	}
	if err := checkRemotes(file, m.config.Swarms); err != nil {
		return err
	}
	transport, err := m.config.Network.Transport()
	if err != nil {
		return err
	}
	m.proxy = egress.New(transport)
	m.issuers = oidc.New(m.config.OIDC, transport)
	m.bank = budget.NewBank(m.config.Budget.Daily)
	m.spares = semaphore.NewWeighted(int64(m.config.MaxSpares))
	m.gateway, err = m.newGateway(transport)
	return err
}

// Close closes the fleet and leaves its sandboxes running, for the next Open to adopt.
func (m *Manager) Close() error {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.tasks.Wait()
	for _, member := range m.members() {
		member.close()
	}
	if m.slots != nil {
		m.slots.Close()
	}
	var errs []error
	if m.bus != nil {
		m.bus.Close()
	}
	if m.disk != nil {
		m.disk.Close()
	}
	if m.backend != nil {
		errs = append(errs, m.backend.Close())
	}
	if early := m.earlyLink.Swap(nil); early != nil {
		errs = append(errs, (*early).Close())
	}
	if m.data != nil {
		errs = append(errs, m.data.close())
	}
	return errors.Join(errs...)
}

// Health describes the fleet to anyone who asks.
func (m *Manager) Health() swarm.Health {
	info := m.backend.Info()
	health := swarm.Health{Status: "ok", Version: m.version, Sandbox: info.Name, Isolation: info.Isolation, WeakIsolation: info.Weak}
	if m.disk.Admit() != nil { // which names a path, and so is not for anyone
		health.Status, health.Problem = "degraded", "the fleet's disk is nearly full, so it refuses new work"
	}
	if m.restraints.of(wholeFleet).Draining.InForce() {
		health.Status, health.Problem = "draining", "the fleet is being drained, so it refuses new work"
	}
	if !m.bus.Leading() {
		health.Status, health.Problem = swarm.HealthStandby, "the fleet cannot renew its lease at NATS, so it changes nothing"
	}
	return health
}

// Limits returns the bounds on what the fleet accepts.
func (m *Manager) Limits() swarm.Limits { return m.config.Limits }

// AdminToken returns the token that is kept in the data folder, and whether
// this call made it.
func (m *Manager) AdminToken() (token string, made bool, err error) {
	if token, err = ReadAdminToken(m.data.root); !errors.Is(err, os.ErrNotExist) {
		return token, false, err
	}
	token, err = m.data.makeAdminToken()
	return token, true, err
}
