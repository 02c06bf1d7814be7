// Package forge says what the fleet needs of a service that hosts pull requests.
// The packages below it are the services, and the suite that they all pass.
package forge

import (
	"context"
	"net/http"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Forge is one repository on such a service. Its methods may be called at once.
//
// An error is a *swarm.Error that names the setting to change, and holds no
// credential. One that may pass has the code swarm.Unavailable, and for a rate
// limit it is wrapped in a *Limited.
type Forge interface {
	Issues

	// Find returns the newest pull request from a branch of the repository itself,
	// in any state. That is how opening one is made safe to repeat.
	Find(ctx context.Context, branch string) (_ Pull, found bool, err error)
	// Open opens a pull request. The branch is already on the remote.
	Open(ctx context.Context, draft Draft) (Pull, error)
	// Describe replaces a pull request's description.
	Describe(ctx context.Context, number int, body string) error
	// Look returns a pull request as it is now.
	Look(ctx context.Context, number int) (Pull, error)
	// Feedback returns what stands against a pull request, oldest first: the requests
	// for changes of people who may write to the repository, unless they have been
	// dismissed or followed by that person's approval, and the checks that failed on its head.
	Feedback(ctx context.Context, pull Pull) ([]Feedback, error)
	// Comments returns what people who may write to the repository have said in their
	// reviews of a pull request, whatever the verdict, and whether or not it still stands.
	Comments(ctx context.Context, number int) ([]Comment, error)
	// Authentic reports whether a webhook comes from someone who has the secret, which is not empty.
	Authentic(header http.Header, body []byte, secret string) bool
}

// Options are what every forge is opened with. Opening one makes no request.
type Options struct {
	URL  string // of the service's web pages, such as https://github.com, with no final slash
	Repo string // its path there, such as owner/name or group/subgroup/name
	// Token is asked before each request, so that it may be rotated.
	Token func() (string, error)
	// Transport has the fleet's proxy and certificates.
	Transport http.RoundTripper
}

// A Draft is a pull request to be opened.
type Draft struct {
	Branch, Base, Title, Body string
	// Unready marks it as what the services call a draft, which cannot be merged until a person says so.
	Unready bool
}

// A Pull is a pull request, or GitLab's merge request.
type Pull struct {
	Number int
	URL    string
	State  swarm.PullState
	Head   string // the commit at its branch's tip
	Commit string // what it was merged as
}

// MaxText bounds a Feedback's text. Of a log it is the end that is kept.
const MaxText = 16 << 10

// Feedback is one request for changes, or one failed check.
type Feedback struct {
	ID    string // the same at each look, and different for a later review or run of the check
	Check bool
	From  string // the person, or the check's name
	Text  string // a review's words, with its comments by file and line; a check's summary and log
}

// A Comment is a review's own words, or those on one line of the change.
type Comment struct {
	From, Text string
	At         time.Time
}

// Limited is the error of a service that asks not to be called for a while.
type Limited struct {
	Until time.Time
	Cause *swarm.Error
}

func (l *Limited) Error() string { return l.Cause.Error() }
func (l *Limited) Unwrap() error { return l.Cause }
