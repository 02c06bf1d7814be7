package api

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func TestOnlyAgentsThatCallInALoopWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacer()
		call := func(swarmID, agentID string, times int) time.Duration {
			began := time.Now()
			who := pass{token: swarmID + agentID, caller: swarm.Caller{SwarmID: swarmID, AgentID: agentID, Grant: swarm.Grant{RequestsPerMinute: 3000}}}
			for range times {
				if err := p.admit(t.Context(), who, http.Header{}); err != nil {
					t.Error(err)
				}
			}
			return time.Since(began)
		}
		took := make(chan time.Duration)
		for _, id := range []string{"a", "b"} {
			go func() { took <- call("shop", id, freeCalls+500) }()
		}
		synctest.Wait()
		if waited := call("shop", "quiet", freeCalls) + call("shop", "", 1000) + call("blog", "c", freeCalls+1); waited > 0 {
			t.Errorf("the others waited for %v", waited)
		}
		if both := max(<-took, <-took); both < 18*time.Second || both > 20*time.Second {
			t.Errorf("1,000 calls at 50 a second took %v", both)
		}
		p.weigh(swarm.Caller{SwarmID: "shop", AgentID: "reader", Grant: swarm.Grant{RequestsPerMinute: 3000}}, (freeCalls+100)*callSize)
		if waited := call("shop", "reader", 1); waited < 2*time.Second {
			t.Errorf("after an answer as long as 100 calls, the next waited for %v", waited)
		}
	})
}
