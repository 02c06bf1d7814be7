package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/role"
	"github.com/overstory-swarm/overstory/fleet/internal/runtimes"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// These keep a handoff to a small part of a model's context.
const (
	recentSteps, maxStep  = 40, 300
	recentMail, maxRecall = 10, 4 << 10
)

// Roles lists the swarm's roles.
func (s *Supervisor) Roles(context.Context) (page swarm.Page[swarm.Role], err error) {
	roles := s.config().Roles
	for _, name := range roles.Names() {
		page.Items = append(page.Items, roles[name])
	}
	return page, nil
}

// Briefing returns what an agent is told, to itself or to one who may direct it.
func (s *Supervisor) Briefing(ctx context.Context, by swarm.Caller, name string) (swarm.Briefing, error) {
	a, err := s.findOverseen(by, name)
	if err != nil {
		return swarm.Briefing{}, err
	}
	return s.briefing(ctx, a)
}

func (s *Supervisor) briefing(ctx context.Context, a agent) (told swarm.Briefing, err error) {
	cfg := s.config()
	o := role.Overlay{Agent: a.Agent, Rights: a.Rights, Gates: cfg.Project.QualityGates, MaxChildren: cfg.Agents.MaxAgentsPerLead}
	o.Tracker = s.hasTracker(ctx, a.BaseCommit)
	if a.Role == swarm.RoleOrchestrator {
		o.Swarms = cfg.Reach
	}
	var judged agent
	if err := s.read(func() error {
		r := s.runs.rows[a.RunID]
		o.Gated, o.Target = s.gated(a), s.targetOf(a)
		o.Unattended, judged = r.Questions == swarm.QuestionsFail && r.QuestionTimeout == 0, s.agents.rows[a.Judges]
		return nil
	}); err != nil {
		return told, err
	}
	told.Agent = a.Name
	for into, ref := range map[*string]textRef{&told.Prompt: a.PromptText, &o.Spec: a.SpecText, &o.Schema: a.SchemaText} {
		if *into, err = s.view(ctx).text(ref); err != nil {
			return told, err
		}
	}
	if judged.ID != "" {
		steps, err := s.lastSteps(ctx, judged, "")
		if told.Prompt += "\n\nIts last steps:\n" + runtimes.Quote(steps); err != nil {
			return told, err
		}
	}
	if told.Instructions, err = role.Instructions(cfg.Roles[a.Role], o); err == nil {
		err = s.teach(ctx, a, o.Spec, &told)
	}
	return told, err
}

// lastSteps returns the end of an agent's activity, in its run and an earlier one.
func (s *Supervisor) lastSteps(ctx context.Context, a agent, earlierRun string) (string, error) {
	feed, err := s.Activity(ctx, swarm.FeedQuery{Agent: a.Name, Last: recentSteps}, false)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for step, err := range feed {
		if err != nil {
			return "", err
		}
		if step.RunID == a.RunID || step.RunID == cmp.Or(earlierRun, a.RunID) {
			fmt.Fprintf(&text, "%s %s: %s\n", step.Time.Format("15:04:05"), step.Kind, clip(step.Text, maxStep))
		}
	}
	return text.String(), nil
}

// handoff tells a new session what the fleet knows of an agent's work so far.
// The runner adds what the worktree shows.
func (s *Supervisor) handoff(ctx context.Context, a agent) (string, error) {
	var children strings.Builder
	var letters []mail
	var earlierRun string
	if err := s.read(func() error {
		earlierRun, letters = s.runs.rows[a.RunID].ResumedFrom, s.correspondence(a)
		for _, e := range s.agents.all {
			if child := s.agents.rows[e.id]; child.ParentID == a.ID {
				fmt.Fprintf(&children, "%s, %s of %s, is %s; its task is %s, on %s\n", child.Name, child.Role, child.Task, child.Status, s.taskStatus(child), child.Branch)
			}
		}
		return nil
	}); err != nil {
		return "", err
	}
	steps, stepsErr := s.lastSteps(ctx, a, earlierRun)
	answer, answerErr := s.view(ctx).text(a.AnswerText)
	whole, err := s.view(ctx).ofAll(letters)
	var text, post strings.Builder
	for i, m := range whole {
		open := ""
		if letters[i].Awaited {
			open = ", still unanswered"
		}
		fmt.Fprintf(&post, "%s from %s to %s%s:\n%s", m.ID, m.From, m.To, open, runtimes.Quote(clip(m.Subject+"\n"+m.Body, maxRecall)))
	}
	for _, part := range [][2]string{
		{"This is a new session, because", a.Handoff}, {"The agents that you started", children.String()}, {"Your earlier mail", post.String()},
		{"Your last message", clip(answer, maxRecall)}, {"Your last steps", steps},
	} {
		if part[1] != "" {
			fmt.Fprintf(&text, "%s:\n%s\n", part[0], runtimes.Quote(part[1]))
		}
	}
	return text.String(), cmp.Or(stepsErr, answerErr, err)
}

// correspondence returns an agent's open questions, and the last that it has sent or
// read. It goes by branch, which an heir shares with those that it carries on for.
func (s *Supervisor) correspondence(a agent) (letters []mail) {
	its := func(mailbox string) bool { return s.agents.rows[mailbox].Branch == a.Branch }
	for _, e := range slices.Backward(s.mail.all) {
		if m := s.mail.rows[e.id]; (len(letters) < recentMail || m.Awaited) && (its(m.Sender) || (m.Read && its(m.Mailbox))) {
			letters = append(letters, m)
		}
	}
	slices.Reverse(letters)
	return letters
}
