package swarm

import "time"

// A Note is one record of a project's expertise: something that was learnt about it.
type Note struct {
	ID             string    `json:"id,omitempty" readOnly:"true"`
	Domain         string    `json:"domain" doc:"A part of the project, or a topic, such as api or testing."`
	Type           string    `json:"type,omitempty" doc:"convention, pattern, failure, decision, reference or guide."`
	Title          string    `json:"title,omitempty" doc:"Every type but a convention has one."`
	Text           string    `json:"text"`
	Files          []string  `json:"files,omitempty" doc:"The files and folders that it is about; none for the whole project."`
	Tags           []string  `json:"tags,omitempty"`
	Supersedes     []string  `json:"supersedes,omitempty" doc:"The ids of the notes that it corrects."`
	Classification string    `json:"classification,omitempty" doc:"How long it will hold: foundational, tactical or observational."`
	RecordedAt     time.Time `json:"recordedAt,omitzero" required:"false" readOnly:"true"`
}

// A NoteQuery selects notes. Its zero value selects all.
type NoteQuery struct {
	Words   string
	Domains []string
	Files   []string // files, folders and globs, as an agent's scope has them
}

// A Recording is the way in which an agent adds notes. With the zero value it adds none.
type Recording string

// The ways.
const (
	RecordsInWorktree Recording = "worktree" // and so they go with its work
	RecordsByFleet    Recording = "fleet"    // since it cannot push
)
