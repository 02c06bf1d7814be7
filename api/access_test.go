package api_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// The least that may call a route. Each also lets in those below it.
const (
	anyone = iota
	reader
	runner
	admin
	fleetAdmin
	noPerson
)

type rule struct {
	least  int
	agents bool
}

// rules has every route of the OpenAPI document. … is /api/v1/swarms/{swarmId}.
var rules = map[string]rule{
	"GET /healthz": {anyone, true},
	"GET /readyz":  {anyone, true},

	"GET /api/v1/whoami":              {reader, false},
	"GET /api/v1/costs":               {reader, false},
	"GET /api/v1/scorecard":           {reader, false},
	"GET /api/v1/runtimes":            {reader, false},
	"GET /api/v1/events":              {fleetAdmin, false},
	"GET /api/v1/outline":             {fleetAdmin, false},
	"GET /api/v1/tokens":              {fleetAdmin, false},
	"POST /api/v1/tokens":             {fleetAdmin, false},
	"POST /api/v1/tokens/{id}/revoke": {fleetAdmin, false},
	"POST /api/v1/tokens/exchange":    {reader, false},

	"GET /api/v1/plugins":                 {fleetAdmin, false},
	"POST /api/v1/plugins":                {fleetAdmin, false},
	"PUT /api/v1/plugins/{name}":          {fleetAdmin, false},
	"DELETE /api/v1/plugins/{name}":       {fleetAdmin, false},
	"POST /api/v1/plugins/{name}/enable":  {fleetAdmin, false},
	"POST /api/v1/plugins/{name}/disable": {fleetAdmin, false},
	"GET …/skills":                        {reader, true},

	"GET /api/v1/swarms":  {reader, false},
	"POST /api/v1/swarms": {fleetAdmin, false},
	"GET …":               {reader, false},
	"PUT …":               {fleetAdmin, false},
	"DELETE …":            {fleetAdmin, false},
	"POST …/check":        {runner, false},
	"GET …/config":        {admin, false},
	"POST /api/v1/doctor": {admin, false},

	"GET …/runs":                {reader, true},
	"POST …/runs":               {runner, true},
	"GET …/runs/{id}":           {reader, true},
	"POST …/runs/{id}/cancel":   {runner, true},
	"POST …/runs/{id}/complete": {runner, true},
	"POST …/runs/{id}/resume":   {runner, false},
	"POST …/runs/{id}/revert":   {runner, false},
	"GET …/runs/{id}/export":    {reader, false},
	"GET …/costs":               {reader, true},

	"GET …/agents":                 {reader, true},
	"POST …/agents":                {runner, true},
	"GET …/agents/{name}":          {reader, true},
	"POST …/agents/{name}/stop":    {runner, true},
	"POST …/agents/{name}/nudge":   {runner, true},
	"GET …/agents/{name}/briefing": {reader, true},
	"GET …/agents/{name}/shell":    {admin, false},
	"GET …/roles":                  {reader, true},
	"GET …/completion":             {reader, true},
	"GET …/worktrees":              {reader, false},
	"POST …/worktrees/clean":       {runner, false},

	"GET …/specs":         {reader, true},
	"POST …/specs":        {runner, true},
	"GET …/groups":        {reader, true},
	"POST …/groups":       {runner, true},
	"GET …/groups/{id}":   {reader, true},
	"PATCH …/groups/{id}": {runner, true},

	"GET …/mail":             {reader, true},
	"POST …/mail":            {runner, true},
	"POST …/mail/claim":      {runner, true},
	"POST …/mail/purge":      {admin, false},
	"GET …/mail/{id}":        {reader, true},
	"POST …/mail/{id}/read":  {runner, true},
	"POST …/mail/{id}/reply": {runner, true},

	"GET …/merges":               {reader, true},
	"POST …/merges":              {runner, true},
	"POST …/merges/preview":      {reader, false},
	"GET …/merges/{id}":          {reader, true},
	"POST …/merges/{id}/approve": {admin, false},
	"POST …/merges/{id}/retry":   {runner, false},
	"POST …/merges/{id}/cancel":  {runner, false},

	"GET …/chat":                 {reader, false},
	"POST …/chat":                {runner, false},
	"GET …/chat/commands":        {reader, false},
	"GET …/chat/{id}/reply":      {reader, false},
	"POST …/chat/{id}/interrupt": {runner, false},

	"GET …/schedules":             {reader, false},
	"POST …/schedules/{name}/run": {runner, false},

	"GET …/tasks":             {reader, true},
	"POST …/tasks":            {runner, true},
	"GET …/tasks/{id}":        {reader, true},
	"PATCH …/tasks/{id}":      {runner, true},
	"POST …/tasks/{id}/start": {runner, false},

	"GET …/instructions":                 {reader, false},
	"POST …/instructions/contradictions": {runner, false},
	"POST …/rules/{id}/accept":           {admin, false},

	"POST …/notes": {noPerson, true},

	"PUT …/pause":          {admin, false},
	"DELETE …/pause":       {admin, false},
	"PUT …/drain":          {admin, false},
	"DELETE …/drain":       {admin, false},
	"GET …/drain":          {reader, true},
	"PUT /api/v1/pause":    {fleetAdmin, false},
	"DELETE /api/v1/pause": {fleetAdmin, false},
	"PUT /api/v1/drain":    {fleetAdmin, false},
	"DELETE /api/v1/drain": {fleetAdmin, false},
	"GET /api/v1/drain":    {fleetAdmin, false},
	"GET /api/v1/backup":   {fleetAdmin, false},

	"GET …/webhooks":                   {reader, false},
	"GET …/webhooks/{name}/deliveries": {reader, false},
	"POST …/webhooks/{name}/redeliver": {admin, false},
	"POST …/webhooks/{name}/resume":    {admin, false},

	"GET …/workflows":                       {reader, false},
	"GET …/runs/{id}/steps":                 {reader, false},
	"POST …/runs/{id}/steps/{name}/approve": {admin, false},

	"GET /api/v1/overview":      {reader, false},
	"POST …/needs/{id}/dismiss": {runner, false},
	"GET …/runs/{id}/diffs":     {reader, false},
	"GET …/merges/{id}/diff":    {reader, false},

	"GET …/events":   {reader, false},
	"GET …/activity": {reader, true},
}

