package fleet

import (
	"context"
	"iter"
	"net/http"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/supervisor"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Supervisor is one swarm's operations. Only the fleet implements it, and
// later versions add methods.
//
// All may be called at once. A change is on disk when its call returns. A
// failure that the caller can mend is a *swarm.Error. Whether agents may use
// a method at all is for the API to decide; by says in whose name it acts, and
// an agent is then held to its role and its place in the hierarchy, and anyone
// else to its grant. A create that repeats a caller's receipt returns what the first made.
//
// A method that takes wait returns the record once it has ended, or when that
// time has passed.
type Supervisor interface {
	StartRun(ctx context.Context, by swarm.Caller, req swarm.RunRequest) (swarm.Run, error)
	Run(ctx context.Context, id string, wait time.Duration) (swarm.Run, error)
	Runs(ctx context.Context, q swarm.RunQuery) (swarm.Page[swarm.Run], error)
	// CancelRun, StopAgent and CancelMerge wait a while for the record to end,
	// and are safe to repeat.
	CancelRun(ctx context.Context, by swarm.Caller, id string) (swarm.Run, error)
	// CompleteRun stops a run's agents, lets its queued merges go through, and has it succeed.
	CompleteRun(ctx context.Context, by swarm.Caller, id string) (swarm.Run, error)
	// ResumeRun starts a run that carries on from one that has ended.
	ResumeRun(ctx context.Context, by swarm.Caller, id string, req swarm.ResumeRequest) (swarm.Run, error)
	Workflows(ctx context.Context) (swarm.Page[swarm.Workflow], error)
	Skills(ctx context.Context, by swarm.Caller) (swarm.Page[swarm.Skill], error)
	Steps(ctx context.Context, runID string) (swarm.Page[swarm.Step], error)
	ApproveStep(ctx context.Context, by swarm.Caller, runID, name string) (swarm.Step, error)
	RunDiffs(ctx context.Context, id, after string) (swarm.Page[swarm.Diff], error)
	// Export returns a run's audit record, less its transcript, which is its Activity.
	Export(ctx context.Context, id string) (swarm.Export, error)
	Costs(ctx context.Context, q swarm.CostQuery) (swarm.Page[swarm.CostRow], error)

	StartAgent(ctx context.Context, by swarm.Caller, req swarm.AgentRequest) (swarm.Agent, error)
	// Agent takes an id, or a name, which stands for its newest holder.
	Agent(ctx context.Context, name string, wait time.Duration) (swarm.Agent, error)
	Agents(ctx context.Context, q swarm.AgentQuery) (swarm.Page[swarm.Agent], error)
	StopAgent(ctx context.Context, by swarm.Caller, name string) (swarm.Agent, error)
	Nudge(ctx context.Context, by swarm.Caller, name string, req swarm.NudgeRequest) (swarm.Sent, error)
	Briefing(ctx context.Context, by swarm.Caller, name string) (swarm.Briefing, error)
	// Shell runs a program in an agent's sandbox until it exits or ctx ends. input is never closed.
	Shell(ctx context.Context, by swarm.Caller, name string, req swarm.ShellRequest,
		input <-chan swarm.ShellInput, output func(swarm.ShellOutput) error) (exitCode int, _ error)
	Roles(ctx context.Context) (swarm.Page[swarm.Role], error)
	// Completion says whether the coordinator's exit triggers let it end.
	Completion(ctx context.Context) (swarm.Completion, error)

	WriteSpec(ctx context.Context, by swarm.Caller, req swarm.SpecRequest) (swarm.Spec, error)
	Spec(ctx context.Context, by swarm.Caller, task string) (swarm.Spec, error)
	CreateGroup(ctx context.Context, by swarm.Caller, req swarm.TaskGroupRequest) (swarm.TaskGroup, error)
	// ChangeGroup and Group take an id or a name.
	ChangeGroup(ctx context.Context, by swarm.Caller, name string, change swarm.TaskGroupChange) (swarm.TaskGroup, error)
	Group(ctx context.Context, name string) (swarm.TaskGroup, error)
	Groups(ctx context.Context, p swarm.Paging) (swarm.Page[swarm.TaskGroup], error)

	// These call the swarm's tracker, which for seeds and beads can take a sandbox's start.
	Tasks(ctx context.Context, by swarm.Caller, q swarm.TaskQuery) (swarm.Page[swarm.TrackedTask], error)
	Task(ctx context.Context, by swarm.Caller, id string) (swarm.TrackedTask, error)
	CreateTask(ctx context.Context, by swarm.Caller, req swarm.TaskRequest) (swarm.TrackedTask, error)
	ChangeTask(ctx context.Context, by swarm.Caller, id string, change swarm.TaskChange) (swarm.TrackedTask, error)
	StartTask(ctx context.Context, by swarm.Caller, id string) (swarm.Run, error)

	Worktrees(ctx context.Context, p swarm.Paging) (swarm.Page[swarm.Worktree], error)
	CleanWorktrees(ctx context.Context, by swarm.Caller, req swarm.CleanRequest) (swarm.Cleaned, error)

	SendMail(ctx context.Context, by swarm.Caller, req swarm.MailRequest) (swarm.Sent, error)
	Reply(ctx context.Context, by swarm.Caller, id string, req swarm.MailRequest) (swarm.Sent, error)
	// Mail and Mailbox show an agent only what it sent or received, and mark nothing.
	Mail(ctx context.Context, by swarm.Caller, id string) (swarm.Mail, error)
	Mailbox(ctx context.Context, by swarm.Caller, q swarm.MailQuery) (swarm.Page[swarm.Mail], error)
	// ClaimMail returns unread mail that no other claim of the last while has.
	ClaimMail(ctx context.Context, by swarm.Caller) (swarm.Page[swarm.Mail], error)
	MarkRead(ctx context.Context, by swarm.Caller, id string) (swarm.Mail, error)
	// PurgeMail hides mail from the methods above. Its events stay.
	PurgeMail(ctx context.Context, by swarm.Caller, req swarm.PurgeRequest) (swarm.Purged, error)

	QueueMerge(ctx context.Context, by swarm.Caller, req swarm.MergeRequest) (swarm.Merge, error)
	Merge(ctx context.Context, id string, wait time.Duration) (swarm.Merge, error)
	Merges(ctx context.Context, q swarm.MergeQuery) (swarm.Page[swarm.Merge], error)
	MergeDiff(ctx context.Context, id string) (swarm.Diff, error)
	// PreviewMerge says what a merge would meet, and changes nothing.
	PreviewMerge(ctx context.Context, req swarm.MergeRequest) (swarm.MergePreview, error)
	// RetryMerge and RevertRun return the new merge that they queue.
	RetryMerge(ctx context.Context, by swarm.Caller, id string) (swarm.Merge, error)
	RevertRun(ctx context.Context, by swarm.Caller, id string) (swarm.Merge, error)
	ApproveMerge(ctx context.Context, by swarm.Caller, id string) (swarm.Merge, error)
	CancelMerge(ctx context.Context, by swarm.Caller, id string) (swarm.Merge, error)

	Schedules(ctx context.Context) (swarm.Page[swarm.Schedule], error)
	// RunSchedule starts a schedule's run now, in the caller's name.
	RunSchedule(ctx context.Context, by swarm.Caller, name string) (swarm.Run, error)

	// Say adds a person's message to the conversation, or carries out a command and returns its answer.
	Say(ctx context.Context, by swarm.Caller, req swarm.ChatRequest) (swarm.ChatMessage, error)
	// ChatReply yields the steps of the reply to a message, from after a seq of activity, and then the reply.
	ChatReply(ctx context.Context, id string, after uint64) (iter.Seq2[swarm.ChatUpdate, error], error)
	// InterruptChat returns the reply to a message, which it has cut short if there was none. It is safe to repeat.
	InterruptChat(ctx context.Context, by swarm.Caller, id string) (swarm.ChatMessage, error)
	// Chat is a feed like Events.
	Chat(ctx context.Context, q swarm.FeedQuery, follow bool) (iter.Seq2[swarm.ChatMessage, error], error)
	ChatCommands(ctx context.Context, by swarm.Caller) (swarm.Page[swarm.ChatCommand], error)

	// Dismiss takes a need off the overview.
	Dismiss(ctx context.Context, by swarm.Caller, needID string) error

	// Instructions answers from the last fetch, unless q says to wait for another.
	Instructions(ctx context.Context, q swarm.InstructionsQuery) (swarm.Instructions, error)
	// FindContradictions returns the run of a scout, which is an older one if that is at work on the same files.
	FindContradictions(ctx context.Context, by swarm.Caller, req swarm.ContradictionsRequest) (swarm.Run, error)
	// AcceptRule calls the remote and the forge, and no model. It is safe to repeat.
	AcceptRule(ctx context.Context, by swarm.Caller, id string, req swarm.RuleRequest) (swarm.Rule, error)

	// RecordNote adds to the project's expertise for an agent that cannot push. It is safe to repeat.
	RecordNote(ctx context.Context, by swarm.Caller, n swarm.Note) (swarm.Note, error)

	// Check tries what a run depends on, and calls no model. It lasts as long as
	// the gates do. What is wrong with the swarm is in the result, not an error.
	Check(ctx context.Context) (swarm.Check, error)
	// Configuration returns the settings in force, each with its layer.
	Configuration(ctx context.Context) (swarm.Configuration, error)

	// Events and Activity yield what is there, and with follow go on until ctx
	// ends. They leave q.Limit to the caller. A slow reader holds up nobody.
	Events(ctx context.Context, q swarm.FeedQuery, follow bool) (iter.Seq2[swarm.Event, error], error)
	Activity(ctx context.Context, q swarm.FeedQuery, follow bool) (iter.Seq2[swarm.Activity, error], error)

	// NarrowFeed returns as much of a query as the caller may read.
	NarrowFeed(by swarm.Caller, q swarm.FeedQuery) (swarm.FeedQuery, error)

	// ServeGit answers a git fetch of the agents' branches and saves. It
	// returns an error only if it has written nothing.
	ServeGit(w http.ResponseWriter, r *http.Request) error
}

// Supervisor returns the supervisor of a swarm.
func (m *Manager) Supervisor(swarmID string) (Supervisor, error) {
	s, err := m.supervisor(swarmID)
	if err != nil {
		return nil, err
	}
	return supervisor.Idempotent{Supervisor: s}, nil
}

func (m *Manager) supervisor(swarmID string) (*supervisor.Supervisor, error) {
	mb, err := m.working(swarmID)
	if err != nil {
		return nil, err
	}
	return mb.supervisor, nil
}

// working returns a member that is not broken.
func (m *Manager) working(swarmID string) (*member, error) {
	mb, _, err := m.find(swarmID)
	if err != nil {
		return nil, err
	}
	if mb.broken != nil {
		return nil, swarm.Errorf(swarm.Unavailable, "the swarm %s could not be opened: %v", swarmID, mb.broken).
			WithHint("mend that and restart the fleet, or replace or delete the swarm")
	}
	return mb, nil
}

// Webhook takes a delivery from a swarm's forge, which shows no token. The error
// is the same whether the signature is wrong or there is no such swarm.
func (m *Manager) Webhook(swarmID string, header http.Header, body []byte) error {
	s, err := m.supervisor(swarmID)
	if err != nil {
		return supervisor.ErrForgery
	}
	return s.Webhook(header, body)
}
