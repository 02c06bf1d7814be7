package runtimes

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"text/template"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxProjectFile is more of a project's instructions than any CLI reads by itself.
const maxProjectFile = 256 << 10

// facts are what an adapter's templates are given.
type facts struct {
	Choice
	Turn                          int
	Message, Prompt, Instructions string
	Mail                          string // one JSON object a line
	Session                       string // a new UUID, unless Resumed
	Resumed                       bool
	Work, Home, Plugins           string
	Gateway, URL, Key             string
	Tools                         []string
	MCP                           map[string]swarm.MCPServer
	Variables                     []string // the names in the environment
}

func (a Adapter) facts(t Turn) facts {
	f := facts{
		Choice: t.Choice, Turn: t.Number, Message: message(t), Prompt: t.Prompt, Instructions: t.Instructions,
		Session: cmp.Or(t.Session, newUUID()), Resumed: t.Session != "", Work: t.Work, Home: t.Home, Plugins: t.Plugins,
		Gateway: t.Gateway, URL: t.Gateway + "/" + t.Provider, Key: t.Key, MCP: map[string]swarm.MCPServer{},
	}
	var mail strings.Builder
	for _, m := range t.Mail {
		mail.WriteString(toJSON(m) + "\n")
	}
	f.Mail = mail.String()
	for _, name := range t.Options.AllowedTools {
		if names, ok := a.Tools[name]; ok {
			f.Tools = append(f.Tools, names...)
		} else {
			f.Tools = append(f.Tools, name)
		}
	}
	f.Tools = slices.Compact(slices.Sorted(slices.Values(f.Tools)))
	env := map[string]string{}
	for _, variable := range t.Env {
		name, value, _ := strings.Cut(variable, "=")
		env[name], f.Variables = value, append(f.Variables, name)
	}
	for name, server := range t.Options.MCPServers {
		f.MCP[name] = expand(server, env)
	}
	return f
}

var variableReference = lazyre.New(`\$\{\w+\}`)

// expand puts the sandbox's variables into a server's values, and gives it all
// the fields of its type, since some CLIs insist on them.
func expand(s swarm.MCPServer, env map[string]string) swarm.MCPServer {
	one := func(text string) string {
		return variableReference().ReplaceAllStringFunc(text, func(ref string) string {
			if value, ok := env[strings.Trim(ref, "${}")]; ok {
				return value
			}
			return ref
		})
	}
	all := func(values map[string]string) map[string]string {
		expanded := map[string]string{}
		for name, value := range values {
			expanded[name] = one(value)
		}
		return expanded
	}
	if s.URL != "" {
		return swarm.MCPServer{Type: s.Transport(), URL: one(s.URL), Headers: all(s.Headers)}
	}
	args := []string{}
	for _, arg := range s.Args {
		args = append(args, one(arg))
	}
	return swarm.MCPServer{Type: s.Transport(), Command: one(s.Command), Args: args, Env: all(s.Env)}
}

// Project returns the first of these files that the worktree has, for a CLI
// that would not read it by itself.
func (f facts) Project(names ...string) string {
	if f.Work == "" { // the fleet is checking an adapter
		return ""
	}
	for _, name := range names {
		// Without O_NONBLOCK, a named pipe would hold the turn for ever.
		file, err := os.OpenFile(filepath.Join(f.Work, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		text, err := io.ReadAll(io.LimitReader(file, maxProjectFile))
		if errors.Join(err, file.Close()) == nil {
			return fmt.Sprintf("\nThe project's own instructions, from %s:\n\n%s", name, text)
		}
	}
	return ""
}

// A launch is an adapter's templates, filled in.
type launch struct {
	args, env []string
	stdin     string
	files     map[string]string
}

var functions = template.FuncMap{"json": toJSON, "join": strings.Join}

func (a Adapter) render(f facts) (l launch, err error) {
	fill := func(name, text string) string {
		var out strings.Builder
		t, failed := template.New(name).Funcs(functions).Parse(text)
		if failed == nil {
			failed = t.Execute(&out, f)
		}
		err = cmp.Or(err, failed)
		return out.String()
	}
	more := a.Start
	if f.Resumed {
		more = a.Resume
	}
	for _, arg := range slices.Concat(a.Command, more) {
		if arg = fill("an argument", arg); arg != "" {
			l.args = append(l.args, arg)
		}
	}
	for name, value := range a.Env {
		l.env = append(l.env, name+"="+fill(name, value))
	}
	l.files = map[string]string{}
	for path, text := range a.Files {
		l.files[path] = fill(path, text)
	}
	l.stdin = fill("stdin", cmp.Or(a.Stdin, "{{.Message}}"))
	if err == nil && len(l.args) == 0 {
		err = errNoProgram
	}
	return l, err
}

// toJSON quotes for JSON. Its strings and lists are also those of TOML and YAML.
func toJSON(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // scripts read mail with grep and sed
	_ = encoder.Encode(value)    // facts came as JSON, so they can leave as JSON
	return strings.ReplaceAll(strings.TrimSuffix(out.String(), "\n"), "\x7f", `\u007f`)
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
