package plugin

import (
	"strings"
	"testing"
)

func TestTheHighestVersionTag(t *testing.T) {
	for tags, want := range map[string]string{
		"v1.9.0 v1.10.0 v1.2.0": "v1.10.0",
		"v1.0.0 1.1 latest":     "1.1",
		"v1.0.0 v2.0.0-rc.1":    "v1.0.0",
		"v2.0.0-rc.2 v2.0.0-b":  "v2.0.0-rc.2",
		"v1 20260101":           "v1",
		"nightly":               "",
	} {
		if got := highest(strings.Fields(tags)); got != want {
			t.Errorf("of %s: got %q, want %q", tags, got, want)
		}
	}
}

func TestOwnerAndRepoMeanGitHub(t *testing.T) {
	for source, want := range map[string]string{
		"acme/kit.js":              "https://github.com/acme/kit.js.git",
		"acme/kit.git":             "https://github.com/acme/kit.git",
		"git@example.com:acme/kit": "git@example.com:acme/kit",
		"/acme/kit":                "/acme/kit",
	} {
		if got := URL(source); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}
