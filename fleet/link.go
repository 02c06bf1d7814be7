package fleet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/supervisor"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// maxSocketPath is under both Linux's and macOS's limits.
	maxSocketPath = 100
	// jsonGrowth is the most that escaping multiplies a text's size by.
	jsonGrowth = 6
)

// ListenLink returns a listener on the socket or port that is every sandbox's only way out. The
// caller serves it with ServeLink, and with the API for those whom Agent knows.
func (m *Manager) ListenLink() (net.Listener, error) {
	if early := m.earlyLink.Swap(nil); early != nil {
		return *early, nil
	}
	if m.linkAddress != "" {
		return m.listenTLS()
	}
	socket := filepath.Join(m.data.link(), link.Socket)
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	address := socket
	if len(address) > maxSocketPath {
		short, err := os.MkdirTemp("/tmp", "ov")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(short)
		if err := os.Symlink(m.data.link(), filepath.Join(short, "link")); err != nil {
			return nil, err
		}
		address = filepath.Join(short, "link", link.Socket)
	}
	listener, err := net.Listen("unix", address)
	if err != nil {
		return nil, fmt.Errorf("listen on the link: %w", err)
	}
	// Any uid may connect; the credential says who it is.
	if err := os.Chmod(socket, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (m *Manager) guest(r *http.Request) (supervisor.Guest, error) {
	credential := link.Credential(r)
	s, err := m.supervisor(link.SwarmOf(credential))
	if swarm.CodeOf(err) == swarm.NotFound {
		err = supervisor.ErrStranger
	}
	if err != nil {
		return supervisor.Guest{}, err
	}
	return s.Guest(credential)
}

var errGateToken = swarm.Errorf(swarm.Forbidden, "a gate's token is only for fetching").WithHint("gates have no model, mail or API")

// Agent returns the agent whose token a request on the link carries.
func (m *Manager) Agent(r *http.Request) (swarm.Caller, error) {
	guest, err := m.guest(r)
	if err == nil && guest.Caller.AgentID == "" {
		err = errGateToken
	}
	return guest.Caller, err
}

// ServeLink answers a sandbox's request for its runner, for git, for a model or
// for another host. It returns an error only if it has written nothing. It aborts
// a reply that was cut with http.ErrAbortHandler.
func (m *Manager) ServeLink(w http.ResponseWriter, r *http.Request) error {
	guest, err := m.guest(r)
	switch path := r.URL.Path; {
	case link.ForProxy(r) && swarm.CodeOf(err) == swarm.Unauthorized:
		w.Header().Set("Proxy-Authenticate", link.ProxyChallenge)
		http.Error(w, "the proxy takes the user and password in HTTPS_PROXY", http.StatusProxyAuthRequired)
		return nil
	case err != nil:
		return err
	case link.ForProxy(r):
		return guest.ServeProxy(w, r, m.proxy)
	case strings.HasPrefix(path, link.GitPrefix+guest.Caller.SwarmID+"/"):
		if repo.IsLFS(r) {
			return guest.ServeLFS(w, r)
		}
		return guest.ServeGit(w, r)
	case strings.HasPrefix(path, link.ListedPrefix):
		if err := guest.ServeListed(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden) // git shows only plain text
		}
		return nil
	case strings.HasPrefix(path, link.GatewayPrefix+"/"):
		if guest.Caller.AgentID == "" {
			return errGateToken
		}
		http.StripPrefix(link.GatewayPrefix, http.HandlerFunc(guest.ServeModel)).ServeHTTP(w, r)
		return nil
	case guest.Runner && path == link.ShellPath:
		return guest.ServeShell(w, r)
	case guest.Runner && r.Method == http.MethodPost && path == link.SessionPath:
		return guest.KeepSession(r.Context(), r.Body)
	case guest.Runner && r.Method == http.MethodPost:
		limits := m.config.Limits
		r.Body = http.MaxBytesReader(w, r.Body, jsonGrowth*(limits.Prompt+limits.OutputLine)+limits.RequestBody)
		return m.serveRunner(w, r, guest)
	}
	return errNotOnLink
}

var errNotOnLink = swarm.Errorf(swarm.NotFound, "the link has no such route for this token").
	WithHint("a sandbox reaches only its own swarm's API and repository, and its model")

func (m *Manager) serveRunner(w http.ResponseWriter, r *http.Request, guest supervisor.Guest) error {
	ctx := r.Context()
	switch r.URL.Path {
	case link.JobPath:
		return answer(w, r, func(has link.Standby) (link.Job, error) { return guest.Job(ctx, has) })
	case link.OrderPath:
		return answer(w, r, func(struct{}) (link.Order, error) { return guest.Order(ctx) })
	case link.ReportPath:
		return take(r, func(report link.Report) error { return guest.Report(ctx, report) })
	case link.ActivityPath:
		return take(r, func(output []link.Output) error { return guest.Emit(ctx, output) })
	case link.SavedPath:
		return take(r, func(struct{}) error { return guest.Saved() })
	case link.VersionPath:
		return take(r, guest.NoteVersion)
	case link.GatesPath:
		return take(r, guest.ReportGates)
	case link.ChorePath:
		return take(r, guest.ReportChore)
	case link.PulsePath:
		return answer(w, r, guest.Pulse)
	case link.RecallPath:
		return serveSession(w, r, guest)
	case link.PluginPath:
		return m.servePlugin(w, r)
	}
	return errNotOnLink
}

func answer[In, Out any](w http.ResponseWriter, r *http.Request, get func(In) (Out, error)) error {
	// The server notices a runner that hangs up only once the body is read.
	return take(r, func(in In) error {
		value, err := get(in)
		if err == nil {
			_ = json.NewEncoder(w).Encode(value) // a runner that misses it asks again
		}
		return err
	})
}

func take[T any](r *http.Request, put func(T) error) error {
	var value T
	body, err := io.ReadAll(r.Body)
	if err := cmp.Or(err, json.Unmarshal(body, &value)); err != nil {
		return swarm.Errorf(swarm.Invalid, "cannot read the runner's request: %v", err)
	}
	return put(value)
}
