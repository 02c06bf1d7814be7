package natsbus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// The oldest server whose snapshots the embedded one reads.
	minMajor, minMinor = 2, 15
	// A server that hangs is left within 4 s. With a renewal that times out on it, that is still within a lease.
	pingEvery, maxPings = time.Second, 3
	// streamsPerSwarm counts its files and its webhooks.
	streamsPerSwarm = 4
)

// A Cluster says how to reach the operator's NATS servers.
type Cluster struct {
	URL      string // of one or more, separated by commas
	Replicas int

	CredentialsFile, User, Password, Token string
	CAFile, CertFile, KeyFile              string
}

// A cluster is what a bus keeps of one.
type cluster struct {
	replicas int
	lease    lease
	ends     sync.Map // each Journal's end, by the name of its stream
}

// Connect joins a cluster, and checks that it can hold a fleet. The bus can only read until
// Lead has returned. dir is for files on their way in.
func Connect(ctx context.Context, c Cluster, dir string, log *slog.Logger) (_ *Bus, err error) {
	e := &engine{}
	if e.conn, err = nats.Connect(c.URL, c.options(log)...); err != nil {
		return nil, swarm.Errorf(swarm.Unavailable, "cannot connect to NATS: %v", err).WithHint("check nats.url, its credentials and its certificates in fleet.yaml")
	}
	if e.js, err = jetstream.New(e.conn, jetstream.WithDefaultTimeout(callTimeout), jetstream.WithPublishAsyncTimeout(callTimeout)); err != nil {
		e.stop()
		return nil, err
	}
	b := &Bus{dir: dir, log: log, room: func(int64) error { return nil }, bulk: make(chan struct{}, bulkReads), engine: e, cluster: &cluster{replicas: c.Replicas}}
	b.cluster.lease.prepare(b)
	if err := b.checkCluster(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (c Cluster) options(log *slog.Logger) []nats.Option {
	options := []nats.Option{
		nats.Name("overstory"), nats.UserInfo(c.User, c.Password), nats.Token(c.Token),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(tryPause), nats.PingInterval(pingEvery), nats.MaxPingsOutstanding(maxPings),
		nats.ReconnectBufSize(-1), // a write that was given up must not go out later
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			log.Warn("lost the connection to NATS; trying its servers", "error", err)
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) { log.Info("connected to NATS again", "server", conn.ConnectedServerName()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("NATS has refused something", "error", err)
		}),
	}
	if c.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(c.CredentialsFile))
	}
	if c.CAFile != "" {
		options = append(options, nats.RootCAs(c.CAFile))
	}
	if c.CertFile != "" {
		options = append(options, nats.ClientCert(c.CertFile, c.KeyFile))
	}
	return options
}

func (b *Bus) checkCluster(ctx context.Context) error {
	if err := checkServer(b.engine.conn.ConnectedServerVersion(), b.engine.conn.MaxPayload()); err != nil {
		return err
	}
	var account *jetstream.AccountInfo
	err := within(ctx, callTimeout, func(ctx context.Context) error {
		return persist(ctx, tryTimeout, func(ctx context.Context) (err error) { account, err = b.engine.js.AccountInfo(ctx); return err })
	})
	switch {
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return swarm.Errorf(swarm.Invalid, "NATS has no JetStream for the fleet's account").WithHint("enable it on the servers, and for that account")
	case err != nil:
		return swarm.Errorf(swarm.Unavailable, "JetStream does not answer: %v", err).WithHint("check that most of its servers are up, and that the fleet's user may publish to $JS.API.>")
	}
	limits := account.Limits
	if tier, tiered := account.Tiers[fmt.Sprint("R", b.replicas())]; tiered {
		limits = tier.Limits
	} else if len(account.Tiers) > 0 && limits.MaxStore == 0 {
		return swarm.Errorf(swarm.Invalid, "the NATS account has limits by tier, and none for %d replicas", b.replicas()).
			WithHint("add that tier, or set nats.replicas to one of %v", slices.Sorted(maps.Keys(account.Tiers)))
	}
	if err := checkAccount(limits); err != nil {
		return err
	}
	if limits.MaxStreams > 0 || limits.MaxStore > 0 {
		b.log.Info("the NATS account has limits", "streams", limits.MaxStreams, "bytes", limits.MaxStore, "streamsPerSwarm", streamsPerSwarm, "bytesReservedPerSwarm", maxActivity)
	}
	// The lease is the first stream, and so shows whether the cluster can have that many replicas.
	err = b.cluster.lease.make(ctx)
	if refusedWith(err, server.JSStreamReplicasNotSupportedErr, server.JSClusterNoPeersErrF) {
		return swarm.Errorf(swarm.Invalid, "NATS cannot keep %d replicas of a stream", b.replicas()).WithHint("add servers, check that they are up and have disk, or lower nats.replicas")
	}
	return err
}

func checkServer(version string, payload int64) error {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || slices.Compare([]int{major, minor}, []int{minMajor, minMinor}) < 0 {
		return swarm.Errorf(swarm.Unsupported, "the NATS server has version %.40q", version).WithHint("upgrade it to %d.%d or later", minMajor, minMinor)
	}
	if payload < maxPayload {
		return swarm.Errorf(swarm.Invalid, "NATS takes messages of up to %d bytes, and a record may have %d", payload, maxPayload).
			WithHint("set max_payload: 8MB on every server")
	}
	return nil
}

// checkAccount refuses limits under which not even one swarm could work. Below zero is none.
func checkAccount(limits jetstream.AccountLimits) error {
	const hint = "change the account's JetStream limits"
	switch {
	case limits.MaxBytesRequired, limits.StoreMaxStreamBytes > 0:
		return swarm.Errorf(swarm.Invalid, "the NATS account bounds the size of each stream, which would make a journal drop records").WithHint(hint)
	case limits.MaxStreams > 0 && limits.MaxStreams < 2*streamsPerSwarm:
		return swarm.Errorf(swarm.Invalid, "the NATS account may have %d streams, and the fleet and each swarm take up to %d", limits.MaxStreams, streamsPerSwarm).WithHint(hint)
	case limits.MaxStore >= 0 && limits.MaxStore <= maxActivity:
		return swarm.Errorf(swarm.Invalid, "the NATS account may store %d bytes, and each swarm reserves %d", limits.MaxStore, maxActivity).WithHint(hint)
	}
	return nil
}

// Missing names the servers of a cluster that should hold the lease's stream, and do not answer.
func (b *Bus) Missing(ctx context.Context) (servers []string, _ error) {
	err := b.read(ctx, func(ctx context.Context, e *engine) (err error) {
		servers, err = e.lagging(ctx, b.cluster.lease.name, func(p *jetstream.PeerInfo) bool { return p.Offline || p.Active > leaseTerm })
		return err
	})
	return servers, err
}

// lagging names those of a stream's replicas that are so.
func (e *engine) lagging(ctx context.Context, stream string, so func(*jetstream.PeerInfo) bool) (servers []string, _ error) {
	handle, err := e.js.Stream(ctx, stream)
	if err != nil || handle.CachedInfo().Cluster == nil {
		return nil, err
	}
	group := handle.CachedInfo().Cluster
	if group.Leader == "" {
		return nil, errLeaderless
	}
	for _, peer := range group.Replicas {
		if so(peer) {
			servers = append(servers, peer.Name)
		}
	}
	return servers, nil
}
