package link

// ChorePath takes the ChoreResult of a sandbox whose job has a Chore.
const ChorePath = Prefix + "chore"

// MaxChoreResult bounds the outputs and files of a chore together. With
// the default limits, the link takes that much as JSON.
const MaxChoreResult = 8 << 20

// A Chore is some programs that the fleet wants run on a commit, and must not run itself.
type Chore struct {
	Commands [][]string `json:"commands"`        // in order, up to the first that fails
	Files    []string   `json:"files,omitempty"` // of the worktree, to be sent back afterwards
}

// A ChoreResult is what came of one.
type ChoreResult struct {
	Outputs []string          `json:"outputs"` // the standard output of each command
	Files   map[string]string `json:"files"`   // those that exist
	Failure string            `json:"failure,omitempty"`
}
