package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// overstory calls one of Overstory's routes, which must answer with that status and in its envelope.
func (f *testFleet) overstory(status int, route, token, body string) gjson.Result {
	f.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	resp, text := f.request(method, path, token, body)
	answer := gjson.Parse(text)
	if resp.StatusCode != status || answer.Get("[success,command]").Raw != fmt.Sprintf(`[%v,"serve"]`, status == http.StatusOK) {
		f.t.Fatalf("%s: got %d, want %d: %s", route, resp.StatusCode, status, text)
	}
	return answer
}

func (f *testFleet) overstoryData(route, body string) gjson.Result {
	f.t.Helper()
	return f.overstory(http.StatusOK, route, adminToken, body).Get("data")
}

// overstoryPages follows a list's cursors, and returns a field of every item.
func (f *testFleet) overstoryPages(path, field string) (values []string) {
	f.t.Helper()
	for cursor := ""; ; {
		page := f.overstory(http.StatusOK, "GET "+path+"&cursor="+cursor, adminToken, "")
		for _, item := range page.Get("data").Array() {
			values = append(values, item.Get(field).String())
		}
		if cursor = page.Get("nextCursor").Str; cursor == "" {
			return values
		}
	}
}

func TestOverstorysRoutesShowRunsAgentsAndEvents(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "sandbox: {spares: 0}") // the feed is read many times, and must stand still
	good := p.ended(p.startRun("echo One; echo Two"), swarm.RunSucceeded)
	bad := p.ended(p.startRun("echo Three; exit 3"), swarm.RunFailed)

	equal(t, "the runs", fmt.Sprint(p.overstoryPages("/api/runs?limit=1", "[status,agentCount,coordinatorName]")), `[["failed",1,null] ["completed",1,null]]`)
	equal(t, "a run", p.overstoryData("GET /api/runs/"+good.ID, "").Get("agents.#.agentName").Raw, fmt.Sprintf("[%q]", good.Agent))
	equal(t, "the agents", fmt.Sprint(p.overstoryPages("/api/agents?limit=1", "state")), "[completed zombie]")
	equal(t, "an agent", p.overstoryData("GET /api/agents/"+bad.Agent, "").Get("[capability,runId,pid]").Raw, fmt.Sprintf(`["builder",%q,null]`, bad.ID))
	equal(t, "an unknown run's agents", p.overstoryData("GET /api/agents?run=none", "").Raw, "[]")
	equal(t, "an unknown agent's events", p.overstoryData("GET /api/events?agent=none", "").Raw, "[]")

	contains(t, fmt.Sprint(p.overstoryPages("/api/events?run=none&agent="+good.Agent, "eventType")), "spawn", "session_start", "turn_start", "progress", "session_end")
	const since = "/api/events?since="
	ids, times := p.overstoryPages(since, "id"), p.overstoryPages(since, "createdAt")
	equal(t, "the events are in order", slices.IsSorted(times), true)
	equal(t, "their ids differ", len(slices.Compact(slices.Sorted(slices.Values(ids)))), len(ids))
	equal(t, "the events by pages", fmt.Sprint(p.overstoryPages("/api/events?limit=3", "id")[:len(ids)]), fmt.Sprint(ids))
	for _, at := range []string{times[0], times[len(times)/2], times[len(times)-1]} {
		want := ids[slices.Index(times, at):]
		equal(t, "the events since "+at, fmt.Sprint(p.overstoryPages(since+url.QueryEscape(at), "id")[:len(want)]), fmt.Sprint(want))
	}
	equal(t, "the events to come", len(p.overstoryPages(since+"2999-01-01", "id")), 0)
}

