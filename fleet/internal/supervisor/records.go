package supervisor

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/merge"
	"github.com/overstory-swarm/overstory/fleet/internal/schedule"
	"github.com/overstory-swarm/overstory/fleet/internal/scorecard"
	"github.com/overstory-swarm/overstory/fleet/internal/watchdog"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// The types in this file are the journal's format. Each record is the API's
// view of its noun, less the long texts, plus what only the fleet may see.

// An entry is one append: a record's new state, and the event that it is.
type entry struct {
	Event string `json:"event,omitempty"` // empty for bookkeeping, which is in no feed; first, since a digest looks for it there
	Actor string `json:"actor,omitempty"`

	// Exactly one of these is set.
	Run    *run        `json:"run,omitempty"`
	Agent  *agent      `json:"agent,omitempty"`
	Mail   *mail       `json:"mail,omitempty"`
	Merge  *queueEntry `json:"merge,omitempty"`
	Bill   *bill       `json:"bill,omitempty"`
	Pull   *pull       `json:"pull,omitempty"`
	Spec   *spec       `json:"spec,omitempty"`
	Group  *taskGroup  `json:"group,omitempty"`
	Rule   *rule       `json:"rule,omitempty"`
	Notice *notice     `json:"notice,omitempty"`
	Purge  *purge      `json:"purge,omitempty"`

	Scores []scorecard.Result `json:"scores,omitempty"`

	Step      *step      `json:"step,omitempty"`
	Dismissal *dismissal `json:"dismissal,omitempty"`

	Mark  *schedule.Mark `json:"mark,omitempty"`
	Claim *claim         `json:"claim,omitempty"`
}

// A textRef is the sequence number of a long text, which is written once and
// read on demand. Zero is the empty text.
type textRef uint64

// An ending is the recorded intent to end a run or an agent. The status follows
// once its work is saved and its sandboxes are gone.
type ending[Status any] struct {
	Status Status `json:"status"`
	Reason string `json:"reason,omitempty"`
	Actor  string `json:"actor"`
}

func (e *ending[Status]) masked(hide func(string) string) *ending[Status] {
	if e == nil {
		return nil
	}
	return &ending[Status]{e.Status, hide(e.Reason), e.Actor}
}

// terms are what a run or an agent is held to.
type terms struct {
	SchemaText textRef             `json:"schemaText,omitempty"`
	OutputText textRef             `json:"outputText,omitempty"` // the answer, as the schema parsed it
	Asked      swarm.BudgetRequest `json:"asked,omitzero"`
	Before     swarm.Usage         `json:"before,omitzero"` // spent by those that it resumes
}

type run struct {
	swarm.Run
	Born       uint64                   `json:"born"` // the sequence number of its first entry, which orders lists
	PromptText textRef                  `json:"promptText"`
	AnswerText textRef                  `json:"answerText,omitempty"`
	Ending     *ending[swarm.RunStatus] `json:"ending,omitempty"`
	Published  map[string]string        `json:"published,omitempty"` // the commit at which each branch went out

	terms
	Signed map[string]string `json:"signed,omitempty"` // and what that became with signatures

	PullID   string           `json:"pullId,omitempty"`   // of the pull request that it has or is to have
	Proposed bool             `json:"proposed,omitempty"` // that is open, and describes it
	Round    *swarm.PullRound `json:"round,omitempty"`    // if feedback on that is why it was started,
	Answers  []string         `json:"answers,omitempty"`  // and the ids of that feedback

	GraphText textRef              `json:"graphText,omitempty"` // its workflow, unless that is one agent that starts at once
	Options   swarm.RuntimeOptions `json:"options,omitzero"`    // that its request named, for the agents of those steps

	stopwatch
	Restored bool `json:"restored,omitempty"` // it was live in the backup that the fleet was restored from

	CompletedAt time.Time `json:"completedAt,omitzero"` // when someone declared it done
	Root        post      `json:"root"`
	Named       choice    `json:"named,omitzero"`     // by its request, and so the default for all its agents
	NoteText    textRef   `json:"noteText,omitempty"` // the message with which it was resumed
	Replaces    bool      `json:"replaces,omitempty"` // the older runs with its concurrency key
	Bounds      *bounds   `json:"bounds,omitempty"`
	Allowance   allowance `json:"allowance,omitzero"` // of the message that led to it

	Receipt *receipt `json:"receipt,omitempty"`
}

