package api_test

import (
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// With so many parked, the supervisor passes over them. Each must still meet whatever concerns it.
func TestAmongManyParkedAgentsEachIsStillLookedAfter(t *testing.T) {
	const many = 40
	p := newFleet(t, "").newProject("shop", "agents: {parkAfter: 1ms}")
	var runs []swarm.Run
	for range many {
		runs = append(runs, p.startRun(asks("operator")+"echo done"))
	}
	await[swarm.Agent](p, "agent.parked", swarm.FeedQuery{}, many)

	try(p.Reply(p.ctx, p.question(runs[0].Agent).ID, swarm.MailRequest{Body: "Blue."})).ok(t)
	p.ended(runs[0], swarm.RunSucceeded)

	try(p.CancelRun(p.ctx, runs[1].ID)).ok(t)
	p.ended(runs[1], swarm.RunCancelled)

	// Mail that is no reply is a turn, and leaves the question open.
	try(p.SendMail(p.ctx, swarm.MailRequest{To: runs[2].Agent, Subject: "Soon"})).ok(t)
	await[swarm.Agent](p, "agent.parked", swarm.FeedQuery{Agent: runs[2].Agent}, 2)

	// A run is not over when one who has joined it is.
	try(p.StartAgent(p.ctx, swarm.AgentRequest{Name: "guest", RunID: runs[3].ID, Prompt: "true"})).ok(t)
	p.agentEnded("guest", swarm.AgentCompleted)

	// No record tells of a deadline.
	impatient := try(p.StartRun(p.ctx, swarm.RunRequest{
		Prompt: asks("operator"), Questions: swarm.QuestionsFail, QuestionTimeout: swarm.Duration(2 * time.Second),
	})).ok(t)
	contains(t, p.ended(impatient, swarm.RunFailed).Reason, "no person answered")

	for _, r := range runs[2:] {
		contains(t, try(p.Run(p.ctx, r.ID, 0)).ok(t).WaitingFor, "a reply to "+r.Agent)
		equal(t, r.Agent+" is parked", p.agent(r.Agent).Parked, true)
	}
}