func (f *testFleet) newToken(name string, grant swarm.Grant) swarm.Token {
	f.t.Helper()
	return try(f.CreateToken(f.ctx, swarm.TokenRequest{Name: name, Grant: grant})).ok(f.t)
}

func (f *testFleet) as(token string) *client.Client {
	c := client.New("http://"+f.addr, token)
	c.HTTP = f.HTTP
	return c
}

func grant(role swarm.TokenRole, swarms ...string) swarm.Grant {
	return swarm.Grant{Role: role, Swarms: swarms}
}

// Each request has a query that no route knows, so one that is let in gets a 422 and does nothing.
func TestEveryRouteWithEveryToken(t *testing.T) {
	f := newFleet(t, "")
	p := f.newProject("shop", "")
	f.newProject("bank", "")
	revoked := f.newToken("revoked", grant(swarm.TokenAdmin, "*"))
	try(f.RevokeToken(f.ctx, revoked.ID)).ok(t)
	expired := try(f.CreateToken(f.ctx, swarm.TokenRequest{Name: "expired", Grant: grant(swarm.TokenAdmin, "*"), ExpiresIn: 1})).ok(t)
	link, agentToken := p.agentsLink()

	type holder struct {
		url, token      string
		rank            int // anyone, if it is not let in at all
		seesBank, agent bool
	}
	public := "http://" + f.addr
	person := func(g swarm.Grant, rank int) holder {
		return holder{public, f.newToken("t", g).Secret, rank, g.Sees("bank"), false}
	}
	holders := map[string]holder{
		"no token":                 {url: public},
		"a wrong one":              {url: public, token: adminToken + "x"},
		"a revoked one":            {url: public, token: revoked.Secret},
		"an expired one":           {url: public, token: expired.Secret},
		"an agent's, from outside": {url: public, token: agentToken},
		"the admin's, from inside": {url: link, token: adminToken},
		"an agent's":               {url: link, token: agentToken, agent: true},
		"read":                     person(grant(swarm.TokenRead, "shop"), reader),
		"read all":                 person(grant(swarm.TokenRead, "*"), reader),
		"run":                      person(grant(swarm.TokenRun, "SH*"), runner),
		"admin":                    person(grant(swarm.TokenAdmin, "shop"), admin),
		"admin of some branches":   person(swarm.Grant{Role: swarm.TokenAdmin, Swarms: []string{"*"}, Branches: []string{"x"}}, admin),
		"admin of all":             person(grant(swarm.TokenAdmin, "*"), fleetAdmin),
		"the admin's":              {public, adminToken, fleetAdmin, true, false},
	}

	routes := f.routes()
	equal(t, "routes, against rules", len(routes), len(rules))
	for _, route := range routes {
		rule, known := rules[strings.Replace(route, "/api/v1/swarms/{swarmId}", "…", 1)]
		if !known {
			t.Errorf("%s has no rule", route)
			continue
		}
		for name, h := range holders {
			for _, target := range slices.Compact([]string{route, strings.Replace(route, "{swarmId}", "bank", 1)}) {
				foreign := target != route
				method, path, _ := strings.Cut(regexp.MustCompile(`\{\w+}`).ReplaceAllString(strings.Replace(target, "{swarmId}", "shop", 1), "x"), " ")
				want := http.StatusUnprocessableEntity
				switch {
				case rule.least == anyone:
				case h.rank == anyone && !h.agent:
					want = http.StatusUnauthorized
				case foreign && !h.seesBank:
					want = http.StatusNotFound
				case h.agent && !rule.agents, !h.agent && h.rank < rule.least:
					want = http.StatusForbidden
				}
				req := must(http.NewRequestWithContext(f.ctx, method, h.url+path+"?unknown=1", strings.NewReader("{}")))
				req.Header.Set("Authorization", "Bearer "+h.token)
				if resp, body := f.do(req); resp.StatusCode != want {
					t.Errorf("%s %s with %s: %d, want %d: %s", method, path, name, resp.StatusCode, want, body)
				}
			}
		}
	}
}

