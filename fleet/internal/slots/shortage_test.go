package slots

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

func files(namesAndTexts ...string) fstest.MapFS {
	all := fstest.MapFS{}
	for i := 0; i < len(namesAndTexts); i += 2 {
		all[namesAndTexts[i]] = &fstest.MapFile{Data: []byte(namesAndTexts[i+1])}
	}
	return all
}

func meminfo(availableMiB int64) string {
	return fmt.Sprintf("MemTotal:       10485760 kB\nMemFree:   1 kB\nMemAvailable:   %d kB\n", availableMiB<<10)
}

// A machine has 10 GiB and two cores, and counts the looks at it.
type machine struct {
	availableMiB, pressure, percentEach, looks atomic.Int64
}

func (m *machine) Open(name string) (fs.File, error) {
	m.looks.Add(1)
	return files("proc/meminfo", meminfo(m.availableMiB.Load()), "proc/pressure/cpu", fmt.Sprintf("some avg10=%d.00 avg60=0.00\n", m.pressure.Load())).Open(name)
}

func (m *machine) pool(t *testing.T, bounds Bounds) *Pool {
	began := time.Now()
	pool := NewPool(1000, Host{Files: m, Cores: 2, CPUTime: func(context.Context, string) (time.Duration, error) {
		return time.Since(began) * time.Duration(m.percentEach.Load()) / 100, nil
	}}, bounds)
	t.Cleanup(pool.Close)
	return pool
}

func newQueue(pool *Pool) *Queue {
	q := pool.Queue(func() {})
	q.SetLimit(1000)
	return q
}

// wantWorking has the first n agents ask, puts those with a slot to work, and checks how many those are.
func wantWorking(t *testing.T, q *Queue, n, want int, shortage Shortage) {
	t.Helper()
	got := 0
	for i := range n {
		if id := fmt.Sprint(i); q.Ask(id, Begin) {
			q.Working(id, "sandbox-"+id, time.Now())
			got++
		}
	}
	if last := q.Shortage(fmt.Sprint(n - 1)); got != want || last != shortage {
		t.Fatalf("%d of %d agents work, and the last lacks %v; want %d and %v", got, n, last, want, shortage)
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestMemoryGoesByUseWithAnAllowanceForTheYoung(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m machine
		m.availableMiB.Store(1024 + 4*256)
		pool := m.pool(t, DefaultBounds())
		q := newQueue(pool)
		wantWorking(t, q, 10, 4, Memory)

		pass(settling + lookEvery) // they turn out to use none
		if pass(10 * settling); pool.Roomy() {
			t.Error("agents that have yet to get to work lost their allowance")
		}
		wantWorking(t, q, 10, 8, Memory)

		m.availableMiB.Store(1024)
		pass(2 * settling)
		wantWorking(t, q, 10, 8, Memory)
		m.availableMiB.Store(5000)
		pass(2 * lookEvery)
		wantWorking(t, q, 10, 10, None)

		looks := m.looks.Load()
		if pass(time.Hour); m.looks.Load() != looks {
			t.Error("the host was looked at while nobody waited")
		}
	})
}

func TestOneAgentCanAlwaysStartAndZeroIsNoBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m machine
		m.pressure.Store(100)
		m.percentEach.Store(100)
		q := newQueue(m.pool(t, DefaultBounds()))
		wantWorking(t, q, 2, 1, Memory)
		if q.Release("0"); !q.Ask("1", Begin) {
			t.Error("no agent works")
		}

		q = newQueue(m.pool(t, Bounds{}))
		wantWorking(t, q, 10, 10, None)
		pass(settling)
		wantWorking(t, q, 20, 20, None)
	})
}

func TestOnlyTheAgentsOwnPressureHoldsNewOnesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m machine
		m.availableMiB.Store(10_000)
		m.pressure.Store(99)
		pool := m.pool(t, DefaultBounds())
		q := newQueue(pool)
		wantWorking(t, q, 20, 20, None)
		pass(settling)
		q.Ask("20", Begin)
		pass(lookEvery) // in which they are found idle
		wantWorking(t, q, 24, 24, None)

		m.percentEach.Store(5) // too little for the 16 that are sampled, and enough for all
		pass(settling)
		wantWorking(t, q, 30, 24, CPU)
		pass(time.Minute)
		wantWorking(t, q, 30, 24, CPU)
		other := newQueue(pool)
		wantWorking(t, other, 2, 1, CPU)
		if other.Close(); !q.Ask("woken", Continue) {
			t.Error("work in hand waits for CPU")
		}
		q.Release("woken")

		m.pressure.Store(10)
		pass(2 * lookEvery)
		wantWorking(t, q, 30, 26, CPU)
		pass(easeIn)
		wantWorking(t, q, 30, 30, None)
	})
}

func TestReadingAHost(t *testing.T) {
	host := []string{"proc/meminfo", meminfo(8000), "proc/loadavg", "3.00 1.00 1.00 1/100 7\n"}
	v2 := []string{
		"proc/self/cgroup", "0::/system.slice/ov.service\n",
		"sys/fs/cgroup/system.slice/ov.service/memory.max", "max\n",
		"sys/fs/cgroup/system.slice/ov.service/cpu.pressure", "some avg10=91.50 avg60=0.00\nfull avg10=99.00\n",
		"sys/fs/cgroup/system.slice/memory.max", "1073741824\n",
		"sys/fs/cgroup/system.slice/memory.current", "1073741824\n",
		"sys/fs/cgroup/system.slice/memory.stat", "anon 5\ninactive_file 104857600\n",
	}
	v1 := []string{
		"proc/self/cgroup", "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/\n",
		"sys/fs/cgroup/memory/memory.limit_in_bytes", "2147483648\n",
		"sys/fs/cgroup/memory/memory.usage_in_bytes", "1073741824\n",
		"sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 1048576\n",
	}
	for name, tt := range map[string]struct {
		files    []string
		confined bool
		want     reading
	}{
		"containers are not in the fleet's cgroup": {v2, false, reading{8000 * mib, 10240 * mib, 50}},
		"cgroup v2, with the limit on a parent":    {v2, true, reading{100 * mib, 1024 * mib, 91.5}},
		"cgroup v1, in a container":                {v1, true, reading{1025 * mib, 2048 * mib, 50}},
	} {
		if got := (Host{Files: files(append(tt.files, host...)...), Cores: 2, Confined: tt.confined}).read(); got != tt.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tt.want)
		}
	}
	if !NewPool(1, Host{Files: files(), Cores: 2, Confined: true}, DefaultBounds()).Roomy() {
		t.Error("a host that says nothing has no room")
	}
	if r := (Host{Files: os.DirFS("/"), Cores: 2, Confined: true}).read(); runtime.GOOS == "linux" && (r.available <= 0 || r.available > r.total) {
		t.Errorf("this machine reads as %+v", r)
	}
}
