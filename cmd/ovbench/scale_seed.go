package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/cmd/ovbench/internal/history"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// atWork starts each original's script. It gives the run its title, a bill and a transcript.
const atWork = history.Title + `
ask() { curl -sSf -o /dev/null -H "x-api-key: $ANTHROPIC_API_KEY" "$ANTHROPIC_BASE_URL/v1/messages" -d '{"model":"bench","max_tokens":1000,"stream":true,"messages":[]}'; }
ask
grep -rn -m1 'line   1' folder1 | head -n 8 >&2
ask
`

// teamScript hands out one task, and merges what comes of it.
const teamScript = `case $OVERSTORY_TURN in
1) ov sling "part-$OVERSTORY_AGENT_NAME" --capability builder --name "for-$OVERSTORY_AGENT_NAME" --prompt 'echo part >part.txt; echo Built my part.' >&2 ;;
2) ov merge --branch "overstory/for-$OVERSTORY_AGENT_NAME/part-$OVERSTORY_AGENT_NAME" >&2 ;;
*) echo Its part has landed. ;;
esac`

// originals are the runs that really happen, and that the past is made of.
var originals = []struct {
	workflow, script string
	failed           bool
	weight           int
}{
	{swarm.WorkflowSolo, `echo changed >>folder1/file20.txt; ov mail send -q --to operator --subject Progress --body 'The tests pass.'; echo Done.`, false, 8},
	{swarm.WorkflowTeam, teamScript, false, 1},
	{swarm.WorkflowSolo, `touch broken; echo Done, I think.`, true, 1},
	{swarm.WorkflowSolo, `echo 'The build needs a tool that is not here.' >&2; exit 1`, true, 2},
}

// A size is how many past runs and parked agents a fleet is given, and in how many swarms.
type size struct{ swarms, runs, parked uint }

// shares gives the nth swarm 1/n of the first's runs, as in a company that has a few busy projects and many quiet ones.
// Parked agents are spread evenly.
func (s size) shares(prefix string) []history.Swarm {
	var whole float64
	for n := range s.swarms {
		whole += 1 / float64(n+1)
	}
	swarms, left := make([]history.Swarm, s.swarms), int(s.runs)
	for i := range swarms {
		swarms[i] = history.Swarm{ID: fmt.Sprintf("%s-%03d", prefix, i+1), Runs: int(float64(s.runs) / whole / float64(i+1)), Parked: int(s.parked / s.swarms)}
		left -= swarms[i].Runs
	}
	swarms[0].Runs += left
	swarms[0].Parked += int(s.parked % s.swarms)
	return swarms
}

// seed gives the fleet those swarms, with their past and their parked agents.
func (f *fleet) seed(ctx context.Context, swarms []history.Swarm, progress io.Writer) error {
	first, remote := swarms[0], filepath.Join(f.dir, filepath.Base(f.data)+".git")
	put := func(id, parkAfter string) error {
		req, err := f.swarmRequest(id, remote, settings{
			"project": settings{"qualityGates": []settings{{"name": "test", "command": "echo 'ran 214 tests'; test ! -e broken"}}},
			"agents":  settings{"parkAfter": parkAfter},
		})
		if err == nil {
			_, err = f.api.Swarm(id).Put(ctx, req)
		}
		return err
	}
	const soon, never = "1ms", "24h"
	fmt.Fprintf(progress, "seeding %d swarms; the first gets %d past runs and %d parked agents\n", len(swarms), first.Runs, first.Parked)
	if err := cmp.Or(makeRepository(ctx, remote, 2*filesPerFolder), put(first.ID, never)); err != nil {
		return err
	}
	var ran []history.Original
	var err error
	if first.Runs > 0 {
		ran, err = runOriginals(ctx, f.api.Swarm(first.ID))
	}
	if first.Parked > 0 && err == nil {
		if err := put(first.ID, soon); err != nil {
			return err
		}
		var parked history.Original
		parked, err = parkOriginal(ctx, f.api.Swarm(first.ID))
		ran = append(ran, parked)
	}
	for i := 0; i < len(swarms) && err == nil; i++ { // now, so that each has the commits that landed
		err = put(swarms[i].ID, never)
	}
	if err != nil {
		return err
	}
	f.halt(syscall.SIGTERM)
	if err := history.Multiply(ctx, f.data, ran, swarms); err != nil {
		return err
	}
	debug.FreeOSMemory() // gigabytes, which the page cache has more use for
	syscall.Sync()       // or the samples would wait for the disk
	start := time.Now()
	if err := f.serve(ctx); err != nil {
		return err
	}
	fmt.Fprintf(progress, "the fleet took %v to start, reading its whole journals\n", time.Since(start).Round(time.Second/10))
	return nil
}

func runOriginals(ctx context.Context, s *client.Swarm) (ran []history.Original, _ error) {
	for _, o := range originals {
		run, err := s.StartRun(ctx, swarm.RunRequest{Workflow: o.workflow, Prompt: atWork + o.script})
		if err == nil {
			run, err = s.Run(ctx, run.ID, stallLimit)
		}
		if err != nil {
			return nil, err
		}
		if !run.Status.Ended() || o.failed != (run.Status == swarm.RunFailed) || run.Usage.Requests == 0 {
			return nil, fmt.Errorf("a run to copy is %s after %d model requests (%s); it needs curl", run.Status, run.Usage.Requests, run.Reason)
		}
		// A copy must not claim a worktree.
		if _, err := s.CleanWorktrees(ctx, swarm.CleanRequest{All: true, Force: true}); err != nil {
			return nil, err
		}
		ran = append(ran, history.Original{RunID: run.ID, Failed: o.failed, Weight: o.weight})
	}
	return ran, nil
}

// parkOriginal starts a run whose agent asks the operator a question, and returns once that agent is parked.
func parkOriginal(ctx context.Context, s *client.Swarm) (history.Original, error) {
	run, err := s.StartRun(ctx, swarm.RunRequest{Prompt: history.Title + "\n" + askerScript})
	if err != nil {
		return history.Original{}, err
	}
	return history.Original{RunID: run.ID}, poll(ctx, func() (bool, error) {
		agent, err := s.Agent(ctx, run.Agent, 0)
		if agent.Status.Ended() {
			err = fmt.Errorf("the agent to park has %s: %s", agent.Status, agent.Reason)
		}
		return agent.Parked, err
	})
}
