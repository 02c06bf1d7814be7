package kube

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox/sandboxtest"
)

func TestAPodHasItsSwarmsPlacementAndLimits(t *testing.T) {
	pod, err := json.Marshal(newTemplate(sandbox.Options{}, "ov").pod(sandbox.Spec{
		ID: "a", SwarmID: "shop_", Memory: 1 << 30, CPUs: 1.5, Disk: 2 << 30,
		Placement: sandbox.Placement{
			RuntimeClass: "gvisor", PullSecrets: []string{"registry"}, Memory: 8 << 30, CPUs: 0.25,
			Tolerations: []sandbox.Toleration{{Key: "spot", Operator: "Exists", Effect: "NoExecute", Seconds: 30}, {Key: "pool", Value: "agents"}},
		},
	}))
	sandboxtest.Must(t, err)
	for _, want := range []string{
		`"runtimeClassName":"gvisor"`,
		`"imagePullSecrets":[{"name":"registry"}]`,
		`"tolerations":[{"key":"spot","operator":"Exists","effect":"NoExecute","tolerationSeconds":30},{"key":"pool","value":"agents"}]`,
		`"limits":{"cpu":"1500m","memory":"1Gi"},"requests":{"cpu":"250m","memory":"1Gi"}`,
		`{"name":"work","emptyDir":{"sizeLimit":"2Gi"}}`,
		`"overstory.sandbox":"a"},"annotations"`, // since shop_ can be no label
		`"overstory.swarm":"shop_"`,
	} {
		if !strings.Contains(string(pod), want) {
			t.Errorf("%s is not in\n%s", want, pod)
		}
	}
}
