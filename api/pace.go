package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxPaced is far more tokens than call within a minute. One that is forgotten starts afresh.
const maxPaced = 10_000

const (
	// An agent may make freeCalls at once, and freeCallRate a second, without waiting.
	freeCalls, freeCallRate = 100, 2
	// Each callSize of an answer to an agent counts as one more call, up to maxWeight of them.
	callSize, maxWeight = 16 << 10, 250
	// refusalDelay keeps a caller that ignores Retry-After from taking a core for its refusals.
	refusalDelay = 500 * time.Millisecond
)

// A pacer holds each token to its requests per minute, all of which may come at
// once. The agents of a swarm that call in a loop also share that rate, and wait their turns.
type pacer struct {
	tokens, agents, swarms limiters
}

func newPacer() pacer { return pacer{newLimiters(), newLimiters(), newLimiters()} }

type limiters struct {
	*lru.Cache[[sha256.Size]byte, *rate.Limiter]
}

func newLimiters() limiters {
	cache, _ := lru.New[[sha256.Size]byte, *rate.Limiter](maxPaced) // it refuses only a size below one
	return limiters{cache}
}

// of returns a holder's limiter, which is made with that rate and burst if it has none.
func (l limiters) of(holder string, perSecond rate.Limit, burst int) *rate.Limiter {
	key := sha256.Sum256([]byte(holder))
	if known, ok := l.Get(key); ok {
		return known
	}
	made := rate.NewLimiter(perSecond, burst)
	first, _, _ := l.PeekOrAdd(key, made)
	return cmp.Or(first, made)
}

// admit counts a request, and may have it wait. If it refuses, it says in the answer's header when to try again.
func (p pacer) admit(ctx context.Context, who pass, answer http.Header) error {
	perMinute, holder := who.caller.RequestsPerMinute, who.token
	if perMinute == 0 {
		return nil
	}
	if strings.HasPrefix(who.Name, "oidc:") { // a job can have as many tokens as it likes
		holder = who.Name
	}
	if p.tokens.of(holder, rate.Limit(perMinute)/60, perMinute).Allow() {
		if lane := p.laneFor(who.caller); lane != nil {
			return lane.Wait(ctx)
		}
		return nil
	}
	select {
	case <-time.After(refusalDelay):
	case <-ctx.Done():
	}
	seconds := int(math.Ceil(time.Minute.Seconds() / float64(perMinute)))
	answer.Set(echo.HeaderRetryAfter, strconv.Itoa(seconds))
	return swarm.Errorf(swarm.RateLimited, "%s is past its limit of %d requests a minute", who.caller.Name, perMinute).
		WithHint("try again in %d s, and use ?wait= or a stream in the place of polling", seconds)
}

// laneFor counts a call against an agent's free share. Past that it returns where the call has to wait.
func (p pacer) laneFor(c swarm.Caller) *rate.Limiter {
	if c.AgentID == "" || p.agents.of(c.AgentID, freeCallRate, freeCalls).Allow() {
		return nil
	}
	return p.swarms.of(c.SwarmID, rate.Limit(c.RequestsPerMinute)/60, 1)
}

// weigh has a long answer delay the calls that follow it.
func (p pacer) weigh(c swarm.Caller, size int64) {
	for range min(size/callSize, maxWeight) {
		if lane := p.laneFor(c); lane != nil {
			lane.Reserve()
		}
	}
}
