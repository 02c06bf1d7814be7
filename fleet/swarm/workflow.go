package swarm

import "time"

// A Workflow is a graph of steps that a run can follow.
type Workflow struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Plugin      string   `json:"plugin,omitempty" doc:"The plugin that brings it, if any."`
	File        string   `json:"file" doc:"Its path in that plugin or on the canonical branch; empty if it is built in."`
	Source      string   `json:"source" doc:"Its YAML."`
	Steps       []string `json:"steps" nullable:"false" doc:"Their names, each after those that it needs."`
	Problems    []string `json:"problems" nullable:"false" doc:"Why it is refused, each with its file and line."`
}

// A StepStatus is where a step stands.
type StepStatus string

// The statuses of a step.
const (
	StepPending   StepStatus = "pending" // what it needs has not ended
	StepWaiting   StepStatus = "waiting" // for a person's approval
	StepRunning   StepStatus = "running"
	StepSucceeded StepStatus = "succeeded"
	StepSkipped   StepStatus = "skipped" // its condition was false
	StepFailed    StepStatus = "failed"
	StepCancelled StepStatus = "cancelled" // a step that it needs has failed, or its run has ended
)

// Passed reports whether the steps that need one with this status may start.
func (s StepStatus) Passed() bool { return s == StepSucceeded || s == StepSkipped }

// Ended reports whether a step with this status will never change again.
func (s StepStatus) Ended() bool { return s.Passed() || s == StepFailed || s == StepCancelled }

// A Step is one step of a workflow, in one run.
type Step struct {
	Name       string     `json:"name"`
	RunID      string     `json:"runId" doc:"That of an earlier run, if this one resumes that and the step had passed."`
	Needs      []string   `json:"needs,omitempty"`
	Status     StepStatus `json:"status" enum:"pending,waiting,running,succeeded,skipped,failed,cancelled"`
	Reason     string     `json:"reason" doc:"Why it failed or was cancelled, or what it asks a person to approve."`
	ApprovedBy string     `json:"approvedBy,omitempty"`
	Agents     []string   `json:"agents,omitempty" doc:"Their ids: one for each item of its list, or for each round so far."`
	StartedAt  time.Time  `json:"startedAt,omitzero"`
	EndedAt    time.Time  `json:"endedAt,omitzero"`
}
