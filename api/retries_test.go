package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestTwentyTriesAtOnceMakeOneRun(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	ctx, req := client.WithIdempotencyKey(p.ctx, "job-7"), swarm.RunRequest{Prompt: "echo once >>lines"}
	results := make([]result[swarm.Run], 20)
	var tries sync.WaitGroup
	for i := range results {
		tries.Go(func() { results[i] = try(p.StartRun(ctx, req)) })
	}
	tries.Wait()
	runs := all(t, p.Runs(p.ctx, swarm.RunQuery{}))
	equal(t, "runs", len(runs), 1)
	for _, r := range results {
		equal(t, "a try's run", r.ok(t).ID, runs[0].ID)
	}
	try(p.StartRun(ctx, swarm.RunRequest{Prompt: "true"})).refused(t, swarm.Invalid, "used for another request")
	try(p.StartAgent(ctx, swarm.AgentRequest{Prompt: req.Prompt})).refused(t, swarm.Invalid, "used for another request")

	// Neither the body's spelling nor a wait is part of what is asked.
	again := must(http.NewRequestWithContext(p.ctx, "POST", "http://"+p.addr+"/api/v1/swarms/shop/runs?wait=1m", strings.NewReader(`{ "model": "", "prompt": "echo once >>lines" }`)))
	again.Header = http.Header{"Authorization": {"Bearer " + adminToken}, "Idempotency-Key": {"job-7"}}
	_, body := p.do(again)
	contains(t, body, runs[0].ID, `"status":"succeeded"`)

	other := try(p.as(p.newToken("other", grant(swarm.TokenRun, "shop")).Secret).Swarm("shop").StartRun(ctx, req)).ok(t)
	equal(t, "another caller's run is the same", other.ID == runs[0].ID, false)
}

func TestEveryCreateIsSafeToRepeatAcrossARestart(t *testing.T) {
	p, tasks := newFleet(t, parrots).seeded(gate("test ! -e bad"), "task old true; echo Be brief. >NOTES.md")
	p.startChat()
	landed := p.ended(p.startRun("touch landed"), swarm.RunSucceeded)
	failed := p.merged(p.queue(p.branch("bad", "touch bad")), swarm.MergeFailed)
	p.branch("good", "touch good")
	for _, name := range []string{"ann", "bob"} {
		p.sling(name, p.newBarrier().String())
	}
	p.configure(`{"schedules": [{"name": "ann", "cron": "@yearly", "prompt": "true"}]}`)
	remote, _ := p.newRemote("")
	bodies := map[string]string{
		"POST /api/v1/swarms":        fmt.Sprintf(`{"id": "new", "repo": %q}`, remote),
		"POST /api/v1/tokens":        `{"name": "new", "role": "read", "swarms": ["*"]}`,
		"POST …/runs":                `{"prompt": "true"}`,
		"POST …/runs/{id}/resume":    `{"message": "More."}`,
		"POST …/runs/{id}/revert":    ``,
		"POST …/agents":              `{"prompt": "true"}`,
		"POST …/agents/{name}/nudge": `{}`,
		"POST …/mail":                `{"to": "@builders", "subject": "Hello"}`,
		"POST …/mail/{id}/reply":     `{"body": "Yes."}`,
		"POST …/merges":              `{"branch": "good"}`,
		"POST …/merges/{id}/retry":   ``,
		"POST …/specs":               `{"task": "t", "body": "Do it."}`,
		"POST …/groups":              `{"name": "g", "tasks": ["t"]}`,

		"POST …/instructions/contradictions": `{"runtime": "parrot"}`,
		"POST …/schedules/{name}/run":        ``,
		"POST …/chat":                        `{"text": "true"}`,
		"POST …/tasks":                       `{"title": "New"}`,
		"POST …/tasks/{id}/start":            ``,
		"POST /api/v1/plugins":               fmt.Sprintf(`{"source": %q}`, p.newPlugin("kit", "git init -qb main; release v1.0.0")),
	}
	fill := strings.NewReplacer("{swarmId}", "shop", "{name}", "ann", "runs/{id}", "runs/"+landed.ID, "merges/{id}", "merges/"+failed.ID, "tasks/{id}", "tasks/"+tasks["old"],
		"mail/{id}", "mail/"+try(p.SendMail(p.ctx, swarm.MailRequest{To: "ann", Subject: "Well?"})).ok(t).ID)
	create := func() map[string]string {
		made := map[string]string{}
		for route, op := range p.operations() {
			if _, creates := op.Responses["201"]; !creates {
				continue
			}
			body, known := bodies[strings.Replace(route, "/api/v1/swarms/{swarmId}", "…", 1)]
			req := must(http.NewRequestWithContext(p.ctx, "POST", "http://"+p.addr+fill.Replace(strings.TrimPrefix(route, "POST ")), strings.NewReader(body)))
			req.Header = http.Header{"Authorization": {"Bearer " + adminToken}, "Idempotency-Key": {route}}
			resp, answer := p.do(req)
			if !known || resp.StatusCode != http.StatusCreated {
				t.Errorf("%s (in this test's table: %v): %d %s", route, known, resp.StatusCode, answer)
			}
			var record struct {
				ID, CreatedAt, InstalledAt string
				IDs                        []string
			}
			var spec swarm.Spec
			if check(errors.Join(json.Unmarshal([]byte(answer), &record), json.Unmarshal([]byte(answer), &spec))); record.ID == "" {
				record.ID = spec.UpdatedAt.String()
			}
			made[route] = fmt.Sprint(record)
		}
		return made
	}
	first := create()
	p.restart(func() {})
	for route, record := range create() {
		equal(t, route, record, first[route])
	}
	equal(t, "creates", len(first), len(bodies))
}

