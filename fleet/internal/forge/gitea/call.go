package gitea

import (
	"context"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"

	"github.com/overstory-swarm/overstory/fleet/internal/forge"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// pageSize is the most that Gitea gives, unless its operator has said otherwise.
	pageSize = 50
	// requestTimeout bounds one request, with its answer.
	requestTimeout = time.Minute
	// defaultPause is how long a rate limit that names no time is taken to last.
	defaultPause = time.Minute
	// maxCause bounds what an error quotes of an answer, which may be a proxy's whole page.
	maxCause = 300
)

// call makes one request. Each has a client of its own, because the SDK keeps
// the context and the token in the client.
func call[T any](ctx context.Context, r *repository, purpose string, request func(*gitea.Client) (T, *gitea.Response, error)) (T, error) {
	var none T
	token, err := r.Token()
	if err != nil {
		return none, err
	}
	client, err := gitea.NewClient(r.URL,
		gitea.SetGiteaVersion(""), // or else it asks the server
		gitea.SetContext(ctx),
		gitea.SetToken(token),
		gitea.SetHTTPClient(r.client))
	if err != nil {
		return none, r.explain(purpose, token, nil, err)
	}
	answer, response, err := request(client)
	if err != nil {
		return none, r.explain(purpose, token, response, err)
	}
	return answer, nil
}

// each yields the items of a list until a page is empty, for not every list has a Link header.
func each[T any](ctx context.Context, r *repository, purpose string, list func(*gitea.Client, gitea.ListOptions) ([]T, *gitea.Response, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page := 1; ; page++ {
			items, err := call(ctx, r, purpose, func(c *gitea.Client) ([]T, *gitea.Response, error) {
				return list(c, gitea.ListOptions{Page: page, PageSize: pageSize})
			})
			if err != nil {
				var none T
				yield(none, err)
			}
			if len(items) == 0 {
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// explain turns the SDK's error into one that names the next step.
func (r *repository) explain(purpose, token string, response *gitea.Response, err error) error {
	cause := strings.Join(strings.Fields(err.Error()), " ")
	if token != "" {
		cause = strings.ReplaceAll(cause, token, "[token]") // Gitea repeats one that it does not know
	}
	failure := func(code swarm.Code, hint string) *swarm.Error {
		return swarm.Errorf(code, "cannot %s of %s on Gitea: %.*s", purpose, r.Repo, maxCause, cause).WithHint("%s", hint)
	}
	if response == nil {
		return failure(swarm.Unavailable, "check forge.url, and that the server is up")
	}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return failure(swarm.Forbidden, "set forge.token to a token with the scope write:repository, and for tasks write:issue, of a user who may write there")
	case status == http.StatusNotFound:
		return failure(swarm.NotFound, "check forge.url and forge.repo, and that the user of forge.token can see the repository's pull requests and issues")
	case status == http.StatusTooManyRequests:
		return &forge.Limited{Until: retryAt(response.Header), Cause: failure(swarm.Unavailable, "if this is frequent, raise forge.pollInterval")}
	case status == http.StatusConflict:
		return failure(swarm.Conflict, "look at the branch's pull requests on Gitea")
	case status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		return failure(swarm.Invalid, "check forge.repo and forge.titleTemplate, and that the repository is not archived")
	default:
		return failure(swarm.Unavailable, "check that forge.url is Gitea's, and that the server is well")
	}
}

// retryAt reads a rate limit's end. Gitea has no limits, but a proxy before it may.
func retryAt(header http.Header) time.Time {
	after := header.Get("Retry-After")
	if seconds, err := strconv.Atoi(after); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second)
	}
	if at, err := http.ParseTime(after); err == nil {
		return at
	}
	return time.Now().Add(defaultPause)
}
