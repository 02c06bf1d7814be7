package api_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const alertRules = "../compose/overstory-alerts.yml"

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	needProgram(t, "promtool")
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

func (f *testFleet) scrape(token string) string {
	f.t.Helper()
	resp, text := f.request("GET", "/metrics", token, "")
	equal(f.t, "the status of /metrics", resp.StatusCode, http.StatusOK)
	return text
}

func TestMetrics(t *testing.T) {
	f, model := newMeteredFleet(t, "budget: {dailyUsd: 100}\n")
	shop := f.newProject("shop", "")
	f.newProject("bank", "")
	shop.configure(fmt.Sprintf(`{"budget": {"dailyUsd": 4}, "webhooks": [%s]}`, shop.hook("chat", listen(t, http.NotFoundHandler()))))
	var once sync.Once
	model.intercept(func(w http.ResponseWriter, _ *http.Request) (limited bool) {
		once.Do(func() {
			w.Header().Set("Retry-After-Ms", "100")
			w.WriteHeader(http.StatusTooManyRequests)
			limited = true
		})
		return limited
	})
	run := shop.ended(shop.startRun(ask("dear")+"; echo x > x"), swarm.RunSucceeded)
	shop.ended(shop.startRun("exit 1"), swarm.RunFailed)
	shop.sling("made-up-name", "ov mail send --to operator --type question --subject Which --body '?'")
	await[swarm.Agent](shop, "agent.idle", swarm.FeedQuery{Agent: "made-up-name"}, 1)
	f.request("MADEUP", "/made-up-path", adminToken, "")
	f.request("GET", "/api/v1/swarms/shop/runs/"+run.ID, adminToken, "")

	text := f.scrape(f.newToken("prometheus", grant(swarm.TokenRead, "*")).Secret)
	contains(t, text,
		`overstory_run_outcomes_total{outcome="succeeded",swarm="shop"} 1`+"\n",
		`overstory_run_outcomes_total{outcome="failed",swarm="shop"} 1`+"\n",
		`overstory_run_outcomes_total{outcome="failed",swarm="bank"} 0`+"\n",
		`overstory_merge_outcomes_total{outcome="merged",swarm="shop"} 1`+"\n",
		`overstory_agents{status="idle",swarm="shop"} 1`+"\n",
		`overstory_needs{kind="question",swarm="shop"} 1`+"\n",
		`overstory_spent_dollars_total{provider="anthropic",swarm="shop"} 1`+"\n",
		`overstory_daily_budget_used_ratio{swarm="shop"} 0.25`+"\n",
		"overstory_fleet_daily_budget_used_ratio 0.01\n",
		`overstory_provider_cooldown_seconds_total{provider="anthropic"} 0.1`+"\n",
		`overstory_http_requests_total{code="200",method="GET",route="/api/v1/swarms/:swarmId/runs/:id"} 3`+"\n",
		`overstory_http_request_duration_seconds_count{method="GET",route="/api/v1/swarms/:swarmId/runs/:id"} 1`+"\n",
		"go_goroutines")
	for _, absent := range []string{
		run.ID, "made-up", "MADEUP", "dear",
		`overstory_need_oldest_age_seconds{kind="question",swarm="shop"} 0` + "\n", `overstory_webhook_backlog_events{swarm="shop",webhook="chat"} 0` + "\n",
	} {
		lacks(t, text, absent)
	}

	t.Run("a token sees its own swarms", func(t *testing.T) {
		for line := range strings.Lines(f.in(t).scrape(f.newToken("bank", grant(swarm.TokenRead, "bank")).Secret)) {
			if !strings.HasPrefix(line, "#") {
				contains(t, line, `swarm="bank"`)
			}
		}
		resp, _ := f.request("GET", "/metrics", "", "")
		equal(t, "the status with no token", resp.StatusCode, http.StatusUnauthorized)
	})
	t.Run("the rules and the manual name what there is", func(t *testing.T) {
		series := seriesIn(text)
		checkRules(t, string(must(os.ReadFile(alertRules))), series)
		manual := string(must(os.ReadFile("../docs/monitoring.md")))
		for _, declared := range regexp.MustCompile(`# TYPE overstory_(\w+)`).FindAllStringSubmatch(text, -1) {
			contains(t, manual, "`"+declared[1]+"`")
		}
	})
	t.Run("promtool", func(t *testing.T) { promtool(t, text, "check", "metrics") })
}

func TestAlertRulesFireAtTheirEdges(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(os.WriteFile(filepath.Join(dir, "overstory-token"), []byte(adminToken), 0o600))
	for _, name := range []string{"prometheus.yml", filepath.Base(alertRules)} {
		check(os.WriteFile(filepath.Join(dir, name), must(os.ReadFile("../compose/"+name)), 0o600))
	}
	promtool(t, "", "check", "config", filepath.Join(dir, "prometheus.yml"))
	promtool(t, "", "check", "rules", alertRules)
	promtool(t, "", "test", "rules", "testdata/alerts_test.yml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(must(os.ReadFile(alertRules))), -1) {
		contains(t, string(must(os.ReadFile("testdata/alerts_test.yml"))), "alertname: "+alert[1]+"\n")
	}
}

var (
	selector    = regexp.MustCompile(`\b(overstory_\w+)(?:\{(.*?"|)\})?`)
	matcher     = regexp.MustCompile(`(\w+)(=|=~|!~)"([^"]*)"`)
	namedLabels = regexp.MustCompile(`\$labels\.(\w+)|(?:by|without|on|ignoring) \(([^)]*)\)`)
)

// seriesIn returns the values that each label of each metric has.
func seriesIn(scraped string) map[string]map[string][]string {
	series := map[string]map[string][]string{}
	for _, sample := range selector.FindAllStringSubmatch(scraped, -1) {
		if series[sample[1]] == nil {
			series[sample[1]] = map[string][]string{"instance": nil, "job": nil} // which Prometheus adds
		}
		for _, label := range matcher.FindAllStringSubmatch(sample[2], -1) {
			series[sample[1]][label[1]] = append(series[sample[1]][label[1]], label[3])
		}
	}
	return series
}

// checkRules fails a rule that names a metric, a label or a value which the fleet does not have.
func checkRules(t *testing.T, rules string, series map[string]map[string][]string) {
	for _, rule := range strings.Split(rules, "- alert: ")[1:] {
		name, _, _ := strings.Cut(rule, "\n")
		labels := map[string][]string{"instance": nil}
		for _, used := range selector.FindAllStringSubmatch(rule, -1) {
			has := series[used[1]]
			if maps.Copy(labels, has); has == nil {
				t.Errorf("%s: there is no metric %s", name, used[1])
			}
			for _, m := range matcher.FindAllStringSubmatch(used[2], -1) {
				for value := range strings.SplitSeq(m[3], "|") {
					// A code has no series until it has been answered.
					if len(has[m[1]]) == 0 || (m[2] != "!~" && m[1] != "code" && !slices.Contains(has[m[1]], value)) {
						t.Errorf("%s: %s has no %s=%q", name, used[1], m[1], value)
					}
				}
			}
		}
		for _, named := range namedLabels.FindAllStringSubmatch(rule, -1) {
			for label := range strings.SplitSeq(named[1]+named[2], ", ") {
				if _, there := labels[label]; !there {
					t.Errorf("%s: its metrics have no label %s", name, label)
				}
			}
		}
	}
}
