package config

import (
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

var (
	validObjectName = lazyre.New(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)
	validLabelKey   = lazyre.New(`^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)
	validLabelValue = lazyre.New(`^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$`)
)

// placementKey is closed to a repository, which must not choose its own nodes, runtime or secrets.
func placementKey(p *sandbox.Placement) key {
	return section(keys{
		"nodeSelector": {lowest: swarmLevel, vital: true, read: each(func(_ reader, n *node) (err error) {
			if _, err := labelKey(n.name); err != nil {
				return n.wrong(err)
			}
			p.NodeSelector[n.name], err = scalar(n, labelValue)
			return err
		})},
		"tolerations":  {lowest: swarmLevel, read: list(&p.Tolerations, readToleration)},
		"runtimeClass": set(swarmLevel, &p.RuntimeClass, optional(objectName)).asVital(),
		"pullSecrets":  {lowest: swarmLevel, read: list(&p.PullSecrets, func(_ reader, n *node) (string, error) { return scalar(n, objectName) })},
		// Not a section, or a misplaced sandbox.memory would be taken for this one.
		"requests": {lowest: swarmLevel, read: keys{
			"memory": set(swarmLevel, (*Size)(&p.Memory), memory),
			"cpus":   set(swarmLevel, &p.CPUs, cpus),
		}.read},
	})
}

func readToleration(r reader, n *node) (t sandbox.Toleration, err error) {
	var seconds int
	err = keys{
		"key":               set(swarmLevel, &t.Key, optional(labelKey)),
		"operator":          set(swarmLevel, &t.Operator, among("an operator", "Equal", "Exists")),
		"value":             set(swarmLevel, &t.Value, labelValue),
		"effect":            set(swarmLevel, &t.Effect, optional(among("an effect", "NoSchedule", "PreferNoSchedule", "NoExecute"))),
		"tolerationSeconds": set(swarmLevel, &seconds, count),
	}.read(r, n)
	switch t.Seconds = int64(seconds); {
	case err != nil:
	case t.Operator == "Exists" && t.Value != "":
		err = n.wrong(invalid("a toleration with the operator Exists takes no value", "leave one of them out"))
	case t.Operator != "Exists" && t.Key == "":
		err = n.wrong(invalid("a toleration needs a key", "write it like {key: agents, operator: Exists}"))
	case seconds > 0 && t.Effect != "NoExecute":
		err = n.wrong(invalid("tolerationSeconds is only for the effect NoExecute", "set that effect, or leave it out"))
	}
	return t, err
}

func among(what string, choices ...string) func(string) (string, error) {
	return func(s string) (string, error) {
		if !slices.Contains(choices, s) {
			last := len(choices) - 1
			return "", unexpected(s, what, "use "+strings.Join(choices[:last], ", ")+" or "+choices[last])
		}
		return s, nil
	}
}

func objectName(s string) (string, error) {
	if !validObjectName().MatchString(s) {
		return "", unexpected(s, "a name in Kubernetes", "write it in lower-case letters, digits, '-' and '.'")
	}
	return s, nil
}

func labelKey(s string) (string, error) {
	if !validLabelKey().MatchString(s) {
		return "", unexpected(s, "the key of a label or a taint", "write it like pool or example.com/pool")
	}
	return s, nil
}

func labelValue(s string) (string, error) {
	if !validLabelValue().MatchString(s) {
		return "", unexpected(s, "the value of a label or a taint", "write at most 63 letters, digits, '-', '_' and '.'")
	}
	return s, nil
}
