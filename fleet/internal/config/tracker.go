package config

import (
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/tracker"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func defaultTracker() tracker.Settings {
	return tracker.Settings{Enabled: true, Backend: tracker.Auto, MaxConcurrent: 1, MaxFailures: 3, PollInterval: swarm.Duration(5 * time.Minute)}
}

// trackerKey leaves to the swarm all that spends money unasked, or uses the forge's token.
func trackerKey(t *tracker.Settings) key {
	backend := func(r reader, n *node) error {
		lowest := repoLevel
		if n.text == tracker.Forge {
			lowest = swarmLevel
		}
		return set(lowest, &t.Backend, choiceOf(tracker.Auto, tracker.Seeds, tracker.Beads, tracker.Forge)).apply(r, n)
	}
	return section(keys{
		"enabled":       set(repoLevel, &t.Enabled, trueOrFalse),
		"backend":       {lowest: repoLevel, value: func() any { return t.Backend }, read: backend},
		"label":         set(swarmLevel, &t.Label, optional(taskLabel)),
		"pick":          set(swarmLevel, &t.Pick, trueOrFalse),
		"pickProposed":  set(swarmLevel, &t.PickProposed, trueOrFalse),
		"maxConcurrent": limit(&t.MaxConcurrent, count),
		"maxFailures":   limit(&t.MaxFailures, count),
		"pollInterval":  set(swarmLevel, &t.PollInterval, pollInterval),
		"workflow":      set(swarmLevel, &t.Workflow, optional(label)),
		"runtime":       set(swarmLevel, &t.Runtime, optional(runtime)),
		"model":         set(swarmLevel, &t.Model, optional(model)),
	})
}

// olderTrackerKey is Overstory's first way to choose a tracker, by a section with its name.
func olderTrackerKey(t *tracker.Settings, backend string) key {
	return section(keys{"enabled": {lowest: repoLevel, read: func(_ reader, n *node) error {
		enabled, err := scalar(n, trueOrFalse)
		if t.Backend != tracker.Auto { // the newer key wins
			return err
		}
		if t.Enabled = enabled; enabled {
			t.Backend = backend
		}
		return err
	}}})
}

func taskLabel(s string) (string, error) { return s, swarm.CheckTaskLabel(s) }