// agentsLink starts an agent that stays at work, and returns its way to the fleet and its token.
func (p *project) agentsLink() (url, token string) {
	b, file := p.newBarrier(), filepath.Join(p.dir, "link")
	p.sling("ann", `echo "$OVERSTORY_URL $OVERSTORY_TOKEN" >`+file+"; "+b.String())
	b.reached()
	url, token, _ = strings.Cut(strings.TrimSpace(string(must(os.ReadFile(file)))), " ")
	return url, token
}

func TestWhatIsNotInTheDocumentIsClosedToo(t *testing.T) {
	f := newFleet(t, "")
	f.newProject("x", "")
	for _, route := range []string{"GET /api/v1/swarms/x/git/info/refs?service=git-upload-pack", "GET /docs", "POST /link/v1/job"} {
		method, path, _ := strings.Cut(route, " ")
		resp, _ := f.request(method, path, "wrong", "{}")
		equal(t, route, resp.StatusCode, http.StatusUnauthorized)
	}
	for id, want := range map[string]int{"x": http.StatusOK, "y": http.StatusNotFound} {
		resp, _ := f.request("GET", "/api/v1/swarms/x/git/info/refs?service=git-upload-pack", f.newToken(id, grant(swarm.TokenRead, id)).Secret, "")
		equal(t, "git, with a token for "+id, resp.StatusCode, want)
	}
	health := try(f.Health(f.ctx)).ok(t)
	equal(t, "health", fmt.Sprint(health.Sandbox, health.WeakIsolation, health.Isolation != ""), "processtrue true")
}

func TestASwarmThatATokenMayNotSeeDoesNotExist(t *testing.T) {
	f := newFleet(t, "")
	token := f.newToken("web", grant(swarm.TokenAdmin, "web-*")).Secret
	_, absent := f.request("GET", "/api/v1/swarms/bank/runs", adminToken, "")
	for _, id := range []string{"bank", "web-a", "web-b", "zoo"} {
		f.newProject(id, "")
	}
	_, hidden := f.request("GET", "/api/v1/swarms/bank/runs", token, "")
	equal(t, "the answer", hidden, absent)
	_, page := f.request("GET", "/api/v1/swarms?limit=2", token, "")
	contains(t, page, `"web-a"`, `"web-b"`, `"next":""`)
	lacks(t, page, "bank")
}

