package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/overstory-swarm/overstory/"

// layers lists the folders from the top down. A package is in the layer of its
// longest prefix, and imports only from that layer and those below.
var layers = [][]string{
	{"cmd"},
	{"api"},
	{"fleet", "fleet/runner"},
	{"fleet/internal"},
	{"natsbus", "images", "api/client", "fleet/modeltest", "fleet/giteatest"},
	{"fleet/swarm"},
}

// wrappers says which folders may import each driver.
var wrappers = map[string][]string{
	"github.com/nats-io/":         {"natsbus", "cmd/ovbench/internal/history", "cmd/ovbench/internal/rawstream"},
	"github.com/docker/docker/":   {"images", "fleet/internal/sandbox/docker", "cmd/ovbench"},
	"k8s.io/":                     {"fleet/internal/sandbox/kube", "cmd/ovbench"},
	"k8s.io/client-go/kubernetes": nil, // the clientset, which every command would have to initialize
	"github.com/labstack/echo":    {"api"},
	"code.gitea.io/sdk/":          {"fleet/internal/forge/gitea"},
	"github.com/google/go-github": {"fleet/internal/forge/github"},
	"gitlab.com/gitlab-org/api":   {"fleet/internal/forge/gitlab"},
	"github.com/modelcontext":     {"api/internal/mcp"},
	"github.com/prometheus/":      {"api", "fleet", "fleet/internal/metrics"},
	"gopkg.in/yaml":               {"fleet/internal/config", "fleet/internal/expertise"},
	"testing":                     {"fleet/internal/sandbox/sandboxtest", "fleet/internal/forge/forgetest", "fleet/giteatest"},
}

func layerOf(pkg string) (layer int, folder string) {
	for i, folders := range layers {
		for _, f := range folders {
			if strings.HasPrefix(pkg+"/", f+"/") && len(f) > len(folder) {
				layer, folder = i, f
			}
		}
	}
	return layer, folder
}

func TestImportsPointOneWay(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		imports := strings.Fields(line)
		pkg := strings.TrimPrefix(imports[0], module)
		layer, folder := layerOf(pkg)
		if folder == "" {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, imported := range imports[1:] {
			if ours, ok := strings.CutPrefix(imported, module); ok {
				// The two lowest layers are leaves, which do not import each other either.
				if below, other := layerOf(ours); below < layer || (below == layer && other != folder && layer >= len(layers)-2) {
					t.Errorf("%s imports %s, which is not below it", pkg, ours)
				}
			} else if pkg == "fleet/swarm" && strings.Contains(imported, ".") {
				t.Errorf("%s imports %s, but the domain has no dependencies", pkg, imported)
			}
			for driver, allowed := range wrappers {
				if strings.HasPrefix(imported, driver) && !slices.Contains(allowed, pkg) {
					t.Errorf("%s imports %s, which only %v may", pkg, imported, allowed)
				}
			}
		}
	}
}
