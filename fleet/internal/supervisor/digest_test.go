package supervisor

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
	"github.com/overstory-swarm/overstory/natsbus"
)

// newLedger returns that of an empty journal.
func newLedger(t *testing.T) (_ *ledger, ok func(error)) {
	journal, ok := newJournal(t)
	l := &ledger{hide: strings.Clone}
	ok(l.load(t.Context(), journal))
	return l, ok
}

// follow brings the file's digest up to date, as a start does, and returns that.
func follow(t *testing.T, file digestFile, journal *natsbus.Journal) digest {
	t.Helper()
	d := file.read()
	if _, _, err := d.update(t.Context(), journal); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestADigestThatFollowsAJournalIsAsANewOne(t *testing.T) {
	l, ok := newLedger(t)
	file, random := digestFile(filepath.Join(t.TempDir(), "digest")), rand.New(rand.NewPCG(1, 9))
	for step, oldest := 0, 0; step < 300; step++ {
		id := fmt.Sprint("run-", oldest+random.IntN(4))
		r := l.runs.rows[id]
		r.ID, r.Title = id, fmt.Sprint("as of step ", step)
		switch n := random.IntN(12); {
		case n < 6:
			ok(l.putRun([]string{"", "run.running"}[n%2], swarm.Fleet, r))
		case n < 8 && r.Born > 0:
			ok(l.putNotice("egress.refused", source{runID: id}, step))
		case n < 10:
			_, err := l.putText(id, "a prompt")
			ok(err)
		case n == 10:
			// The oldest run goes as in a purge, and a digest may be saved in the middle of that.
			id, oldest = fmt.Sprint("run-", oldest), oldest+1
			p, notices := purge{Horizon: l.seq, Runs: []string{id}}, l.trails[source{runID: id}]
			ok(l.putPurge(p))
			if random.IntN(2) == 0 {
				ok(file.write(follow(t, file, l.journal)))
			}
			for _, seq := range notices {
				ok(l.journal.Remove(t.Context(), seq))
			}
			for _, filter := range append(p.subjects(), recordPrefix+purgeSubject) {
				ok(l.journal.Purge(t.Context(), filter, p.Horizon+1))
			}
		}
		if random.IntN(5) > 0 {
			continue
		}
		got, want := follow(t, file, l.journal), follow(t, "", l.journal)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("at step %d the digest is\n%+v\nand a new one is\n%+v", step, got, want)
		}
		ok(file.write(got))
	}
}

func TestADigestFileIsTrustedOnlyIfItIsWholeAndOfThisJournal(t *testing.T) {
	fill := func(title string) *natsbus.Journal {
		l, ok := newLedger(t)
		ok(l.putRun("run.queued", swarm.Fleet, run{Run: swarm.Run{ID: "run-1", Title: title}}))
		return l.journal
	}
	title := func(d digest) string {
		e, err := d.Gists[0].entry()
		if err != nil {
			t.Fatal(err)
		}
		return e.Run.Title
	}
	journal, file := fill("the journal's"), digestFile(filepath.Join(t.TempDir(), "digest"))
	// A title that is only in the file shows which of the two was read.
	d := follow(t, file, journal)
	d.Gists[0].Last = string(entryCodec().Append(nil, &entry{Run: &run{Run: swarm.Run{Title: "the file's"}}}))
	if err := file.write(d); err != nil {
		t.Fatal(err)
	}
	if got := title(follow(t, file, journal)); got != "the file's" {
		t.Errorf("with a whole file it read %s", got)
	}
	if got := title(follow(t, file, fill("another journal's"))); got != "another journal's" {
		t.Errorf("for another journal it read %s", got)
	}

	whole, err := os.ReadFile(string(file))
	if err != nil {
		t.Fatal(err)
	}
	for i := range whole {
		for _, damaged := range []string{string(whole[:i]), string(whole[:i]) + string([]byte{whole[i] ^ 1}) + string(whole[i+1:])} {
			if err := os.WriteFile(string(file), []byte(damaged), 0o600); err != nil {
				t.Fatal(err)
			}
			if d := file.read(); d.Seq != 0 {
				t.Fatalf("it trusts a file that is damaged at byte %d", i)
			}
		}
	}
}

func TestALoadedRecordHasNothingOfTheOneBefore(t *testing.T) {
	l, ok := newLedger(t)
	for i, of := range []run{{Ending: &ending[swarm.RunStatus]{Actor: "one"}, Answers: []string{"a"}}, {Ending: &ending[swarm.RunStatus]{Reason: "two"}}, {}} {
		of.ID, of.Output = fmt.Sprint("run-", i), []byte("null") // as JSON reads one that is missing
		ok(l.putRun("run.queued", swarm.Fleet, of))
	}
	var loaded ledger
	ok(loaded.load(t.Context(), l.journal))
	if !reflect.DeepEqual(loaded.runs.rows, l.runs.rows) {
		t.Errorf("it loaded\n%+v\nfrom\n%+v", loaded.runs.rows, l.runs.rows)
	}
}
