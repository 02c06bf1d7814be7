package forge

import "context"

// Issues are those of one repository. Their errors are a Forge's.
type Issues interface {
	// Issues returns the open ones with a label, in any order, and no pull requests.
	Issues(ctx context.Context, label string) ([]Issue, error)
	// Issue returns one in any state, or swarm.NotFound.
	Issue(ctx context.Context, number int) (Issue, error)
	// OpenIssue opens one. It and EditIssue make the labels that the repository lacks.
	OpenIssue(ctx context.Context, title, body string, labels []string) (Issue, error)
	// EditIssue comments last, so that whoever tries until the edit is made never comments twice.
	EditIssue(ctx context.Context, number int, edit IssueEdit) error
}

// An Issue is one as it is now.
type Issue struct {
	Number           int
	URL, Title, Body string
	Labels           []string
	Closed           bool
	Pull             bool // it is a pull request, which some services number among the issues
	ByWriter         bool // its author may write to the repository
}

// An IssueEdit leaves what is nil as it is.
type IssueEdit struct {
	Title, Body *string
	Closed      *bool
	Labels      []string // all that it is to have
	Comment     string
}

// Remember returns mayWrite, which it asks only once about each person.
func Remember[Person comparable](mayWrite func(context.Context, Person) (bool, error)) func(context.Context, Person) (bool, error) {
	known := map[Person]bool{}
	return func(ctx context.Context, p Person) (may bool, err error) {
		may, asked := known[p]
		if !asked {
			may, err = mayWrite(ctx, p)
			known[p] = may
		}
		return may, err
	}
}
