package supervisor

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/asks"
	"github.com/overstory-swarm/overstory/fleet/internal/instructions"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// scoutLabel marks the run of a search for contradictions. Its value is the digest of the files that it read.
	scoutLabel = "contradictions"
	// latestAgents is how many of them say which runtimes are in use.
	latestAgents = 200
	// refreshTask fetches behind a request that could not wait for the remote, at most once in refreshRest.
	refreshTask, refreshRest = "refresh", 10 * time.Second
)

// A survey is the instructions of one commit, and what they say.
type survey struct {
	*instructions.Survey
	books map[string]func() asks.Book // by path
}

func newSurvey(taken *instructions.Survey) survey {
	v := survey{taken, map[string]func() asks.Book{}}
	for path, text := range taken.Texts() {
		v.books[path] = sync.OnceValue(func() asks.Book { return asks.BookOf(text) })
	}
	return v
}

// unsaid returns the rules that are in no file which one of those runtimes reads at every start.
func (v survey) unsaid(inUse []string, rules ...rule) []rule {
	if len(rules) == 0 {
		return nil
	}
	var book asks.Book
	for _, path := range v.Heard(inUse) {
		if read := v.books[path]; read != nil {
			book = append(book, read()...)
		}
	}
	return slices.DeleteFunc(rules, func(r rule) bool { return book.Says(asks.GistOf(r.Text)) })
}

// A surveyor spares git its calls while the canonical branch stands still.
type surveyor struct {
	sync.Mutex
	last survey
}

// survey returns the instructions on a view's canonical branch. It is called without the state held.
func (s *Supervisor) survey(ctx context.Context, view project.View) (survey, error) {
	commit, err := view.Tip(view.Canonical)
	if err != nil {
		return survey{}, err
	}
	s.surveyor.Lock()
	defer s.surveyor.Unlock()
	if last := s.surveyor.last; last.Survey != nil && last.Commit == commit {
		return last, nil
	}
	err = s.Hold(ctx, func(ctx context.Context) error {
		taken, err := instructions.Take(ctx, s.opts.Repo, commit, s.opts.Runtimes.All())
		if err == nil {
			s.surveyor.last = newSurvey(taken)
		}
		return err
	})
	return s.surveyor.last, err
}

