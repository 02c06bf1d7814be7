package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/doctor"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// toolsLimit is for an image that has no timeout program to end each tool by.
const toolsLimit = 5 * time.Minute

// heldUpLimit is how long a cluster may hold that sandbox up. Someone is waiting to hear why.
const heldUpLimit = 10 * time.Second

// AskTools starts a sandbox of the swarm's image, with no set-up, services or
// secrets, and asks each of the tools there for its version. The answers come
// over the link, so with no tools it still tries that.
func (s *Supervisor) AskTools(ctx context.Context, tools []swarm.Tool) ([]swarm.Tool, error) {
	tools = slices.Clone(tools)
	err := s.Hold(ctx, func(ctx context.Context) error {
		view, _ := s.opts.Project.Last()
		commit, err := view.Tip(view.Canonical)
		if err != nil {
			return err
		}
		view.Config.Sandbox, view.Config.Merge.GateTimeout = forSaving(view.Config.Sandbox), swarm.Duration(toolsLimit)
		view.Config.Project.QualityGates = []swarm.Gate{{Name: "asking for versions", Command: doctor.Script(tools)}}
		ctx, giveUp := context.WithCancelCause(ctx)
		defer giveUp(nil)
		b, secret, err := s.gateBox(ctx, view, commit, "", fromNothing)
		if err != nil {
			return err
		}
		defer s.clearAway(b)
		b.gates.listen = func(out link.Output) {
			if out.Kind == swarm.ActivityOutput && !b.halted() {
				doctor.Hear(tools, s.mask(out.Text))
			}
		}
		b.gates.waiting = outOfPatience(giveUp)
		results, err := s.runGates(b, secret, view)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil && anyFailed(results) {
			err = fmt.Errorf("a tool in it failed or hung; run each agent CLI in the image with --version\n%s", results[0].Output)
		}
		return err
	})
	return tools, err
}

// outOfPatience returns a listener to why a sandbox waits, which gives up with the
// last reason once there has been one for heldUpLimit.
func outOfPatience(giveUp func(error)) func(reason string) {
	var last atomic.Pointer[string]
	return func(reason string) {
		if last.Swap(&reason) == nil {
			time.AfterFunc(heldUpLimit, func() {
				if reason := *last.Load(); reason != "" {
					giveUp(errors.New(reason))
				}
			})
		}
	}
}

// JudgeTools says whether the tools of the swarm's image have its builder's CLI.
func (s *Supervisor) JudgeTools(tools []swarm.Tool) []swarm.Finding {
	cfg := s.config()
	p, _ := s.planRuntime(cfg, cfg.Roles[swarm.RoleBuilder], choice{}, plan{}) // the category agents reports that
	i := slices.IndexFunc(tools, func(t swarm.Tool) bool { return t.Name == p.runtime })
	switch {
	case i < 0 || tools[i].Installed:
		return nil
	case cfg.Sandbox.Setup != "":
		return []swarm.Finding{doctor.Warning("runtime", "%s is the builder's, and is not installed before set-up; ov swarm check shows whether sandbox.setup installs it", p.runtime)}
	}
	return []swarm.Finding{doctor.Failure("runtime", "%s is the builder's, and is not installed in the sandbox; add it to sandbox.image (ov images build), or set runtime.default", p.runtime)}
}
