package config

import (
	"strings"
	"testing"
)

func TestABotThatWouldObeyTooManyOrShowItsTokenIsRefused(t *testing.T) {
	const bot = "telegram: {token: {env: BOT}, apiUrl: 'https://bots.example.com/', users: [{id: 7000000001, role: run, swarms: [shop]}, {id: 2, role: read, swarms: ['*']}]}"
	mustLoad(t, bot)
	for _, tt := range []struct{ right, wrong, says string }{
		{"{env: BOT}", "'1:hush'", "where to find a secret"},
		{"token: {env: BOT}, ", "", "needs a token"},
		{"https://bots.example.com/", "http://bots.example.com/bot1:hush", "an https URL"},
		{"id: 2", "id: '@ann'", "a user's number"},
		{"id: 2", "id: -100", "a user's number"},
		{"id: 2", "id: 7000000001", "an earlier user"},
		{"role: run, ", "", "needs an id, a role and swarms"},
		{"role: run", "role: owner", "read, run or admin"},
		{"role: run", "role: run, branches: [x]", "no such key"},
		{"[shop]", "[]", "all or none"},
	} {
		_, _, err := load(t, strings.Replace(bot, tt.right, tt.wrong, 1))
		if err == nil || !strings.Contains(err.Error(), tt.says) || strings.Contains(err.Error(), "hush") {
			t.Errorf("with %q: %v, want %q", tt.wrong, err, tt.says)
		}
	}
}
