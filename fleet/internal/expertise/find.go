package expertise

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/overstory-swarm/overstory/fleet/internal/rules"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A match is a note, and how well it fits a query.
type match struct {
	*note
	nearness int     // to the query's files: 2 if it names one, 1 if its domain is in one's path
	weight   float64 // of the words that it shares with the query
}

// Search returns the notes that have any of the query's words, the best first.
func (l Library) Search(q swarm.NoteQuery) []swarm.Note {
	found := []swarm.Note{}
	for _, m := range l.rank(q) {
		if m.weight > 0 || strings.TrimSpace(q.Words) == "" {
			found = append(found, m.Note)
		}
	}
	return found
}

// rank returns the notes of the query's domains, less those about other files than its own, the best first.
func (l Library) rank(q swarm.NoteQuery) (matches []match) {
	weights, places := l.weigh(q.Words), strings.FieldsFunc(strings.ToLower(strings.Join(q.Files, "/")), func(r rune) bool { return r == '/' || r == '.' })
	for i := range l.notes {
		m := match{note: &l.notes[i]}
		switch {
		case len(q.Domains) > 0 && !slices.Contains(q.Domains, m.Domain):
			continue
		case len(q.Files) > 0 && len(m.Files) > 0:
			if m.nearness = 2; !m.touches(q.Files) {
				continue
			}
		case slices.Contains(places, strings.ToLower(m.Domain)):
			m.nearness = 1
		}
		for _, word := range m.words {
			m.weight += weights[word]
		}
		m.weight /= math.Sqrt(float64(len(m.words))) // or the longest would always win
		matches = append(matches, m)
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Or(b.nearness-a.nearness, cmp.Compare(b.weight, a.weight),
			slices.Index(classifications, b.Classification)-slices.Index(classifications, a.Classification), b.RecordedAt.Compare(a.RecordedAt))
	})
	return matches
}

// weigh returns how much each of a text's words says: the more, the fewer notes have it.
func (l Library) weigh(text string) map[string]float64 {
	weights := map[string]float64{}
	asked := wordsOf(text)
	for _, n := range l.notes {
		for _, word := range n.words {
			if _, found := slices.BinarySearch(asked, word); found {
				weights[word]++
			}
		}
	}
	for word, notes := range weights {
		weights[word] = math.Log(1 + float64(len(l.notes))/notes)
	}
	return weights
}

// wordsOf returns a text's words, each once and sorted, with no capitals and no s at the end.
func wordsOf(text string) []string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
	for i, word := range words {
		words[i] = strings.TrimSuffix(word, "s")
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// touches reports whether the note is about anything in a scope.
func (n note) touches(scope rules.Scope) bool {
	return slices.ContainsFunc(n.Files, func(place string) bool {
		isFolder := slices.Contains(n.folders, place)
		place = path.Clean(place)
		return scope.Allows(place) || slices.ContainsFunc(scope, func(entry string) bool {
			// A glob that goes on through folders may reach any that is under its fixed start.
			start, rest := doublestar.SplitPattern(entry)
			deep := strings.Contains(rest, "/") || strings.Contains(rest, "**")
			return rules.Scope{place}.Allows(entry) || (isFolder && deep && rules.Scope{start}.Allows(place))
		})
	})
}
