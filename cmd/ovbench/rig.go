package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	docker "github.com/docker/docker/client"
	"github.com/spf13/pflag"

	"github.com/overstory-swarm/overstory/images"
)

const ovPackage = "github.com/overstory-swarm/overstory/cmd/ov"

type rigOptions struct {
	ov, image string
	keep      bool
}

func (o *rigOptions) declare(flags *pflag.FlagSet) {
	flags.StringVar(&o.ov, "ov", "", "a static ov to use; by default it is built from this checkout")
	flags.StringVar(&o.image, "image", images.Default(), "the image of the agents and of the floors' containers")
	flags.BoolVar(&o.keep, "keep", false, "keep the folder with the fleets' data and logs, and the remote")
}

// A rig is what all figures share, and what a drill runs on.
type rig struct {
	engine   *docker.Client
	image    string
	dir      string // holds every file that ovbench makes
	ov       string
	remote   string // the sample repository
	provider *httptest.Server
	config   string // a fleet.yaml that names the provider
	keep     bool   // dir outlasts it
	queue    queueSize
	crowd    crowdSize
	shrink   uint // divides the sizes of the growth figures
	chain    int  // the steps of a short workflow
	burst    int  // the agents that are posted at once
	large    int  // the files of the large repository

	overstory string // the original's program, or "" if its figures are quoted
}

func openRig(ctx context.Context, opts rigOptions, model http.Handler, progress io.Writer) (*rig, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("run it on the Docker engine's own Linux, where the fleet and its containers share a clock")
	}
	engine, err := images.Connect(ctx)
	if err != nil {
		return nil, err
	}
	r := &rig{engine: engine, image: opts.image, ov: opts.ov, keep: opts.keep, provider: httptest.NewServer(model)}
	if err := r.prepare(ctx, progress); err != nil {
		return nil, errors.Join(cmp.Or(context.Cause(ctx), err), r.close())
	}
	return r, nil
}

func (r *rig) prepare(ctx context.Context, progress io.Writer) error {
	if _, err := r.engine.ImageInspect(ctx, r.image); err != nil {
		return fmt.Errorf("%w; make images builds the default one", err)
	}
	info, err := r.engine.Info(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(progress, "%d cores (%s), %d GiB, Linux %s, Docker %s on %s, %s\n",
		info.NCPU, info.Architecture, info.MemTotal>>30, info.KernelVersion, info.ServerVersion, info.Driver, r.image)

	if r.dir, err = os.MkdirTemp("", "ovbench-"); err != nil {
		return err
	}
	if r.keep {
		fmt.Fprintln(progress, "keeping", r.dir)
	}
	if r.ov == "" {
		fmt.Fprintln(progress, "building ov")
		r.ov = filepath.Join(r.dir, "ov")
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", r.ov, ovPackage)
		// An interrupted build leaves its work folder behind.
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOTMPDIR="+r.dir)
		if _, err := output(build); err != nil {
			return fmt.Errorf("%w; run ovbench in the checkout, or name a binary with --ov", err)
		}
	}
	r.config = filepath.Join(r.dir, "fleet.yaml")
	if err := os.WriteFile(r.config, fmt.Appendf(nil, fleetConfig, r.provider.URL, drillCLI), 0o600); err != nil {
		return err
	}
	r.remote = filepath.Join(r.dir, "sample.git")
	return makeRepository(ctx, r.remote, sampleFiles)
}

func (r *rig) close() error {
	if r.provider.Close(); r.keep {
		return r.engine.Close()
	}
	return errors.Join(os.RemoveAll(r.dir), r.engine.Close())
}

// output runs a command. Its error holds the command's own words.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %s: %s (%w)", cmd.Args[0], cmd.Args[1], bytes.TrimSpace(exit.Stderr), err)
	}
	return string(out), err
}
