package slots

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	os.Exit(m.Run())
}

func TestSwarmsTakeTurns(t *testing.T) {
	pool := NewPool(1, Host{}, Bounds{})
	queues := map[byte]*Queue{'a': pool.Queue(func() {}), 'b': pool.Queue(func() {})}
	waiting := []string{"a1", "a2", "a3", "a4", "b1", "b2"}
	for _, id := range waiting {
		queues[id[0]].SetLimit(10)
		queues[id[0]].Ask(id, Begin)
	}
	var order []string
	for len(waiting) > 0 {
		i := slices.IndexFunc(waiting, func(id string) bool { return queues[id[0]].Ask(id, Begin) })
		id := waiting[i]
		order, waiting = append(order, id), slices.Delete(waiting, i, i+1)
		queues[id[0]].Release(id)
	}
	if want := []string{"a1", "b1", "a2", "b2", "a3", "a4"}; !slices.Equal(order, want) {
		t.Errorf("order = %v, want %v", order, want)
	}
}

func TestAdoptedAgentsCountAgainstTheLimits(t *testing.T) {
	pool := NewPool(1, Host{}, Bounds{})
	woken := 0
	adopted, other := pool.Queue(func() {}), pool.Queue(func() { woken++ })
	other.SetLimit(1)
	adopted.Take("1")
	adopted.Take("2")
	if adopted.Release("1"); other.Ask("3", Begin) || other.Shortage("3") != Slots {
		t.Errorf("while the pool was full, it lacked %v", other.Shortage("3"))
	}
	if adopted.Close(); woken != 1 || !other.Ask("3", Begin) {
		t.Errorf("after a swarm closed: woken %d times, slot %v", woken, other.Ask("3", Begin))
	}
}

// No limit is passed, and nobody waits while there is room.
func TestLimitsHoldAndNoSlotIsWasted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 5).Draw(t, "size")
		pool := NewPool(size, Host{}, Bounds{})
		var queues []*Queue
		for range 3 {
			q := pool.Queue(func() {})
			q.SetLimit(rapid.IntRange(1, 4).Draw(t, "limit"))
			queues = append(queues, q)
		}
		pick := func(t *rapid.T) (*Queue, string) {
			return queues[rapid.IntRange(0, 2).Draw(t, "swarm")], fmt.Sprint(rapid.IntRange(0, 5).Draw(t, "agent"))
		}
		t.Repeat(map[string]func(*rapid.T){
			"ask":     func(t *rapid.T) { q, id := pick(t); q.Ask(id, Begin) },
			"release": func(t *rapid.T) { q, id := pick(t); q.Release(id) },
			"": func(t *rapid.T) {
				total, couldStart := 0, false
				for _, q := range queues {
					held := 0
					for _, t := range q.asked {
						if t.held {
							held++
						}
					}
					if held > q.limit {
						t.Fatalf("a swarm holds %d of %d", held, q.limit)
					}
					total, couldStart = total+held, couldStart || (held < len(q.asked) && held < q.limit)
				}
				if total > size || (total < size && couldStart) {
					t.Fatalf("%d of %d slots are held; someone could start: %v", total, size, couldStart)
				}
			},
		})
	})
}
