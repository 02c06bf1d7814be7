// Package runtimes runs one turn of an agent CLI, and turns what it prints into
// activity and a true outcome. A CLI is described by an Adapter, which is data:
// the fleet checks a request against it and sends it to the sandbox, where
// turns run.
package runtimes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Turn is one start of an agent's CLI.
type Turn struct {
	Number       int    // from 1
	Prompt       string // the task, given on every turn
	Mail         []swarm.Mail
	Instructions string // the role's text
	Session      string // to resume; "" at first
	Moved        bool   // the worktree has been made again since the last turn
	Handoff      string // the work so far, for a new session in place of one that cannot go on
	Choice
	Options swarm.RuntimeOptions

	Work, Home string   // absolute paths of the worktree and the agent's home
	Plugins    string   // a folder that holds each of its plugins; "" if it has none
	Env        []string // the whole environment
	Gateway    string   // a provider is at Gateway + "/" + its name
	Key        string   // the CLI's API key: the agent's token, unless it is unmetered

	// The most bytes in one piece of activity and in the answer. Zero is the
	// fleet's default.
	MaxLine, MaxAnswer int64

	history string // the earlier turns, for a CLI that keeps no session
	shaken  bool   // the last turn did not end well, so its session may have been lost
}

// A Result is how a turn ended.
type Result struct {
	Answer  string
	Session string // for the next turn; set after a failure too, if the model has replied in it
	Failure string // the reason, for a person; "" if the turn ended well
	Killed  bool   // that reason is SIGKILL
}

// maxFailure keeps a reason, which lists and events repeat, readable. It leaves
// room for maxTail.
const maxFailure = 4000

// Run runs one turn, and stops it when ctx ends. It calls emit with valid UTF-8
// of at most t.MaxLine bytes, never twice at once, and never after it returns.
func (a Adapter) Run(ctx context.Context, t Turn, emit func(swarm.ActivityKind, string)) Result {
	t.MaxLine = cmp.Or(t.MaxLine, swarm.DefaultLimits().OutputLine)
	t.MaxAnswer = cmp.Or(t.MaxAnswer, swarm.DefaultLimits().Prompt)
	mark := markIn(t.Home)
	begun, shaken := mark.read()
	if t.shaken = shaken; t.Handoff != "" {
		t.Session, begun = "", ""
		forgetHistory(t.Home)
	}
	t.Session = cmp.Or(begun, t.Session)
	mark.write(begun)
	replays := a.UsesModel() && len(a.Resume) == 0
	if replays {
		t.history = readHistory(t.Home)
	}

	replied := false
	feed := func(kind swarm.ActivityKind, text string) {
		if strings.TrimSpace(text) != "" {
			replied = replied || kind == swarm.ActivitySaid || kind == swarm.ActivityRan || kind == swarm.ActivityEdited
			emit(kind, clip(text, t.MaxLine))
		}
	}
	res := a.run(ctx, t, feed, func(session string) {
		if replied && session != begun && len(a.Resume) > 0 {
			begun = session
			mark.write(session)
		}
	})
	res.Answer = clip(res.Answer, t.MaxAnswer)
	// Before the first reply a CLI may not have stored its session, or the task in it.
	if res.Session == "" || len(a.Resume) == 0 || res.Failure != "" && !replied {
		res.Session = t.Session
	}
	if res.Failure != "" {
		res.Failure = clip(cmp.Or(a.Called, a.Name)+" "+res.Failure, maxFailure)
		return res
	}
	mark.remove()
	if replays {
		if err := addToHistory(t, res.Answer); err != nil {
			feed(swarm.ActivityError, "the next turn will not be told of this one: "+err.Error())
		}
	}
	feed(swarm.ActivityResult, res.Answer)
	return res
}

// run starts the CLI. After each line that it prints, inSession hears of its session.
func (a Adapter) run(ctx context.Context, t Turn, emit emitFunc, inSession func(id string)) Result {
	f := a.facts(t)
	l, err := a.render(f)
	for path, text := range l.files {
		err = cmp.Or(err, writeFile(filepath.Join(t.Home, path), text))
	}
	out, readerErr := a.newReader(t, emit)
	if err := cmp.Or(err, readerErr, ignore(t.Work, a.Ignore)); err != nil {
		return Result{Failure: notStarted(err).Error()}
	}

	session := out.sessionSoFar
	if a.NamesSession {
		session = func() string { return f.Session }
	}
	var stderr tail
	exit := Exec(ctx, Command{
		Args: l.args, Dir: t.Work, Env: slices.Concat(t.Env, l.env), Stdin: strings.NewReader(l.stdin),
		// The byte to spare lets clip see that a line went past a limit.
		MaxLine: max(out.maxLine(), t.MaxLine) + 1,
		Stdout: func(line []byte, cut bool) {
			out.read(line, cut)
			inSession(session())
		},
		Stderr: func(line []byte, _ bool) {
			stderr.add(line)
			emit(swarm.ActivityOutput, string(line))
		},
	})
	if errors.Is(exit, errNotInstalled) {
		return Result{Failure: a.notInstalled(l.args[0])}
	}
	res := out.result(exit, stderr.String())
	_, res.Killed = errors.AsType[killedError](exit)
	res.Session = session()
	return res
}

func (a Adapter) notInstalled(program string) string {
	how := fmt.Sprintf("put %s in sandbox.image", program)
	if a.Origin == swarm.OriginRun {
		how = fmt.Sprintf("add it to the image with 'ov images build --runtime %s'", a.Name)
	}
	return fmt.Sprintf("%v; %s, or for the process sandbox install it on the fleet's PATH", errNotInstalled, how)
}

// writeFile leaves a file alone that has the text already, as most have in a later turn.
// Cutting one short and filling it again makes ext4 wait for the disk.
func writeFile(path, text string) error {
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() == int64(len(text)) {
		if old, err := os.ReadFile(path); err == nil && string(old) == text {
			return nil
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// ignore keeps files out of commits and saves, by a list that is not itself committed.
func ignore(work string, patterns []string) error {
	path := filepath.Join(work, ".git", "info", "exclude")
	old, _ := os.ReadFile(path) // there may be none yet
	lines := "\n" + strings.Join(patterns, "\n") + "\n"
	if len(patterns) == 0 || strings.Contains(string(old), lines) {
		return nil
	}
	return writeFile(path, string(old)+lines)
}

func notStarted(err error) error {
	return fmt.Errorf("could not be started: %w", err)
}
