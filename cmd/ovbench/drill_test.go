package main

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestShortDrill(t *testing.T) {
	deck, _ := deckOf(nil)
	opts := drillOptions{rigOptions: testRig(t), seed: 1, faults: uint(len(deck)), teams: 1, pause: time.Second, runtime: "drill"}
	found, err := runDrill(t.Context(), opts, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	violations := found.violations()
	if err := writeReport(t.Output(), opts, found, violations); err != nil || len(violations) > 0 {
		t.Fatalf("%d violations (%v)", len(violations), err)
	}
	if found.claimed == 0 {
		t.Error("nobody was seen to claim a spare")
	}
	for _, f := range faults {
		if found.hits[f.name] != f.weight {
			t.Errorf("%s hit %d times, want %d", f.name, found.hits[f.name], f.weight)
		}
	}

	// The evidence of a real drill, with one thing wrong in it, must fail that thing's check.
	for want, forge := range forgeries {
		forged := found.clone()
		forge(&forged)
		check, text, _ := strings.Cut(want, ": ")
		if got := forged.violations(); !slices.ContainsFunc(got, func(v violation) bool { return v.check == check && strings.Contains(v.text, text) }) {
			t.Errorf("want the violation %q, got %v", want, got)
		}
	}
}

var forgeries = map[string]func(e *evidence){
	"G1: the run":         func(e *evidence) { e.runs = nil },
	"G1: the mail":        func(e *evidence) { e.mail[0].Body = "" },
	"G1: the event":       func(e *evidence) { e.events = e.events[1:] },
	"G1: started":         func(e *evidence) { e.agents = nil },
	"G1: mailed":          func(e *evidence) { e.mail = nil },
	"G1: queued":          func(e *evidence) { e.merges = nil },
	"G2: was shown []":    func(e *evidence) { e.exchanges = nil },
	"G2: was shown [msg":  func(e *evidence) { slices.Reverse(e.mail) },
	"G2: counted as read": func(e *evidence) { each(e.exchanges, func(x *exchange) { x.answered = false }) },
	"G2: before any turn": func(e *evidence) { each(e.exchanges, func(x *exchange) { x.at = time.Now() }) },
	"G2: unread":          func(e *evidence) { each(e.mail, func(m *swarm.Mail) { m.Read = false }) },

	"G3: lost a container": func(e *evidence) {
		e.events = append(e.events, swarm.Event{Type: "watchdog.restarted", Time: time.Now(), Data: []byte(`{"agent": "bystander", "cause": "died"}`)})
	},
	"G3: the bystander":  func(e *evidence) { e.lives = append(e.lives, life{agentID: e.bystanderID}) },
	"G3: the turn again": func(e *evidence) { e.exchanges = append(e.exchanges, exchange{repeats: len(e.exchanges) + 1}) },
	"G3: had ended":      func(e *evidence) { e.events = append(e.events, e.events...) },
	"G4: none of its refs": func(e *evidence) {
		delete(e.kept, e.receipts.jobs[slices.IndexFunc(e.receipts.jobs, isTeamJob)].yield()[0])
	},

	"G5: not move forward": func(e *evidence) { e.moves[0].forward = false },
	"G5: fails the gate":   func(e *evidence) { e.moves[0].passes = false },
	"G5: twice":            func(e *evidence) { e.moves[0].landings = slices.Repeat(e.moves[0].landings, 2) },
	"G5: its batch had":    func(e *evidence) { each(e.merges, func(m *swarm.Merge) { m.Batch++ }) },
	"G5: and the merge":    func(e *evidence) { e.merges = nil },
	"G5: never was":        func(e *evidence) { e.moves = e.moves[1:] },
	"G9: still running":    func(e *evidence) { e.runs[0].Status = swarm.RunRunning },
	"G9: no reason":        func(e *evidence) { each(e.runs, func(r *swarm.Run) { r.Reason = "" }) },

	"containers: is left":    func(e *evidence) { e.left = []string{"stray"} },
	"containers: at once":    func(e *evidence) { each(e.lives, func(l *life) { l.died = time.Now() }) },
	"recovery: did not land": func(e *evidence) { e.landed = nil },
	"recovery: has 2 runs":   func(e *evidence) { e.runs = append(e.runs, e.runs[0]) },
	"recovery: team job":     func(e *evidence) { each(e.runs, func(r *swarm.Run) { r.Status = swarm.RunFailed }) },
}

func isTeamJob(j job) bool { return j.kind == teamJob }

func each[T any](items []T, change func(*T)) {
	for i := range items {
		change(&items[i])
	}
}

func (e evidence) clone() evidence {
	e.runs, e.mail, e.events, e.exchanges = slices.Clone(e.runs), slices.Clone(e.mail), slices.Clone(e.events), slices.Clone(e.exchanges)
	e.lives, e.merges, e.moves, e.kept = slices.Clone(e.lives), slices.Clone(e.merges), slices.Clone(e.moves), maps.Clone(e.kept)
	return e
}

func TestReadMovesSeesWhatG5Forbids(t *testing.T) {
	remote := filepath.Join(t.TempDir(), "remote.git")
	if err := cmp.Or(makeRepository(t.Context(), remote, 1), keepReflog(t.Context(), remote)); err != nil {
		t.Fatal(err)
	}
	commit := func(mergeID, file, from string) string {
		return fmt.Sprintf("commit refs/heads/main\ncommitter a <a@overstory.invalid> 0 +0000\ndata <<END\nMerge\n\nOverstory-Merge: %s\nEND\n"+
			"%sM 100644 inline %s\ndata 0\n", mergeID, from, file)
	}
	const onTip, onParent = "from refs/heads/main^0\n", "from refs/heads/main^\n"
	for _, push := range []string{
		commit("m0", "a/draft", onTip) + commit("m1", "b/draft", ""),
		commit("m2", "a/"+spoiler, onTip),
		commit("m3", "a/change", onParent),
	} {
		if err := git(t.Context(), strings.NewReader(push), "-C", remote, "fast-import", "--quiet", "--force"); err != nil {
			t.Fatal(err)
		}
	}
	moves, err := readMoves(t.Context(), remote)
	each(moves, func(m *move) {
		m.from, m.to = "", ""
		each(m.landings, func(l *landing) { l.commit = "" })
	})
	want := []move{
		{forward: true, passes: true, landings: []landing{{mergeID: "m0"}, {mergeID: "m1"}}},
		{forward: true, landings: []landing{{mergeID: "m2"}}},
		{passes: true, landings: []landing{{mergeID: "m3"}}},
	}
	if err != nil || !reflect.DeepEqual(moves, want) {
		t.Errorf("moves = %+v, %v; want %+v", moves, err, want)
	}
}

func TestAConversationShowsARepeatedTurn(t *testing.T) {
	const first, second, end = "\nMail from a (id m1, type status)", "\nMail from a (id m2, type status)", "\nDone.\n" + endOfTurn + "7"
	for text, want := range map[string]int{
		"Your task" + first + first:                  0, // that one was cut short
		first + end + second:                         0,
		first + "\n> " + endOfTurn + "7" + first:     0,
		first + end + first + second:                 7,
		"Your task" + end + "\nCarry on with it all": 7,
	} {
		if _, got := (conversation{text: text}).turn(); got != want {
			t.Errorf("%q repeats %d, want %d", text, got, want)
		}
	}
}
