package asks

import (
	"slices"
	"strings"
	"sync"

	"github.com/kljensen/snowball/english"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
)

// A Gist is the stems of the words that carry a sentence: true for what is wanted, false for what is not.
type Gist map[string]bool

var (
	// token is a word, a name such as fmt.Errorf or %w, or the end of a clause.
	token = lazyre.New(`%?[\pL\d_]+(?:['./][\pL\d_]+)*|[,;:—]`)
	// reason starts the part of a sentence that says why, which no two reviews word alike.
	reason = lazyre.New(`\b(?:because|since|so|otherwise|or else|which|as it|as they|like the|like we|before merg\w+)\b.*`)
	// aside is a clause that says when or why, and not what.
	aside  = lazyre.New(`\b(?:before|after|when|whenever|while|until|if|unless|because|since)\b[^,;:]*`)
	joined = strings.NewReplacer("instead of", "not", "rather than", "not", "hard-cod", "hardcod", "hard cod", "hardcod", "change log", "changelog",
		"release notes", "changelog", "doc comment", "docstring", "environment variable", "env", "env var", "env", "unit test", "test", "test case", "test",
		"commented-out code", "deadcode", "commented out code", "deadcode", "dead code", "deadcode")

	// negations turn what follows them, to the end of the clause.
	negations = set("not no never don't doesn't shouldn't mustn't avoid stop remove drop delete without replace")
	// fillers say nothing about what is asked for.
	fillers = set(`a about after again all also always an and any anywhere are as at be been before being both but by call called can could did do does each
		ensure entry every everywhere for from get give go goes had has have here how i if in instead into is it it's its just keep leave make me more must
		new of on one only onto or other our out own please prefer proper properly put really remember same should some still sure than that the their them then there these they
		this those through to too under up us use used uses using via was we we're were what when where whenever will with would you your`)

	synonyms = sync.OnceValue(func() map[string]string {
		of := map[string]string{}
		for _, group := range []string{
			"add include write written update need missing mention require",
			"test spec coverage cover", "doc document documentation", "docstring godoc jsdoc", "error err", "context ctx", "config configuration",
			"changelog changelog.md", "readme readme.md", "log logger", "parameter param argument arg", "function func method", "variable var",
			"constant const", "database db", "dependency dep", "ignore swallow discard", "secret credential", "translate localize localise i18n",
		} {
			words := strings.Fields(group)
			for _, word := range words {
				of[english.Stem(word, true)] = english.Stem(words[0], true)
			}
		}
		return of
	})
	// vague are the things of which a request says nothing without the change in front of it.
	vague = sync.OnceValue(func() Gist {
		return GistOf(`above add address another below better block branch bug case change check class clean clear clearer code comment commit condition correct
			discuss explain extract fail field file fix function handle helper issue last line logic look loop main master merge mistake move name part pr problem push rebase rename
			resolve conflict revert review rework right see simplify something split squash offline take thing try typo value variable way work wrong`)
	})
)

// GistOf returns that of a sentence.
func GistOf(sentence string) Gist {
	return gistOf(reason().ReplaceAllString(fold(sentence), ""))
}

func gistOf(folded string) Gist {
	gist, wanted, replacing := Gist{}, true, false
	for _, word := range token().FindAllString(joined.Replace(folded), -1) {
		switch {
		case strings.ContainsAny(word, ",;:—"), word == "but", replacing && (word == "with" || word == "by"):
			wanted, replacing = true, false
		case negations[word], word == "over" && strings.Contains(folded, "prefer"):
			wanted, replacing = !wanted, word == "replace"
		case !fillers[word]:
			stem := english.Stem(word, true)
			if common, ok := synonyms()[stem]; ok {
				stem = common
			}
			gist[stem] = wanted || gist[stem]
		}
	}
	return gist
}

// Topics returns the stems that would mean something on another change. Two gists that are the same share one.
func (g Gist) Topics() (stems []string) {
	for stem := range g {
		if _, is := vague()[stem]; !is {
			stems = append(stems, stem)
		}
	}
	return stems
}

func (g Gist) general() bool { return len(g.Topics()) > 0 }

// overlap counts the stems that both have, wanted or not.
func (g Gist) overlap(other Gist) (shared int) {
	for stem := range g {
		if _, ok := other[stem]; ok {
			shared++
		}
	}
	return shared
}

// Same reports whether two requests are for the same thing. They are if they disagree on
// nothing, and the shorter has next to nothing of its own and is at least half of the longer.
// "Test the empty cart" and "Test the empty list" each have something of their own.
func (g Gist) Same(other Gist) bool {
	shared := Gist{}
	for stem, wanted := range g {
		if theirs, ok := other[stem]; ok && theirs != wanted {
			return false
		} else if ok {
			shared[stem] = wanted
		}
	}
	shorter, longer := min(len(g), len(other)), max(len(g), len(other))
	return shared.general() && 5*len(shared) >= 4*shorter && 2*len(shared) >= longer
}

// A Book is what a file says, a sentence at a time.
type Book []passage

type passage struct {
	whole Gist
	point Gist // without the reason
	main  Gist // without the asides
}

// BookOf reads a file of Markdown.
func BookOf(text string) (b Book) {
	for _, sentence := range sentences(text) {
		folded := fold(sentence)
		b = append(b, passage{gistOf(folded), GistOf(sentence), gistOf(aside().ReplaceAllString(folded, ""))})
	}
	return b
}

// Says reports whether some sentence has two thirds of a request's words. One that asks
// for the opposite counts too, since adding the request would only contradict it.
func (b Book) Says(request Gist) bool {
	return slices.ContainsFunc(b, func(p passage) bool {
		shared := request.overlap(p.whole)
		// Two words meet by chance, as "add" and "test" do in "Run the tests before you add a commit".
		meant := shared > 2 || request.overlap(p.main) == shared || 2*request.overlap(p.point) > len(p.point)
		return meant && 3*shared >= 2*len(request)
	})
}
