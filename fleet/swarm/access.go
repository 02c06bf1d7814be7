package swarm

import (
	"slices"
	"strings"
	"time"
)

// A TokenRole is how much a token may do in its swarms.
type TokenRole string

// The roles of tokens. Each may do all that the one before may.
const (
	TokenRead  TokenRole = "read"  // see everything, and change nothing
	TokenRun   TokenRole = "run"   // start and steer work
	TokenAdmin TokenRole = "admin" // approve, and look after the swarm
)

// maxPatterns bounds each list of a Grant.
const maxPatterns = 100

// A Grant is what a person or a pipeline may do.
type Grant struct {
	Role              TokenRole `json:"role" enum:"read,run,admin"`
	Swarms            []string  `json:"swarms" nullable:"false" doc:"The ids of the swarms that it sees, where * stands for any text."`
	Branches          []string  `json:"branches,omitempty" doc:"The branches that it may work on, likewise; by default all."`
	Deliver           []Deliver `json:"deliver,omitempty" doc:"The ways in which it may deliver; by default all."`
	RequestsPerMinute int       `json:"requestsPerMinute,omitempty" minimum:"0" doc:"By default the fleet's limits.callsPerMinute."`
}

// Check reports what is wrong with the grant.
func (g Grant) Check() error {
	switch {
	case !slices.Contains([]TokenRole{TokenRead, TokenRun, TokenAdmin}, g.Role):
		return Errorf(Invalid, "%.40q is not a token's role", g.Role).WithHint("use read, run or admin")
	case len(g.Swarms) == 0:
		return Errorf(Invalid, "it is for no swarm").WithHint("name some, or * for all")
	case g.Branches != nil && len(g.Branches) == 0, g.Deliver != nil && len(g.Deliver) == 0:
		return Errorf(Invalid, "an empty list of branches or ways to deliver could mean all or none").WithHint("name some, or leave it out for all")
	case max(len(g.Swarms), len(g.Branches), len(g.Deliver)) > maxPatterns:
		return Errorf(TooLarge, "a list is past the limit of %d entries", maxPatterns).WithHint("use patterns with *")
	case g.RequestsPerMinute < 0:
		return Errorf(Invalid, "requestsPerMinute is below zero").WithHint("leave it out for the fleet's limit")
	}
	for _, id := range g.Swarms {
		if len(id) > maxName || !validName.MatchString(strings.ReplaceAll(id, "*", "x")) {
			return Errorf(Invalid, "%.80q can match no swarm's id", id).WithHint("write an id, or a pattern such as web-*")
		}
	}
	for _, branch := range g.Branches {
		if branch == "" || len(branch) > maxLine || strings.ContainsAny(branch, " ?[") {
			return Errorf(Invalid, "%.80q can match no branch", branch).WithHint("write a name, or a pattern such as feature/*")
		}
	}
	for _, deliver := range g.Deliver {
		if err := deliver.Check(); err != nil {
			return err
		}
	}
	return nil
}

// Sees reports whether a swarm exists for the grant's holder.
func (g Grant) Sees(swarmID string) bool {
	return slices.ContainsFunc(g.Swarms, func(pattern string) bool { return Match(strings.ToLower(pattern), strings.ToLower(swarmID)) })
}

// RulesFleet reports whether it is that of an admin of the whole fleet, with no restriction.
func (g Grant) RulesFleet() bool {
	return g.Role == TokenAdmin && slices.Contains(g.Swarms, "*") && !g.Limited()
}

// Limited reports whether it is for only some branches, or some ways to deliver.
func (g Grant) Limited() bool { return len(g.Branches)+len(g.Deliver) > 0 }

// Match reports whether text fits a pattern, in which * stands for any text and all else for itself.
func Match(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	rest, ok := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 || !ok {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}

// A Caller is whoever holds a request's token: a person, a pipeline or an agent.
type Caller struct {
	Name    string  // Operator, an agent's name, token:NAME, oidc:SUBJECT, schedule:NAME or telegram:ID
	SwarmID string  // the agent's swarm
	AgentID string  // empty unless it is an agent
	Grant           // of an agent, its swarm and the limits of whoever started its work; its role says the rest
	Receipt Receipt // of the request, if that has an idempotency key
}

// CheckUnlimited refuses a limited caller a deed that bears on all of a swarm's work.
func (c Caller) CheckUnlimited(deed string) error {
	if !c.Limited() {
		return nil
	}
	return Errorf(Forbidden, "%s may not %s, which bears on every branch", c.Name, deed).WithHint("it takes a token that is not limited by branches or deliver")
}

// A Receipt makes a create safe to repeat. It is stored with what was made.
type Receipt struct {
	Key string `json:"key"` // the same in each try of one caller's
	Sum string `json:"sum"` // of all that is asked
}

// Repeats reports whether a request with r is another try of the one with first.
// It is an error if only their keys are the same.
func (r Receipt) Repeats(first Receipt) (bool, error) {
	if r.Key != "" && r.Key == first.Key && r.Sum != first.Sum {
		return false, Errorf(Invalid, "the idempotency key has been used for another request").WithHint("repeat that request exactly, or use a new key")
	}
	return r.Key != "" && r == first, nil
}

// An Identity is a token as its holder sees it.
type Identity struct {
	Name string `json:"name" doc:"The actor of whatever it does."`
	Grant
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	IDToken   bool      `json:"idToken,omitempty" doc:"It is a job's ID token, which can be exchanged for one that lasts."`
}

// A Token lets a person or a pipeline call the fleet.
type Token struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Secret string `json:"secret,omitempty" doc:"What to send as the bearer token. It is only in the first answer to its creation."`
	Grant
	CreatedBy string    `json:"createdBy"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	RevokedBy string    `json:"revokedBy,omitempty"`
	RevokedAt time.Time `json:"revokedAt,omitzero"`
}

// A TokenRequest makes a token.
type TokenRequest struct {
	Name string `json:"name" doc:"Whose it is. Two may share one, as while one takes the other's place."`
	Grant
	ExpiresIn Duration `json:"expiresIn,omitzero" doc:"How long it lasts, such as 720h; by default until it is revoked."`
}