// A post is what a run's first agent is, beyond what the run itself says.
type post struct {
	seat
	Role  string   `json:"role"`
	Task  string   `json:"task"`
	From  string   `json:"from,omitempty"`
	Files []string `json:"files,omitempty"`
	Depth int      `json:"depth,omitempty"`
}

// A seat is an agent's place in its team.
type seat struct {
	ParentID string       `json:"parentId,omitempty"`
	RootID   string       `json:"rootId"` // the topmost agent of its team, which may be itself; no coordinator is in one
	Rights   swarm.Rights `json:"rights,omitzero"`
	SpecText textRef      `json:"specText,omitempty"`
	Start    string       `json:"start,omitempty"` // the commit of the other agent's branch on which it starts
	Bounds   *bounds      `json:"bounds,omitempty"`
	Profile  string       `json:"profile,omitempty"` // the canopy prompt that was asked for it, or for an agent above it
	Claims   bool         `json:"claims,omitempty"`  // its task is the tracker's, and is closed when its work has landed

	Sources   map[string]string `json:"sources,omitempty"`  // the commit of each earlier step's branch that Start has
	ItemText  textRef           `json:"itemText,omitempty"` // what it has of its step's list
	InputText textRef           `json:"inputText,omitempty"`
}

type choice struct {
	Runtime string `json:"runtime,omitempty"`
	Model   string `json:"model,omitempty"`
}

func (r run) key() (string, uint64) { return r.ID, r.Born }
func (r run) live() bool            { return !r.Status.Ended() }

// rootID is that of its first agent. It derives from the run's, so that starting it twice is harmless.
func (r run) rootID() string { return "agent" + strings.TrimPrefix(r.ID, "run") }

// mergeID is likewise that of the merge that follows one of that agent's turns.
func (r run) mergeID(turn int) string {
	return fmt.Sprintf("merge%s-%d", strings.TrimPrefix(r.ID, "run"), turn)
}

