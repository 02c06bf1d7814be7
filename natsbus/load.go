package natsbus

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// A scan asks for a batch at a time, which ends with the entry that takes it past either bound.
	batchEntries, batchBytes = 2048, 2 << 20
	// bulkReads is how many scans may run at once. Each can have batchBytes and maxPayload
	// on the way, and the server drops a connection that is 64 MiB behind.
	bulkReads = 4

	statusEndOfBatch, statusNotFound, statusNoResponders = "204", "404", "503"
)

// readInBulk waits for its turn, and holds off removals: a scan would see part of a
// record, and a page of subjects could begin past one that has not gone.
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
	end, err := j.End(ctx)
	for filter = j.prefix + filter; seq < end && err == nil; {
		var batch []Entry
		if batch, err = j.batch(ctx, seq); len(batch) == 0 && err == nil {
			batch, err = j.straggler(ctx, seq)
		}
		if len(batch) == 0 {
			break
		}
		for _, e := range batch {
			// The server could filter, but would then count all later matches for each batch.
			if seq = e.Seq; seq > end || !server.SubjectMatchesFilter(e.Subject, filter) {
				continue
			}
			e.Subject = strings.TrimPrefix(e.Subject, j.prefix)
			if err := see(e); err != nil {
				return fmt.Errorf("load %s: entry %d: %w", j.prefix, seq, err)
			}
		}
	}
	if err != nil {
		return fmt.Errorf("load %s: %w", j.prefix, err)
	}
	return nil
}

// straggler returns the next entry past seq if there is one after all, as when a batch came from a replica that is behind.
func (j *Journal) straggler(ctx context.Context, seq uint64) ([]Entry, error) {
	for e, err := range j.After(ctx, seq, ">", false) {
		if err != nil {
			return nil, err
		}
		e.Subject = j.prefix + e.Subject
		return []Entry{e}, nil
	}
	return nil, nil
}

// batch returns the next entries past seq, with their whole subjects. It uses no consumer,
// since one that is pulled from by bytes can stall for good on a long journal.
func (j *Journal) batch(ctx context.Context, seq uint64) (entries []Entry, _ error) {
	request, _ := json.Marshal(server.JSApiMsgGetRequest{Seq: seq + 1, Batch: batchEntries, MaxBytes: batchBytes}) // a plain struct always can be
	if err := j.bus.read(ctx, func(ctx context.Context, e *engine) error {
		entries = nil
		replies := make(chan *nats.Msg, batchEntries+1) // room for all, since the client drops what does not fit
		inbox, err := e.conn.ChanSubscribe(nats.NewInbox(), replies)
		if err != nil {
			return err
		}
		defer func() { _ = inbox.Unsubscribe() }() // it fails only if the connection has gone
		if err := e.conn.PublishRequest(fmt.Sprintf(server.JSDirectMsgGetT, j.name), inbox.Subject, request); err != nil {
			return err
		}
		for previous := "0"; ; {
			var reply *nats.Msg
			select {
			case reply = <-replies:
			case <-ctx.Done():
				return ctx.Err()
			}
			status := reply.Header.Get("Status")
			switch {
			case status == statusNotFound:
				return nil
			case status == statusNoResponders:
				return nats.ErrNoResponders
			case status != "" && status != statusEndOfBatch:
				return fmt.Errorf("the server answers %s %s", status, reply.Header.Get("Description"))
			case reply.Header.Get(server.JSLastSequence) != previous:
				return errLostOnTheWay
			case status == statusEndOfBatch:
				return nil
			}
			previous = reply.Header.Get(server.JSSequence)
			at, timeErr := time.Parse(time.RFC3339Nano, reply.Header.Get(server.JSTimeStamp))
			if seq, err = strconv.ParseUint(previous, 10, 64); err != nil || timeErr != nil {
				return cmp.Or(err, timeErr)
			}
			entries = append(entries, Entry{seq, at, reply.Header.Get(server.JSSubject), reply.Data})
		}
	}); err != nil {
		return nil, err
	}
	return entries, nil
}

// Extent returns the sequence number of the last entry, and how many entries have ever been removed.
func (j *Journal) Extent(ctx context.Context) (end, removed uint64, err error) {
	state, err := j.state(ctx)
	return state.LastSeq, state.LastSeq - state.Msgs, err
}

// Subjects returns those that match filter and have an entry. One that gets its first meanwhile may be missing.
func (j *Journal) Subjects(ctx context.Context, filter string) (map[string]bool, error) {
	defer j.readInBulk()()
	return j.bus.subjects(ctx, j.name, j.prefix, filter)
}

// subjects returns those of a stream that match prefix and filter, less the prefix.
func (b *Bus) subjects(ctx context.Context, stream, prefix, filter string) (map[string]bool, error) {
	subjects := map[string]bool{}
	// The client library's paging never ends if a subject is added between two pages.
	for wanted := (server.JSApiStreamInfoRequest{SubjectsFilter: prefix + filter}); ; {
		var page server.JSApiStreamInfoResponse
		if err := b.read(ctx, func(ctx context.Context, e *engine) error {
			page = server.JSApiStreamInfoResponse{}
			err := e.request(ctx, fmt.Sprintf(server.JSApiStreamInfoT, stream), wanted, &page)
			if err == nil && page.Cluster != nil && page.Cluster.Leader == "" {
				err = errLeaderless
			}
			return err
		}); err != nil {
			return nil, fmt.Errorf("list the subjects of %s: %w", stream, err)
		}
		for subject := range page.State.Subjects {
			subjects[strings.TrimPrefix(subject, prefix)] = true
		}
		if wanted.Offset += len(page.State.Subjects); wanted.Offset >= page.Total {
			return subjects, nil
		}
	}
}
