package main

import (
	"strings"
	"testing"
)

func TestASoakTellsALeakFromAWarmUp(t *testing.T) {
	// 2,000 runs, in which each gauge climbs to 100, wavers, and has a spike now and then.
	samplesWith := func(leaky string, perRun float64) (samples []sample) {
		for i := range 100 {
			s := sample{runs: 20 * i, readings: map[string]float64{}}
			for _, g := range gauges {
				if s.readings[g.name] = float64(min(4*i, 100) + i%7); i%10 == 9 {
					s.readings[g.name] *= 3
				}
			}
			s.readings[leaky] += perRun * float64(s.runs)
			samples = append(samples, s)
		}
		return samples
	}
	if found := leaks(samplesWith(recordsGauge, 0.1)); len(found) > 0 {
		t.Errorf("a level fleet has %v", found)
	}
	for _, g := range gauges {
		if found := leaks(samplesWith(g.name, 0.25)); len(found) != 1 || !strings.HasPrefix(found[0].text, g.name) {
			t.Errorf("a leak of %s in every fourth run gave %v", g.name, found)
		}
	}
	if len(leaks(samplesWith("", 0)[:minSamples-1])) == 0 {
		t.Error("a soak that has hardly begun passes")
	}
}
