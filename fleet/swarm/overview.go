package swarm

import "time"

// A NeedKind says what a person is needed for.
type NeedKind string

// The kinds of need, most pressing first.
const (
	NeedQuestion NeedKind = "question" // an agent waits for a reply
	NeedStep     NeedKind = "step"     // a workflow's step waits for approval
	NeedMerge    NeedKind = "merge"    // a merge is held
	NeedProblem  NeedKind = "problem"  // the swarm's remote or configuration cannot be read
	NeedRun      NeedKind = "run"      // a run has failed
	NeedBudget   NeedKind = "budget"   // a budget is near its end
	NeedSchedule NeedKind = "schedule" // a schedule's run was missed or refused
	NeedTask     NeedKind = "task"     // a tracker's task did not land or close, or none can be picked
	NeedRouting  NeedKind = "routing"  // another runtime or model gets clearly more merged
	NeedRule     NeedKind = "rule"     // reviews keep asking for what no file says
)

// A Need is something that waits for a person, or that one should know of.
type Need struct {
	ID          string    `json:"id" doc:"The same for as long as it lasts: that of its mail, merge, run or rule, if it has one."`
	SwarmID     string    `json:"swarmId" doc:"Empty if it is the whole fleet's."`
	Kind        NeedKind  `json:"kind" enum:"question,step,merge,problem,run,budget,schedule,task,routing,rule"`
	Title       string    `json:"title"`
	Detail      string    `json:"detail"`
	RunID       string    `json:"runId"`
	Agent       string    `json:"agent"`
	Step        string    `json:"step,omitempty"`
	Commit      string    `json:"commit,omitempty" doc:"Of a held merge, the commit that an approval would be for."`
	Dismissible bool      `json:"dismissible" doc:"Nothing waits for it, so it can be taken off the list."`
	Since       time.Time `json:"since,omitzero"`
}

// An Overview is the swarms that a token sees, as they are now.
type Overview struct {
	Needs     []Need   `json:"needs" nullable:"false" doc:"The most pressing first."`
	MoreNeeds int      `json:"moreNeeds" doc:"How many are left out of a long list."`
	Swarms    []Glance `json:"swarms" nullable:"false"`
}

// A Glance is one swarm's live work, and what it has spent today. Its records lack their long texts.
type Glance struct {
	ID      string `json:"id"`
	Problem string `json:"problem" doc:"Why its remote or its configuration could not be read at the last try."`
	Restraints
	Live        Work     `json:"live"`
	Agents      []Worker `json:"agents" nullable:"false" doc:"Those that have not ended, oldest first; at most 50."`
	Queue       []Merge  `json:"queue" nullable:"false" doc:"The merges that have not ended, in their order; at most 50."`
	Today       Cost     `json:"today" doc:"Since 00:00 UTC."`
	DailyBudget Budget   `json:"dailyBudget"`
}

// A Worker is a live agent, and what it is doing.
type Worker struct {
	ID      string      `json:"id"`
	Name    string      `json:"name"`
	Role    string      `json:"role"`
	Parent  string      `json:"parent"`
	RunID   string      `json:"runId"`
	Runtime string      `json:"runtime"`
	Model   string      `json:"model"`
	Status  AgentStatus `json:"status" enum:"queued,booting,working,idle,stalled"`
	Doing   string      `json:"doing" doc:"One line: its latest step, or what it waits for."`
	Cost
	CreatedAt time.Time `json:"createdAt"`
}

// An OverviewQuery narrows an overview.
type OverviewQuery struct {
	Swarm string `query:"swarm" doc:"Only this swarm."`
}
