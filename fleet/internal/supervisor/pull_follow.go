package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/forge"
	"github.com/overstory-swarm/overstory/fleet/internal/runtimes"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// maxFeedback is how many reviews and checks one round takes up.
	maxFeedback = 64
	// webhookRest is the least time between looks, in a burst of webhooks.
	webhookRest = 2 * time.Second
)

// showPull puts a pull request as it is now on each of its runs.
func (l *ledger) showPull(id string) {
	p, opened := l.pulls.rows[id]
	if !opened {
		return
	}
	shown := l.viewPull(p)
	for _, r := range l.runs.of(l.ofPull[id]) {
		r.Pull, r.PullRequest = &shown, &shown.URL
		l.runs.set(r)
	}
}

func (l *ledger) viewPull(p pull) swarm.Pull {
	p.Runs, p.Rounds = nil, nil
	for _, r := range l.runs.of(l.ofPull[p.ID]) {
		if p.Runs = append(p.Runs, r.ID); r.Round != nil {
			p.Rounds = append(p.Rounds, *r.Round)
		}
	}
	return p.Pull
}

// notePull records what a look has found, if that is news.
func (s *Supervisor) notePull(p pull, found forge.Pull, problem string) error {
	event := "pull." + string(found.State)
	switch problem = s.mask(problem); {
	case found.State == p.State && problem == p.Problem:
		return nil
	case found.State == p.State && problem == "":
		event = ""
	case found.State == p.State:
		event = "pull.problem"
	}
	p.Number, p.URL, p.State, p.Commit, p.Problem = found.Number, found.URL, found.State, found.Commit, problem
	if p.Born = cmp.Or(p.Born, s.nextSeq()); !p.live() {
		p.EndedAt = now()
		delete(s.nextLook, p.ID)
		delete(s.commentsHeard, p.ID)
	}
	p.Pull = s.viewPull(p)
	return s.put("pull."+p.ID, entry{Event: event, Actor: swarm.Fleet, Pull: &p})
}

// settlePulls looks at each open pull request whose time has come.
func (s *Supervisor) settlePulls() {
	for _, p := range s.pulls.liveRows() {
		task := "pull-" + p.ID
		if s.busy[task] != nil || !s.passed(s.forgeRests) || !s.passed(s.nextLook[p.ID]) {
			continue
		}
		// Set first, so that a webhook during the look calls for another.
		s.lastLook = time.Now()
		s.nextLook[p.ID] = s.lastLook.Add(time.Duration(s.config().Forge.PollInterval))
		s.spawn(task, func(ctx context.Context) func() error {
			found, feedback, err := s.look(ctx, p.Number)
			var comments []forge.Comment
			if err == nil {
				comments = s.comments(ctx, p.Number)
			}
			return func() error {
				if err := s.hearPeople(p, comments); err != nil {
					return err
				}
				return s.follow(s.pulls.rows[p.ID], found, feedback, err)
			}
		})
	}
}

