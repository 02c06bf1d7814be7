package supervisor

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASandboxWithNoPulseIsFrozen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var adopted box // which has had no chance to call this fleet
		for _, want := range []bool{false, false, true} {
			if got := adopted.ownVitals().Frozen; got != want {
				t.Errorf("at %v, frozen is %t", time.Now(), got)
			}
			time.Sleep(lostAfter)
		}
	})
}
