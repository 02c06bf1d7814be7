package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
)

func (g Guest) agentJob(ctx context.Context, cfg config.Swarm) (*link.Agent, error) {
	a := g.agent
	told, err := g.s.briefing(ctx, a)
	if err != nil {
		return nil, err
	}
	job := &link.Agent{
		Name: a.Name, Task: a.Task, Branch: a.Branch, SaveRef: a.saveRef(), Pushes: a.Rights.Pushes,
		Resumed: a.Turns > 0 && !a.Bare, Restore: a.Restore, Checkpoint: time.Duration(cfg.Agents.Checkpoint), Travel: g.s.travelOf(a),
		Runtime: a.Runtime, Options: a.RuntimeOptions, Instructions: told.Instructions, Prompt: told.Prompt, MaxAnswer: g.s.opts.Limits.Prompt,
	}
	if err := g.s.equip(job, cfg, a.Model); err != nil {
		job.Refusal = err.Error()
	}
	input, err := g.s.view(ctx).text(a.InputText)
	if err := cmp.Or(err, json.Unmarshal([]byte(cmp.Or(input, "null")), &job.Input)); err != nil {
		return nil, err
	}
	if strings.HasPrefix(a.Restore, "refs/") {
		job.Restore, _, err = g.s.opts.Repo.Resolve(ctx, a.Restore)
	}
	return job, err
}

// equip gives a job its CLI. That fails if the configuration has turned against
// the agent since it was planned.
func (s *Supervisor) equip(job *link.Agent, cfg config.Swarm, model string) (err error) {
	if job.Adapter, err = s.opts.Runtimes.Lookup(job.Runtime); err != nil {
		return err
	}
	if job.Choice, err = job.Adapter.Choose(model, s.opts.Gateway.Protocols); err != nil {
		return err
	}
	if job.Key, err = ownKey(cfg, job.Adapter); err != nil {
		return err
	}
	return job.Adapter.Honours(job.Options)
}
