package supervisor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/watchdog"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// lineWeight is about what a line takes in the feed beside its text.
	lineWeight = 256
	// A sandbox may print freeBurst at once, and freeRate a second, without waiting.
	freeBurst, freeRate = 8 << 20, 64 << 10
	// laneRate is what a swarm's sandboxes that print more share, each second.
	laneRate = 1 << 20
	// dropDiscount is how much faster output may come that is not stored.
	dropDiscount = 4
	// mailUnit is the size of a mail that counts as one.
	mailUnit = 16 << 10
	// A sandbox may make freeGitCalls at once, and freeGitRate a second, without waiting. A fetch takes three.
	freeGitCalls, freeGitRate = 60, 1
	// gitGap is the rest between those of a swarm's sandboxes that make more.
	gitGap = 50 * time.Millisecond
	// gitPatience keeps one that has stopped reading from holding up the others for good.
	gitPatience = time.Minute
)

// A weir holds back one sandbox's output, mail and calls to git. Its limiters are made at their first use.
type weir struct {
	mu       sync.Mutex
	prompt   *rate.Limiter // output that need not wait
	kept     *rate.Limiter // output that gets into the feed
	mail     *rate.Limiter
	git      *rate.Limiter // calls that need not wait
	dropped  int           // the lines left out since the last that was kept
	reported bool          // whether the log has heard of that
}

// A lane lets laneRate through a second. It saves nothing up, so a flood comes evenly.
type lane struct {
	mu   sync.Mutex
	free time.Time // when all that is booked has passed
}

// book returns how long that many bytes have to wait.
func (l *lane) book(bytes int) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	wait := max(0, time.Until(l.free)) + time.Duration(bytes)*time.Second/laneRate
	l.free = time.Now().Add(wait)
	return wait
}

// hourly returns a limiter whose hour's worth may all come at once.
func hourly(n int) *rate.Limiter { return rate.NewLimiter(rate.Limit(n)/3600, n) }

// take spends n, or all that a limiter holds if that is less.
func take(l *rate.Limiter, n int) bool { return l.AllowN(time.Now(), min(n, l.Burst())) }

// stem returns what the feed gets of a sandbox's output. It makes a flood wait,
// which blocks the program that prints it, and so spares the host's CPU too.
func (g Guest) stem(ctx context.Context, output []link.Output) ([]link.Output, error) {
	if g.s.opts.Floods.OutputPerHour == 0 {
		return output, nil
	}
	output, toll := g.sift(output)
	if len(output) == 0 { // it is a sign of life all the same
		g.s.witness(g.box, func(w *watchdog.Watch) { w.Heard(time.Now()) })
	}
	if toll == 0 || g.box.halted() { // one that is to stop needs its time to save
		return output, nil
	}
	pause(ctx, g.s.lane.book(toll))
	return output, ctx.Err()
}

// sift marks the gaps that it makes. toll is what the output takes of the swarm's slow lane.
func (g Guest) sift(output []link.Output) (_ []link.Output, toll int) {
	weight := 0
	for _, out := range output {
		weight += lineWeight + len(out.Text)
	}
	w := &g.box.weir
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.kept == nil {
		w.prompt, w.kept = rate.NewLimiter(freeRate, freeBurst), hourly(int(g.s.opts.Floods.OutputPerHour))
	}
	if !take(w.prompt, weight) {
		toll = weight
	}

	before := w.dropped
	if take(w.kept, weight) {
		if w.dropped = 0; before > 0 {
			output = append(remarkOf(fmt.Sprintf("(%d lines were left out)", before)), output...)
		}
		return output, toll
	}
	if w.dropped += len(output); w.reported {
		return nil, toll / dropDiscount
	}
	w.reported = true
	g.s.logOf(g.source()).Warn("a sandbox's output is past limits.outputPerHour; leaving some out of the feed")
	return remarkOf("(its output is past limits.outputPerHour, so from here on the feed leaves some out)"), toll / dropDiscount
}

func remarkOf(text string) []link.Output {
	return []link.Output{{Kind: swarm.ActivityProgress, Text: text}}
}

// stemMail refuses an agent that has sent too much. It needs the state held.
func (s *Supervisor) stemMail(by swarm.Caller, req swarm.MailRequest, copies int) error {
	limit, sender := s.opts.Floods.MailPerHour, s.agents.rows[by.AgentID]
	if limit == 0 || sender.Sandbox == nil || s.boxes[sender.Sandbox.ID] == nil {
		return nil
	}
	w := &s.boxes[sender.Sandbox.ID].weir
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.mail == nil {
		w.mail = hourly(limit)
	}
	if take(w.mail, copies*(1+(len(req.Body)+len(req.Payload))/mailUnit)) {
		return nil
	}
	return swarm.Errorf(swarm.RateLimited, "%s is past its limit of %d mails an hour", by.Name, limit).
		WithHint("send fewer and shorter ones, or have the operator raise limits.mailPerHour in fleet.yaml")
}

// stemGit has a flood of git's requests served one at a time, since each takes processes on the
// host, which no sandbox's limits bound. The caller calls done when it has answered.
func (g Guest) stemGit(ctx context.Context) (done func()) {
	w := &g.box.weir
	w.mu.Lock()
	if w.git == nil {
		w.git = rate.NewLimiter(freeGitRate, freeGitCalls)
	}
	free := w.git.Allow()
	w.mu.Unlock()
	if !free {
		select {
		case g.s.gitLane <- struct{}{}:
			return func() { time.AfterFunc(gitGap, func() { <-g.s.gitLane }) }
		case <-g.box.ctx.Done(): // one that is to stop needs its time to save
		case <-time.After(gitPatience):
		case <-ctx.Done():
		}
	}
	return func() {}
}
