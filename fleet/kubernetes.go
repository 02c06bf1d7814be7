package fleet

import (
	"context"
	"net"
	"strconv"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox/kube"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Cluster is what the kubernetes sandbox needs to be told. It finds the API server as kubectl does.
type Cluster struct {
	Namespace   string // for the pods
	RunnerImage string // has this version of ov on its PATH, and is the default image too
	LinkAddress string // the HOST:PORT at which pods reach the fleet, which listens on that port
}

// check returns the link's address in its usual form: "" for a sandbox of another kind.
func (c Cluster) check(kind string) (linkAddress string, _ error) {
	const flags = "--namespace, --runner-image and --link-address"
	switch {
	case kind != "kubernetes" && c != Cluster{}:
		return "", swarm.Errorf(swarm.Invalid, flags+" are only for the kubernetes sandbox").WithHint("add --sandbox kubernetes, or leave them out")
	case kind != "kubernetes":
		return "", nil
	case c.Namespace == "" || c.RunnerImage == "" || c.LinkAddress == "":
		return "", swarm.Errorf(swarm.Invalid, "the kubernetes sandbox needs "+flags).WithHint("the manifests in compose/kubernetes set them; see docs/kubernetes.md")
	}
	host, port, _ := net.SplitHostPort(c.LinkAddress)
	// $(NAME) is what the kubelet leaves of a variable that it does not know.
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" || host[0] == '$' {
		return "", swarm.Errorf(swarm.Invalid, "--link-address is %q, not HOST:PORT", c.LinkAddress).WithHint("give the address of the fleet's Service, like 10.96.0.7:7322")
	}
	return net.JoinHostPort(host, port), nil
}

func (m *Manager) openKubernetes(ctx context.Context, opts sandbox.Options, cluster Cluster) (sandbox.Backend, error) {
	identity, err := link.NewIdentity(m.data.LinkSeed)
	if err != nil {
		return nil, err
	}
	opts.FleetID = m.data.FleetID // at every site, so that a standby finds the pods
	opts.LinkAddress, opts.LinkCert = m.linkAddress, identity.Cert
	backend, err := kube.Open(ctx, opts, kube.Cluster{Namespace: cluster.Namespace, RunnerImage: cluster.RunnerImage, Log: m.log})
	if err != nil {
		return nil, err
	}
	defaults, _ := config.Resolve(m.config.Defaults, config.Layer{}, config.Layer{})
	backend.CheckNetwork(defaults.Sandbox.Placement)
	return backend, nil
}