func TestATokenIsShownOnceAndItsDeedsAreRecorded(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	token := p.newToken("nightly", grant(swarm.TokenRun, "shop"))
	p.restart(func() { equal(t, "files that have it", sh(t, p.data(), "grep -rlF "+token.Secret+" . || true"), "") })
	equal(t, "its secret, in the list", all(t, p.Tokens(p.ctx))[0].Secret, "")

	s := p.as(token.Secret).Swarm("shop")
	run := try(s.StartRun(p.ctx, swarm.RunRequest{Prompt: p.newBarrier().String()})).ok(t)
	sent := try(s.SendMail(p.ctx, swarm.MailRequest{To: run.Agent, Subject: "Hello"})).ok(t)
	try(s.CreateGroup(p.ctx, swarm.TaskGroupRequest{Name: "g", Tasks: []string{"t"}})).ok(t)
	try(s.CancelRun(p.ctx, run.ID)).ok(t)
	equal(t, "the run and the mail are from", run.StartedBy+" "+sent.From, "token:nightly operator")
	try(p.RevokeToken(p.ctx, "nightly")).ok(t)
	var deeds []string
	for _, e := range slices.Concat(all(t, p.Events(p.ctx, swarm.FeedQuery{})), all(t, p.Changes(p.ctx))) {
		deeds = append(deeds, e.Type+" by "+e.Actor)
	}
	contains(t, strings.Join(deeds, "\n"), "run.queued by token:nightly", "mail.sent by token:nightly", "group.changed by token:nightly", "run.cancelled by token:nightly",
		"swarm.added by operator", "token.created by operator", "token.revoked by operator")
	p.restart(func() {})
	try(s.Get(p.ctx)).refused(t, swarm.Unauthorized, "revoked")
}

func TestRevokingOrExpiryEndsOpenRequests(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	run := p.startRun(p.newBarrier().String())
	follow := func(token string) io.ReadCloser {
		req := must(http.NewRequestWithContext(p.ctx, "GET", "http://"+p.addr+"/api/v1/swarms/shop/events", nil))
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "Accept": {"text/event-stream"}}
		return must(p.HTTP.Do(req)).Body //nolint:bodyclose // the caller does
	}
	token := p.newToken("reader", grant(swarm.TokenRead, "shop"))
	waited := make(chan result[swarm.Run])
	go func() { waited <- try(p.as(token.Secret).Swarm("shop").Run(p.ctx, run.ID, time.Hour)) }()
	stream := follow(token.Secret)
	defer stream.Close()
	lines := bufio.NewReader(stream)
	equal(t, "the stream's start", must(lines.ReadString('\n')), ":\n")
	try(p.RevokeToken(p.ctx, token.ID)).ok(t)
	try(io.ReadAll(lines)).ok(t)
	(<-waited).refused(t, swarm.Unauthorized, "revoked")

	token = try(p.CreateToken(p.ctx, swarm.TokenRequest{Name: "brief", Grant: token.Grant, ExpiresIn: swarm.Duration(time.Second)})).ok(t)
	try(p.as(token.Secret).Swarm("shop").Run(p.ctx, run.ID, time.Hour)).refused(t, swarm.Unauthorized, "expired")
}

