package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	ctrlC = "\x03"
	// cancelKey stands in for Ctrl-C, which term.Terminal would take for the end of the input.
	cancelKey = '\x1c'

	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"

	// maxTyped is the length at which term.Terminal starts to drop keys.
	maxTyped = 4096
	// maxUnfolded is the longest paste that goes into the line as it is.
	maxUnfolded = 500
	// typeAhead is how many lines may wait to be taken before the keys are no longer read.
	typeAhead = 64
)

// An editor reads lines at a terminal, with history and completion. What is
// written to it appears above the line that is being typed.
type editor struct {
	*term.Terminal
	// typed has each line that is not blank, and ctrlC whenever that is pressed on an empty line.
	typed chan string

	words   []string // that Tab completes
	folded  []string // pairs of a label in the line and the text that it stands for
	keys    *bufio.Reader
	pending bytes.Buffer // keys that term.Terminal has yet to read
	restore func()
}

func openEditor(prompt string, words []string) (e *editor, err error) {
	e = &editor{typed: make(chan string, typeAhead), words: words, keys: bufio.NewReader(os.Stdin)}
	if e.restore, err = rawKeys(); err != nil {
		return nil, err
	}
	e.Terminal = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{e, os.Stdout}, prompt)
	e.AutoCompleteCallback = e.press
	e.SetBracketedPasteMode(true)
	e.resize()
	return e, nil
}

// close leaves the terminal as it was.
func (e *editor) close() {
	e.setPrompt("")
	e.SetBracketedPasteMode(false)
	e.restore()
}

func (e *editor) resize() {
	size := windowSize()
	_ = e.SetSize(int(size.Columns), int(size.Rows)) // a terminal that has gone also ends read
}

func (e *editor) setPrompt(prompt string) {
	e.SetPrompt(prompt)
	e.print("") // which draws the line again
}

func (e *editor) print(text string) { _, _ = io.WriteString(e, text) }

// remember adds to the history. It must be called before read.
func (e *editor) remember(text string) { e.History.Add(e.fold(text)) }

// read passes on what is typed, until Ctrl-D or the terminal's end.
func (e *editor) read() {
	for {
		switch line, err := e.ReadLine(); {
		case err != nil:
			return
		case utf8.RuneCountInString(line) >= maxTyped:
			e.print(fmt.Sprintf("Not sent: a typed line holds fewer than %d characters. Give a longer message to ov chat on standard input.\n", maxTyped))
		case strings.TrimSpace(line) != "":
			e.typed <- strings.NewReplacer(e.folded...).Replace(line)
		}
	}
}

// Read gives term.Terminal the keys, with Ctrl-C and pastes changed to what it can take.
func (e *editor) Read(p []byte) (int, error) {
	for e.pending.Len() == 0 {
		if e.skip(pasteStart) {
			pasted, err := e.readPaste()
			if err != nil {
				return 0, err
			}
			e.pending.WriteString(e.fold(pasted))
			continue
		}
		key, err := e.keys.ReadByte()
		if err != nil {
			return 0, err
		}
		if key == ctrlC[0] {
			key = cancelKey
		}
		e.pending.WriteByte(key)
	}
	return e.pending.Read(p)
}

// skip takes a sequence off the keys, if it comes next. It waits for no more of them than it must.
func (e *editor) skip(sequence string) bool {
	for n := 1; n <= len(sequence); n++ {
		if next, _ := e.keys.Peek(n); string(next) != sequence[:n] {
			return false
		}
	}
	_, err := e.keys.Discard(len(sequence))
	return err == nil
}

func (e *editor) readPaste() (string, error) {
	var pasted strings.Builder
	for !e.skip(pasteEnd) {
		b, err := e.keys.ReadByte()
		if err != nil {
			return "", err
		}
		pasted.WriteByte(b)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(pasted.String()), nil
}

// fold returns text if a line can hold it, and otherwise a label that stands for it.
func (e *editor) fold(text string) string {
	if len(text) <= maxUnfolded && !strings.ContainsFunc(text, func(r rune) bool { return isControl(r) || r == utf8.RuneError }) {
		return text
	}
	label := fmt.Sprintf("[text %d: %d characters]", len(e.folded)/2+1, utf8.RuneCountInString(text))
	e.folded = append(e.folded, label, text)
	return label
}

// press handles the keys that term.Terminal does not, and returns the new line and cursor.
func (e *editor) press(line string, cursor int, key rune) (_ string, _ int, handled bool) {
	switch {
	case key == cancelKey && line == "":
		e.typed <- ctrlC
	case key == cancelKey:
		return "", 0, true
	case key == '\t' && cursor == len(line):
		line = e.complete(line)
		return line, len(line), true
	}
	return "", 0, false
}

// complete extends a word as far as all that it may become agree, and lists those if there are several.
func (e *editor) complete(start string) string {
	matches := slices.DeleteFunc(slices.Clone(e.words), func(word string) bool { return !strings.HasPrefix(word, start) })
	switch len(matches) {
	case 0:
		return start
	case 1:
		return matches[0] + " "
	}
	e.print(strings.Join(matches, "  ") + "\n")
	common, last := slices.Min(matches), slices.Max(matches)
	for !strings.HasPrefix(last, common) {
		common = common[:len(common)-1]
	}
	return common
}