// runtimesInUse returns those that the configuration names, or that the latest agents ran.
func (s *Supervisor) runtimesInUse() []string {
	cfg := s.config()
	names := slices.AppendSeq([]string{cfg.Runtime.Default}, maps.Values(cfg.Runtime.Capabilities))
	for _, role := range cfg.Roles {
		names = append(names, role.Runtime)
	}
	for _, candidate := range cfg.Routing.Candidates {
		names = append(names, candidate.Runtime)
	}
	for _, e := range s.agents.all[max(0, len(s.agents.all)-latestAgents):] {
		names = append(names, s.agents.rows[e.id].Runtime)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Instructions returns the project's instructions for agents, who reads them, and the rules that they lack.
func (s *Supervisor) Instructions(ctx context.Context, q swarm.InstructionsQuery) (shown swarm.Instructions, err error) {
	view, _ := s.opts.Project.Last()
	if q.Fetch || view.Canonical == "" {
		if view, _, err = s.glance(ctx); err != nil {
			return shown, err
		}
	}
	if q.Fetch {
		s.followRules(ctx, view)
		view, _ = s.opts.Project.Last()
	}
	found, err := s.survey(ctx, view)
	if err != nil {
		return shown, err
	}
	var inUse []string
	var repeated []rule
	var scout run
	if err := s.read(func() error {
		inUse, repeated, scout = s.runtimesInUse(), s.rules.liveRows(), s.runs.rows[s.lastScout]
		repeated = slices.DeleteFunc(repeated, func(r rule) bool { return r.AcceptedBy == "" && s.isDismissed(r.ID) })
		s.refresh()
		return nil
	}); err != nil {
		return shown, err
	}

	shown = found.Describe(inUse)
	shown.Branch, shown.Rules = view.Canonical, []swarm.Rule{}
	for i, f := range shown.Files {
		shown.Files[i].Text = s.mask(f.Text)
	}
	homes := sync.OnceValue(func() []string { return found.Homes(inUse) })
	for _, r := range found.unsaid(inUse, repeated...) {
		if r.AcceptedBy == "" {
			r.Files = homes()
		}
		shown.Rules = append(shown.Rules, r.view())
	}
	if scout.ID != "" {
		shown.Contradictions, err = s.view(ctx).ofScout(scout, found.Digest)
	}
	return shown, err
}

// refresh fetches, so that the next request finds what people have pushed meanwhile.
func (s *Supervisor) refresh() {
	if time.Since(s.refreshed) < refreshRest {
		return
	}
	s.refreshed = time.Now()
	s.spawn(refreshTask, func(ctx context.Context) func() error {
		// The project keeps a failure, as the swarm's problem.
		if view, err := s.opts.Project.Look(ctx, time.Now().Add(-refreshRest)); err == nil {
			s.followRules(ctx, view)
		}
		return func() error { return nil }
	})
}

func (v viewer) ofScout(r run, digest string) (*swarm.Contradictions, error) {
	output, err := v.text(r.OutputText)
	if swarm.CodeOf(err) == swarm.Gone { // it is being purged
		return nil, nil
	}
	answer := struct{ Contradictions []swarm.Contradiction }{[]swarm.Contradiction{}}
	if r.Status == swarm.RunSucceeded && (json.Unmarshal([]byte(output), &answer) != nil || answer.Contradictions == nil) {
		// It was declared done before its scout had answered.
		r.Status, r.Reason, answer.Contradictions = swarm.RunFailed, "its run gave no list", []swarm.Contradiction{}
	}
	return &swarm.Contradictions{
		RunID: r.ID, Status: r.Status, Reason: r.Reason, Found: answer.Contradictions, Stale: r.Labels[scoutLabel] != digest, CreatedAt: r.CreatedAt,
	}, err
}

// checkLabels keeps other runs from passing for a scout's.
func checkLabels(labels map[string]string) error {
	if _, taken := labels[scoutLabel]; taken {
		return swarm.Errorf(swarm.Invalid, "the label %s is the fleet's own, for ov instructions scout", scoutLabel).WithHint("use another key")
	}
	return nil
}

func (l *ledger) indexScout(r run) {
	if r.Labels[scoutLabel] != "" && l.runs.rows[l.lastScout].Born < r.Born {
		l.lastScout = r.ID
	}
}

// FindContradictions starts a scout on the project's instructions, unless one is at work on the same files.
func (s *Supervisor) FindContradictions(ctx context.Context, by swarm.Caller, req swarm.ContradictionsRequest) (swarm.Run, error) {
	if err := req.Check(); err != nil {
		return swarm.Run{}, err
	}
	view, _, err := s.glance(ctx)
	if err != nil {
		return swarm.Run{}, err
	}
	found, err := s.survey(ctx, view)
	if err != nil {
		return swarm.Run{}, err
	}
	scout := swarm.AgentRequest{
		Role: swarm.RoleScout, Prompt: found.ScoutPrompt(), Schema: json.RawMessage(instructions.ScoutSchema),
		Runtime: req.Runtime, Model: req.Model, BudgetRequest: req.BudgetRequest,
	}
	if scout.Prompt == "" {
		return swarm.Run{}, swarm.Errorf(swarm.Conflict, "%s has no instructions to compare", view.Canonical).WithHint("commit an AGENTS.md")
	}
	var r run
	if err := s.consider(ctx, by, scout, func(h hiring) (err error) {
		if r = s.runs.rows[s.lastScout]; r.Labels[scoutLabel] == found.Digest && r.live() && r.Ending == nil {
			return nil
		}
		if !h.usesModel() {
			return swarm.Errorf(swarm.Invalid, "the scout's runtime is %s, which asks no model", h.Runtime).WithHint("name another, or set roles.scout.runtime")
		}
		h.Task = ""
		r, err = s.openRun(by, h, swarm.RunRequest{
			Runtime: req.Runtime, Model: req.Model, BudgetRequest: req.BudgetRequest,
			Deliver: swarm.DeliverNone, Questions: swarm.QuestionsProceed, Labels: map[string]string{scoutLabel: found.Digest},
		})
		return err
	}); err != nil {
		return swarm.Run{}, err
	}
	return s.Run(ctx, r.ID, 0)
}

// FindContradictions is safe to repeat.
func (s Idempotent) FindContradictions(ctx context.Context, by swarm.Caller, req swarm.ContradictionsRequest) (swarm.Run, error) {
	return once(ctx, s.Supervisor, by, s.run, func() (swarm.Run, error) { return s.Supervisor.FindContradictions(ctx, by, req) })
}