type agent struct {
	swarm.Agent
	Born       uint64  `json:"born"`
	PromptText textRef `json:"promptText"`
	AnswerText textRef `json:"answerText,omitempty"`
	Session    string  `json:"session,omitempty"`

	seat
	Judges  string   `json:"judges,omitempty"`  // the agent on which it is to give tier 1's verdict
	Changed []string `json:"changed,omitempty"` // the first files that its Commit changes
	Noted   noted    `json:"noted,omitzero"`

	terms
	Misfit       string    `json:"misfit,omitempty"`      // what is wrong with its last answer
	Fitted       int       `json:"fitted,omitempty"`      // the last turn whose answer fitted the schema
	CoolingSince time.Time `json:"coolingSince,omitzero"` // when it became rate limited

	Sandbox *lease                     `json:"sandbox,omitempty"`
	Orders  int                        `json:"orders,omitempty"` // how many it has been given
	Order   *order                     `json:"order,omitempty"`  // the one not yet reported on
	Ending  *ending[swarm.AgentStatus] `json:"ending,omitempty"`

	Unfinished  bool `json:"unfinished,omitempty"`  // it owes a turn: its first, or one that was cut short
	Redirected  bool `json:"redirected,omitempty"`  // that was done to give it mail, so the next is a new turn
	Streak      int  `json:"streak,omitempty"`      // its turns since a person last wrote to it
	Interrupted bool `json:"interrupted,omitempty"` // its run's end stopped it, so it comes back if that is resumed

	Retiring  *watchdog.Trouble `json:"retiring,omitempty"` // its sandbox is to go and it is not; with no cause, nothing is wrong
	Nudged    bool              `json:"nudged,omitempty"`   // by the watchdog, since its last good turn
	Setbacks  int               `json:"setbacks,omitempty"` // its restarts since then
	RestartAt time.Time         `json:"restartAt,omitzero"`
	Handoff   string            `json:"handoff,omitempty"`  // why its next turn needs a new session
	EndedBy   string            `json:"endedBy,omitempty"`  // the watchdog's tier that failed it
	EndedFor  swarm.Cause       `json:"endedFor,omitempty"` // and why, if it had had its restarts

	Routed     bool     `json:"routed,omitempty"` // the fleet chose its runtime and model, and may choose again
	Left       []string `json:"left,omitempty"`   // the providers from which it has moved
	Duds       []dud    `json:"duds,omitempty"`
	MovedAfter int64    `json:"movedAfter,omitempty"` // how many answers it had had at its last move

	Exchange  exchange  `json:"exchange,omitzero"`  // the message that the chat agent has in hand
	Allowance allowance `json:"allowance,omitzero"` // of the last that it took up
	Chosen    string    `json:"chosen,omitempty"`   // its model, if a person chose that

	Folder      string `json:"folder,omitempty"`      // the workspace's name, if it took over a spare's or another agent's
	Workspace   bool   `json:"workspace,omitempty"`   // its folder may exist
	Dropped     bool   `json:"dropped,omitempty"`     // that is to be removed, or has been
	Bare        bool   `json:"bare,omitempty"`        // it has had turns, and yet its worktree must be made,
	Restore     string `json:"restore,omitempty"`     // from this commit or ref if any
	Site        string `json:"site,omitempty"`        // where the workspace is
	Moved       bool   `json:"moved,omitempty"`       // it is Bare since that was elsewhere
	Unsent      bool   `json:"unsent,omitempty"`      // the fleet lacks its latest session
	Unsaved     bool   `json:"unsaved,omitempty"`     // its worktree may hold work that no ref does
	Behind      bool   `json:"behind,omitempty"`      // and some of that is of a turn that has ended
	Rescued     bool   `json:"rescued,omitempty"`     // a fresh sandbox has had its try at saving that
	Rescues     int    `json:"rescues,omitempty"`     // how many such were killed first
	SaveFailure string `json:"saveFailure,omitempty"` // why the last try failed

	Receipt *receipt `json:"receipt,omitempty"`
}

func (a agent) key() (string, uint64) { return a.ID, a.Born }

// live also holds for an ended agent whose folder has yet to be removed.
func (a agent) live() bool {
	return !a.Status.Ended() || a.Ending != nil || (a.Workspace && (a.Dropped || !a.Unsaved))
}

// begun reports whether the agent has left the queue at which it was hired.
func (a agent) begun() bool { return a.Workspace && a.Status != swarm.AgentQueued }

// team is shared by the agents that spend one budget: those of a run, or else of one root.
func (a agent) team() string { return cmp.Or(a.RunID, "team-"+a.RootID) }

// onErrand reports whether the fleet has started the agent for a purpose of its own. It is then of no team.
func (a agent) onErrand() bool { return a.Judges != "" || a.MergeID != "" }

// usesModel is false for a script.
func (a agent) usesModel() bool { return a.Provider != "" || a.Unmetered }

func (a agent) inTurn() bool { return a.Order != nil && a.Order.Kind == link.Turn }

func (a agent) folder() string    { return cmp.Or(a.Folder, a.ID) }
func (a agent) saveRef() string   { return "refs/saves/" + a.ID }
func (a agent) branchRef() string { return "refs/heads/" + a.Branch }

// A dud is a candidate with which a routed agent failed before any answer from the model.
type dud struct {
	choice
	Failure string `json:"failure"`
}

// A lease is the intent to run a sandbox, and the means to know it when it calls.
type lease struct {
	ID         string `json:"id"`
	SecretHash string `json:"secretHash"`
	TokenHash  string `json:"tokenHash"`
}

type order struct {
	Kind   link.OrderKind `json:"kind"`
	Mail   []string       `json:"mail,omitempty"` // read once the turn has ended well
	Limit  swarm.Duration `json:"limit"`
	Given  time.Time      `json:"given"`
	Cooled swarm.Duration `json:"cooled,omitzero"` // how long it has waited for providers
}

