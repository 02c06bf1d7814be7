package swarm

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"
)

// A name goes as it is into subjects, folders, branches, URLs and command lines.
func FuzzName(f *testing.F) {
	for _, text := range []string{"web-1", "#42", "sd-1.2", "../..", "-rf", "Fleet", "a.*>", "界", strings.Repeat("a-", 32)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if CheckName("name", text) == nil &&
			(url.QueryEscape(text) != text || !filepath.IsLocal(text) || strings.ContainsAny(text, ".~") || text[0] == '-' || len(text) > maxName) {
			t.Error("it is taken as a name")
		}
		if slug := Slug(text); CheckName("agent name", RoleBuilder+"-"+slug+"-99") != nil || slug[0] == '-' || Slug(slug) != slug {
			t.Errorf("its slug is %q", slug)
		}
	})
}
