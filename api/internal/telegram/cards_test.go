package telegram

import (
	"testing"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestAScheduleThatKeepsBeingRefusedHasOneCard(t *testing.T) {
	refused := func(id, why string) string {
		return pin(swarm.Need{ID: id, Kind: swarm.NeedSchedule, Title: "A run of the schedule tidy was refused", Detail: why})
	}
	first := refused("schedule-tidy-60", "no such branch")
	if refused("schedule-tidy-120", "no such branch") != first {
		t.Error("the next time has a card of its own")
	}
	if refused("schedule-tidy-120", "the disk is full") == first {
		t.Error("another reason has no card of its own")
	}
}
