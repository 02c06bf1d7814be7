package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
)

// A statistic makes one number of one or more samples.
type statistic struct {
	name string
	of   func(samples []float64) float64
}

var (
	median = statistic{"median", func(samples []float64) float64 {
		sorted, n := slices.Sorted(slices.Values(samples)), len(samples)
		return (sorted[(n-1)/2] + sorted[n/2]) / 2
	}}
	p95  = statistic{"p95", func(samples []float64) float64 { return percentile(95, samples) }}
	mean = statistic{"mean", func(samples []float64) (mean float64) {
		for _, sample := range samples {
			mean += sample / float64(len(samples))
		}
		return mean
	}}
)

func p99(samples []float64) float64 { return percentile(99, samples) }

// percentile goes by nearest rank, so of a few samples it is the greatest.
func percentile(p float64, samples []float64) float64 {
	rank := int(math.Ceil(float64(len(samples)) * p / 100))
	return slices.Sorted(slices.Values(samples))[rank-1]
}

// A target is what a figure has to meet.
type target struct {
	text string
	met  func(value, floor float64) bool
}

// judge returns all that the result is held to, and whether it meets that.
func (r result) judge() (targets []string, met bool) {
	value, met := r.summary.of(r.values), true
	if r.target.met != nil {
		targets, met = append(targets, r.target.text), r.target.met(value, r.summary.of(r.floors))
	}
	if r.tail > 0 {
		targets, met = append(targets, fmt.Sprintf("p99 at most %g %s", r.tail, r.unit)), met && p99(r.values) <= r.tail
	}
	if times := r.overstory.times; times > 0 {
		theirs, _ := r.theirs()
		targets, met = append(targets, fmt.Sprintf("%g times faster than Overstory", times)), met && value*times <= theirs
	}
	return targets, met
}

func writeTable(w io.Writer, results []result) error {
	if len(results) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FIGURE\tSAMPLES\tVALUE\tP99\tFLOOR\tRATIO\tOVERSTORY\tTARGET\tRESULT")
	for _, r := range results {
		value, floor := r.summary.of(r.values), r.summary.of(r.floors)
		overstory, verdict := "-", "MISSED"
		if theirs, source := r.theirs(); theirs > 0 {
			overstory = fmt.Sprintf("%s, %.1f times (%s)", r.format(theirs), theirs/value, source)
		}
		targets, met := r.judge()
		if met {
			verdict = "met"
		}
		fmt.Fprintf(table, "%s\t%d\t%s %s\t%s\t%s\t%.2f\t%s\t%s\t%s\n", r.name, len(r.values),
			r.summary.name, r.format(value), r.format(p99(r.values)), r.format(floor), value/floor, overstory, strings.Join(targets, ", "), verdict)
	}
	return table.Flush()
}

// format gives at least three significant digits, and no exponent.
func (f figure) format(value float64) string {
	decimals := 0
	if value > 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(value))))
	}
	return fmt.Sprintf("%.*f %s", decimals, value, f.unit)
}
