package history

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/server/archive"

	"github.com/overstory-swarm/overstory/natsbus"
)

// fill restores a swarm's streams from snapshots that it makes up: only so can an entry be given its time.
func fill(ctx context.Context, bus *natsbus.Bus, swarmID string, copies []*copied) error {
	var journal, activity bytes.Buffer
	if err := cmp.Or(
		bus.Snapshot(ctx, "journal_"+swarmID, &journal), bus.Snapshot(ctx, "activity_"+swarmID, &activity), bus.Delete(ctx, swarmID),
	); err != nil {
		return err
	}
	restore := func(old *bytes.Buffer, kind string, entriesOf func(*copied) []molded) error {
		config, err := old.ReadBytes('\n')
		if err != nil {
			return err
		}
		r, w := io.Pipe()
		defer r.Close()
		go func() {
			w.CloseWithError(writeSnapshot(ctx, w, "ov."+swarmID+"."+kind+".", interleave(copies, entriesOf)))
		}()
		return bus.Restore(ctx, io.MultiReader(bytes.NewReader(config), r))
	}
	if err := restore(&journal, "journal", func(c *copied) []molded { return c.journal }); err != nil {
		return err
	}
	return restore(&activity, "activity", func(c *copied) []molded { return c.activity })
}

// An entry is one of a copy's.
type entry struct {
	*copied
	*molded
	at time.Time
}

// interleave puts the entries of all copies in the order of time, as those of runs that overlap are.
func interleave(copies []*copied, entriesOf func(*copied) []molded) (all []entry) {
	for _, c := range copies {
		c.seqs = map[uint64]uint64{}
		for i, e := range entriesOf(c) {
			all = append(all, entry{c, &entriesOf(c)[i], c.at(e.time)})
		}
	}
	slices.SortFunc(all, func(a, b entry) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.seq, b.seq)) })
	return all
}

func writeSnapshot(ctx context.Context, w io.Writer, prefix string, entries []entry) error {
	packed := s2.NewWriter(w, s2.WriterUncompressed())
	out := archive.NewWriter(packed)
	write := func(header archive.Header, data []byte) error {
		header.PayloadSize = int64(len(data))
		if err := out.WriteHeader(&header); err != nil {
			return err
		}
		_, err := out.Write(data)
		return cmp.Or(err, ctx.Err())
	}
	count := uint64(len(entries))
	data, _ := json.Marshal(server.StreamState{Msgs: count, FirstSeq: 1, LastSeq: count}) // a plain struct always can be
	err := write(archive.Header{Name: "state.json"}, data)
	for i := 0; i < len(entries) && err == nil; i++ {
		e, seq := entries[i], uint64(i+1)
		e.seqs[e.seq] = seq
		data = e.data.cast(data[:0], e.copied)
		err = write(archive.Header{Name: string(e.subject.cast([]byte(prefix), e.copied)), Timestamp: e.at.UnixNano(), Sequence: seq}, data)
	}
	if err == nil {
		err = write(archive.Header{}, nil) // the end
	}
	return errors.Join(err, out.Close(), packed.Close())
}
