// Package asks finds what a review asks for, and judges whether two reviews ask for
// the same thing. It goes by English words alone, and calls no model. Where it is in
// doubt it says no: a rule that is missed costs less than a list of wrong ones.
package asks

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
)

const (
	// maxReview is how much of a review is read, and maxAsks how many things it may ask for.
	maxReview, maxAsks = 32 << 10, 10
	// maxAsk is the longest sentence that could be a rule.
	maxAsk = 300
)

var (
	// quoted is what is not the reviewer's own prose: blocks of code, quotations and comments.
	quoted = lazyre.New("(?ms)^[ \t]*```.*?(?:^[ \t]*```|\\z)|^[ \t]*>[^\n]*|<!--.*?-->")
	// newItem is a line that does not carry on the one before.
	newItem = lazyre.New(`^(?:[-*+#|]|\d+[.)]\s|\S+:(?:\s|$)|CHANGES REQUESTED)`)
	// sentenceEnd spares "e.g." and "i.e.".
	sentenceEnd = lazyre.New("((?:[^\\s.]{2}|\\s\\w|[)`\"'])[.!?]+)\\s+")
	// opening is one piece of what comes before the point: a bullet, a place, a label or a courtesy.
	opening = lazyre.New(`^(?:[-*+#:,.—–]+(?:\s|$)|\d+[.)]\s+|CHANGES REQUESTED` +
		"|(?i:(?:in |at )?`?[\\w./-]+:\\d+(?:-\\d+)?`?|`?[\\w./-]+\\.\\w+`?(?:,? \\(?lines? [\\d-]+\\)?)?:|lines? [\\d-]+)" +
		`|(?i:(?:nit|nitpick|minor|fix|mend|to (?:fix|mend)(?: it| this)?|suggestion|issue|blocker|note)(?: \([\w -]+\))?:)` +
		`|(?i:(?:also|again|and|but|so|finally|maybe|as (?:before|always|usual)|same (?:here|as above))\b))\s*`)
	// courtesy opens a request, whatever follows it.
	courtesy = lazyre.New(`^(?i:rule:|please\b|pls\b|(?:could|can|would) (?:you|we)(?: please| also)*\b|let['’]s\b|(?:you|we) (?:should|must|need to|have to)\b|(?:remember|make sure|be sure|don['’]t forget) to\b)[,\s]*`)
	// demand makes a request of a statement.
	demand = lazyre.New(`(?i)\b(?:should|shouldn['’]t|must|mustn['’]t|needs?|ha(?:s|ve) to|(?:is|are) missing|please)\b`)
	// content is a reviewer's way to say that all is well.
	content = lazyre.New(`(?i)\b(?:as (?:it|they) should|no need|needs? no|should be (?:fine|ok|okay|good)|nothing)\b`)
	// closing is what follows the point.
	closing = lazyre.New(`(?i)(?:[,\s]+(?:please|here|too|as well|thanks|again))*[\s.!?:]*$`)
)

// imperatives open a sentence that asks.
var imperatives = set(`add always avoid bump call catch check clean close convert cover declare defer delete do document don't drop ensure
	escape extract follow format give guard handle include keep limit log make mark mention missing move name never parameterize pass pin prefer
	propagate put quote read record regenerate remove rename replace return run sanitize set sort split stop store translate update use validate wrap write`)

// Split returns the things that a review asks for which could hold for other changes too, each as one sentence.
func Split(review string) (found []string) {
	for _, sentence := range sentences(quoted().ReplaceAllString(review[:min(len(review), maxReview)], "")) {
		text, ok := request(sentence)
		if !ok || len(text) > maxAsk || !GistOf(text).general() {
			continue
		}
		if found = append(found, text); len(found) == maxAsks {
			break
		}
	}
	return found
}

// sentences undoes the wrapping of lines, and divides Markdown.
func sentences(text string) (all []string) {
	for _, item := range items(text) {
		all = append(all, strings.Split(sentenceEnd().ReplaceAllString(item, "$1\n"), "\n")...)
	}
	return all
}

// items returns Markdown's paragraphs and the items of its lists, each as one line.
func items(text string) (all []string) {
	var item []string
	flush := func() {
		if len(item) > 0 {
			all, item = append(all, strings.Join(item, " ")), nil
		}
	}
	for line := range strings.Lines(text) {
		if line = OneLine(strings.ReplaceAll(line, "**", "")); line == "" || newItem().MatchString(line) {
			flush()
		}
		if line != "" {
			item = append(item, line)
		}
		if strings.HasPrefix(line, "#") {
			flush()
		}
	}
	flush()
	return all
}

// OneLine returns text with single spaces, and nothing that cannot be seen.
func OneLine(text string) string {
	return strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) && !unicode.IsSpace(r) {
			return -1
		}
		return r
	}, text)), " ")
}

// request returns a sentence as an instruction, if it asks for something.
func request(sentence string) (_ string, ok bool) {
	for {
		polite := courtesy().FindString(sentence)
		lead := opening().FindString(sentence)
		if polite != "" {
			lead, ok = polite, true
		}
		if lead == "" {
			break
		}
		sentence = sentence[len(lead):]
	}
	first, _, _ := strings.Cut(fold(sentence), " ")
	if !ok && !strings.HasSuffix(sentence, "?") && !content().MatchString(sentence) {
		ok = imperatives[first] || demand().MatchString(sentence)
	}
	if sentence = closing().ReplaceAllString(sentence, ""); sentence == "" {
		return "", false
	}
	if initial, size := utf8.DecodeRuneInString(sentence); imperatives[first] {
		sentence = string(unicode.ToUpper(initial)) + sentence[size:]
	}
	return sentence + ".", ok
}

func fold(text string) string { return strings.ToLower(strings.ReplaceAll(text, "’", "'")) }

func set(words string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		all[word] = true
	}
	return all
}
