package tracker

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// noLimit is more tasks than fit in a chore's result. Both programs stop at 50 or fewer unless told.
const noLimit = "--limit=1000000"

var seeds = Program{
	Name:  Seeds,
	files: []string{".seeds/issues.jsonl", ".seeds/plans.jsonl"},
	list:  []string{"sd", "list", "--all", "--json", noLimit},
	ready: []string{"sd", "ready", "--respect-schedule", "--sort=created", "--json", noLimit},
	create: func(r swarm.TaskRequest) []string {
		r.Title, r.Description = *forSeeds(&r.Title), *forSeeds(&r.Description)
		return creation(options{"sd", "create", "--json"}, r)
	},
	update: func(id string, c swarm.TaskChange) [][]string {
		c.Title, c.Description, c.Reason = forSeeds(c.Title), forSeeds(c.Description), *forSeeds(&c.Reason)
		return changes(options{"sd", "update", id}, options{"sd", "close", id}, c)
	},
	read: func(output string) ([]record, error) {
		var reply struct{ Issues []record }
		err := json.Unmarshal([]byte(output), &reply)
		slices.Reverse(reply.Issues) // sd can only put the newest first
		return reply.Issues, err
	},
}

// forSeeds puts a space before two dashes, since sd parses its arguments a second time, and then drops such a value.
func forSeeds(text *string) *string {
	if text != nil && strings.HasPrefix(*text, "--") {
		return new(" " + *text)
	}
	return text
}

// alone keeps bd from starting a daemon, and from calling a remote.
const alone = "--sandbox"

// beads works on a database that is not in git, so each sandbox makes one from the file.
var beads = Program{
	Name:   Beads,
	files:  []string{".beads/issues.jsonl"},
	load:   [][]string{{"bd", alone, "init", "--from-jsonl", "--skip-hooks", "--quiet"}},
	save:   [][]string{{"bd", alone, "export", "--output=.beads/issues.jsonl"}},
	list:   []string{"bd", alone, "list", "--all", "--json", noLimit},
	ready:  []string{"bd", alone, "ready", "--sort=oldest", "--json", noLimit},
	create: func(r swarm.TaskRequest) []string { return creation(options{"bd", alone, "create", "--json"}, r) },
	update: func(id string, c swarm.TaskChange) [][]string {
		return changes(options{"bd", alone, "update", id}, options{"bd", alone, "close", id}, c)
	},
	read: func(output string) (records []record, err error) {
		err = json.Unmarshal([]byte(output), &records)
		return records, err
	},
}

// options are a command's, each as one argument, so that no value is taken for another.
type options []string

func (o options) text(name string, value *string) options {
	if value == nil {
		return o
	}
	return append(o, "--"+name+"="+*value)
}

func (o options) number(name string, value *int) options {
	if value == nil {
		return o
	}
	return o.text(name, new(fmt.Sprint(*value)))
}

func (o options) unlessEmpty(name, value string) options {
	if value == "" {
		return o
	}
	return o.text(name, &value)
}

// changes returns the commands for a change, given those that start an update and close a task.
func changes(update, closing options, c swarm.TaskChange) (commands [][]string) {
	bare := len(update)
	update = update.text("title", c.Title).text("description", c.Description).number("priority", c.Priority).
		unlessEmpty("add-label", strings.Join(c.AddLabels, ",")).unlessEmpty("remove-label", strings.Join(c.RemoveLabels, ","))
	if c.Status != swarm.TrackedClosed {
		update = update.unlessEmpty("status", c.Status)
	}
	if len(update) > bare {
		commands = append(commands, update)
	}
	if c.Status == swarm.TrackedClosed { // which, unlike an update, frees the tasks that it blocks
		commands = append(commands, closing.unlessEmpty("reason", c.Reason))
	}
	return commands
}

func creation(create options, r swarm.TaskRequest) []string {
	return create.text("title", &r.Title).unlessEmpty("description", r.Description).text("type", &r.Type).
		number("priority", r.Priority).unlessEmpty("labels", strings.Join(r.Labels, ","))
}
