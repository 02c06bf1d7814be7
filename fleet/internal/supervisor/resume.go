package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// resumeHint starts the end of a run's reason that is for a person alone.
const resumeHint = "; then carry on with: ov run resume "

func (s *Supervisor) howToResume(r run) string { return resumeHint + r.ID + " -s " + s.opts.ID }

// ResumeRun records a run that carries on from one that has ended. Its agents
// are heirs of the old run's, with their branches, worktrees and sessions.
func (s *Supervisor) ResumeRun(ctx context.Context, by swarm.Caller, id string, req swarm.ResumeRequest) (swarm.Run, error) {
	if err := cmp.Or(req.Check(s.opts.Limits), s.opts.Disk.Admit()); err != nil {
		return swarm.Run{}, err
	}
	// Whoever resumes has often just changed the configuration.
	if _, _, err := s.glance(ctx); err != nil {
		return swarm.Run{}, err
	}
	var r run
	if err := s.change(func() error {
		old, err := s.findRun(id)
		if err != nil {
			return err
		}
		if err := cmp.Or(old.permit(by), permitBudget(by, req.BudgetRequest, s.config().Budget.Run)); err != nil {
			return err
		}
		if r, err = s.planResume(old, req, s.agents.rows[by.AgentID].Allowance); err != nil {
			return err
		}
		r.StartedBy, r.Receipt, r.Bounds = by.Name, receiptOf(by, r.ID), cmp.Or(boundsOf(by), r.Bounds)
		return s.putRun("run.queued", by.Name, r)
	}); err != nil {
		return swarm.Run{}, err
	}
	return s.Run(ctx, r.ID, 0)
}

// planResume returns the run to record in order to resume old.
func (s *Supervisor) planResume(old run, req swarm.ResumeRequest, given allowance) (r run, err error) {
	if err := cmp.Or(s.checkResumable(old, req), s.admit()); err != nil {
		return r, err
	}
	if r, err = s.sequel(old, req); err != nil {
		return r, err
	}
	r.holdTo(given)
	first := r.root()
	if !s.inSteps(r) {
		first = s.heir(r, s.agents.rows[old.rootID()])
	}
	if err := s.checkFunds(first, r); err != nil {
		return r, err
	}
	r.NoteText, err = s.putText(r.ID, req.Message)
	return r, err
}

func (s *Supervisor) checkResumable(r run, req swarm.ResumeRequest) error {
	switch {
	case r.live():
		return swarm.Errorf(swarm.Conflict, "the run %s has not ended", r.ID).WithHint("wait for it, or cancel it first")
	case s.sequels[r.ID] != "":
		return swarm.Errorf(swarm.Conflict, "the run %s was already resumed, as %s", r.ID, s.sequels[r.ID]).WithHint("resume that one")
	case r.Status == swarm.RunSucceeded && strings.TrimSpace(req.Message) == "":
		return swarm.Errorf(swarm.Conflict, "the run %s has succeeded", r.ID).WithHint("say what more it should do, with --message")
	}
	return nil
}

// sequel returns the run that resumes old.
func (s *Supervisor) sequel(old run, req swarm.ResumeRequest) (run, error) {
	asked := swarm.BudgetRequest{
		BudgetUSD: cmp.Or(req.BudgetUSD, old.Asked.BudgetUSD), BudgetTokens: cmp.Or(req.BudgetTokens, old.Asked.BudgetTokens),
	}
	r := run{
		GraphText: old.GraphText, Options: old.Options,
		PromptText: old.PromptText, Root: old.Root, Named: old.Named, Published: old.Published, Signed: old.Signed, PullID: old.PullID, Bounds: old.Bounds,
		terms: terms{SchemaText: old.SchemaText, Asked: asked, Before: old.Before.Plus(old.Usage)},
		Run: swarm.Run{
			ID: newID("run"), ResumedFrom: old.ID, Title: old.Title, Status: swarm.RunQueued, Workflow: old.Workflow,
			Agent: firstFree(old.Agent, s.nameTaken), Parent: old.Parent, Branch: old.Branch, Base: old.Base, Deliver: old.Deliver,
			Runtime: old.Runtime, Model: old.Model, Provider: old.Provider, Unmetered: old.Unmetered, RuntimeOptions: old.RuntimeOptions,
			Budget: s.runBudget(asked), Timeout: cmp.Or(req.Timeout, old.Timeout), Questions: old.Questions, QuestionTimeout: old.QuestionTimeout,
			Labels: old.Labels, ConcurrencyKey: old.ConcurrencyKey, StartedBy: swarm.Fleet, CreatedAt: now(),
		},
	}
	if r.Branch == "" {
		r.Branch = s.freeBranch(r.Agent, r.Root.Task)
	}
	if req.Message == "" { // else the task is not the one that was approved
		r.ApprovedBy = old.ApprovedBy
	}
	if p, opened := s.pulls.rows[r.PullID]; opened && !p.live() {
		r.PullID = r.ID // more work needs another
	}
	if !s.takesMail(s.agents.rows[r.Root.ParentID]) {
		r.Parent, r.Root.ParentID = "", ""
	}
	if req.Runtime == "" && req.Model == "" {
		r.Routing = old.Routing
		return r, nil
	}
	cfg := s.config()
	r.Named = choice{cmp.Or(req.Runtime, old.Runtime), req.Model}
	p, err := s.planRuntime(cfg, cfg.Roles[old.Root.Role], choice{}, plan{runtime: r.Named.Runtime, model: req.Model, options: old.RuntimeOptions})
	if err == nil && p.usesModel() != old.root().usesModel() {
		err = swarm.Errorf(swarm.Invalid, "%s cannot carry on from %s, since one takes a script and the other a task", p.runtime, old.Runtime).WithHint("start a new run")
	}
	r.Runtime, r.Model, r.Provider, r.Unmetered = p.runtime, p.model, p.provider, p.unmetered
	return r, err
}

