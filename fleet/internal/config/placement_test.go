package config

import (
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

func TestPlacement(t *testing.T) {
	got, warnings := resolve(t, "defaults: {sandbox: {kubernetes: {nodeSelector: {example.com/pool: agents}, runtimeClass: gvisor}}}",
		"sandbox: {kubernetes: {runtimeClass: runc, pullSecrets: [theirs], requests: {cpus: 64}}}",
		`{"sandbox": {"kubernetes": {"nodeSelector": {"spot": true}, "pullSecrets": ["registry"], "requests": {"memory": "1g", "cpus": 0.5},
			"tolerations": [{"key": "spot", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}]}}}`)
	equal(t, got.Sandbox.Placement, sandbox.Placement{
		NodeSelector: map[string]string{"example.com/pool": "agents", "spot": "true"},
		Tolerations:  []sandbox.Toleration{{Key: "spot", Operator: "Exists", Effect: "NoExecute", Seconds: 30}},
		RuntimeClass: "gvisor", PullSecrets: []string{"registry"}, Memory: 1 << 30, CPUs: 0.5,
	})
	wantWarnings(t, warnings, "sandbox.kubernetes.runtimeClass", "sandbox.kubernetes.pullSecrets", "sandbox.kubernetes.requests")

	for keys, want := range map[string]string{
		`"nodeSelector": {"a b": "c"}`:                          "the key of a label",
		`"nodeSelector": {"a": "b c"}`:                          "the value of a label",
		`"runtimeClas": "gvisor"`:                               "there is no such key",
		`"pullSecrets": ["My Registry"]`:                        "a name in Kubernetes",
		`"tolerations": [{"value": "a"}]`:                       "needs a key",
		`"tolerations": [{"operator": "Exists", "value": "a"}]`: "takes no value",
		`"tolerations": [{"key": "a", "effect": "Never"}]`:      "an effect",
		`"tolerations": [{"key": "a", "tolerationSeconds": 1}]`: "only for the effect NoExecute",
	} {
		_, err := ParseSwarm([]byte(`{"sandbox": {"kubernetes": {`+keys+`}}}`), testLimit)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
