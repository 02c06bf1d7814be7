package config

import (
	"fmt"
	"testing"
)

func TestOverstorysOlderTrackerKeys(t *testing.T) {
	for file, want := range map[string]string{
		"":                        "auto true",
		"beads: {enabled: true}":  "beads true",
		"seeds: {enabled: false}": "auto false",
		"{beads: {enabled: false}, seeds: {enabled: true}}":        "seeds true",
		"{beads: {enabled: true}, taskTracker: {backend: seeds}}":  "seeds true",
		"{taskTracker: {backend: seeds}, beads: {enabled: false}}": "seeds true",
	} {
		got, warnings := resolve(t, "", file, "")
		equal(t, fmt.Sprint(got.Tracker.Backend, " ", got.Tracker.Enabled), want)
		wantWarnings(t, warnings)
	}
}
