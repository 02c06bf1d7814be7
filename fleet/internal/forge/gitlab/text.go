package gitlab

import (
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
)

var (
	// quickAction matches a line that starts like /merge or /label ~x, but not like /usr/bin.
	quickAction = lazyre.New(`(?m)^([ \t]*)(/\pL[^\s/]*(?:\s|$))`)

	// markup matches what a job's log has for a terminal or for GitLab's viewer.
	markup = lazyre.New(`section_(?:start|end):\d+:[^\r\n]*\r` + // the edge of a folding section
		`|\x1b\[[0-?]*[ -/]*[@-~]` + // colours and cursor movements
		`|\x1b\][^\a\x1b\n]*(?:\a|\x1b\\)` + // titles and links
		`|\x1b[ -/]*[0-~]` + // other escapes
		`|[^\P{Cc}\t\r\n]`)
	lineEnd = lazyre.New(`\r+\n?`)
)

// inert returns a description in which GitLab finds no quick action to run as the token's user.
// Code blocks are not spared, since what counts as one differs between GitLab's versions.
func inert(description string) string {
	// GitLab drops carriage returns before it looks, so one could hide an action from us.
	return quickAction().ReplaceAllString(strings.ReplaceAll(description, "\r", ""), `$1\$2`)
}

// plain returns a log as text alone.
func plain(log string) string {
	log = strings.ToValidUTF8(log, "") // or the bytes around what is taken out could join into a control character
	return strings.TrimSpace(lineEnd().ReplaceAllString(markup().ReplaceAllString(log, ""), "\n"))
}

// first returns the whole characters among the first n bytes of s.
func first(s string, n int) string { return strings.ToValidUTF8(s[:min(n, len(s))], "") }

// last returns the whole characters among the last n bytes of s.
func last(s string, n int) string { return strings.ToValidUTF8(s[max(0, len(s)-n):], "") }