func TestOverstorysRoutesCarryMail(t *testing.T) {
	f, _ := newMeteredFleet(t, `runtimes: {calm: {protocols: [anthropic], provider: anthropic, model: dear, command: [echo, Calm.]}}`)
	p := f.newProject("shop", "roles: {coordinator: {runtime: calm}}")
	bot := p.newToken("bot", grant(swarm.TokenRun, "shop")).Secret
	var ids []string
	for i := range 8 {
		body := fmt.Sprintf(`{"to": "operator", "from": "operator", "subject": "%d", "body": "Hi", "payload": "{\"n\":%[1]d}"}`, i)
		ids = append(ids, p.overstory(http.StatusOK, "POST /api/mail", bot, body).Get("data.messageId").Str)
	}
	// Overstory's own pages stop at five times the limit.
	equal(t, "the mail", fmt.Sprint(p.overstoryPages("/api/mail?limit=1", "subject")), "[7 6 5 4 3 2 1 0]")
	for _, id := range []string{ids[1], ids[5]} {
		equal(t, "marking", p.overstoryData("POST /api/mail/"+id+"/read", "").Raw, fmt.Sprintf(`{"id":%q,"read":true}`, id))
	}
	equal(t, "the read mail", fmt.Sprint(p.overstoryPages("/api/mail?limit=2&unread=false", "subject")), "[5 1]")
	equal(t, "the unread mail", fmt.Sprint(p.overstoryPages("/api/mail?unread=true", "subject")), "[7 6 4 3 2 0]")
	p.overstoryData("POST /api/mail/"+ids[0]+"/reply", `{"body": "Hello"}`)
	equal(t, "a mail", p.overstoryData("GET /api/mail/"+ids[0], "").Get("[message.payload,message.threadId,thread.#.body]").Raw, `["{\"n\":0}",null,["Hi","Hello"]]`)

	p.overstory(http.StatusConflict, "POST /api/coordinator/send", adminToken, `{"body": "Hi"}`)
	equal(t, "a start", p.overstoryData("POST /api/coordinator/start", "").Get("[started,alreadyRunning]").Raw, "[true,false]")
	equal(t, "another", p.overstoryData("POST /api/coordinator/start", "").Get("[started,alreadyRunning]").Raw, "[false,true]")
	equal(t, "a stop", p.overstoryData("POST /api/coordinator/stop", "").Raw, `{"stopped":true}`)
	p.agentEnded("coordinator", swarm.AgentStopped)
	equal(t, "its state", p.overstoryData("GET /api/coordinator/state", "").Get("running").Raw, "false")
	b := p.newBarrier()
	try(p.StartAgent(p.ctx, swarm.AgentRequest{Role: "coordinator", Runtime: "shell", Prompt: b.String() + "; echo All is well."})).ok(t)
	b.reached()
	equal(t, "an unanswered question", p.overstoryData("POST /api/coordinator/ask", `{"body": "Well?", "timeoutSec": 1}`).Get("[reply,timedOut]").Raw, "[null,true]")
	b.release()
	contains(t, p.overstory(http.StatusOK, "POST /api/coordinator/ask", bot, `{"body": "Well?"}`).Get("data.reply.body").Str, "All is well.")
	equal(t, "a group's copies", p.overstoryData("POST /api/mail", `{"to": "@all", "body": "Hi"}`).Get("messageIds.#").Int(), 1)
	equal(t, "completion", p.overstoryData("POST /api/coordinator/check-complete", "").Get("[complete,triggers.allAgentsDone.enabled]").Raw, "[false,false]")
}

