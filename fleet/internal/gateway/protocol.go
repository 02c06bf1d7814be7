package gateway

import (
	"github.com/tidwall/gjson"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
)

// A protocol is what the gateway knows of one API.
type protocol struct {
	name      string
	usualPath string
	endpoints []endpoint
	query     string   // the one parameter that is passed on
	headers   []string // passed on, beside commonHeaders
	keyHeader string   // "" for a bearer token

	// rules screen a request. A rule's key is a field's folded name, after its
	// parent's and a dot. The parent is "" at the top, and "*" for any.
	rules map[string]rule
	// bound finds how much a request lets the model write.
	bound func(*request) error
	// count reads one event of a stream, or the whole of a reply that is not one.
	count func(*meter, gjson.Result)
	// errorBody returns an error as the protocol's clients expect it.
	errorBody func(status int, message string) any
}

// An endpoint is a kind of request that the gateway passes.
type endpoint struct {
	path   lazyre.Regexp // a group in it is the model
	free   bool          // it only counts tokens
	stream bool          // its path, and not its body, asks for a stream
}

var protocols = []*protocol{&anthropic, &responses, &chat, &gemini}

// A route is what a request's path says.
type route struct {
	path      string
	protocol  *protocol
	endpoint  *endpoint // nil if the gateway does not pass the path
	pathModel string
}

func findRoute(path string) route {
	for _, p := range protocols {
		for i, e := range p.endpoints {
			if match := e.path().FindStringSubmatch(path); match != nil {
				r := route{path: path, protocol: p, endpoint: &p.endpoints[i]}
				if len(match) > 1 {
					r.pathModel = match[1]
				}
				return r
			}
		}
	}
	// Every client finds the message in Anthropic's shape of error.
	return route{path: path, protocol: &anthropic}
}

func exactly(path string) lazyre.Regexp { return lazyre.New("^" + path + "$") }