// A mail's body and payload are in its first entry alone.
type mail struct {
	swarm.Mail
	Born     uint64   `json:"born"`
	CopyOf   uint64   `json:"copyOf,omitempty"` // the first entry of the mail whose body it has
	Sender   string   `json:"sender"`           // an agent's id, operator, fleet, or SWARM/NAME
	Mailbox  string   `json:"mailbox"`          // likewise
	RunID    string   `json:"runId,omitempty"`
	Awaited  bool     `json:"awaited,omitempty"`  // it is a question that its sender waits on
	Answered []string `json:"answered,omitempty"` // the questions that it is the reply to
	Purged   bool     `json:"purged,omitempty"`   // nobody is shown it
	Actor    string   `json:"-"`                  // who is sending it, if From does not say

	Remark  *remark  `json:"remark,omitempty"` // if it is part of the conversation
	Receipt *receipt `json:"receipt,omitempty"`
}

func (m mail) key() (string, uint64) { return m.ID, m.Born }
func (m mail) live() bool            { return m.Awaited }

// A queueEntry is a merge.
type queueEntry struct {
	swarm.Merge
	merge.State
	Born       uint64  `json:"born"`
	QueuerID   string  `json:"queuerId,omitempty"`   // the agent that waits for it
	Place      uint64  `json:"place"`                // in the queue; the lowest goes first
	OutputText textRef `json:"outputText,omitempty"` // of the gate that failed

	TriedOn       string  `json:"triedOn,omitempty"` // the target's tip when it last left the queue
	NeedsApproval bool    `json:"needsApproval,omitempty"`
	Errand        *errand `json:"errand,omitempty"`      // what it has left the queue for
	Resolutions   int     `json:"resolutions,omitempty"` // how many times it has done so for conflicts

	Cancelled string `json:"cancelled,omitempty"` // why it is not to land
	CutShort  bool   `json:"cutShort,omitempty"`  // that is its run's end, so it is queued again if the run is resumed

	Receipt *receipt `json:"receipt,omitempty"`
}

func (m queueEntry) key() (string, uint64) { return m.ID, m.Born }
func (m queueEntry) live() bool            { return !m.Status.Ended() }

// A spec is the text of one task, in one run or in all.
type spec struct {
	swarm.Spec
	BodyText textRef `json:"bodyText"`

	Receipt *receipt `json:"receipt,omitempty"`
}

type specKey struct{ runID, task string }

// A taskGroup holds only its tasks' ids. Their statuses follow from the agents.
type taskGroup struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Tasks     []string  `json:"tasks"`
	CreatedAt time.Time `json:"createdAt"`
	Born      uint64    `json:"born"`

	Receipt *receipt `json:"receipt,omitempty"`
}

func (g taskGroup) key() (string, uint64) { return g.ID, g.Born }
func (g taskGroup) live() bool            { return false }

func newID(noun string) string { return noun + "-" + strings.ToLower(ulid.Make().String()) }

// shortID is the end of an id, which is its random part.
func shortID(id string) string { return id[len(id)-8:] }

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// An errand is what an agent is to do for a merge.
type errand struct {
	Kind    string      `json:"kind"` // a tier, or one of those below
	AgentID string      `json:"agentId"`
	Start   string      `json:"start,omitempty"` // the commit that the agent begins on
	Draft   merge.Draft `json:"draft,omitzero"`
}

const (
	healing   = "healing"
	reviewing = "reviewing"
	yielding  = "yielding" // to a merge whose conflicts in the same files are being resolved; it has no agent
)

// A pull is a pull request. Its runs and rounds follow from the runs.
type pull struct {
	swarm.Pull
	ID   string `json:"id"` // that of its first run
	Born uint64 `json:"born"`
}

func (p pull) key() (string, uint64) { return p.ID, p.Born }
func (p pull) live() bool            { return p.State == swarm.PullOpen }
