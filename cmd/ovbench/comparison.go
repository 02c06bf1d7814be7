package main

import (
	"context"
	"fmt"
)

// A comparison is a figure's work as the original Overstory does it.
type comparison struct {
	// quoted is from an earlier measurement, and stands unless --overstory names one to measure.
	quoted float64
	// samples is the most to take, since each is slow.
	samples uint
	// times is how much faster the fleet has to be. With 0 the figure has a target of its own.
	times float64

	// prepare is given a new project.
	prepare func(context.Context, *overstory) (probe, error)
}

// beaten returns the comparison as a target.
func (c comparison) beaten(times float64) comparison {
	c.times = times
	return c
}

// theirs returns Overstory's figure, and says where it is from.
func (r result) theirs() (value float64, source string) {
	if len(r.overstorys) == 0 {
		return r.overstory.quoted, "quoted"
	}
	return r.summary.of(r.overstorys), fmt.Sprintf("%s of %d", r.summary.name, len(r.overstorys))
}
