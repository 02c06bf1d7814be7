package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"golang.org/x/sync/errgroup"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// cleanUpLimit bounds calls to the engine that an interrupt must not cancel.
const cleanUpLimit = 2 * time.Minute

// A fleet is a data folder, and the real ov serve that has it.
type fleet struct {
	*rig
	api     *client.Client // follows the fleet from port to port
	token   string
	sandbox string
	cluster *cluster // if the sandbox is kubernetes
	data    string
	swarms  []string

	server   atomic.Pointer[server] // nil while the fleet is down
	died     context.CancelCauseFunc
	cleanUps []func()
}

// startFleet returns once the fleet is serving. It calls died if that ends by itself.
func startFleet(ctx context.Context, r *rig, sandbox string, died context.CancelCauseFunc) (*fleet, error) {
	f, err := newFleet(r, sandbox, died)
	if err == nil && sandbox == "kubernetes" {
		err = f.joinCluster(ctx)
	}
	if err != nil {
		return nil, err
	}
	return f, f.serve(ctx)
}

// newFleet returns one that is down.
func newFleet(r *rig, sandbox string, died context.CancelCauseFunc) (*fleet, error) {
	data, err := os.MkdirTemp(r.dir, "data-")
	if err != nil {
		return nil, err
	}
	f := &fleet{rig: r, token: rand.Text(), sandbox: sandbox, data: data, died: died}
	f.api = client.New("http://fleet", f.token)
	f.api.HTTP = &http.Client{Transport: &http.Transport{DialContext: f.dial}}
	f.atClose(f.api.HTTP.CloseIdleConnections)
	return f, nil
}

// dial never tries a port that the fleet has let go, since anybody may have it by now.
func (f *fleet) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	s := f.server.Load()
	if s == nil {
		return nil, errors.New("it is down")
	}
	return new(net.Dialer).DialContext(ctx, network, s.address)
}

// addSwarm adds a swarm of shell agents on the sample repository.
func (f *fleet) addSwarm(ctx context.Context) (*client.Swarm, error) {
	return f.addSwarmWith(ctx, settings{})
}

// settings are a swarm's configuration, or a section of it.
type settings map[string]any

// addSwarmWith is addSwarm with sections of the caller's own.
func (f *fleet) addSwarmWith(ctx context.Context, own settings) (*client.Swarm, error) {
	return f.addSwarmOn(ctx, f.remote, own)
}

// addSwarmOn is addSwarmWith for another remote.
func (f *fleet) addSwarmOn(ctx context.Context, remote string, own settings) (*client.Swarm, error) {
	// The id is what tells its containers from others on the engine.
	id := "ovbench-" + strings.ToLower(rand.Text())
	f.swarms = append(f.swarms, id)
	req, err := f.swarmRequest(id, remote, own)
	if err == nil {
		_, err = f.api.AddSwarm(ctx, req)
	}
	return f.api.Swarm(id), err
}

func (f *fleet) swarmRequest(id, remote string, own settings) (swarm.Request, error) {
	all := settings{"runtime": settings{"default": "shell"}, "sandbox": settings{"image": f.image, "spares": 0}}
	maps.Copy(all, own)
	config, err := json.Marshal(all)
	return swarm.Request{ID: id, Repo: remote, Config: config}, err
}

func ofSwarm(id string) filters.Args {
	return filters.NewArgs(filters.Arg("label", "overstory.swarm="+id))
}

// containers returns the ids of the fleet's containers.
func (f *fleet) containers(ctx context.Context) (ids []string, _ error) {
	for _, id := range f.swarms {
		found, err := f.engine.ContainerList(ctx, container.ListOptions{All: true, Filters: ofSwarm(id)})
		if err != nil {
			return ids, err
		}
		for _, c := range found {
			ids = append(ids, c.ID)
		}
	}
	return ids, nil
}

// atClose has close undo something that a figure set up beside the fleet.
func (f *fleet) atClose(cleanUp func()) { f.cleanUps = append(f.cleanUps, cleanUp) }

// deleteAtClose is for a swarm of process sandboxes, which outlive their fleet: close finds only containers.
func (f *fleet) deleteAtClose(ctx context.Context, s *client.Swarm) {
	f.atClose(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
		defer cancel()
		_ = s.Delete(ctx, true)
	})
}

// close stops the fleet, and removes the containers that outlive it. It asks
// the engine and not the fleet, which may have crashed.
func (f *fleet) close() error {
	for _, cleanUp := range f.cleanUps {
		cleanUp()
	}
	f.halt(syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpLimit)
	defer cancel()
	ids, err := f.containers(ctx)
	var removals errgroup.Group
	for _, id := range ids {
		removals.Go(func() error { return f.removeContainer(ctx, id) })
	}
	return errors.Join(err, removals.Wait())
}
