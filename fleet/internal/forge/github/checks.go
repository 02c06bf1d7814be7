package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"github.com/overstory-swarm/overstory/fleet/internal/forge"
	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// maxSummary leaves most of forge.MaxText to a check's log.
	maxSummary = forge.MaxText / 4
	// keptLogs is how many logs are remembered, so that each look does not download them again.
	keptLogs = 128
)

var (
	// failures are the conclusions that a change to the code may mend.
	failures = []string{"failure", "timed_out", "startup_failure"}
	// logNoise is the time before each line of a job's log, and its colours.
	logNoise = lazyre.New(`(?m)^\x{FEFF}?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*m`)
)

func (s *service) failedRuns(ctx context.Context, pull forge.Pull) ([]dated, error) {
	var found []dated
	opts := &gh.ListCheckRunsOptions{Filter: new("latest"), ListOptions: gh.ListOptions{PerPage: pageSize}}
	for run, err := range s.api.Checks.ListCheckRunsForRefIter(ctx, s.owner, s.name, pull.Head, opts) {
		if err != nil {
			return nil, s.explain("list the check runs", err)
		}
		if !slices.Contains(failures, run.GetConclusion()) {
			continue
		}
		output := run.GetOutput()
		log := output.GetText()
		if run.GetApp().GetSlug() == "github-actions" {
			job, err := s.jobLog(ctx, run.GetID()) // a job has its check run's id
			if err != nil {
				return nil, err
			}
			log = paragraphs(log, job)
		}
		summary := head(paragraphs(run.GetConclusion()+" "+run.GetHTMLURL(), output.GetTitle(), output.GetSummary()), maxSummary)
		found = append(found, dated{forge.Feedback{
			ID: fmt.Sprint("run-", run.GetID()), Check: true, From: run.GetName(),
			Text: paragraphs(summary, tail(log, forge.MaxText-len(summary)-len(gap))),
		}, run.GetCompletedAt().Time})
	}
	return found, nil
}

func (s *service) failedStatuses(ctx context.Context, pull forge.Pull) ([]dated, error) {
	var found []dated
	// The combined status has only the latest of each context.
	for status, err := range s.api.Repositories.ListCombinedStatusIter(ctx, s.owner, s.name, pull.Head, &gh.ListOptions{PerPage: pageSize}) {
		if err != nil {
			return nil, s.explain("list the commit statuses", err)
		}
		if state := status.GetState(); state == "failure" || state == "error" {
			found = append(found, dated{forge.Feedback{
				ID: fmt.Sprint("status-", status.GetID()), Check: true, From: status.GetContext(),
				Text: head(paragraphs(state+" "+status.GetTargetURL(), status.GetDescription()), forge.MaxText),
			}, status.GetCreatedAt().Time})
		}
	}
	return found, nil
}

// jobLog returns the end of an Actions job's log, or why it cannot be had: a failed
// check is worth hearing of without its log, whose host the fleet may never reach.
func (s *service) jobLog(ctx context.Context, job int64) (string, error) {
	if log, ok := s.logs.Get(job); ok {
		return log, nil
	}
	log, err := s.download(ctx, fmt.Sprintf("repos/%s/%s/actions/jobs/%d/logs", s.owner, s.name, job))
	if err == nil {
		log = logNoise().ReplaceAllString(log, "")
		s.logs.Add(job, log)
		return log, nil
	}
	err = s.explain("read a job's log", err)
	if _, limited := errors.AsType[*forge.Limited](err); limited || ctx.Err() != nil {
		return "", err
	}
	if swarm.CodeOf(err) == swarm.NotFound { // it has expired, or the run is not a job's
		return "", nil
	}
	return err.Error(), nil
}

// download returns the end of what a path redirects to.
func (s *service) download(ctx context.Context, path string) (string, error) {
	req, err := s.api.NewRequest(ctx, http.MethodGet, path, nil)
	if err != nil {
		return "", err
	}
	end := tailWriter{keep: 2 * forge.MaxText} // about half of a log is noise
	_, err = s.api.Do(req, &end)
	return tail(string(end.kept), end.keep), err
}
