// Package swarm holds the nouns of the fleet (swarm, run, agent, mail, merge
// and event) as the API shows them, and the rules that govern their states.
// It does no I/O.
package swarm

import (
	"encoding/json"
	"time"
)

// A Swarm is one project: a repository and the agents that work on it.
type Swarm struct {
	ID              string          `json:"id"`
	Repo            string          `json:"repo"`
	Config          json.RawMessage `json:"config" doc:"The swarm's own layer of configuration."`
	CanonicalBranch string          `json:"canonicalBranch" doc:"Where work starts and lands unless a run names another base."`
	Gates           []Gate          `json:"gates" doc:"What must pass before a merge lands. With none, merges are ungated."`
	RunBudget       Budget          `json:"runBudget" doc:"That of a run which names none."`
	Warnings        []string        `json:"warnings" doc:"What was ignored in the configuration, and why."`
	Problem         string          `json:"problem" doc:"Why the remote or the configuration could not be read at the last try."`
	CreatedAt       time.Time       `json:"createdAt"`
	ChangedBy       string          `json:"changedBy,omitempty" doc:"Who last set its repository and config."`
	Restraints
}

// A Request adds a swarm, or replaces its repository and configuration.
type Request struct {
	ID     string          `json:"id,omitempty" doc:"1 to 63 letters, digits, '-' and '_'."`
	Repo   string          `json:"repo" doc:"A git URL without credentials, or an absolute path on the fleet's machine."`
	Config json.RawMessage `json:"config,omitempty" doc:"An object with the keys of .overstory/config.yaml, which it overrides."`
}

// HealthStandby is the status of a fleet on an external NATS that does not hold the lease.
const HealthStandby = "standby"

// Health says that a fleet is up, and how well it isolates its agents.
type Health struct {
	Status        string `json:"status" doc:"ok, or else degraded, draining or standby, while the fleet refuses new work."`
	Problem       string `json:"problem,omitempty" doc:"Why it does."`
	Version       string `json:"version"`
	Sandbox       string `json:"sandbox" doc:"The sandbox that agents run in: docker, kubernetes or process."`
	Isolation     string `json:"isolation" doc:"What that sandbox does and does not keep from an agent."`
	WeakIsolation bool   `json:"weakIsolation" doc:"Whether that is less than a container with no network."`
}

// A Page is one part of a list.
type Page[T any] struct {
	Items []T    `json:"items" nullable:"false"`
	Next  string `json:"next" doc:"Pass it as 'after' to get the next page. Empty on the last page."`
}

// Paging selects a page.
type Paging struct {
	Limit  int    `query:"limit" minimum:"0" doc:"The most items to return; 100 by default."`
	After  string `query:"after" doc:"The 'next' of the page before."`
	Newest bool   `query:"newest" doc:"List the newest first, not the oldest."`
}