func (s *Supervisor) look(ctx context.Context, number int) (found forge.Pull, feedback []forge.Feedback, err error) {
	f, err := s.forge()
	if err != nil {
		return found, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	if found, err = f.Look(ctx, number); err == nil && found.State == swarm.PullOpen {
		feedback, err = f.Feedback(ctx, found)
	}
	return found, feedback, err
}

// comments only lead to rules, so a failure to read them holds up no pull request.
func (s *Supervisor) comments(ctx context.Context, number int) (all []forge.Comment) {
	limited, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	f, err := s.forge()
	if err == nil {
		all, err = f.Comments(limited, number)
	}
	if err != nil && ctx.Err() == nil {
		s.opts.Log.Warn("cannot read the comments on a pull request", "number", number, "error", s.mask(err.Error()))
	}
	return all
}

func (s *Supervisor) follow(p pull, found forge.Pull, feedback []forge.Feedback, err error) error {
	if limited, ok := errors.AsType[*forge.Limited](err); ok {
		s.forgeRests = time.Now().Add(max(time.Until(limited.Until), retryAfter))
		delete(s.nextLook, p.ID)
		return nil
	}
	if !p.live() {
		return nil
	}
	if err != nil {
		return s.notePull(p, forge.Pull{Number: p.Number, URL: p.URL, State: p.State}, err.Error())
	}
	runs := s.runs.of(s.ofPull[p.ID])
	feedback = slices.DeleteFunc(slices.Clone(feedback), func(f forge.Feedback) bool {
		return slices.ContainsFunc(runs, func(r run) bool { return slices.Contains(r.Answers, f.ID) })
	})
	problem := ""
	switch last, rounds := runs[len(runs)-1], len(s.viewPull(p).Rounds); {
	case last.live():
	case len(feedback) > 0 && rounds >= s.config().Forge.Rounds:
		problem = fmt.Sprintf("it has more feedback after %d rounds, the most that forge.rounds allows%s", rounds, s.howToResume(last))
	case len(feedback) > 0:
		if err := s.startRound(last, feedback); swarm.CodeOf(err) == swarm.Internal {
			return err
		} else if err != nil {
			problem = "its feedback cannot be taken up: " + err.Error()
		}
	case last.Status != swarm.RunSucceeded:
		problem = fmt.Sprintf("its last run, %s, has ended: %s", last.ID, last.Reason)
	}
	return s.notePull(p, found, problem)
}

// startRound resumes a pull request's author. The new run names the feedback, so none is taken up twice.
func (s *Supervisor) startRound(last run, feedback []forge.Feedback) error {
	var round swarm.PullRound
	var ids []string
	message := "Your work is in a pull request, on the branch " + last.target() + ". People may have added to it: git pull --no-rebase origin " + last.target() +
		". Deal with the feedback below, and stop: the fleet adds your changes to it.\n"
	// Each gets a share of the mail, and what has none is left for the next round.
	feedback = feedback[:min(len(feedback), maxFeedback)]
	room := int(s.opts.Limits.MailBody) / 2 / len(feedback)
	for _, f := range feedback {
		what, text := "%q asks for changes", clip(runtimes.Quote(f.Text), room)
		if ids = append(ids, f.ID); f.Check {
			what, round.Checks = "The check %q has failed", append(round.Checks, clip(f.From, maxLabel))
			text = runtimes.Quote(strings.ToValidUTF8(f.Text[max(0, len(f.Text)-room/2):], "")) // a log ends with its point, and quoting may double it
		} else {
			round.People = append(round.People, clip(f.From, maxLabel))
		}
		message += fmt.Sprintf("\n"+what+":\n%s", clip(f.From, maxLabel), text)
	}
	if err := s.opts.Disk.Admit(); err != nil {
		return err
	}
	r, err := s.planResume(last, swarm.ResumeRequest{Message: clip(message, int(s.opts.Limits.MailBody))}, last.Allowance)
	if err != nil {
		return err
	}
	round.RunID = r.ID
	r.Round, r.Answers = &round, ids
	return s.putRun("run.queued", swarm.Fleet, r)
}

// ErrForgery is the answer to a webhook that does not come from the swarm's forge.
var ErrForgery = swarm.Errorf(swarm.Unauthorized, "the webhook is not signed with the swarm's secret").WithHint("give the forge the value of forge.webhookSecret")

// Webhook takes a delivery from the forge. That only makes the fleet look at its
// pull requests and tasks now, so one that is lost, repeated or out of order does no harm.
func (s *Supervisor) Webhook(header http.Header, body []byte) error {
	secret, secretErr := s.config().Forge.WebhookSecret.Value()
	f, err := s.forge()
	if secretErr != nil || err != nil || !f.Authentic(header, body, secret) {
		return ErrForgery
	}
	return s.change(func() error {
		s.picker.hurry()
		soon := s.lastLook.Add(webhookRest)
		for id, next := range s.nextLook {
			if next.After(soon) {
				s.nextLook[id] = soon
			}
		}
		return nil
	})
}
