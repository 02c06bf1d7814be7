package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/modeltest"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// endOfTurn closes each of the model's answers, with the number of its exchange.
const endOfTurn = "END OF TURN "

var (
	identityText = regexp.MustCompile(`You are (\S+), one of a swarm.*? Your role is (\w+)`)
	mailText     = regexp.MustCompile(`(?m)^Mail from \S+ \(id (\S+),`)
	// An answer that is quoted in mail does not start a line.
	endText = regexp.MustCompile(`(?m)^` + endOfTurn + `(\d+)$`)
)

// A conversation is what one request shows the model.
type conversation struct{ agent, role, text string }

// conversationOf reports false for a request that a CLI makes for itself.
func conversationOf(r modeltest.Request) (conversation, bool) {
	identity := identityText.FindStringSubmatch(r.System)
	if identity == nil || len(r.Tools) == 0 {
		return conversation{}, false
	}
	return conversation{identity[1], identity[2], "\n" + r.Text}, true
}

func (c conversation) has(text string) bool { return strings.Contains(c.text, text) }

// job is the first that the agent was given, if any.
func (c conversation) job() job { return append(jobsIn(c.text), job{})[0] }

// folder is where the agent writes.
func (c conversation) folder() string {
	if j := c.job(); c.role == swarm.RoleBuilder && j.kind != teamJob { // the fleet has named it
		return j.folder()
	}
	return c.agent
}

// turn returns the ids of the mail since the model's last answer. If that mail
// is no news, it also returns the number of the exchange that gave the answer.
func (c conversation) turn() (mail []string, repeats int) {
	turns := endText.Split(c.text, -1)
	mail = mailIn(turns[len(turns)-1])
	if len(turns) == 1 {
		return mail, 0
	}
	answered := mailIn(turns[len(turns)-2])
	if len(mail) == 0 || slices.Contains(answered, mail[0]) {
		ends := endText.FindAllStringSubmatch(c.text, -1)
		repeats, _ = strconv.Atoi(ends[len(ends)-1][1]) // it is all digits
	}
	return mail, repeats
}

func mailIn(text string) (ids []string) {
	for _, match := range mailText.FindAllStringSubmatch(text, -1) {
		ids = append(ids, match[1])
	}
	return ids
}