// survivedBy reports whether an agent of the run would come back if that were resumed.
func (r run) survivedBy(a agent) bool {
	return !a.onErrand() && !r.early(a) && (a.ID == r.rootID() || !a.doomed() || a.Interrupted)
}

// heirID is that of the agent who carries on for a in the run r.
func (s *Supervisor) heirID(r run, a agent) string {
	if a.ID == s.runs.rows[r.ResumedFrom].rootID() {
		return r.rootID()
	}
	return r.rootID() + "-" + shortID(a.ID)
}

// heir returns the agent who carries on for a in the run r.
func (s *Supervisor) heir(r run, a agent) agent {
	old := s.runs.rows[r.ResumedFrom]
	h := agent{
		PromptText: a.PromptText, seat: a.seat, Unfinished: a.Turns == 0, Routed: a.Routed && r.Routing != "",
		terms: terms{SchemaText: a.SchemaText, Asked: a.Asked, Before: a.Before.Plus(a.Usage)},
		Agent: swarm.Agent{
			ID: s.heirID(r, a), Name: firstFree(a.Name, s.nameTaken), Role: a.Role, Task: a.Task, Title: a.Title, RunID: r.ID,
			Runtime: a.Runtime, Model: a.Model, Provider: a.Provider, Unmetered: a.Unmetered, RuntimeOptions: a.RuntimeOptions,
			Step: a.Step, Depth: a.Depth, Files: a.Files, Branch: a.Branch, Base: a.Base, From: a.From,
		},
	}
	h.RootID = s.heirID(r, s.agents.rows[a.RootID])
	switch parent, hired := s.agents.rows[s.heirIDOfParent(r, a)]; {
	case h.ID == r.rootID():
		h.Name, h.Parent, h.ParentID = r.Agent, r.Parent, r.Root.ParentID
	case hired:
		h.Parent, h.ParentID = parent.Name, parent.ID
	case a.ParentID != "": // the first agent, who is hired last, also takes in the orphans
		h.Parent, h.ParentID, h.RootID = r.Agent, r.rootID(), r.rootID()
	}
	if a.Turns > 0 {
		h.inherit(a)
	}
	if a.Status == swarm.AgentCompleted && h.ID != r.rootID() {
		h.Status, h.EndedAt = a.Status, a.EndedAt
	}
	if a.Runtime == old.Runtime && a.Model == old.Model {
		if h.Runtime, h.Model, h.Provider, h.Unmetered = r.Runtime, r.Model, r.Provider, r.Unmetered; a.Turns > 0 && h.Runtime != a.Runtime {
			h.Session, h.Handoff = "", "the work has moved from "+a.Runtime+" to "+h.Runtime
		}
	}
	return h
}

func (s *Supervisor) heirIDOfParent(r run, a agent) string {
	if parent, ok := s.agents.rows[a.ParentID]; ok {
		return s.heirID(r, parent)
	}
	return ""
}

// inherit gives an heir the work of the agent that it carries on for. A worktree
// that is gone is made again from the refs.
func (h *agent) inherit(a agent) {
	h.Turns, h.BaseCommit, h.Commit, h.Changed, h.Save, h.AnswerText = a.Turns, a.BaseCommit, a.Commit, a.Changed, a.Save, a.AnswerText
	h.Workspace, h.Bare, h.Restore, h.Handoff, h.Noted = true, a.Bare, a.Restore, a.Handoff, a.Noted
	h.Site, h.Moved, h.Unsent = a.Site, a.Moved, a.Unsent
	switch {
	case a.hasWorktree():
		h.Folder, h.Unsaved, h.Session = a.folder(), a.Unsaved, a.Session
		return
	case a.Bare:
	case a.Status == swarm.AgentCompleted:
		h.Restore = a.Commit
	default:
		h.Restore = a.Save
	}
	h.Bare, h.Handoff = true, "the run had ended so long ago that the old one was removed"
}

