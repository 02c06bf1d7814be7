package runtimes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func FuzzLines(f *testing.F) {
	f.Add("one\r\n\ntwo and more\nno end", uint8(3), uint8(5))
	f.Fuzz(func(t *testing.T, output string, piece, limit uint8) {
		var got, want []string
		w := lineWriter{mu: new(sync.Mutex), limit: int64(limit), deliver: func(line []byte, cut bool) { got = append(got, fmt.Sprintf("%s %v", line, cut)) }}
		for part := range slices.Chunk([]byte(output), int(piece)+1) {
			_, _ = w.Write(part)
		}
		w.finish()
		for line := range strings.Lines(output) {
			line = strings.TrimSuffix(line, "\n")
			want = append(want, fmt.Sprintf("%s %v", line[:min(len(line), int(limit))], len(line) > int(limit)))
		}
		if !slices.Equal(got, want) {
			t.Errorf("in pieces the lines are %q, and whole %q", got, want)
		}
	})
}

func FuzzClip(f *testing.F) {
	f.Add("short", uint8(9))
	f.Add("界界界界\xff\xfe界", uint8(10))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		got := clip(text, int64(limit))
		if len(got) > int(limit) || !utf8.ValidString(got) || clip(got, int64(limit)) != got {
			t.Errorf("%q is not settled text of at most %d bytes", got, limit)
		}
		if got != strings.ToValidUTF8(text, "\uFFFD") && int(limit) >= len(cutMark) && !strings.HasSuffix(got, cutMark) {
			t.Errorf("%q does not say that it was cut", got)
		}
	})
}

// builtInReaders returns the part of each built-in adapter that reads output.
func builtInReaders(t testing.TB) (adapters []Adapter) {
	files, _ := filepath.Glob("builtin/*.yaml")
	for _, file := range files {
		var a struct {
			Reader string
			Output []Rule
		}
		data, err := os.ReadFile(file)
		if err := errors.Join(err, yaml.Unmarshal(data, &a)); err != nil {
			t.Fatal(err)
		}
		adapters = append(adapters, Adapter{Name: strings.TrimSuffix(filepath.Base(file), ".yaml"), Reader: a.Reader, Output: a.Output})
	}
	return adapters
}

func readOutput(t *testing.T, a Adapter, output string, exit error) (_ Result, feed []string) {
	r, err := a.newReader(Turn{MaxAnswer: 1 << 10}, func(kind swarm.ActivityKind, text string) {
		feed = append(feed, string(kind)+" "+strings.TrimSpace(text))
	})
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(output) {
		r.read([]byte(strings.TrimSuffix(line, "\n")), false)
	}
	return r.result(exit, ""), feed
}

func FuzzOutput(f *testing.F) {
	adapters := builtInReaders(f)
	for i, a := range adapters {
		f.Add(uint8(i), `{"type":"result","result":"Done.","session_id":"s"}`+"\nSegmentation fault\n")
		samples, _ := filepath.Glob("testdata/" + a.Name + "-*")
		for _, file := range samples {
			data, err := os.ReadFile(file)
			if err != nil {
				f.Fatal(err)
			}
			f.Add(uint8(i), string(data))
		}
	}
	f.Add(uint8(slices.IndexFunc(adapters, func(a Adapter) bool { return a.Name == "claude" })), `{"type":"system","subtype":"init","session_id":"--help\u0000"}`)
	f.Fuzz(func(t *testing.T, which uint8, output string) {
		a := adapters[int(which)%len(adapters)]
		if crashed, _ := readOutput(t, a, output, errors.New("exited with 1")); crashed.Failure == "" {
			t.Errorf("%s crashed, and its turn ended well", a.Name)
		}
		res, feed := readOutput(t, a, output, nil)
		// The session comes back as an argument.
		if len(res.Session) > maxSession || strings.ContainsRune(res.Session, 0) || strings.HasPrefix(res.Session, "-") {
			t.Errorf("%s has the session %q", a.Name, res.Session)
		}
		if a.Reader == "" && a.Output == nil || a.Reader == "text" || strings.Contains(output, "\r") {
			return
		}
		other, otherFeed := readOutput(t, a, strings.ReplaceAll(output, "\n", "\r\n"), nil)
		if other.Answer != res.Answer || other.Session != res.Session || (other.Failure == "") != (res.Failure == "") || !slices.Equal(feed, otherFeed) {
			t.Errorf("%s gave %+v and %q, and with CRLF %+v and %q", a.Name, res, feed, other, otherFeed)
		}
	})
}

func TestTheDeepestLineIsOnlyOutput(t *testing.T) {
	a := Adapter{Output: []Rule{{When: map[string]string{"type": "end"}, Done: true}}}
	if res, _ := readOutput(t, a, `{"a":`+strings.Repeat("[", maxEvent-5)+"\n"+`{"type":"end"}`, nil); res.Failure != "" {
		t.Error(res.Failure)
	}
}
