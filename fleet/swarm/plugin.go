package swarm

import "time"

// A Plugin brings skills, roles and workflows to every swarm of a fleet.
type Plugin struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	PluginSource
	PluginVersion
	Digest      string    `json:"digest" doc:"Of its files."`
	Enabled     bool      `json:"enabled"`
	Skills      []string  `json:"skills" nullable:"false"`
	Roles       []string  `json:"roles" nullable:"false"`
	Workflows   []string  `json:"workflows" nullable:"false"`
	LeftOut     []string  `json:"leftOut" nullable:"false" doc:"What it has and the fleet has not taken, each with the reason."`
	Problems    []string  `json:"problems" nullable:"false" doc:"Why it is offered to nobody, if its files can no longer be loaded."`
	InstalledBy string    `json:"installedBy"`
	InstalledAt time.Time `json:"installedAt" doc:"When this version was."`
}

// A PluginSource says where a plugin comes from.
type PluginSource struct {
	Source   string `json:"source" minLength:"1" maxLength:"2048" doc:"owner/repo on GitHub, or a git URL. With upload, the folder that it was read from."`
	Ref      string `json:"ref,omitempty" maxLength:"255" doc:"A tag, a branch or a commit; by default the highest version tag, or else the default branch."`
	Path     string `json:"path,omitempty" maxLength:"255" doc:"The plugin's folder in the source, if that holds several."`
	TokenEnv string `json:"tokenEnv,omitempty" maxLength:"255" doc:"The fleet's variable that holds a token for an https source."`
}

// A PluginVersion is what a source's ref came to. Both fields are empty for a folder that is no git repository.
type PluginVersion struct {
	Version string `json:"version,omitempty" maxLength:"255" doc:"The tag or branch."`
	Commit  string `json:"commit,omitempty" pattern:"^[0-9a-f]{40}$"`
}

// A PluginRequest installs or updates a plugin.
type PluginRequest struct {
	PluginSource
	Upload *PluginUpload `json:"upload,omitempty" doc:"The plugin itself, for a source that only the caller can read."`
}

// A PluginUpload is a plugin as it was read from its source.
type PluginUpload struct {
	PluginVersion
	Files []PluginFile `json:"files"`
}

// A PluginFile is one of a plugin's.
type PluginFile struct {
	Path string   `json:"path"`
	Kind FileKind `json:"kind" enum:"plain,program,link,submodule"`
	Data []byte   `json:"data,omitempty" doc:"For a link, its target."`
}

// A FileKind is what git tells apart.
type FileKind string

// The kinds of file.
const (
	FilePlain     FileKind = "plain"
	FileProgram   FileKind = "program"
	FileLink      FileKind = "link"
	FileSubmodule FileKind = "submodule"
)

// MaxPluginSize is the most bytes that a plugin's files may have together.
const MaxPluginSize = 32 << 20
