package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

type (
	linkKey  struct{} // set in the context of requests on the link
	passKey  struct{} // holds the pass
	pacedKey struct{} // set in the context of calls that are part of a request which has been counted
	ownKey   struct{} // holds the identity of a call that this process makes for someone who has no token
)

// A pass is what a request has been let in with.
type pass struct {
	swarm.Identity
	caller swarm.Caller
	token  string
}

func passOf(ctx context.Context) pass {
	p, _ := ctx.Value(passKey{}).(pass)
	return p
}

// An audience is who may call a route. The zero value is nobody.
type audience int

const (
	// fleetAdmins are admins of every swarm, whose tokens have no restriction.
	fleetAdmins audience = 1 << iota
	adminRole
	runRole
	readRole
	// agents are those of the swarm in the path, whose roles then limit them.
	agents

	admins  = fleetAdmins | adminRole
	runners = admins | runRole
	readers = runners | readRole
)

var audiences = map[swarm.TokenRole]audience{swarm.TokenAdmin: adminRole, swarm.TokenRun: runRole, swarm.TokenRead: readRole}

// admit finds out who is calling. It closes every path but the open ones,
// whether or not a route is behind it.
func (s *server) admit(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		onLink := r.Context().Value(linkKey{}) != nil
		if onLink && r.URL.Host != "" { // for the proxy, so the path is another host's
			return s.fleet.ServeLink(c.Response(), r)
		}
		c.Response().Header().Set(echo.HeaderXContentTypeOptions, "nosniff")
		switch path := r.URL.Path; {
		case path == healthPath || path == readyPath || path == specPath, !onLink && r.Method == http.MethodPost && c.Path() == webhookRoute:
			return next(c)
		case !onLink:
			return s.admitPerson(c, next)
		case !strings.HasPrefix(path, root):
			return s.fleet.ServeLink(c.Response(), r)
		}
		agent, err := s.fleet.Agent(r)
		if err != nil {
			return err
		}
		return s.letIn(r.Context(), c, pass{caller: agent, token: agent.AgentID}, next)
	}
}

// admitPerson lets in a person or a pipeline. It goes by the token alone, and never by
// an address or a header that a proxy sets.
func (s *server) admitPerson(c echo.Context, next echo.HandlerFunc) error {
	r := c.Request()
	if who, ok := r.Context().Value(ownKey{}).(swarm.Identity); ok {
		return s.letIn(r.Context(), c, pass{who, swarm.Caller{Name: who.Name, Grant: who.Grant}, who.Name}, next)
	}
	scheme, token, _ := strings.Cut(r.Header.Get(echo.HeaderAuthorization), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return swarm.Errorf(swarm.Unauthorized, "the request has no token").
			WithHint("send 'Authorization: Bearer' with the fleet's OVERSTORY_TOKEN, the one that it printed at its first start, or one from ov token create")
	}
	return s.signIn(r.Context(), token, func(ctx context.Context, p pass) error {
		// Here, while ctx can still say why it has ended.
		if err := s.letIn(ctx, c, p, next); err != nil {
			c.Error(err)
		}
		return nil
	})
}

// signIn calls serve with the pass of a token's holder. Its context ends once the token does.
func (s *server) signIn(ctx context.Context, token string, serve func(context.Context, pass) error) error {
	known := func(ctx context.Context, who swarm.Identity) error {
		return serve(ctx, pass{who, swarm.Caller{Name: who.Name, Grant: who.Grant}, token})
	}
	// Hashed, so that the comparison does not give away the length either.
	given, admin := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.opts.AdminToken))
	if subtle.ConstantTimeCompare(given[:], admin[:]) == 1 {
		return known(ctx, swarm.Identity{Name: swarm.Operator, Grant: swarm.Grant{Role: swarm.TokenAdmin, Swarms: []string{"*"}}})
	}
	return s.fleet.SignIn(ctx, token, known)
}

func (s *server) letIn(ctx context.Context, c echo.Context, p pass, next echo.HandlerFunc) error {
	if ctx.Value(pacedKey{}) == nil {
		if err := s.pacer.admit(ctx, p, c.Response().Header()); err != nil {
			return err
		}
		defer func() { s.pacer.weigh(p.caller, c.Response().Size) }()
	}
	// Every body is JSON, whatever curl -d calls it.
	r := c.Request()
	if !strings.HasPrefix(r.Header.Get(echo.HeaderContentType), "application/x-git-") {
		r.Header.Set(echo.HeaderContentType, echo.MIMEApplicationJSON)
	}
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store") // or a proxy might show it to another token
	c.SetRequest(r.WithContext(context.WithValue(ctx, passKey{}, p)))
	return next(c)
}

// authorize returns the caller, if it is of a route's audience. swarmID is "" for a route of the fleet.
func authorize(ctx context.Context, who audience, swarmID string) (swarm.Caller, error) {
	caller := passOf(ctx).caller
	if swarmID != "" {
		if err := fleet.CheckSight(caller, swarmID); err != nil {
			return caller, err
		}
	}
	is, hint := audiences[caller.Role], "it takes a token with the role admin"
	switch {
	case caller.AgentID != "":
		is, hint = agents, "that is for the operator, whom you can ask by mail"
	case caller.RulesFleet():
		is = fleetAdmins
	case who&runRole != 0:
		hint = "it takes a token with the role run"
	case who&adminRole == 0:
		hint = "it takes a token with the role admin, for the swarms *, and with no other restriction"
	}
	if who&is == 0 {
		return caller, swarm.Errorf(swarm.Forbidden, "%s may not do that", caller.Name).WithHint("%s", hint)
	}
	return caller, nil
}
