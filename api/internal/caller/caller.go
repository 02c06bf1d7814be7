// Package caller calls the API in the name of a request's sender. A layer that
// is built on it has no access rule of its own: each of its calls is admitted,
// authorized and recorded as if the sender had made it.
package caller

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// SwarmHeader names a swarm, as ?swarm= does.
const SwarmHeader = "Overstory-Swarm"

// maxNamed bounds how many swarms a refusal offers.
const maxNamed = 10

// A Caller is a token's client, and the swarm that its holder means when it names none.
type Caller struct {
	*client.Client
	Default func(context.Context) (id string, _ error) // "" if there is none
}

// Of returns the sender of r. Its requests go straight to api, and end with r.
func Of(r *http.Request, api http.Handler) Caller {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	c := client.New("http://fleet", strings.TrimSpace(token))
	c.HTTP = &http.Client{Transport: transport{api, r}}
	return Caller{c, func(context.Context) (string, error) {
		return cmp.Or(r.URL.Query().Get("swarm"), r.Header.Get(SwarmHeader)), nil
	}}
}

// Within returns a client for work that no request has asked for, whose calls end with ctx.
// It has no token, so api must know whose they are.
func Within(ctx context.Context, api http.Handler) *client.Client {
	return Of((&http.Request{URL: &url.URL{}}).WithContext(ctx), api).Client
}

// Choose returns the swarm with that id, or else the default, or else the only
// one that the token sees. The hint says how to name one.
func (c Caller) Choose(ctx context.Context, id, hint string) (_ *client.Swarm, err error) {
	if id == "" {
		if id, err = c.Default(ctx); err != nil {
			return nil, err
		}
	}
	if id != "" {
		return c.Swarm(id), nil
	}
	var ids []string
	for s, err := range c.Swarms(ctx) {
		if err != nil {
			return nil, err
		}
		if ids = append(ids, s.ID); len(ids) == maxNamed {
			break
		}
	}
	switch len(ids) {
	case 0:
		return nil, swarm.Errorf(swarm.NotFound, "this token sees no swarm").WithHint("have an admin add one with ov swarm add")
	case 1:
		return c.Swarm(ids[0]), nil
	}
	return nil, swarm.Errorf(swarm.Invalid, "this token sees several swarms, such as %s", strings.Join(ids, ", ")).WithHint("%s", hint)
}
