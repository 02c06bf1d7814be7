package swarm

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
	"unicode"
)

// An AgentStatus is where an agent stands.
type AgentStatus string

// The statuses of an agent.
const (
	AgentQueued    AgentStatus = "queued"  // waits for a concurrency slot, or for its restart
	AgentBooting   AgentStatus = "booting" // its sandbox is starting
	AgentWorking   AgentStatus = "working"
	AgentIdle      AgentStatus = "idle"    // waits for a reply, a child or a merge
	AgentStalled   AgentStatus = "stalled" // is in a turn, and shows no sign of life
	AgentCompleted AgentStatus = "completed"
	AgentFailed    AgentStatus = "failed"
	AgentStopped   AgentStatus = "stopped"
)

// Ended reports whether an agent with this status is done. Mail can still
// resume a completed one.
func (s AgentStatus) Ended() bool {
	return s == AgentCompleted || s == AgentFailed || s == AgentStopped
}

// An Agent is an agent CLI that plays a role, in its own sandbox and worktree.
type Agent struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Role      string          `json:"role"`
	Task      string          `json:"task"`
	Title     string          `json:"title" doc:"The start of the prompt."`
	Status    AgentStatus     `json:"status" enum:"queued,booting,working,idle,stalled,completed,failed,stopped"`
	Reason    string          `json:"reason" doc:"Why it failed or was stopped."`
	Answer    string          `json:"answer" doc:"What it said at the end of its last turn."`
	Output    json.RawMessage `json:"output" doc:"The answer as a JSON value, if the agent has a schema and the answer fits it; else null."`
	Parent    string          `json:"parent" doc:"The agent that started it; empty if a person or a run did."`
	Depth     int             `json:"depth" doc:"How many agents are above it."`
	RunID     string          `json:"runId" doc:"Empty if it was started without a run."`
	Step      string          `json:"step,omitempty" doc:"Its step, in a workflow of several."`
	MergeID   string          `json:"mergeId,omitempty" doc:"The merge that the fleet started it to resolve or review."`
	Files     []string        `json:"files,omitempty" doc:"The only paths that it may change; all if there are none."`
	Runtime   string          `json:"runtime"`
	Model     string          `json:"model"`
	Provider  string          `json:"provider" doc:"The account that its model is asked through; empty if its runtime needs none."`
	Unmetered bool            `json:"unmetered" doc:"Its CLI holds its own key, so the fleet can neither count nor bound what it spends."`
	RuntimeOptions
	Turns      int    `json:"turns" doc:"How many turns it has begun."`
	Restarts   int    `json:"restarts" doc:"How many times the watchdog has given its work to a new sandbox."`
	Parked     bool   `json:"parked" doc:"It waits with no sandbox, and keeps its worktree and session."`
	Branch     string `json:"branch"`
	Base       string `json:"base" doc:"The branch that its work is for."`
	From       string `json:"from" doc:"The other agent's branch on which it started; empty if it started on base."`
	BaseCommit string `json:"baseCommit"`
	Commit     string `json:"commit" doc:"Its branch's tip when it completed; empty if it changed nothing."`
	Save       string `json:"save" doc:"The ref that holds its work, uncommitted changes too; empty if it changed nothing."`
	Cost
	Budget           Budget    `json:"budget" doc:"Its own, beside that of its run."`
	RateLimitedUntil time.Time `json:"rateLimitedUntil,omitzero" doc:"Set while its request waits for a provider to cool down."`
	CreatedAt        time.Time `json:"createdAt"`
	UpdatedAt        time.Time `json:"updatedAt"`
	EndedAt          time.Time `json:"endedAt,omitzero"`
}

// An AgentRequest starts an agent. It needs a Prompt, unless its task has a Spec
// or its role is a standing one.
type AgentRequest struct {
	Name    string `json:"name,omitempty" doc:"By default the role and the task."`
	Role    string `json:"role,omitempty" doc:"One of the swarm's roles; builder by default."`
	Task    string `json:"task,omitempty" doc:"The task's id, as free text. One live agent holds a task at a time."`
	Prompt  string `json:"prompt,omitempty" doc:"What to do. For the shell runtime, a sh script."`
	Runtime string `json:"runtime,omitempty"`
	Model   string `json:"model,omitempty" doc:"The model, or PROVIDER/MODEL to choose the account too."`
	RuntimeOptions
	Base  string `json:"base,omitempty" doc:"The branch to start from, which may be a completed agent's; by default the run's, or the canonical one."`
	RunID string `json:"runId,omitempty" doc:"A run to join, which then lasts until this agent has ended. An agent's child is in that agent's."`
	BudgetRequest
	Schema json.RawMessage `json:"schema,omitempty" doc:"A JSON Schema that its answer must fit."`
	Files  []string        `json:"files,omitempty" doc:"The only files, folders and globs that it may change."`

	Profile string `json:"profile,omitempty" doc:"A canopy prompt to add to its instructions; by default its parent's, or project.defaultProfile."`
}

// Check reports what is wrong with the request, as far as that can be told
// without the swarm.
func (r AgentRequest) Check(limits Limits) error {
	if r.Name != "" {
		if err := CheckName("agent name", r.Name); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkSize("prompt", len(r.Prompt), limits.Prompt, "prompt"),
		checkTask(r.Task),
		r.RuntimeOptions.check(),
		r.BudgetRequest.check(),
		checkSize("schema", len(r.Schema), limits.ConfigFile, "configFile"),
		checkLine("model", r.Model, maxLine),
		checkLine("base", r.Base, maxLine),
		checkLine("profile", r.Profile, maxLine),
	)
}

// An AgentQuery selects agents.
type AgentQuery struct {
	Paging
	Run  string `query:"run" doc:"Only this run's."`
	Live bool   `query:"live" doc:"Only those that have not ended."`
}

// A NudgeRequest sends an agent urgent mail.
type NudgeRequest struct {
	Message   string `json:"message,omitempty" doc:"By default a reminder to carry on."`
	Interrupt bool   `json:"interrupt,omitempty" doc:"End the turn that it is in, so that it gets the message now."`
}

// A Briefing is all that an agent is told.
type Briefing struct {
	Agent        string `json:"agent"`
	Instructions string `json:"instructions" doc:"Its role's, and then the overlay."`
	Prompt       string `json:"prompt"`

	Records Recording `json:"records,omitempty" doc:"How it adds to the project's expertise, if it may: worktree or fleet."`
}

func checkTask(task string) error {
	if strings.ContainsFunc(task, unicode.IsControl) {
		return Errorf(Invalid, "the task %.80q has a control character", task).WithHint("give its id, on one line")
	}
	return checkLine("task", task, maxLine)
}
