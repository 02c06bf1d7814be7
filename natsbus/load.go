package natsbus

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// bulkReads is how many scans may run at once. Each can have 16 MiB on the way,
// and the server drops a connection that is 64 MiB behind.
const bulkReads = 2

// readInBulk waits for its turn, and holds off removals: a scan would wait for an
// entry that has gone, and a page of subjects could begin past one that has not.
func (j *Journal) readInBulk() (done func()) {
	j.removing.Lock()
	j.bus.bulk <- struct{}{}
	return func() {
		<-j.bus.bulk
		j.removing.Unlock()
	}
}

// Load calls apply with the last entry of each subject that matches filter,
// oldest first, and returns the journal's last sequence number.
func (j *Journal) Load(ctx context.Context, filter string, apply func(Entry) error) (uint64, error) {
	end, err := j.End(ctx)
	if err != nil || end == 0 {
		return 0, err
	}
	// The server can pick them itself (DeliverLastPerSubject), but then it
	// silently skips an entry that does not fit in what is left of a pull.
	last := map[string]Entry{}
	if err := j.Scan(ctx, 0, filter, func(e Entry) error { last[e.Subject] = e; return nil }); err != nil {
		return 0, err
	}
	for _, entry := range slices.SortedFunc(maps.Values(last), func(a, b Entry) int { return cmp.Compare(a.Seq, b.Seq) }) {
		if err := apply(entry); err != nil {
			return 0, fmt.Errorf("load %s: entry %d: %w", j.prefix, entry.Seq, err)
		}
	}
	return end, nil
}

// Scan shows see the entries past seq whose subjects match filter, in order, up to the
// journal's present end. For many entries it is far quicker than After, but removals
// wait for it, and see must not call the bus.
func (j *Journal) Scan(ctx context.Context, seq uint64, filter string, see func(Entry) error) error {
	defer j.readInBulk()()
	if err := j.read(ctx, func(handle jetstream.Stream) error { return j.scan(ctx, handle, seq, filter, see) }); err != nil {
		return fmt.Errorf("load %s: %w", j.prefix, err)
	}
	return nil
}

func (j *Journal) scan(ctx context.Context, handle jetstream.Stream, seq uint64, filter string, see func(Entry) error) error {
	consumer, err := handle.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject: j.prefix + filter,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:   seq + 1,
		AckPolicy:     jetstream.AckNonePolicy,
		MemoryStorage: true,
	})
	if err != nil {
		return err
	}
	// One that is left behind expires by itself.
	defer func() { _ = handle.DeleteConsumer(ctx, consumer.CachedInfo().Name) }()
	// Bounded in bytes, or large entries would overrun the connection's buffer.
	messages, err := consumer.Messages(jetstream.PullMaxBytes(2 * maxPayload))
	if err != nil {
		return err
	}
	defer messages.Stop()

	for range consumer.CachedInfo().NumPending {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if err := see(Entry{meta.Sequence.Stream, meta.Timestamp.UTC(), strings.TrimPrefix(msg.Subject(), j.prefix), msg.Data()}); err != nil {
			return fmt.Errorf("entry %d: %w", meta.Sequence.Stream, err)
		}
	}
	return nil
}

// Extent returns the sequence number of the last entry, and how many entries have ever been removed.
func (j *Journal) Extent(ctx context.Context) (end, removed uint64, err error) {
	state, err := j.state(ctx)
	return state.LastSeq, state.LastSeq - state.Msgs, err
}

// Subjects returns those that match filter and have an entry. One that gets its first meanwhile may be missing.
func (j *Journal) Subjects(ctx context.Context, filter string) (map[string]bool, error) {
	defer j.readInBulk()()
	subjects := map[string]bool{}
	// The client library's paging never ends if a subject is added between two pages.
	for wanted := (server.JSApiStreamInfoRequest{SubjectsFilter: j.prefix + filter}); ; {
		var page server.JSApiStreamInfoResponse
		request, _ := json.Marshal(wanted) // a plain struct always can be
		if err := j.bus.read(func(e *engine) error {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			reply, err := e.conn.RequestWithContext(ctx, fmt.Sprintf(server.JSApiStreamInfoT, j.name), request)
			if err != nil {
				return err
			}
			return cmp.Or(json.Unmarshal(reply.Data, &page), page.ToError())
		}); err != nil {
			return nil, fmt.Errorf("list the subjects of %s: %w", j.prefix, err)
		}
		for subject := range page.State.Subjects {
			subjects[strings.TrimPrefix(subject, j.prefix)] = true
		}
		if wanted.Offset += len(page.State.Subjects); wanted.Offset >= page.Total {
			return subjects, nil
		}
	}
}
