package supervisor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A token that is limited to some branches or ways to deliver may touch only work
// that it could have started, and so may the agents of that work. Else it could have
// another's agent do what it may not.

// bounds are the limits of the token that started some work.
type bounds struct {
	Branches []string        `json:"branches,omitempty"`
	Deliver  []swarm.Deliver `json:"deliver,omitempty"`
}

func boundsOf(by swarm.Caller) *bounds {
	if !by.Limited() {
		return nil
	}
	return &bounds{by.Branches, by.Deliver}
}

// callerOf returns an agent as the maker of a request.
func (s *Supervisor) callerOf(a agent) swarm.Caller {
	b := cmp.Or(a.Bounds, s.runs.rows[a.RunID].Bounds, &bounds{})
	return swarm.Caller{
		Name: a.Name, SwarmID: s.opts.ID, AgentID: a.ID,
		Grant: swarm.Grant{Swarms: []string{s.opts.ID}, Branches: b.Branches, Deliver: b.Deliver, RequestsPerMinute: s.opts.Limits.CallsPerMinute},
	}
}

// permit reports whether a caller may work on a branch, and deliver in that way.
func permit(by swarm.Caller, branch string, deliver swarm.Deliver) error {
	if len(by.Branches) > 0 && !slices.ContainsFunc(by.Branches, func(pattern string) bool { return swarm.Match(pattern, branch) }) {
		return swarm.Errorf(swarm.Forbidden, "%s may not work on the branch %s", by.Name, branch).WithHint("its token is for %s", strings.Join(by.Branches, ", "))
	}
	if len(by.Deliver) > 0 && deliver != "" && !slices.Contains(by.Deliver, deliver) {
		return swarm.Errorf(swarm.Forbidden, "%s may not deliver by %s", by.Name, deliver).WithHint("its token is for %v", by.Deliver)
	}
	return nil
}

func (r run) permit(by swarm.Caller) error { return permit(by, r.Base, r.Deliver) }

func (s *Supervisor) permitAgent(by swarm.Caller, a agent) error {
	switch r := s.runs.rows[a.RunID]; {
	case a.Rights.Standing:
		return by.CheckUnlimited("direct the " + a.Role)
	case r.ID != "":
		return cmp.Or(r.permit(by), permit(by, a.Base, r.Deliver))
	case a.Rights.Merges || len(a.Rights.Starts) > 0 || a.ParentID != "" || a.onErrand():
		return permit(by, a.Base, swarm.DeliverMerge)
	}
	return permit(by, a.Base, "") // its branch lands only when someone asks
}

func (s *Supervisor) permitMerge(by swarm.Caller, m swarm.Merge) error {
	if base := s.onto(m); base != "" {
		return permit(by, base, swarm.DeliverPullRequest)
	}
	return permit(by, m.Into, swarm.DeliverMerge)
}

// permitBudget keeps all but admins under a budget that the swarm has set.
func permitBudget(by swarm.Caller, asked swarm.BudgetRequest, set swarm.Budget) error {
	got := asked.Over(set)
	if by.Role == swarm.TokenRun && ((set.NeedsPrices() && got.USD > set.USD) || (set.Tokens > 0 && got.Tokens > set.Tokens)) {
		return swarm.Errorf(swarm.Forbidden, "%s may not raise the swarm's budget", by.Name).WithHint("ask for less, or ask an admin")
	}
	return nil
}

func (s *Supervisor) permitAgentBudget(by swarm.Caller, a agent) error {
	asked := a.Asked
	a.Asked = swarm.BudgetRequest{}
	return permitBudget(by, asked, s.agentBudget(a))
}

// permitMail reports whether a caller may take a mail out of the operator's mailbox, which all share.
func (s *Supervisor) permitMail(by swarm.Caller, m mail) error {
	if m.asks() && !m.Read {
		return swarm.Errorf(swarm.Conflict, "a message in the conversation is unread until it has its reply").WithHint("end the turn with that")
	}
	if sender, isAgent := s.agents.rows[m.Sender]; isAgent && by.AgentID == "" {
		return s.permitAgent(by, sender)
	}
	if r, ok := s.runs.rows[m.RunID]; ok && by.AgentID == "" {
		return r.permit(by)
	}
	return nil
}

// meddle ends the approval that a run had beforehand, as one who may not approve, and
// is not of its crew, is about to steer it.
func (s *Supervisor) meddle(by swarm.Caller, runID string) error {
	r := s.runs.rows[runID]
	if r.ApprovedBy == "" || !r.live() || (by.AgentID == "" && by.Role != swarm.TokenRun) || s.agents.rows[by.AgentID].RunID == runID {
		return nil
	}
	r.ApprovedBy = ""
	return s.putRun("", by.Name, r)
}
