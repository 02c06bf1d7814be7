package runtimes

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Rule says what some lines of a CLI's output mean. The first that fits a
// line is applied to it.
type Rule struct {
	// When fits a line of JSON whose value at each path matches, as a whole,
	// that regular expression.
	When map[string]string `json:"when,omitempty"`
	// Match fits a line of text instead. Its named groups are then the paths,
	// and "line" is all of it.
	Match string `json:"match,omitempty"`

	// The rest are gjson paths into the line.
	Session string `json:"session,omitempty"`
	Said    string `json:"said,omitempty"`   // a whole message; the last is the answer
	Saying  string `json:"saying,omitempty"` // a piece of one
	Tool    string `json:"tool,omitempty"`   // a call's name, or a list of them
	Input   string `json:"input,omitempty"`  // what Tool was given
	Ran     string `json:"ran,omitempty"`
	Edited  string `json:"edited,omitempty"`
	Output  string `json:"output,omitempty"`
	Error   string `json:"error,omitempty"`  // one that the CLI may get over
	Failed  string `json:"failed,omitempty"` // why the turn has failed, unless a later line is Done

	Done bool `json:"done,omitempty"` // the turn has ended well, unless a later line has Failed or Tool
}

type compiledRule struct {
	Rule
	when  map[string]*regexp.Regexp
	match *regexp.Regexp
}

func compile(rule Rule) (c compiledRule, err error) {
	whole := func(pattern string) *regexp.Regexp {
		re, failed := regexp.Compile(`^(?s:` + pattern + `)$`)
		err = cmp.Or(err, failed)
		return re
	}
	c = compiledRule{Rule: rule, when: map[string]*regexp.Regexp{}}
	if (rule.Match == "") == (len(rule.When) == 0) {
		return c, errors.New("it needs one of when and match")
	}
	if rule.Match != "" {
		c.match = whole(rule.Match)
	}
	for path, pattern := range rule.When {
		c.when[path] = whole(pattern)
	}
	return c, err
}

// fit returns what the rule's paths lead into. event does not exist if line is not JSON.
func (c compiledRule) fit(line string, event gjson.Result) (gjson.Result, bool) {
	if c.match == nil {
		for path, pattern := range c.when {
			if !pattern.MatchString(event.Get(path).String()) {
				return event, false
			}
		}
		return event, event.Exists()
	}
	groups := c.match.FindStringSubmatch(line)
	fields := map[string]string{"line": line + "\n"}
	for i, text := range groups {
		fields[c.match.SubexpNames()[i]] = text
	}
	return gjson.Parse(toJSON(fields)), groups != nil
}

// A ruleReader goes by an adapter's rules.
type ruleReader struct {
	rules     []compiledRule
	emit      emitFunc
	maxAnswer int64

	session, answer, failure string
	saying                   strings.Builder
	done, ran                bool
	stray                    tail // lines that are not JSON, and that no rule fits
}

func newRuleReader(rules []Rule, maxAnswer int64, emit emitFunc) (*ruleReader, error) {
	if !slices.ContainsFunc(rules, func(rule Rule) bool { return rule.Done }) {
		return nil, errors.New("no rule of its output has 'done: true', so no turn could end well")
	}
	r := &ruleReader{emit: emit, maxAnswer: maxAnswer}
	for i, rule := range rules {
		c, err := compile(rule)
		if err != nil {
			return nil, fmt.Errorf("output[%d]: %w", i, err)
		}
		r.rules = append(r.rules, c)
	}
	return r, nil
}

func (r *ruleReader) maxLine() int64 { return max(maxEvent, r.maxAnswer) }

func (r *ruleReader) read(raw []byte, _ bool) {
	line := strings.TrimSuffix(string(raw), "\r")
	var event gjson.Result
	if strings.HasPrefix(line, "{") && json.Valid(raw) { // gjson's check has no limit on depth
		event = gjson.Parse(line)
	}
	for _, rule := range r.rules {
		if fields, ok := rule.fit(line, event); ok {
			r.apply(rule.Rule, fields)
			return
		}
	}
	if !event.Exists() {
		r.stray.add(raw)
		r.emit(swarm.ActivityOutput, line)
	}
}

func (r *ruleReader) apply(rule Rule, fields gjson.Result) {
	list := func(path string) []gjson.Result {
		if path == "" {
			return nil
		}
		return fields.Get(path).Array()
	}
	text := func(path, separator string) string {
		var parts []string
		for _, part := range list(path) {
			parts = append(parts, part.String())
		}
		return strings.Join(parts, separator)
	}

	if id := text(rule.Session, ""); id != "" && usableSession(id) {
		r.session = id
	}
	switch piece := text(rule.Saying, ""); {
	case r.ran: // in plain text, what follows a command is its output
		r.emit(swarm.ActivityOutput, strings.TrimSuffix(piece, "\n"))
	case int64(r.saying.Len()) <= r.maxAnswer:
		r.saying.WriteString(piece)
	}
	if rule.Saying == "" {
		r.ran = rule.Match != "" && rule.Ran != ""
	}
	tools, inputs := list(rule.Tool), list(rule.Input)
	if rule.Saying == "" || len(tools) > 0 {
		r.finishSaying()
	}
	r.say(text(rule.Said, "\n"))
	inputs = append(inputs, make([]gjson.Result, len(tools))...) // a call may have none
	for i, tool := range tools {
		toolCall(r.emit, tool.String(), inputs[i])
		r.answer, r.done = "", false
	}
	r.emit(swarm.ActivityRan, text(rule.Ran, " "))
	for _, file := range list(rule.Edited) {
		r.emit(swarm.ActivityEdited, file.String())
	}
	r.emit(swarm.ActivityOutput, text(rule.Output, "\n"))
	r.emit(swarm.ActivityError, text(rule.Error, "\n"))
	switch {
	case rule.Failed != "":
		r.failure, r.done = cmp.Or(strings.TrimSpace(text(rule.Failed, "\n")), r.failure, "it gave no reason"), false
		r.emit(swarm.ActivityError, r.failure)
	case rule.Done:
		r.failure, r.done = "", true
	}
}

func (r *ruleReader) finishSaying() {
	r.say(r.saying.String())
	r.saying.Reset()
}

func (r *ruleReader) say(text string) {
	if text = strings.TrimSpace(text); text != "" {
		r.answer = text
		r.emit(swarm.ActivitySaid, text)
	}
}

func (r *ruleReader) sessionSoFar() string { return r.session }

func (r *ruleReader) result(exit error, stderr string) Result {
	r.finishSaying()
	res := Result{Session: r.session}
	printed := cmp.Or(stderr, r.stray.String())
	switch {
	case r.failure != "":
		res.Failure = explain("reported an error", r.failure)
	case exit != nil:
		res.Failure = explain(exit.Error(), printed)
	case !r.done:
		res.Failure = explain("exited without a result", printed)
	default:
		res.Answer = r.answer
	}
	return res
}
