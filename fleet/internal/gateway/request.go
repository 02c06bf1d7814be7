package gateway

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
)

const (
	// maxCount keeps a request's numbers clear of overflow when they are multiplied.
	maxCount = 1 << 24
	// maxModel is far past any model's name, which the fleet records.
	maxModel = 255
)

var validModel = lazyre.New(`^[[:graph:]]+$`)

// A request is what the gateway has learned of a body, and made of it.
type request struct {
	body   string // as it goes to the provider
	model  string
	stream bool

	// What it may cost.
	maxOutput       int64 // of one choice; 0 if it names none
	choices         int64 // 0 if it names none
	images          int64
	imageBytes      int64
	unseen          bool // it has input whose tokens its size does not bound
	compacts        bool // the provider may first make a pass to shorten it
	cachesForAnHour bool
	surcharge       float64

	root        *node
	changed     bool // root no longer says what body does
	hostedTools bool // the operator allows them
	hidesCount  bool // the agent did not ask for the event that has the count
}

// A rule deals with one field of a request, or with each item if it is a list.
type rule func(*request, *node) error

// readRequest screens a body. It takes out what would pass the egress rules or
// the prices, and notes what decides the cost of the rest.
func readRequest(to route, body string, hostedTools bool) (*request, error) {
	root, err := outline(body)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the model request %v", err)
	}
	r := &request{body: body, root: root, hostedTools: hostedTools, surcharge: 1}
	r.stream = to.endpoint.stream || root.get("stream").set() && root.get("stream").text() != "false"
	if err := cmp.Or(r.readModel(to), r.screen(to.protocol.rules, "", root), to.protocol.bound(r)); err != nil {
		return nil, err
	}
	if r.changed {
		r.mendToolChoice()
		var rewritten strings.Builder
		rewritten.Grow(len(body))
		root.write(&rewritten)
		r.body = rewritten.String()
	}
	r.root = nil
	return r, nil
}

func (r *request) readModel(to route) error {
	model, err := r.root.spelled("model")
	// A copy, or the fleet's records would keep the whole body in memory.
	r.model = strings.Clone(cmp.Or(to.pathModel, model.text()))
	switch {
	case err != nil:
		return err
	case len(r.model) > maxModel || !validModel().MatchString(r.model):
		return refuse(http.StatusBadRequest, `the model request names no valid model; give it a "model"`)
	case strings.Contains(r.model, ":online"): // OpenRouter's web search
		return fetched(r, model)
	}
	return nil
}

// screen applies the rules to the fields of an object, and to all below them.
func (r *request) screen(rules map[string]rule, name string, object *node) error {
	for _, field := range object.children {
		apply := rules[name+"."+field.name]
		if apply == nil {
			apply = rules["*."+field.name]
		}
		if err := r.screenValue(rules, apply, field.name, field); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) screenValue(rules map[string]rule, apply rule, name string, value *node) error {
	if value.isList() && value.children != nil {
		for _, item := range value.children {
			if err := r.screenValue(rules, apply, name, item); err != nil {
				return err
			}
		}
		return nil
	}
	if apply != nil && value.set() && value.raw != "[]" {
		if err := apply(r, value); err != nil {
			return err
		}
	}
	if value.removed {
		return nil
	}
	return r.screen(rules, name, value)
}

// mendToolChoice takes out what a provider refuses once a tool has gone.
func (r *request) mendToolChoice() {
	tools, choice := r.root.get("tools"), r.root.get("toolchoice")
	if !tools.isList() || tools.children == nil {
		return
	}
	orphans := []*node{tools, choice, r.root.get("paralleltoolcalls"), r.root.get("toolconfig")}
	if slices.ContainsFunc(tools.children, (*node).set) {
		chosen := cmp.Or(choice.get("name"), choice.get("type")).text()
		if !slices.ContainsFunc(tools.children, func(tool *node) bool {
			return tool.removed && chosen != "" && chosen == cmp.Or(tool.get("name"), tool.get("type")).text()
		}) {
			return
		}
		orphans = []*node{choice}
	}
	for _, orphan := range orphans {
		if orphan != nil {
			r.remove(orphan)
		}
	}
}

func (r *request) remove(n *node) { n.removed, r.changed = true, true }

// host takes out something that the provider would do for the agent, unless the
// operator allows it: it is a way out of a sandbox that has no network.
func (r *request) host(n *node) {
	if r.hostedTools {
		r.unseen = true
	} else {
		r.remove(n)
	}
}

// attach notes a file that the request holds. A small PDF can be many tokens.
func (r *request) attach(mediaType string, data *node) {
	if data == nil || !strings.HasPrefix(mediaType, "image/") {
		r.unseen = true
		return
	}
	r.images++
	r.imageBytes += int64(len(data.raw))
}

// hosted is the rule of a tool that the provider runs.
func hosted(r *request, n *node) error {
	r.host(n)
	return nil
}

func hostedUnless(local func(tool *node) bool) rule {
	return func(r *request, tool *node) error {
		if !local(tool) {
			r.host(tool)
		}
		return nil
	}
}

// fetched is the rule of an address that the provider would read. Taking it out
// would change what the agent asks.
func fetched(r *request, n *node) error {
	if r.hostedTools {
		return unseen(r, n)
	}
	return refuse(http.StatusForbidden,
		"the provider may not fetch %.80q for an agent; send the content itself, or set the provider's hostedTools in fleet.yaml", n.text())
}

// unseen is the rule of input that the provider keeps, or that is packed.
func unseen(r *request, _ *node) error {
	r.unseen = true
	return nil
}

// unpriced is the rule of a setting that would escape the meter or the price.
// The request works without it.
func unpriced(r *request, n *node) error {
	r.remove(n)
	return nil
}

func unpricedUnless(values ...string) rule {
	return func(r *request, n *node) error {
		if !slices.Contains(values, n.text()) {
			r.remove(n)
		}
		return nil
	}
}

// spelled returns a field on which the price depends. It refuses another
// spelling, which one provider would read and the next ignore.
func (n *node) spelled(spellings ...string) (*node, error) {
	field := n.get(fold(spellings[0]))
	if field == nil {
		return nil, nil
	}
	if key, _ := unquote(field.key); !slices.Contains(spellings, key) {
		return nil, refuse(http.StatusBadRequest, "the model request has the field %.40q; spell it %q", key, spellings[0])
	}
	return field, nil
}

// number returns a count on which the price depends, or 0 if there is none.
func (n *node) number(spellings ...string) (int64, error) {
	field, err := n.spelled(spellings...)
	if !field.set() {
		return 0, err
	}
	value, err := strconv.ParseFloat(field.text(), 64)
	if err != nil || math.IsNaN(value) || value > maxCount {
		return 0, refuse(http.StatusBadRequest, "the model request has %.40q for %s; send a whole number up to %d", field.text(), spellings[0], maxCount)
	}
	return int64(math.Ceil(max(value, 0))), nil // some servers take -1 for no limit
}
