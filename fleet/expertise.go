package fleet

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/expertise"
	"github.com/overstory-swarm/overstory/fleet/internal/rules"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// SearchNotes returns those in a checkout that fit a query, the best first, and what it had to skip.
func SearchNotes(checkout *os.Root, q swarm.NoteQuery) (notes []swarm.Note, warnings []string, err error) {
	if q.Files, err = rules.ParseScope(q.Files); err != nil {
		return nil, nil, err
	}
	library, err := expertise.Read(checkout.FS())
	return library.Search(q), library.Warnings, err
}

// RecordNote adds a note to a checkout, unless it is there, and returns it as it is stored.
func RecordNote(checkout *os.Root, n swarm.Note) (swarm.Note, error) {
	return expertise.Record(checkout, n, time.Now())
}

// ListDomain makes a domain known to mulch in a checkout, as the merge queue does for an agent's.
func ListDomain(checkout *os.Root, domain string) error {
	index, err := checkout.ReadFile(expertise.Index)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if listed := expertise.List(string(index), domain); listed != string(index) {
		return checkout.WriteFile(expertise.Index, []byte(listed), 0o644)
	}
	return nil
}
