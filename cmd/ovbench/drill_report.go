package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func writeReport(w io.Writer, opts drillOptions, e evidence, violations []violation) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "Seed %d, runtime %s, %v: %d agents, %d containers (%d claimed spares), %d model requests, %d mails, %d files written, %d merges landed\n",
		opts.seed, opts.runtime, e.took.Round(time.Second), len(e.agents), len(e.lives), e.claimed, len(e.exchanges), len(e.mail), len(e.kept), len(landingsOf(e.moves)))

	runs, incidents, broken := map[string]int{}, map[string]int{}, map[string]int{}
	for _, r := range e.runs {
		reason, _, _ := strings.Cut(r.Reason, "\n")
		runs[strings.TrimSuffix(fmt.Sprintf("%s, %s: %s", r.Workflow, r.Status, reason), ": ")]++
	}
	for _, incident := range dataOf[swarm.Incident](e.events, "watchdog.") {
		incidents[fmt.Sprintf("%s, %s", incident.value.Cause, incident.value.Remedy)]++
	}
	for _, v := range violations {
		broken[v.check+": "+v.text]++
	}
	writeTally(table, "FAULTS", e.hits)
	writeTally(table, "INCIDENTS", incidents)
	writeTally(table, "RUNS", runs)
	writeTally(table, "VIOLATIONS", broken)
	return table.Flush()
}

func writeTally(w io.Writer, title string, counts map[string]int) {
	total := 0
	for _, n := range counts {
		total += n
	}
	fmt.Fprintf(w, "\n%s: %d\n", title, total)
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(w, "%d\t  %s\n", counts[name], name)
	}
}
