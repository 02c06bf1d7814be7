package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNATS(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFFnats:\r\n  url: nats://a:4222, tls://b # two\r\n  tokenEnv:\r\n": "",
		"nats: {url: ['nats://a:4222', 'tls://b']}":                             "",
		"nats: {replicas: 3}":                  "has no url",
		"nats: {url: 'http://a'}":              "the URL of a NATS server",
		"nats: {url: 'nats://me:hunter2@a'}":   "holds a credential",
		"nats: {url: 'nats://a', user: me}":    "go together",
		"nats: {url: 'nats://a', keyFile: k}":  "go together",
		"nats: {url: 'nats://a', replicas: 7}": "a number of replicas",
		"nats: {urls: 'nats://a'}":             "urls",
	} {
		path := filepath.Join(t.TempDir(), "fleet.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := LoadFleet(path)
		if want == "" && (err != nil || f.NATS.URL != "nats://a:4222,tls://b" || f.NATS.Replicas != 3) {
			t.Errorf("%q: got %+v, %v", text, f.NATS, err)
		}
		if want != "" && (err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