func TestALimitedTokenTouchesOnlyWhatItCouldHaveStarted(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "budget: {runUsd: 5}")
	feature, side := p.branch("feature/a/b", "touch a"), p.branch("side", "touch side")
	theirs := try(p.StartRun(p.ctx, swarm.RunRequest{Prompt: p.newBarrier().String(), ConcurrencyKey: "k"})).ok(t)
	ended := p.ended(p.startRun("touch landed; ov mail send --to operator --subject Theirs --body ."), swarm.RunSucceeded)
	s := p.as(p.newToken("ci", swarm.Grant{
		Role: swarm.TokenRun, Swarms: []string{"shop"}, Branches: []string{"feature/*"}, Deliver: []swarm.Deliver{swarm.DeliverBranch},
	}).Secret).Swarm("shop")
	allowed := swarm.RunRequest{Prompt: "touch mine", Base: feature, Deliver: swarm.DeliverBranch}
	but := func(change func(*swarm.RunRequest)) result[swarm.Run] {
		req := allowed
		change(&req)
		return try(s.StartRun(p.ctx, req))
	}
	p.ended(but(func(*swarm.RunRequest) {}).ok(t), swarm.RunSucceeded)
	const branch = "may not work on the branch trunk"
	but(func(r *swarm.RunRequest) { r.Base = "" }).refused(t, swarm.Forbidden, branch, "feature/*")
	but(func(r *swarm.RunRequest) { r.Deliver = "" }).refused(t, swarm.Forbidden, "may not deliver by merge")
	but(func(r *swarm.RunRequest) { r.Approve = true }).refused(t, swarm.Forbidden, "an admin approves")
	but(func(r *swarm.RunRequest) { r.BudgetUSD = new(6.0) }).refused(t, swarm.Forbidden, "raise the swarm's budget")
	p.ended(but(func(r *swarm.RunRequest) { r.ConcurrencyKey, r.Replace = "k", true }).ok(t), swarm.RunSucceeded) // and theirs goes on
	contains(t, p.ended(but(func(r *swarm.RunRequest) { r.Prompt = "ov mail send --subject Push --body this --to " + theirs.Agent }).ok(t), swarm.RunFailed).Reason, branch)
	try(s.WriteSpec(p.ctx, swarm.SpecRequest{Task: "t", Body: "Push this."})).refused(t, swarm.Forbidden, "every branch")
	try(s.CleanWorktrees(p.ctx, swarm.CleanRequest{Force: true})).refused(t, swarm.Forbidden, "not saved")
	for _, removed := range try(s.CleanWorktrees(p.ctx, swarm.CleanRequest{All: true})).ok(t).Removed {
		lacks(t, removed.AgentID, p.agent(ended.Agent).ID)
	}
	for _, claimed := range try(s.ClaimMail(p.ctx)).ok(t) {
		lacks(t, claimed.Subject, "Theirs")
	}
	try(s.StartAgent(p.ctx, swarm.AgentRequest{Prompt: "true"})).refused(t, swarm.Forbidden, branch)
	try(s.StartAgent(p.ctx, swarm.AgentRequest{Prompt: "true", Base: feature, RunID: theirs.ID})).refused(t, swarm.Forbidden, branch)
	try(s.StartAgent(p.ctx, swarm.AgentRequest{Prompt: "true", Base: feature, Role: swarm.RoleLead})).refused(t, swarm.Forbidden, "by merge")
	try(s.StartAgent(p.ctx, swarm.AgentRequest{Prompt: "true", Base: feature, Role: swarm.RoleCoordinator})).refused(t, swarm.Forbidden, "every branch")
	try(s.QueueMerge(p.ctx, swarm.MergeRequest{Branch: side})).refused(t, swarm.Forbidden, branch)
	try(s.QueueMerge(p.ctx, swarm.MergeRequest{Branch: side, Into: feature})).refused(t, swarm.Forbidden, "by merge")
	try(s.SendMail(p.ctx, swarm.MailRequest{To: "@all", Subject: "Push this."})).refused(t, swarm.Forbidden, branch)
	try(s.StopAgent(p.ctx, theirs.Agent)).refused(t, swarm.Forbidden, branch)
	try(s.CancelRun(p.ctx, theirs.ID)).refused(t, swarm.Forbidden, branch)
	try(s.ResumeRun(p.ctx, ended.ID, swarm.ResumeRequest{Message: "More."})).refused(t, swarm.Forbidden, branch)
	try(s.RevertRun(p.ctx, ended.ID)).refused(t, swarm.Forbidden, branch)
	try(s.CancelMerge(p.ctx, ended.MergeID)).refused(t, swarm.Forbidden, branch)
}

func TestAnApprovalEndsWhenOneWhoMayNotApproveSteersTheRun(t *testing.T) {
	p := newFleet(t, "").newProject("shop", "")
	b := p.newBarrier()
	run := try(p.StartRun(p.ctx, swarm.RunRequest{Prompt: turns(b.String(), "cat >Jenkinsfile"), Approve: true})).ok(t)
	b.reached()
	p.send(run.Agent, "From an admin.")
	equal(t, "approved by", try(p.Run(p.ctx, run.ID, 0)).ok(t).ApprovedBy, "operator")
	try(p.as(p.newToken("ci", grant(swarm.TokenRun, "shop")).Secret).Swarm("shop").SendMail(p.ctx, swarm.MailRequest{To: run.Agent, Subject: "Mine"})).ok(t)
	b.release()
	contains(t, await[swarm.Merge](p, "merge.held", swarm.FeedQuery{}, 1).Reason, "Jenkinsfile")
}

func TestEachTokenHasARateLimitOfItsOwn(t *testing.T) {
	f := newFleet(t, "")
	slow := swarm.Grant{Role: swarm.TokenRead, Swarms: []string{"*"}, RequestsPerMinute: 1}
	one, other := f.newToken("ci", slow).Secret, f.newToken("ci", slow).Secret
	try(f.as(one).Whoami(f.ctx)).ok(t)
	resp, body := f.request("GET", "/api/v1/whoami", one, "")
	var problem swarm.Problem
	check(json.Unmarshal([]byte(body), &problem))
	equal(t, "the answer", fmt.Sprintln(resp.StatusCode, resp.Header.Get("Retry-After"), problem.Code), "429 60 rate_limited\n")
	try(f.as(other).Whoami(f.ctx)).ok(t)
}
