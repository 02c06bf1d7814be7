package webhook

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// logSize is how many deliveries each webhook's log keeps. They take turns on
// that many subjects, so the store drops the oldest by itself.
const logSize = 1000

// A position is all that an endpoint needs to go on after a restart.
type position struct {
	After   uint64  `json:"after"`  // the cursor
	Config  string  `json:"config"` // a fingerprint, by which to notice a change
	GivenUp int     `json:"givenUp,omitempty"`
	Trouble trouble `json:"trouble,omitzero"`
}

// trouble is how an endpoint has fared since its last success.
type trouble struct {
	Since    time.Time `json:"since"`
	Attempts int       `json:"attempts"`
	Reason   string    `json:"reason"`
	NextAt   time.Time `json:"nextAt,omitzero"`
	Disabled bool      `json:"disabled,omitempty"`
}

// A record is an endpoint's position, with the delivery that led to it if one did.
type record struct {
	position
	Delivery *swarm.Delivery `json:"delivery,omitempty"`
}

func fingerprint(hook config.Webhook) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, hook)))
}

// A store keeps records under their webhook's name. Its caller makes one call at a time.
type store struct {
	bus     *natsbus.Bus
	swarmID string

	journal *natsbus.Journal // nil until the swarm has had a webhook
	seq     uint64
	sure    bool // that seq is the journal's last
}

// load calls apply with each record, oldest first.
func (s *store) load(ctx context.Context, apply func(name string, r record)) error {
	exists, err := s.bus.HasWebhooks(ctx, s.swarmID)
	if !exists {
		return err
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	_, err = s.journal.Load(ctx, "*.>", func(stored natsbus.Entry) error {
		var r record
		if err := json.Unmarshal(stored.Data, &r); err != nil {
			return err
		}
		name, _, _ := strings.Cut(stored.Subject, ".")
		apply(name, r)
		return nil
	})
	return err
}

// prepare makes the journal if there is none, and finds its end after a failed append.
func (s *store) prepare(ctx context.Context) error {
	if s.sure {
		return nil
	}
	journal, err := s.bus.Webhooks(ctx, s.swarmID)
	if err != nil {
		return err
	}
	s.seq, err = journal.End(ctx)
	s.journal, s.sure = journal, err == nil
	return err
}

func (s *store) put(name string, r record) error {
	slot := "position"
	if r.Delivery != nil {
		slot = strconv.FormatUint(r.Delivery.Number%logSize, 10)
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := s.prepare(context.Background()); err != nil {
		return err
	}
	err = s.journal.Append(s.seq, name+"."+slot, data)
	s.seq, s.sure = s.seq+1, err == nil
	return err
}

func (s *store) forget(name string) error {
	if err := s.prepare(context.Background()); err != nil {
		return err
	}
	return s.journal.Purge(context.Background(), name+".*", s.seq+1)
}
