// Package history gives a stopped fleet a long past, by copying a few real runs.
//
// A copy has every entry that its original left in the journal and the activity,
// with ids, times, a title, a runtime, a model and a price of its own. It is made
// by replacing text, so it needs to know little of the records' format.
package history

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/overstory-swarm/overstory/natsbus"
)

const (
	// Title stands for a copy's title in the prompts of the originals. To sh it is a command that does nothing.
	Title = ": THE-TITLE"
	// span is the time over which runs are spread: as much as the default retention keeps.
	span = 29*24*time.Hour + 12*time.Hour
	// A copy lasts between these, whatever its original took.
	shortest, longest = 2 * time.Minute, 20 * time.Minute
)

// An Original is a run that has ended and left nothing live, or else the one whose agent is parked, which comes last.
type Original struct {
	RunID  string
	Failed bool
	Weight int // how common it is among those that failed, or among the others
}

// A Swarm is to have that many past runs, and that many more whose agents are parked.
type Swarm struct {
	ID           string
	Runs, Parked int
}

// A maker is a runtime and a model, and how those do.
type maker struct {
	runtime, provider, model string
	failing, dollars         float64 // the share of its runs, and what a request costs
}

var makers = []maker{
	{"claude", "anthropic", "claude-sonnet-4-5", 0.14, 0.16},
	{"claude", "anthropic", "claude-opus-4-5", 0.08, 0.41},
	{"claude", "anthropic", "claude-haiku-4-5", 0.42, 0.05},
	{"codex", "openai", "gpt-5-codex", 0.2, 0.12},
	{"gemini", "google", "gemini-2.5-pro", 0.3, 0.1},
}

var (
	deeds  = []string{"Fix a race in", "Add tests for", "Speed up", "Document", "Remove dead code from", "Handle timeouts in", "Add paging to", "Simplify"}
	things = []string{"the checkout", "the search index", "the CSV export", "sign-in", "the retry queue", "the invoice list", "the image cache", "the audit log"}
)

// Multiply replaces the streams of the swarms with copies of the originals, which
// are all the runs of the first swarm, and ran one after the other.
func Multiply(ctx context.Context, dataDir string, originals []Original, swarms []Swarm) error {
	bus, err := natsbus.OpenToRestore(filepath.Join(dataDir, "nats"), slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer bus.Close()
	molds, err := readMolds(ctx, bus, swarms[0].ID, originals)
	if err != nil {
		return err
	}
	// One at a time: the server's restore reads its list of streams without a lock.
	for i, s := range swarms {
		random := rand.New(rand.NewPCG(uint64(i), 0))
		copies := append(invent(random, molds, s.Runs), park(random, molds[len(molds)-1], s.Parked)...)
		if err := fill(ctx, bus, s.ID, copies); err != nil {
			return fmt.Errorf("fill the swarm %s: %w", s.ID, err)
		}
	}
	return nil
}

// A copied run is a mold, and what goes in its holes.
type copied struct {
	*mold
	maker
	title   string
	start   time.Time
	stretch float64
	ids     []string
	seqs    map[uint64]uint64 // in the new journal, of the original's entries so far
}

// at returns the copy's time for one of its original's.
func (c *copied) at(original time.Time) time.Time {
	return c.start.Add(time.Duration(float64(original.Sub(c.began)) * c.stretch))
}

func invent(random *rand.Rand, molds []*mold, n int) []*copied {
	copies, end := make([]*copied, n), time.Now().UTC().Add(-longest)
	for i := range copies {
		c := &copied{maker: makers[random.IntN(len(makers))], start: end.Add(-time.Duration(random.Int64N(int64(span))))}
		c.mold, c.dollars = draw(random, molds, random.Float64() < c.failing), c.dollars*(0.5+random.Float64())
		c.stretch = float64(shortest+time.Duration(random.Int64N(int64(longest-shortest)))) / float64(c.ended.Sub(c.began))
		copies[i] = c.named(random)
	}
	return copies
}

// park makes copies that began of late. They keep the shell runtime, which the fleet can run.
func park(random *rand.Rand, m *mold, n int) []*copied {
	copies, end := make([]*copied, n), time.Now().UTC().Add(-shortest)
	for i := range copies {
		c := &copied{mold: m, maker: maker{runtime: "shell"}, start: end.Add(-time.Duration(random.Int64N(int64(longest)))), stretch: 1}
		copies[i] = c.named(random)
	}
	return copies
}

// named gives a copy its title and its ids.
func (c *copied) named(random *rand.Rand) *copied {
	c.title = deeds[random.IntN(len(deeds))] + " " + things[random.IntN(len(things))]
	for range c.mold.ids {
		c.ids = append(c.ids, strings.ToLower(ulid.MustNew(ulid.Timestamp(c.start), entropy{random}).String()))
	}
	return c
}

func draw(random *rand.Rand, molds []*mold, failed bool) (drawn *mold) {
	total := 0
	for _, m := range molds {
		if m.Failed == failed {
			if total += m.Weight; random.IntN(total) < m.Weight {
				drawn = m
			}
		}
	}
	return drawn
}

type entropy struct{ *rand.Rand }

func (e entropy) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e.Uint32())
	}
	return len(p), nil
}
