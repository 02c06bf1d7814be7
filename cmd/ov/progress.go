package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// showProgress prints a run's events and activity as they come. The function that it
// returns prints what is left, and ends that. Progress that cannot be read is no failure.
func (a *app) showProgress(ctx context.Context, s *client.Swarm, runID string) (finish func()) {
	if a.quiet || a.json {
		return func() {}
	}
	live, stop := context.WithCancel(ctx)
	events, activity := swarm.FeedQuery{Run: runID}, swarm.FeedQuery{Run: runID}
	printEvents := func(feed iter.Seq2[swarm.Event, error]) {
		for event, err := range feed {
			if err != nil {
				return
			}
			if who, what := describe(event); what != "" {
				a.log.line("%s", logLine(event.Time, who, what))
			}
			events.After = event.Seq
		}
	}
	printActivity := func(feed iter.Seq2[swarm.Activity, error]) {
		for item, err := range feed {
			if err != nil {
				return
			}
			a.printProgress(item)
			activity.After = item.Seq
		}
	}
	var printers sync.WaitGroup
	for _, follow := range []func(){
		func() { printEvents(s.FollowEvents(live, events)) },
		func() { printActivity(s.FollowActivity(live, activity)) },
	} {
		printers.Go(func() {
			for again := true; again; again = pause(live, longestPause) {
				follow()
			}
		})
	}
	return func() {
		stop()
		printers.Wait()
		printActivity(s.Activity(ctx, activity))
		printEvents(s.Events(ctx, events))
	}
}

// printProgress leaves what tools print to --verbose and ov logs.
func (a *app) printProgress(activity swarm.Activity) {
	if a.verbose || (activity.Kind != swarm.ActivityOutput && activity.Kind != swarm.ActivityResult) {
		a.log.line("%s", activityLine(activity))
	}
}

// describe says who did what, or nothing of an event that a watcher can do without.
func describe(event swarm.Event) (who, what string) {
	if incident, ok := recordOf[swarm.Incident](event, "watchdog."); ok {
		return "watchdog", describeIncident(incident)
	}
	// What runs, agents, mail and merges have that is worth a line.
	var record struct{ ID, WaitingFor, Branch, Into, Commit, To, Subject, Type, Reason, Message, Parent, Role, Task, Name string }
	if json.Unmarshal(event.Data, &record) != nil {
		return "", ""
	}
	switch noun, verb, _ := strings.Cut(event.Type, "."); {
	case event.Type == "run.queued":
		return "run", record.ID
	case event.Type == "run.waiting":
		return "run", "waits for " + record.WaitingFor
	case event.Type == "budget.warning":
		return "budget", record.Message
	case noun == "step":
		return "step", strings.TrimSuffix(record.Name+" "+verb+": "+record.Reason, ": ")
	case noun == "routing":
		return "routing", record.Reason
	case event.Type == swarm.EgressRefused:
		return "egress", record.Reason
	case event.Type == "mail.sent":
		return event.Actor, fmt.Sprintf("mailed %s (%s): %s", record.To, record.Type, record.Subject)
	case event.Type == "merge.merging":
		return "merge", record.Branch + ": merging into " + record.Into
	case event.Type == "merge.merged":
		return "merge", fmt.Sprintf("%s is now at %s", record.Into, short(record.Commit))
	case noun == "merge" && verb != "queued":
		return "merge", record.Branch + ": " + verb
	case event.Type == "agent.queued" && event.Actor == record.Parent:
		return record.Parent, fmt.Sprintf("started %s, a %s, on %s", event.Agent, record.Role, record.Task)
	case event.Type == "agent.failed":
		return event.Agent, "failed: " + record.Reason
	case noun == "agent" && verb != "queued" && verb != "saved":
		return event.Agent, strings.ReplaceAll(verb, "_", " ")
	}
	return "", ""
}

func activityLine(activity swarm.Activity) string {
	text := activity.Text
	switch activity.Kind {
	case swarm.ActivityRan:
		text = "$ " + text
	case swarm.ActivityEdited, swarm.ActivityError, swarm.ActivityResult:
		text = string(activity.Kind) + ": " + text
	case swarm.ActivitySaid, swarm.ActivityOutput, swarm.ActivityProgress:
		text = "| " + text
	}
	other := "gates"
	if activity.Kind == swarm.ActivityProgress && activity.RunID == "" { // as of a spare, an image or the cache
		other = swarm.Fleet
	}
	return logLine(activity.Time, cmp.Or(activity.Agent, other), text)
}

// logLine indents further lines of text, so that none can pass for a line of the fleet's.
func logLine(at time.Time, who, text string) string {
	head := fmt.Sprintf("%s %-16s ", at.Local().Format(time.TimeOnly), who)
	return head + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+strings.Repeat(" ", len(head))+"| ")
}
