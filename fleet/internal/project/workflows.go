package project

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/workflow"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	workflowFolder = ".overstory/workflows"
	// maxWorkflows bounds the files that are read of one repository.
	maxWorkflows = 100
)

// A Workflow is a file, and unless that has problems its graph.
type Workflow struct {
	swarm.Workflow
	Graph *workflow.Workflow
}

// ReadWorkflow checks the contents of a workflow's file.
func ReadWorkflow(file string, data []byte, limit int64) Workflow {
	w := Workflow{Workflow: swarm.Workflow{Name: workflowName(file), File: file, Source: string(data), Steps: []string{}}}
	if w.Graph, w.Problems = config.ParseWorkflow(file, data, limit); w.Graph != nil {
		w.Description, w.Problems = w.Graph.Description, []string{}
		for _, step := range w.Graph.Steps {
			w.Steps = append(w.Steps, step.Name)
		}
	}
	return w
}

func workflowName(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

// builtIn are each read when first asked for, since most runs are of one step.
var builtIn = sync.OnceValue(func() map[string]func() Workflow {
	all := map[string]func() Workflow{}
	files, _ := fs.Glob(workflow.BuiltIn, "builtin/*") // they are embedded
	for _, file := range files {
		all[workflowName(file)] = sync.OnceValue(func() Workflow {
			data, _ := workflow.BuiltIn.ReadFile(file)
			w := ReadWorkflow(file, data, int64(len(data)))
			w.File = ""
			return w
		})
	}
	return all
})

// BuiltInWorkflow returns the one of that name that every swarm has, if there is one.
func BuiltInWorkflow(name string) (Workflow, bool) {
	if read := builtIn()[name]; read != nil {
		return read(), true
	}
	return Workflow{}, false
}

// A shelf is the workflows of one commit.
type shelf struct {
	commit    string
	workflows []Workflow
}

// Workflows returns the built-in ones, the plugins', and then those on the canonical branch. One that is wrong has its problems.
func (p *Project) Workflows(ctx context.Context, view View) (all []Workflow, err error) {
	for _, name := range slices.Sorted(maps.Keys(builtIn())) {
		all = append(all, builtIn()[name]())
	}
	all = append(all, view.Plugins.Workflows...)
	commit, err := view.Tip(view.Canonical)
	if err != nil {
		return all, err
	}
	p.mu.Lock()
	own := p.shelf
	p.mu.Unlock()
	if own.commit != commit {
		own.commit = commit
		if own.workflows, err = p.readWorkflows(ctx, commit); err != nil {
			return all, err
		}
		p.mu.Lock()
		p.shelf = own
		p.mu.Unlock()
	}
	return append(all, own.workflows...), nil
}

func (p *Project) readWorkflows(ctx context.Context, commit string) (found []Workflow, _ error) {
	entries, err := p.repo.Files(ctx, commit, workflowFolder)
	if err != nil {
		return nil, err
	}
	taken := map[string]string{}
	for _, file := range slices.Sorted(maps.Keys(entries)) {
		if ext := path.Ext(file); path.Dir(file) != workflowFolder || (ext != ".yaml" && ext != ".yml") {
			continue
		}
		name, limit := workflowName(file), p.fleet.Limits.ConfigFile
		var data []byte
		switch {
		case builtIn()[name] != nil:
			err = fmt.Errorf("%s is the name of a built-in workflow; rename the file", name)
		case taken[name] != "":
			err = fmt.Errorf("%s has the same name; rename one of the two", taken[name])
		case len(found) >= maxWorkflows:
			err = fmt.Errorf("the folder has more than %d workflows; remove some", maxWorkflows)
		default:
			if err = swarm.CheckName("workflow name", name); err == nil {
				data, err = p.repo.ReadFile(ctx, commit, file, limit)
			}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		w := ReadWorkflow(file, data, limit)
		if taken[name] = file; err != nil {
			w.Problems = []string{file + ": " + err.Error()}
		}
		found = append(found, w)
	}
	return found, nil
}
