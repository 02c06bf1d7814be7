package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/modeltest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// The fleet's secrets.
const (
	adminToken  = "secret-admin-token"
	providerKey = "secret-provider-key"
	gitToken    = "secret-git-token"
)

const fleetConfig = `providers:
  anthropic: {baseUrl: %[1]q}
  openai: {baseUrl: %[1]q}
  google: {baseUrl: %[1]q}
defaults:
  runtime: {default: shell}
  sandbox: {image: %[2]s, spares: 0} # or no test could tell an agent's container
`

// A fleet is a running ov serve, and its operator.
type fleet struct {
	user
	api    *client.Client
	model  *modeltest.Server
	server *daemon
	data   string
	port   string

	binary, sandbox, host string // if not the usual ones
}

// newFleet starts a fleet for a parallel test, whose model answers with these steps.
func newFleet(t *testing.T, steps ...modeltest.Reply) *fleet {
	t.Parallel()
	u := newUser(t)
	return u.serve(u.path("data"), steps...)
}

func (u user) serve(data string, steps ...modeltest.Reply) *fleet {
	return u.serveScript(data, modeltest.Steps(steps...))
}

func (u user) serveScript(data string, script modeltest.Script) *fleet {
	f := u.prepare(data, script)
	f.boot()
	return f
}

// prepare returns a fleet that has yet to boot.
func (u user) prepare(data string, script modeltest.Script) *fleet {
	f := &fleet{user: u, data: data, port: "0", model: modeltest.New(providerKey, script)}
	provider := httptest.NewServer(f.model)
	u.t.Cleanup(provider.Close)
	u.write("fleet.yaml", fmt.Sprintf(fleetConfig, provider.URL, cmp.Or(os.Getenv("OVERSTORY_TEST_IMAGE"), "null")))
	return f
}

func sandboxKind() string {
	if hasEngine {
		return "docker"
	}
	return "process"
}

// boot starts the server, on the port that it had before if it had one.
func (f *fleet) boot() {
	f.t.Helper()
	server := f.with("OVERSTORY_TOKEN="+adminToken, "ANTHROPIC_API_KEY="+providerKey, "GIT_TOKEN="+gitToken).
		start(cmp.Or(f.binary, ov), "serve", "--port", f.port, "--data", f.data, "--config", "fleet.yaml", "--sandbox", cmp.Or(f.sandbox, sandboxKind()))
	f.server, f.port = server, server.await(`"msg":"serving","url":"http://127.0.0.1:(\d+)"`)
	if f.api == nil {
		f.api = client.New(f.url(), adminToken)
	}
	f.t.Cleanup(func() {
		if f.server == server {
			f.shutDown()
		}
	})
}

// shutDown deletes the swarms first, since sandboxes outlive their fleet.
func (f *fleet) shutDown() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	f.searchForSecrets()
	for s, err := range f.api.Swarms(ctx) {
		if err == nil {
			f.logFeedOfFailure(ctx, s.ID)
			err = f.api.Swarm(s.ID).Delete(ctx, true)
		}
		if err != nil {
			f.t.Errorf("delete the swarms: %v", err)
		}
	}
	equal(f.t, "ov serve's exit status", f.server.stop(syscall.SIGTERM), 0)
	lacks(f.t, "the fleet's log", f.server.printed(), adminToken, providerKey, gitToken)
	if hasEngine {
		if left := f.containers(); len(left) > 0 {
			f.t.Errorf("the fleet left containers behind: %v", left)
			f.run(append([]string{"docker", "rm", "--force"}, left...)...)
		}
	}
}

func (f *fleet) logFeedOfFailure(ctx context.Context, id string) {
	if f.t.Failed() {
		for activity := range f.api.Swarm(id).Activity(ctx, swarm.FeedQuery{Last: 200}) {
			f.t.Logf("%s %s: %.2000s", activity.Agent, activity.Kind, activity.Text)
		}
	}
}

func (f *fleet) url() string { return "http://" + cmp.Or(f.host, "127.0.0.1") + ":" + f.port }

// containers returns the fleet's containers, running or not, that pass the filters.
func (f *fleet) containers(filters ...string) []string {
	f.t.Helper()
	format := fromJSON[struct{ FleetID string }](f.t, string(must(os.ReadFile(filepath.Join(f.data, "format.json")))))
	return f.dockerPS(append(filters, "label=overstory.fleet="+format.FleetID)...)
}

func (u user) dockerPS(filters ...string) []string {
	u.t.Helper()
	args := []string{"docker", "ps", "--all", "--quiet"}
	for _, filter := range filters {
		args = append(args, "--filter", filter)
	}
	return strings.Fields(u.run(args...))
}