func TestRunsWithOneConcurrencyKeyGoInTurn(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	start := func(script string, replace bool) swarm.Run {
		return try(p.StartRun(p.ctx, swarm.RunRequest{Prompt: script, ConcurrencyKey: "deploy", Replace: replace})).ok(t)
	}
	b := p.newBarrier()
	first := start(b.String()+"; echo first >log", false)
	dropped, second := start("echo dropped >>log", false), start("echo second >>log", false)
	b.reached()
	p.ended(p.startRun("touch unrelated"), swarm.RunSucceeded)
	contains(t, string(second.Status)+": "+second.Reason, "queued: it waits for the older runs")
	equal(t, "one that is cancelled in line", try(p.CancelRun(p.ctx, dropped.ID)).ok(t).Status, swarm.RunCancelled)
	p.restart(b.release)
	equal(t, "its reason, once it has run", p.ended(second, swarm.RunSucceeded).Reason+p.ended(first, swarm.RunSucceeded).Reason, "")
	equal(t, "the log", p.git("show trunk:log"), "first\nsecond")

	stuck := p.newBarrier()
	old := []swarm.Run{start(stuck.String(), false), start("touch never", false)}
	stuck.reached()
	newest := p.ended(start("touch newest", true), swarm.RunSucceeded)
	for _, run := range old {
		contains(t, p.ended(run, swarm.RunCancelled).Reason, "replaced by "+newest.ID)
	}
	lacks(t, p.git("ls-tree trunk"), "never")
}

func TestRunsAreFoundByLabel(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	for _, labels := range []map[string]string{{"team": "web", "job": "a=b,c"}, {"team": "web"}, {"team": ""}, nil} {
		try(p.StartRun(p.ctx, swarm.RunRequest{Prompt: "true", Labels: labels})).ok(t)
	}
	for query, want := range map[string]int{"team": 3, "team=": 1, "team=web": 2, "team=web job=a=b,c": 1, "team=we": 0} {
		equal(t, query, len(all(t, p.Runs(p.ctx, swarm.RunQuery{Label: strings.Fields(query)}))), want)
	}
}

func TestAReaderThatStopsHoldsNobodyUpAndMissesNothing(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	const count = 100 // far more than the connection can buffer
	p.send(swarm.Operator, "0")
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	next := 0
	for event, err := range p.FollowEvents(ctx, swarm.FeedQuery{}) {
		var mail swarm.Mail
		check(json.Unmarshal(try(event, err).ok(t).Data, &mail))
		equal(t, "the mail", strings.TrimSpace(mail.Body), fmt.Sprint(next))
		for i := 1; next == 0 && i <= count; i++ {
			p.send(swarm.Operator, fmt.Sprint(i)+strings.Repeat(" ", 200<<10))
		}
		if next == count/10 {
			p.restart(func() {})
		}
		if next++; next > count {
			break
		}
	}
}
