package sandbox

import (
	"maps"
	"slices"
)

// A Placement says where in a cluster a sandbox may run, and what is set aside for it there.
type Placement struct {
	NodeSelector map[string]string
	Tolerations  []Toleration
	RuntimeClass string
	PullSecrets  []string

	// What the scheduler counts it as, at most its limits. Zero means the default.
	Memory int64 // bytes
	CPUs   float64
}

// A Toleration lets a sandbox onto nodes that have a taint. Its fields are Kubernetes's.
type Toleration struct {
	Key, Operator, Value, Effect string
	Seconds                      int64 // how long it stays on such a node; 0 for good
}

// Equal reports whether two sandboxes would be placed alike.
func (p Placement) Equal(q Placement) bool {
	return maps.Equal(p.NodeSelector, q.NodeSelector) && slices.Equal(p.Tolerations, q.Tolerations) &&
		p.RuntimeClass == q.RuntimeClass && slices.Equal(p.PullSecrets, q.PullSecrets) && p.Memory == q.Memory && p.CPUs == q.CPUs
}
