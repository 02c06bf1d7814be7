package slots

import (
	"context"
	"io/fs"
	"math/rand/v2"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"
)

// measureLimit keeps a slow engine from holding up the line. What it has not told by then counts as idle.
const measureLimit = 5 * time.Second

// A Host is the machine that the sandboxes run on. What its files do not say,
// as on macOS, holds nobody back.
type Host struct {
	Files fs.FS // its root, with proc and sys
	Cores int
	// Confined is whether the sandboxes are in the fleet's own cgroup, and so share its limits.
	Confined bool
	// CPUTime returns what a sandbox has used so far.
	CPUTime func(ctx context.Context, sandboxID string) (time.Duration, error)
}

// A reading is the state of a host.
type reading struct {
	available, total int64 // of memory; total is 0 if it is unknown
	pressure         float64
}

// A cgroupVersion names the files of the memory controller.
type cgroupVersion struct{ root, limit, usage, reclaimable string }

// cgroupVersions go by the controllers' field in /proc/self/cgroup.
var cgroupVersions = map[string]cgroupVersion{
	"":       {"sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "},
	"memory": {"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "},
}

func (h Host) read() (r reading) {
	memory := h.text("proc/meminfo")
	if available, known := numberAfter(memory, "MemAvailable:"); known {
		total, _ := numberAfter(memory, "MemTotal:")
		r.available, r.total = int64(available)<<10, int64(total)<<10
	}
	var known bool
	if r.pressure, known = numberAfter(h.text("proc/pressure/cpu"), "some avg10="); !known {
		// With twice as many tasks as cores, one is always waiting.
		load, _ := numberAfter(h.text("proc/loadavg"), "")
		r.pressure = 100 * (load/float64(h.Cores) - 1)
	}
	if !h.Confined {
		return r
	}
	for line := range strings.Lines(h.text("proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		if version, ok := cgroupVersions[controllers]; ok {
			// A limit may be on any group above. In a container only the top one may be mounted.
			for dir := path.Join(version.root, group); strings.HasPrefix(dir, version.root); dir = path.Dir(dir) {
				h.confine(&r, version, dir)
			}
		}
	}
	return r
}

// confine narrows a reading to what the cgroup in dir allows.
func (h Host) confine(r *reading, v cgroupVersion, dir string) {
	if pressure, known := numberAfter(h.text(dir, "cpu.pressure"), "some avg10="); known {
		r.pressure = max(r.pressure, pressure)
	}
	if limit, set := numberAfter(h.text(dir, v.limit), ""); set && limit < float64(r.total) {
		usage, _ := numberAfter(h.text(dir, v.usage), "")
		reclaimable, _ := numberAfter(h.text(dir, "memory.stat"), v.reclaimable)
		r.available, r.total = min(r.available, int64(limit-usage+reclaimable)), int64(limit)
	}
}

// text returns "" for a file that this host lacks.
func (h Host) text(names ...string) string {
	data, _ := fs.ReadFile(h.Files, path.Join(names...))
	return string(data)
}

// numberAfter returns the number that follows a label at the start of a line.
func numberAfter(text, label string) (_ float64, found bool) {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, label); ok {
			word, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			n, err := strconv.ParseFloat(word, 64)
			return n, err == nil
		}
	}
	return 0, false
}

// coresUsed watches some of the sandboxes for a moment, and returns how many cores all of them keep busy.
func (h Host) coresUsed(ctx context.Context, sandboxes []string) (cores float64) {
	ctx, cancel := context.WithTimeout(ctx, measureLimit)
	defer cancel()
	shares := make([]float64, min(len(sandboxes), maxSampled))
	var watches sync.WaitGroup
	for i, pick := range rand.Perm(len(sandboxes))[:len(shares)] {
		watches.Go(func() {
			before, firstErr := h.CPUTime(ctx, sandboxes[pick])
			began := time.Now()
			pause(ctx, lookEvery)
			if after, err := h.CPUTime(ctx, sandboxes[pick]); firstErr == nil && err == nil && after > before {
				shares[i] = float64(after-before) / float64(time.Since(began))
			}
		})
	}
	watches.Wait()
	for _, share := range shares {
		cores += share * float64(len(sandboxes)) / float64(len(shares))
	}
	return cores
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
