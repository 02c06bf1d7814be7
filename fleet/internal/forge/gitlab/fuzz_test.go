package gitlab

import (
	"strings"
	"testing"
	"unicode"
)

func FuzzText(f *testing.F) {
	f.Add("Done.\r\n  /merge\n/label ~x\n/usr/bin/sh")
	f.Add("section_start:1:a\r\x1b[0K\x1b[31mFAIL\x1b]8;;a\x1b\\\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		for line := range strings.Lines(strings.ReplaceAll(inert(text), "\r", "")) {
			if words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n", r) }); len(words) > 0 && words[0] == "/merge" {
				t.Errorf("GitLab would run %q", line)
			}
		}
		if log := plain(text); strings.ContainsFunc(log, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("%q is more than text", log)
		}
	})
}
