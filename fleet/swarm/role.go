package swarm

import "strings"

// The built-in roles.
const (
	RoleOrchestrator = "orchestrator"
	RoleCoordinator  = "coordinator"
	RoleLead         = "lead"
	RoleScout        = "scout"
	RoleBuilder      = "builder"
	RoleReviewer     = "reviewer"
	RoleMerger       = "merger"
	RoleMonitor      = "monitor"
	RoleChat         = "chat"
	RoleTriage       = "triage" // the watchdog's tier 1, which only the fleet starts
)

// RoleName returns the name that a role goes by, given any that it answers to.
func RoleName(name string) string {
	if name = strings.ToLower(name); name == "supervisor" { // Overstory's older word
		return RoleLead
	}
	return name
}

// A Role is a kind of agent.
type Role struct {
	Name         string `json:"name"`
	Instructions string `json:"instructions"`
	Rights
	Runtime string `json:"runtime" doc:"Its default; empty for the swarm's."`
	Model   string `json:"model" doc:"Its default; empty for the swarm's."`
}

// Rights are what the fleet lets a role's agents do. An agent keeps those that it started with.
type Rights struct {
	Starts   []string `json:"starts,omitempty" doc:"The roles of the agents that it may start."`
	Pushes   bool     `json:"pushes,omitempty" doc:"It may push its own branch."`
	Merges   bool     `json:"merges,omitempty" doc:"It may queue its team's branches."`
	Watches  bool     `json:"watches,omitempty" doc:"It may nudge and stop any agent but a standing one."`
	Standing bool     `json:"standing,omitempty" doc:"A swarm has one at most, named after the role, which waits for mail instead of completing."`
}

// A Completion says whether a coordinator's exit triggers let it end.
type Completion struct {
	Complete bool `json:"complete" doc:"Some trigger is enabled, and all that are enabled are met."`
	Triggers struct {
		AllAgentsDone    Trigger `json:"allAgentsDone"`
		TaskTrackerEmpty Trigger `json:"taskTrackerEmpty"`
		OnShutdownSignal Trigger `json:"onShutdownSignal"`
	} `json:"triggers"`
}

// A Trigger is one condition for a coordinator's end.
type Trigger struct {
	Enabled bool   `json:"enabled"`
	Met     bool   `json:"met"`
	Detail  string `json:"detail"`
}
