package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const (
	// nobody runs Overstory for root, for whom it starts no agent.
	nobody = 65534

	// standIn is Overstory's agent program. It notes when it began, and ends its turn with
	// no result, which leaves its agent idle.
	standIn = "#!/bin/sh\n" + printTime + ` >"$HOME/began"
cat >/dev/null
echo '{"type":"system","subtype":"init","session_id":"stand-in"}'
`
	// overstoryConfig takes out its waits, and the tools that it would call for each agent.
	overstoryConfig = `agents:
  maxConcurrent: 10000
  staggerDelayMs: 0
taskTracker:
  enabled: false
mulch:
  enabled: false
runtime:
  default: claude
  claudeHeadlessByDefault: true
`
)

// overstoryTools are all that is on Overstory's PATH beside the stand-in, so that it can never start a real agent.
var overstoryTools = []string{"bun", "git", "date", "cat"}

// An overstory is a project of the original Overstory, on a clone of the sample repository.
type overstory struct {
	program string
	home    string // holds the project, and all else that it writes
	agents  int    // slung so far
	stop    func() // its server
}

// findOverstory returns the program that --overstory names.
func findOverstory(path string) (string, error) {
	program, err := exec.LookPath(path)
	if err != nil {
		return "", fmt.Errorf("--overstory: %w; name its ov or overstory program, or src/index.ts in its checkout", err)
	}
	return filepath.Abs(program)
}

func (r *rig) openOverstory(ctx context.Context) (*overstory, error) {
	// Not in the rig's folder, which is closed to nobody.
	home, err := os.MkdirTemp("", "ovbench-overstory-")
	if err != nil {
		return nil, err
	}
	o := &overstory{program: r.overstory, home: home, stop: func() {}}
	if err := o.setUp(ctx, r.remote); err != nil {
		return nil, errors.Join(err, o.close())
	}
	return o, nil
}

func (o *overstory) setUp(ctx context.Context, remote string) error {
	bin := o.path("bin")
	if err := errors.Join(os.Mkdir(bin, 0o755), os.WriteFile(filepath.Join(bin, "claude"), []byte(standIn), 0o755)); err != nil {
		return err
	}
	for _, tool := range overstoryTools {
		path, err := exec.LookPath(tool)
		if err != nil {
			return fmt.Errorf("%w; Overstory needs it", err)
		}
		if err := os.Symlink(path, filepath.Join(bin, tool)); err != nil {
			return err
		}
	}
	// With no hard links, or the remote's own files would change hands too.
	if err := git(ctx, nil, "clone", "--quiet", "--no-hardlinks", "--config=user.name=ovbench", "--config=user.email=ovbench@overstory.invalid",
		remote, o.path("project")); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		if _, err := output(exec.CommandContext(ctx, "chown", "-hR", fmt.Sprintf("%d:%[1]d", nobody), o.home)); err != nil {
			return err
		}
	}
	if _, err := output(o.command(ctx, "init", "--yes", "--skip-mulch", "--skip-seeds", "--skip-canopy", "--skip-onboard")); err != nil {
		return fmt.Errorf("%w; under root it runs as nobody, who must be able to read it, bun and TMPDIR", err)
	}
	return os.WriteFile(o.path("project/.overstory/config.local.yaml"), []byte(overstoryConfig), 0o644)
}

func (o *overstory) path(name string) string { return filepath.Join(o.home, name) }

// command gives Overstory none of the caller's environment, which it would hand to its agents.
func (o *overstory) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, o.program, args...)
	cmd.Dir, cmd.Env = o.path("project"), []string{"HOME=" + o.home, "PATH=" + o.path("bin")}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (o *overstory) close() error {
	o.stop()
	return os.RemoveAll(o.home)
}
