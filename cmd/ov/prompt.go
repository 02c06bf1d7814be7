package main

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxPrompt is past any limit that a fleet can be given, and keeps an endless
// input out of memory. The fleet's refusal names the real limit.
const maxPrompt = 16 << 20

// A prompt is where a command's text comes from.
type prompt struct{ text, file string }

func (p *prompt) declare(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&p.text, "prompt", "p", "", "what to do; for the shell runtime, a sh script")
	cmd.Flags().StringVar(&p.file, "spec", "", "a file that holds the prompt, or - for standard input")
	cmd.MarkFlagsMutuallyExclusive("prompt", "spec")
}

// read returns the prompt. With no flag it reads standard input, unless that is a terminal.
func (p *prompt) read() (string, error) {
	switch {
	case p.text != "":
		return p.text, nil
	case p.file == "" && !piped():
		return "", swarm.Errorf(swarm.Invalid, "there is no prompt").WithHint("give one with --prompt, with --spec FILE, or on standard input")
	}
	text, err := readText(cmp.Or(p.file, "-"))
	switch {
	case err == nil:
	case cmp.Or(p.file, "-") == "-": // also for commands that have no --spec
		return "", swarm.Errorf(swarm.Invalid, "cannot read standard input: %v", err)
	default:
		return "", swarm.Errorf(swarm.Invalid, "cannot read the prompt: %v", err).WithHint("check --spec")
	}
	// sh would take a carriage return for a part of the command.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}

// readFor returns the prompt of an agent on a task, or none, which leaves it to the task's spec.
func (p *prompt) readFor(task string) (string, error) {
	// An agent's standard input is its mail, or a pipe that never ends.
	if *p == (prompt{}) && (inAgent() || !piped()) {
		return "", nil
	}
	// Overstory's scripts name the file in which its ov spec write keeps a spec.
	if strings.HasSuffix(filepath.ToSlash(p.file), ".overstory/specs/"+task+".md") {
		if _, err := os.Stat(p.file); errors.Is(err, fs.ErrNotExist) {
			return "", nil
		}
	}
	return p.read()
}

// readBody returns the value of --body, or for "-" standard input.
func readBody(body string) (string, error) {
	if body != "-" {
		return body, nil
	}
	return (&prompt{file: "-"}).read()
}

func piped() bool { return !term.IsTerminal(int(os.Stdin.Fd())) }

// readText reads a file that a person wrote, or for "-" standard input.
func readText(path string) (_ string, err error) {
	in := os.Stdin
	if path != "-" {
		if in, err = os.Open(path); err != nil {
			return "", err
		}
		defer in.Close()
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxPrompt))
	if err == nil && len(data) < maxPrompt && !utf8.Valid(data) { // JSON would silently replace those bytes
		return "", swarm.Errorf(swarm.Invalid, "%s is not UTF-8 text", path).WithHint("save it as UTF-8")
	}
	return string(data), err
}