func TestOverstorysRoutesRefuseInItsEnvelope(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	p.newProject("blog", "")
	reader := p.newToken("viewer", grant(swarm.TokenRead, "shop")).Secret
	for _, c := range []struct {
		status                   int
		route, token, body, want string
	}{
		{401, "GET /api/runs", "", "", "no token"},
		{401, "GET /ws?mail=true", "wrong", "", "token"},
		{403, "POST /api/mail", reader, `{"to": "operator", "body": "Hi"}`, "may not"},
		{403, "POST /api/mail?swarm=shop", adminToken, `{"to": "operator", "from": "lead", "body": "Hi"}`, "cannot send as"},
		{404, "GET /api/events?swarm=blog", reader, "", "no swarm"},
		{404, "GET /api/coordinator/state?swarm=blog", reader, "", "no swarm"},
		{404, "GET /ws?mail=true&swarm=blog", reader, "", "no swarm"},
		{404, "GET /api/runs/none", reader, "", "none"},
		{404, "GET /api/none", reader, "", "no such route"},
		{405, "PUT /api/mail", reader, "", "use GET, POST"},
		{400, "GET /api/runs", adminToken, "", "?swarm="},
		{400, "GET /api/runs?limit=501", reader, "", "1 to 500"},
		{400, "GET /api/mail?cursor=x", reader, "", "not a cursor"},
		{400, "GET /api/events?since=x", reader, "", "not a time"},
		{400, "GET /ws", reader, "", "?mail=true"},
		{400, "POST /api/mail", reader, `{"payload": {}}`, "payload cannot be a JSON object"},
		{400, "DELETE /api/mail/msg-1", reader, "", "ov mail purge"},
	} {
		contains(t, p.overstory(c.status, c.route, c.token, c.body).Get("error").Str, c.want)
	}
	// A request counts once, however many calls it takes.
	slow := p.newToken("slow", swarm.Grant{Role: swarm.TokenRead, Swarms: []string{"shop"}, RequestsPerMinute: 1}).Secret
	p.overstory(http.StatusOK, "GET /api/events", slow, "")
	p.overstory(http.StatusTooManyRequests, "GET /api/events", slow, "")
}

func TestOverstorysSocketFollowsUntilItsTokenIsRevoked(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	token := p.newToken("board", grant(swarm.TokenRead, "shop"))
	// As a browser does.
	dial := func(query, origin string) (*websocket.Conn, error) {
		conn, _, err := websocket.Dial(p.ctx, "ws://"+p.addr+"/ws?"+query, &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
			Subprotocols: []string{"overstory", "bearer." + token.Secret}, HTTPHeader: http.Header{"Origin": {origin}},
		})
		return conn, err
	}
	_, err := dial("mail=true", "https://elsewhere.example")
	contains(t, fmt.Sprint(err), "403")

	try(p.SendMail(p.ctx, swarm.MailRequest{To: swarm.Operator, Subject: "Old"})).ok(t)
	mail, agent := try(dial("mail=true", "http://"+p.addr)).ok(t), try(dial("agent=writer", "http://"+p.addr)).ok(t)
	defer func() { _, _ = mail.CloseNow(), agent.CloseNow() }()
	equal(t, "the subprotocol", mail.Subprotocol(), "overstory")
	p.sling("other", "echo Unseen")
	p.agentEnded("other", swarm.AgentCompleted)
	p.sling("writer", "echo Writing; ov mail send --to operator --subject New --body Hi")

	// until reads frames until it has seen each of the words, and returns them.
	until := func(conn *websocket.Conn, words ...string) (seen string) {
		for slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(seen, word) }) {
			_, frame, err := conn.Read(p.ctx)
			if err != nil || !json.Valid(frame) {
				t.Fatalf("%v, after %s", err, seen)
			}
			seen += string(frame)
		}
		return seen
	}
	seen := until(mail, `"subject":"New"`)
	lacks(t, seen, "Old")
	lacks(t, seen, `"type":"event"`)
	lacks(t, until(agent, `"eventType":"spawn"`, `{\"text\":\"Writing`, `"type":"mail"`, `"eventType":"mail_sent"`, `"eventType":"session_end"`), "Unseen")

	try(p.RevokeToken(p.ctx, token.ID)).ok(t)
	for err = nil; err == nil; {
		_, _, err = mail.Read(p.ctx)
	}
	equal(t, "the close", websocket.CloseStatus(err), websocket.StatusPolicyViolation)
}
