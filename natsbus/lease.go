package natsbus

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// The fleets on one cluster share a lease: the last entry of a subject, which its holder
// keeps replacing. Each goes by how long it has itself waited, so no clocks need agree.

const (
	// leaseTerm is how long a standby watches the lease go unrenewed before it takes it.
	leaseTerm = 8 * time.Second
	// leaseMargin is how much sooner its holder stops acting.
	leaseMargin = time.Second
	// renewEvery leaves room for two renewals that time out.
	renewEvery = time.Second
	// lookEvery is how often a standby reads the lease.
	lookEvery = 250 * time.Millisecond

	leaseSubject, identitySubject = "holder", "identity"
)

// ErrDeposed is the error of every write, once another fleet has taken over.
var ErrDeposed error = swarm.Errorf(swarm.Unavailable, "another fleet has taken over from this one").WithHint("try again, at the one that is ready")

// A claim is the lease's entry.
type claim struct {
	Site     string `json:"site"`
	Name     string `json:"name"`
	Life     string `json:"life"` // tells one process from the next
	Released bool   `json:"released,omitempty"`
}

type lease struct {
	*stream
	own      claim
	seq      uint64 // of the last entry that is known to be own
	term     uint64 // and of the first
	lose     context.CancelCauseFunc
	stop     context.CancelFunc // ends the renewals
	renewals sync.WaitGroup

	mu    sync.Mutex
	until time.Time
}

func (l *lease) prepare(b *Bus) {
	l.stream, l.stop = b.stream(swarm.Fleet, leaseKind), func() {}
	b.engine.sound, l.lose = context.WithCancelCause(context.Background())
}

func (l *lease) make(ctx context.Context) error {
	cfg := jetstream.StreamConfig{MaxMsgsPerSubject: 1}
	l.describe(&cfg)
	return l.bus.read(ctx, func(ctx context.Context, e *engine) error {
		_, err := e.js.Stream(ctx, l.name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			_, err = e.js.CreateStream(ctx, cfg)
		}
		return err
	})
}

// Lead waits for a cluster's lease, and keeps it until Close or Deposed. A site is one
// process's at a time, so under the same name it gets its own lease back at once. waiting hears of each new
// holder that is seen to be alive, by the name that it gave.
func (b *Bus) Lead(ctx context.Context, site, name string, waiting func(holder string)) error {
	l := &b.cluster.lease
	l.own = claim{Site: site, Name: name, Life: rand.Text()}
	var seen uint64
	var told string
	for since := time.Now(); ; {
		last, seq, err := l.look(ctx)
		if alive := err == nil && seen != 0 && seq != seen && !last.Released; alive && last.Life != told && last.Life != l.own.Life {
			if last.Site == site {
				return swarm.Errorf(swarm.Conflict, "the active fleet, on %.80q, runs from a copy of this data folder", last.Name).
					WithHint("give each an empty folder of its own with --data")
			}
			told = last.Life
			waiting(last.Name)
		}
		if err != nil || seq != seen { // while the cluster does not answer, the holder cannot renew
			seen, since = seq, time.Now()
		}
		if err == nil && (seq == 0 || last.Released || last.Site == site && last.Name == name || time.Since(since) >= leaseTerm) {
			if l.seq = seq; l.renew(ctx) == nil {
				break
			}
		}
		if !pause(ctx, lookEvery) {
			return ctx.Err()
		}
	}
	l.term = l.seq
	ctx, l.stop = context.WithCancel(b.engine.sound)
	l.renewals.Go(func() { l.keep(ctx) })
	return nil
}

// look returns the lease, or a seq of 0 if there has been none.
func (l *lease) look(ctx context.Context) (last claim, seq uint64, err error) {
	err = within(ctx, tryTimeout, func(ctx context.Context) error {
		msg, err := l.bus.engine.fromLeader(ctx, l.name, server.JSApiMsgGetRequest{LastFor: l.prefix + leaseSubject})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		seq = msg.Sequence
		return json.Unmarshal(msg.Data, &last)
	})
	return last, seq, err
}

// renew replaces the entry at l.seq, and no other.
func (l *lease) renew(ctx context.Context) error {
	data, _ := json.Marshal(l.own) // a plain struct always can be
	sent := time.Now()
	return within(ctx, tryTimeout, func(ctx context.Context) error {
		ack, err := l.bus.engine.js.Publish(ctx, l.prefix+leaseSubject, data, jetstream.WithExpectLastSequencePerSubject(l.seq))
		if err != nil {
			return err
		}
		l.mu.Lock()
		l.seq, l.until = ack.Sequence, sent.Add(leaseTerm-leaseMargin)
		l.mu.Unlock()
		l.appended()
		return nil
	})
}

// keep gives up only when another has the lease. While the cluster is away, nobody can take it.
func (l *lease) keep(ctx context.Context) {
	for wait := renewEvery; pause(ctx, wait); {
		err := l.renew(ctx)
		if wait = renewEvery; err != nil {
			wait = tryPause
		}
		if !outrun(err) {
			continue
		}
		switch last, seq, err := l.look(ctx); {
		case err != nil:
		case last.Life == l.own.Life: // a renewal whose answer was lost
			l.seq = seq
		default:
			l.lose(ErrDeposed)
		}
	}
}

// release lets a standby take over at once. If that fails, it does when the term is up.
func (l *lease) release() {
	l.stop()
	l.renewals.Wait()
	l.lose(errors.New("the fleet has stopped"))
	if l.term == 0 || l.own.Released {
		return
	}
	l.own.Released = true
	if last, seq, err := l.look(context.Background()); err == nil && last.Life == l.own.Life {
		l.seq = seq
		_ = l.renew(context.Background())
	}
}

// Leading reports whether this fleet is sure that no other has taken over.
func (b *Bus) Leading() bool {
	if b.cluster == nil {
		return true
	}
	l := &b.cluster.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.until) && b.engine.sound.Err() == nil
}

// Confirm waits until Leading holds. Call it before an act that no journal can refuse.
func (b *Bus) Confirm(ctx context.Context) error {
	for b.cluster != nil {
		renewed := b.cluster.lease.nextAppend()
		if b.Leading() {
			break
		}
		select {
		case <-renewed:
		case <-b.engine.sound.Done():
			return context.Cause(b.engine.sound)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Deposed is closed when another fleet has taken over, and at Close. With an embedded server it never is.
func (b *Bus) Deposed() <-chan struct{} {
	if b.cluster == nil {
		return nil
	}
	return b.engine.sound.Done()
}

// Term is greater for each holder of a cluster's lease than for the one before.
func (b *Bus) Term() uint64 { return b.cluster.lease.term }
