package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox/process"
)

// Apart is a remote back end that needs no cluster: process sandboxes whose runners call
// over TLS and are told of none of the fleet's files, and whose workspaces go with them.
type Apart struct {
	sandbox.Backend
	dir string

	// Admit, if set, is called before each start.
	Admit func(ctx context.Context, waiting func(reason string))
}

// SetApart gives that back end to a fleet that has no swarm yet, and is not yet served.
func (m *Manager) SetApart(dir string) (*Apart, error) {
	socket, err := m.ListenLink()
	if err != nil {
		return nil, err
	}
	m.linkAddress = "127.0.0.1:0"
	port, listenErr := m.ListenLink()
	identity, identityErr := link.NewIdentity(m.data.LinkSeed)
	if err := errors.Join(listenErr, identityErr, socket.Close(), m.backend.Close()); err != nil {
		return nil, err
	}
	m.earlyLink.Store(&port)
	runner := filepath.Join(dir, "runner")
	script := fmt.Sprintf("#!/bin/sh\n%s='%s' exec '%s' runner --link tls://127.0.0.1:%d --work \"$5\" --home \"$7\" --plugins \"$TMPDIR/plugins\"\n",
		sandbox.LinkCertEnv, identity.Cert, m.binary, port.Addr().(*net.TCPAddr).Port)
	a := &Apart{dir: dir}
	a.Backend, err = process.Open(sandbox.Options{FleetID: m.data.FleetID, Dir: filepath.Join(dir, "records"), Binary: runner, LinkDir: dir})
	m.backend = a
	return a, errors.Join(err, os.WriteFile(runner, []byte(script), 0o755))
}

func (a *Apart) Info() sandbox.Info { return sandbox.Info{Name: "apart", Weak: true, Remote: true} }

func (a *Apart) Start(ctx context.Context, spec sandbox.Spec) error {
	if a.Admit != nil {
		if a.Admit(ctx, spec.Waiting); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	spec.Workspace = filepath.Join(a.dir, spec.ID)
	return a.Backend.Start(ctx, spec)
}

func (a *Apart) Vitals(context.Context, string) (sandbox.Vitals, error) {
	return sandbox.Vitals{}, sandbox.ErrNoVitals
}

func (a *Apart) Remove(ctx context.Context, id string) error {
	return errors.Join(a.Backend.Remove(ctx, id), sandbox.RemoveWorkspace(filepath.Join(a.dir, id)))
}

// StoredSessions returns the names of those that a swarm has stored.
func (m *Manager) StoredSessions(ctx context.Context, swarmID string) ([]string, error) {
	return m.bus.Files(swarmID).List(ctx, "sessions/")
}
