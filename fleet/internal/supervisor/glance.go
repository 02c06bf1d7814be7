package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/budget"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// maxGlanced bounds each list of a glance.
	maxGlanced = 50
	maxDoing   = 160
)

// A deed is the last thing that an agent did under one order.
type deed struct {
	order int
	text  string
}

var deedVerbs = map[swarm.ActivityKind]string{swarm.ActivitySaid: "", swarm.ActivityRan: "$ ", swarm.ActivityEdited: "editing "}

func (g Guest) noteDeed(output []link.Output) {
	for _, out := range slices.Backward(output) {
		if verb, telling := deedVerbs[out.Kind]; telling && strings.TrimSpace(out.Text) != "" {
			line, _, _ := strings.Cut(strings.TrimSpace(g.s.mask(out.Text)), "\n")
			g.box.deed.Store(&deed{g.agent.Orders, verb + clip(line, maxDoing)})
			return
		}
	}
}

// Glance returns the swarm's live work, and all that it needs of a person.
func (s *Supervisor) Glance() (g swarm.Glance, needs []swarm.Need, err error) {
	err = s.read(func() error {
		g = swarm.Glance{
			ID: s.opts.ID, Live: s.work(), Agents: []swarm.Worker{}, Queue: []swarm.Merge{},
			Today: s.spentBy(budget.Day(time.Now())).Cost(), DailyBudget: s.config().Budget.Daily,
		}
		w := s.waits()
		for _, e := range s.agents.live {
			if a := s.agents.rows[e.id]; !a.Status.Ended() && len(g.Agents) < maxGlanced {
				g.Agents = append(g.Agents, swarm.Worker{
					ID: a.ID, Name: a.Name, Role: a.Role, Parent: a.Parent, RunID: a.RunID, Runtime: a.Runtime, Model: a.Model,
					Status: a.Status, Doing: s.doing(a, w), Cost: a.Cost, CreatedAt: a.CreatedAt,
				})
			}
		}
		queue := s.merges.liveRows()
		slices.SortFunc(queue, func(a, b queueEntry) int { return cmp.Compare(a.Place, b.Place) })
		for _, m := range queue[:min(len(queue), maxGlanced)] {
			m.Files, m.Conflicts = nil, nil
			g.Queue = append(g.Queue, m.Merge)
		}
		needs = s.needs()
		return nil
	})
	return g, needs, err
}

// Detail returns a need with the text that Glance leaves on disk.
func (s *Supervisor) Detail(ctx context.Context, n swarm.Need) swarm.Need {
	if n.Kind == swarm.NeedQuestion {
		question, _ := s.Mail(ctx, swarm.Caller{Name: swarm.Operator}, n.ID) // its subject will do
		n.Title, n.Detail = cmp.Or(n.Title, title(question.Body)), clip(question.Body, maxDetail)
	}
	return n
}

// doing says in one line what a live agent is at.
func (s *Supervisor) doing(a agent, w waits) string {
	switch {
	case a.Ending != nil:
		return "ending, and saving its work"
	case a.RateLimitedUntil.After(time.Now()):
		return "waits for " + a.Provider + " to cool down"
	case a.Status == swarm.AgentQueued && s.paused():
		return "waits for the pause to end"
	case shortageIn(a.Reason) != "":
		wait, _, _ := strings.Cut(strings.TrimPrefix(a.Reason, "it "), ";")
		return wait
	case a.Status == swarm.AgentQueued:
		return "waits for its turn to start"
	case a.Status == swarm.AgentBooting:
		return "starting its sandbox"
	case a.Status == swarm.AgentIdle:
		return "waits for " + s.awaitedBy(a, w)
	case a.Sandbox != nil && s.boxes[a.Sandbox.ID] != nil:
		if last := s.boxes[a.Sandbox.ID].deed.Load(); last != nil && last.order == a.Orders {
			return last.text
		}
	}
	return fmt.Sprintf("in turn %d", a.Turns)
}

func (s *Supervisor) awaitedBy(a agent, w waits) string {
	questions, children, merges := w.questions[a.ID], w.children[a.ID], w.merges[a.ID]
	switch {
	case len(questions) > 0:
		return fmt.Sprintf("%s to answer: %s", questions[0].To, clip(questions[0].Subject, maxDoing))
	case len(children) > 0:
		var names []string
		for _, id := range children {
			names = append(names, cmp.Or(s.agents.rows[id].Name, "a run"))
		}
		return clip(strings.Join(names, ", "), maxDoing)
	case len(merges) > 0:
		return "the merge of " + merges[0].Branch
	}
	return "mail"
}
