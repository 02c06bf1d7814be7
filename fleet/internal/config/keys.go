package config

import (
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/tracker"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// keys is every key of a layer, bound to the fields of s.
func (s *Swarm) keys() keys {
	return keys{
		"project": section(keys{
			"canonicalBranch": set(repoLevel, &s.Project.CanonicalBranch, optional(branch)),
			"qualityGates":    {lowest: repoLevel, read: list(&s.Project.QualityGates, readGate)},
			"defaultProfile":  set(repoLevel, &s.Project.DefaultProfile, label),
		}.with(inert, "name root")),
		"agents":    s.Agents.key(),
		"roles":     {lowest: repoLevel, read: each(s.readRole)},
		"watchdog":  watchdogKey(&s.Watchdog),
		"retention": s.Retention.key(),
		"mulch":     expertiseKey(&s.Expertise),
		"coordinator": section(keys{
			"exitTriggers": section(keys{
				"allAgentsDone":    set(repoLevel, &s.ExitTriggers.AllAgentsDone, trueOrFalse),
				"taskTrackerEmpty": set(repoLevel, &s.ExitTriggers.TaskTrackerEmpty, trueOrFalse),
				"onShutdownSignal": set(repoLevel, &s.ExitTriggers.OnShutdownSignal, trueOrFalse),
			}),
		}),
		"orchestrator": section(keys{
			"swarms": {lowest: swarmLevel, read: list(&s.Reach, func(_ reader, n *node) (string, error) { return scalar(n, swarmID) })},
		}),
		"forge":    s.Forge.key(),
		"merge":    s.Merge.key(),
		"runtime":  s.runtimeKey(),
		"models":   s.textByRole(s.Models, model),
		"routing":  s.Routing.key(),
		"deliver":  {lowest: repoLevel, value: func() any { return s.Deliver }, read: s.readDeliver},
		"sandbox":  s.Sandbox.key(),
		"egress":   s.Egress.key(),
		"webhooks": {lowest: swarmLevel, read: s.readWebhooks},
		"budget":   s.Budget.key(),
		"accounts": {lowest: swarmLevel, vital: true, read: s.readAccounts},
		"git": section(keys{
			"tokenEnv":       set(swarmLevel, &s.Git.TokenEnv, optional(envName)),
			"name":           set(swarmLevel, &s.Git.Name, label),
			"email":          set(swarmLevel, &s.Git.Email, label),
			"signingKeyFile": {lowest: swarmLevel, read: file(&s.Git.SigningKeyFile)},
			"sshKeyFile":     {lowest: swarmLevel, read: file(&s.Git.SSHKeyFile)},
			"knownHostsFile": {lowest: swarmLevel, read: file(&s.Git.KnownHostsFile)},
		}),

		"schedules": {lowest: swarmLevel, read: s.readSchedules},

		"taskTracker": trackerKey(&s.Tracker),
		"beads":       olderTrackerKey(&s.Tracker, tracker.Beads),
		"seeds":       olderTrackerKey(&s.Tracker, tracker.Seeds),

		"network":  fleetOnly,
		"nats":     fleetOnly,
		"limits":   fleetOnly,
		"prices":   fleetOnly,
		"runtimes": fleetOnly,
		// Overstory's files list providers, mostly to say that Anthropic's is native.
		"providers": {lowest: repoLevel, inert: true, read: each(keys{
			"type":         anything,
			"baseUrl":      fleetOnly,
			"authTokenEnv": fleetOnly,
		}.read)},

		"worktrees": inertSection("baseDir"),
		"logging":   inertSection("verbose redactSecrets"),
	}
}

func readGate(r reader, n *node) (gate swarm.Gate, err error) {
	err = keys{
		"name":        set(repoLevel, &gate.Name, label),
		"command":     set(repoLevel, &gate.Command, text),
		"description": set(repoLevel, &gate.Description, text),
		"retries":     set(repoLevel, &gate.Retries, retries),
		"timeout":     set(repoLevel, &gate.Timeout, duration),
	}.read(r, n)
	if err == nil && (gate.Name == "" || strings.TrimSpace(gate.Command) == "") {
		err = n.wrong(invalid("a gate needs a name and a command", "write it like {name: Tests, command: make test}"))
	}
	return gate, err
}

// readDeliver lets a repository ask for pull requests in the place of merges, and nothing else.
func (s *Swarm) readDeliver(r reader, n *node) error {
	lowest := swarmLevel
	if swarm.Deliver(n.text) == swarm.DeliverPullRequest && s.Deliver.Gated() {
		lowest = repoLevel
	}
	return set(lowest, &s.Deliver, deliver).apply(r, n)
}

func swarmID(s string) (string, error) { return s, swarm.CheckName("swarm id", s) }
