package merge

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/internal/reasons"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// maxMemo is many times the trees that a busy queue can meet again.
	maxMemo = 1024
	// maxExcerpt is how much of a failed gate's output its reason repeats.
	maxExcerpt = 3000
	// Gates seem to hang after slowFactor times their usual time, but no sooner than this share of their timeout.
	slowFactor, timeoutShare = 5, 30
)

// A memo has the results of trees that passed, by a hash of the tree and of all that its gates ran with.
type memo map[[sha256.Size]byte][]swarm.GateResult

func termsOf(view project.View, tree string) [sha256.Size]byte {
	terms, _ := json.Marshal([]any{tree, view.Config.Project.QualityGates, view.Config.Sandbox}) // plain data
	return sha256.Sum256(terms)
}

// gate returns an error unless every gate has passed on a commit's tree, now or before.
func (b *batch) gate(ctx context.Context, view project.View, commit, tree string, merges []Entry) ([]swarm.GateResult, error) {
	gates, key := view.Config.Project.QualityGates, termsOf(view, tree)
	if results, passed := b.passed[key]; passed || len(gates) == 0 {
		return results, nil
	}
	began := time.Now()
	results, err := b.gateWhileFair(ctx, view, commit, merges)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		if !result.Passed {
			return results, fmt.Errorf(reasons.GateFailed+" on the merged commit; the branch is kept\n%s", result.Name, excerpt(result.Output))
		}
	}
	if len(results) != len(gates) {
		return results, fmt.Errorf("only %d of %d gates ran; try again with ov merge retry", len(results), len(gates))
	}
	if b.passed == nil || len(b.passed) == maxMemo {
		b.passed = memo{}
	}
	b.passed[key], b.usual = results, time.Since(began)
	return results, nil
}

var errSlow = errors.New("the gates take far longer than usual")

// gateWhileFair cuts gates that seem to hang while other merges wait, but not twice for one merge.
func (b *batch) gateWhileFair(ctx context.Context, view project.View, commit string, merges []Entry) ([]swarm.GateResult, error) {
	if len(merges) == 0 || merges[0].Slow || b.usual == 0 {
		return b.queue.Gate(ctx, view, commit, merges)
	}
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cut := context.WithCancelCause(ctx)
	defer cut(nil)
	watcher.Go(func() {
		for ticks := time.Tick(max(slowFactor*b.usual, time.Duration(view.Config.Merge.GateTimeout)/timeoutShare)); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-ticks:
				if b.queue.Crowded(merges[0].ID) {
					cut(errSlow)
				}
			}
		}
	})
	results, err := b.queue.Gate(ctx, view, commit, merges)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return results, err
}

// complaint is how test runners, compilers and linters begin to say what is wrong.
var complaint = lazyre.New(`(?i)\b(fail(ed|ure)?|error|panic|traceback|assert\w*|not ok)\b|^\S+:\d+:`)

// excerpt returns the end of a gate's output and, if that is not all, the first complaints before it.
func excerpt(output string) string {
	if len(output) <= maxExcerpt {
		return output
	}
	cut := len(output) - maxExcerpt/2
	lines := split(output[:cut])
	end := lines[len(lines)-1] + output[cut:]
	if len(end) > maxExcerpt {
		end = output[cut:]
	}
	var start strings.Builder
	const following = 3 // lines after a complaint
	for i, until := 0, -1; i < len(lines)-1 && start.Len()+len(lines[i]) <= maxExcerpt/2; i++ {
		if complaint().MatchString(lines[i]) {
			until = i + following
		}
		if i <= until {
			start.WriteString(lines[i])
		}
	}
	return strings.ToValidUTF8(start.String()+"[…]\n"+end, "")
}

func flakyNotes(results []swarm.GateResult) (notes []string) {
	for _, result := range slices.DeleteFunc(slices.Clone(results), func(r swarm.GateResult) bool { return !r.Flaky }) {
		notes = append(notes, fmt.Sprintf("the gate %q is flaky: it passed only on a retry", result.Name))
	}
	return notes
}
