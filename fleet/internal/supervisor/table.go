package supervisor

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxPageText ends a page early, since a full page of long texts would be gigabytes.
const maxPageText = 8 << 20

// An index is a set of records, oldest first.
type index []indexed

type indexed struct {
	id   string
	born uint64
}

func (x index) search(born uint64) (int, bool) {
	return slices.BinarySearchFunc(x, born, func(e indexed, born uint64) int { return cmp.Compare(e.born, born) })
}

// with returns the index with the record in it, or not in it.
func (x index) with(id string, born uint64, member bool) index {
	switch i, found := x.search(born); {
	case member && !found:
		return slices.Insert(x, i, indexed{id, born})
	case !member && found:
		return slices.Delete(x, i, i+1)
	}
	return x
}

type row interface {
	key() (id string, born uint64)
	// live reports whether settle still has to look at the record.
	live() bool
}

// A table is the present state of one kind of record.
type table[R row] struct {
	rows      map[string]R
	all, live index

	awake  index // the live, less the sleepers'
	asleep map[string]bool
}

func newTable[R row](room int) table[R] {
	return table[R]{rows: make(map[string]R, room), all: make(index, 0, room)}
}

func (t *table[R]) set(r R) {
	if t.rows == nil {
		t.rows = map[string]R{}
	}
	id, born := r.key()
	t.rows[id] = r
	t.all = t.all.with(id, born, true)
	t.live = t.live.with(id, born, r.live())
	t.awake = t.awake.with(id, born, r.live() && !t.asleep[id])
}

// forget removes the rows with those ids, if they are there.
func (t *table[R]) forget(ids []string) {
	for _, id := range ids {
		delete(t.rows, id)
	}
	gone := func(e indexed) bool {
		_, there := t.rows[e.id]
		return !there
	}
	t.all, t.live, t.awake = slices.DeleteFunc(t.all, gone), slices.DeleteFunc(t.live, gone), slices.DeleteFunc(t.awake, gone)
}

// liveRows returns a copy, so that the caller may change the table as it goes.
func (t *table[R]) liveRows() []R { return t.of(t.live) }

// each yields the rows of an index, and allocates none. The table must not change meanwhile.
func (t *table[R]) each(x index) iter.Seq[R] {
	return func(yield func(R) bool) {
		for _, e := range x {
			if !yield(t.rows[e.id]) {
				return
			}
		}
	}
}

// eachLive is liveRows, for a caller that changes nothing.
func (t *table[R]) eachLive() iter.Seq[R] { return t.each(t.live) }

// of returns the rows of an index.
func (t *table[R]) of(x index) []R {
	rows := make([]R, len(x))
	for i, e := range x {
		rows[i] = t.rows[e.id]
	}
	return rows
}

// narrowed returns the shortest index that has the rows of a run, if one is named, which are live, if they must be.
func (t *table[R]) narrowed(byRun map[string]index, runID string, live bool) index {
	switch {
	case runID != "":
		return byRun[strings.ToLower(runID)]
	case live:
		return t.live
	}
	return t.all
}

// find returns up to limit of an index's rows that match, past the cursor.
func (t *table[R]) find(rest index, p swarm.Paging, limit int, match func(R) bool) ([]R, error) {
	walk := slices.All[index]
	if p.Newest {
		walk = slices.Backward[index]
	}
	if p.After != "" {
		born, err := strconv.ParseUint(p.After, 10, 63)
		if err != nil {
			return nil, swarm.Errorf(swarm.Invalid, "%.40q is not a cursor", p.After).WithHint("pass the 'next' of the page before")
		}
		if p.Newest {
			end, _ := rest.search(born)
			rest = rest[:end]
		} else {
			start, _ := rest.search(born + 1)
			rest = rest[start:]
		}
	}
	var rows []R
	for _, e := range walk(rest) {
		if r := t.rows[e.id]; match(r) {
			if rows = append(rows, r); len(rows) == limit {
				break
			}
		}
	}
	return rows, nil
}

// list returns a page of a table. view is called without the state held, and
// also says how much text it read.
func list[R row, V any](s *Supervisor, t *table[R], p swarm.Paging, match func(R) bool, view func(R) (V, int, error)) (swarm.Page[V], error) {
	return listAmong(s, t, func() index { return t.all }, p, match, view)
}

// listAmong is list, for a filter whose rows are all in an index. among is called with the state held.
func listAmong[R row, V any](
	s *Supervisor, t *table[R], among func() index, p swarm.Paging, match func(R) bool, view func(R) (V, int, error),
) (swarm.Page[V], error) {
	page := swarm.Page[V]{Items: []V{}}
	limit, err := s.opts.Limits.PageSize(p.Limit)
	if err != nil {
		return page, err
	}
	var rows []R
	if err := s.read(func() (err error) {
		rows, err = t.find(among(), p, limit+1, match)
		return err
	}); err != nil {
		return page, err
	}
	text := 0
	for i, r := range rows {
		if i == limit || text > maxPageText {
			_, born := rows[i-1].key()
			page.Next = strconv.FormatUint(born, 10)
			break
		}
		v, size, err := view(r)
		if swarm.CodeOf(err) == swarm.Gone { // since it was found
			continue
		} else if err != nil {
			return page, err
		}
		page.Items, text = append(page.Items, v), text+size
	}
	return page, nil
}