// takeOver hires a resumed run's agents. The first comes last, since it shows that this is done.
func (s *Supervisor) takeOver(r run) error {
	old := s.runs.rows[r.ResumedFrom]
	others := slices.DeleteFunc(s.agents.of(s.byTeam[old.ID]), func(a agent) bool { return a.ID == old.rootID() || !old.survivedBy(a) })
	for _, a := range append(others, s.agents.rows[old.rootID()]) {
		h := s.heir(r, a)
		if _, hired := s.agents.rows[h.ID]; hired {
			continue
		}
		// Mail first: an heir without any would take its work for finished.
		if err := s.welcome(r, h, a); err != nil {
			return err
		}
		if h.ID == r.rootID() {
			if err := s.requeue(r, others); err != nil {
				return err
			}
		}
		if err := s.hire(swarm.Fleet, h); err != nil {
			return err
		}
	}
	return nil
}

// requeue queues again the merges that the old run's end cut short, for which agents still wait.
func (s *Supervisor) requeue(r run, authors []agent) error {
	for _, a := range authors {
		if m := s.lastMergeOf(a); m.CutShort && m.Status == swarm.MergeFailed {
			by := swarm.Caller{Name: m.QueuedBy}
			if queuer, ok := s.agents.rows[m.QueuerID]; ok {
				by.AgentID = s.heirID(r, queuer)
			}
			if err := s.enqueue(by, swarm.Merge{ID: newID("merge"), Branch: m.Branch, Head: m.Head, Into: m.Into}); err != nil {
				return err
			}
		}
	}
	return nil
}

// welcome gives an heir the mail that a had not read, and says why it is back.
func (s *Supervisor) welcome(r run, heir, a agent) error {
	if err := s.handOnMail(a, heir); err != nil || heir.Status.Ended() {
		return err
	}
	note, err := s.view(s.ctx).text(r.NoteText)
	if err != nil {
		return err
	}
	old := s.runs.rows[r.ResumedFrom]
	news := "Your run had ended, and has now been resumed. Your work is as you left it. Questions that were open have been closed."
	if reason, _, _ := strings.Cut(old.Reason, resumeHint); reason != "" {
		news += " Why it had ended: " + reason
	}
	for _, child := range s.agents.of(s.byTeam[old.ID]) {
		switch {
		case child.ParentID != a.ID:
		case child.Interrupted && child.doomed():
			news += "\n" + child.Name + " carries on too."
		default: // the mail that said so may not have been sent
			news += fmt.Sprintf("\n%s has %s.", child.Name, child.Status)
		}
	}
	// The message may be the answer to a question, which any of them may have asked.
	if r.Round != nil {
		news += "\n\n" + note
	} else if note != "" {
		news += "\n\nThe operator writes to " + r.Agent + ":\n\n" + note
	}
	return s.tell(heir, "resume", swarm.Mail{Subject: "Carry on with your task", Body: news})
}

// handOnMail copies an ended agent's unread mail to the one who takes its place.
func (s *Supervisor) handOnMail(a, next agent) error {
	for _, m := range s.mail.of(s.unread[a.ID]) {
		m.CopyOf, m.Born = cmp.Or(m.CopyOf, m.Born), 0
		m.ID, m.Mailbox, m.To, m.RunID = m.ID+"-"+shortID(cmp.Or(next.RunID, next.ID)), next.ID, next.Name, next.RunID
		m.Awaited, m.Answered, m.Receipt = false, nil, nil
		if _, sent := s.mail.rows[m.ID]; !sent {
			if err := s.putMail("mail.sent", swarm.Fleet, m); err != nil {
				return err
			}
		}
	}
	return nil
}

// successor returns the mailbox of whoever now carries on for an agent, which may be itself.
func (s *Supervisor) successor(mailbox string) string {
	for {
		a := s.agents.rows[mailbox]
		sequel, resumed := s.runs.rows[s.sequels[a.RunID]]
		if !resumed || !s.runs.rows[a.RunID].survivedBy(a) {
			return mailbox
		}
		mailbox = s.heirID(sequel, a)
	}
}

// inherited reports whether an agent's workspace has become its heir's.
func (s *Supervisor) inherited(a agent) bool {
	sequel, resumed := s.runs.rows[s.sequels[a.RunID]]
	return resumed && s.agents.rows[s.heirID(sequel, a)].Folder == a.folder()
}
