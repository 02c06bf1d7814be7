package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const defaultTelegramURL = "https://api.telegram.org"

// Telegram is the fleet's bot. With no token there is none.
type Telegram struct {
	URL   string // of the Bot API
	Token Secret
	Users []TelegramUser
}

// A TelegramUser is someone whom the bot obeys, as far as the grant goes.
type TelegramUser struct {
	ID int64
	swarm.Grant
}

func (t *Telegram) read(r reader, n *node) error {
	t.URL = defaultTelegramURL
	err := keys{
		"apiUrl": set(fleetLevel, &t.URL, botAPI),
		"token": {read: func(r reader, n *node) (err error) {
			t.Token, err = readSecret(r, n)
			return err
		}},
		"users": {read: list(&t.Users, t.readUser)},
	}.allVital().read(r, n)
	if err == nil && (t.Token == Secret{}) {
		err = n.wrong(invalid("a bot needs a token",
			"write it like {token: {env: TELEGRAM_BOT_TOKEN}, users: [{id: 123456789, role: run, swarms: [shop]}]}"))
	}
	return err
}

func (t *Telegram) readUser(r reader, n *node) (u TelegramUser, err error) {
	if err := (keys{
		"id":     set(fleetLevel, &u.ID, telegramID),
		"role":   set(fleetLevel, &u.Role, tokenRole),
		"swarms": {read: list(&u.Swarms, readLabel)},
	}).readGrant(r, n); err != nil {
		return u, err
	}
	switch {
	case u.ID == 0 || u.Role == "" || u.Swarms == nil:
		err = invalid("a user needs an id, a role and swarms", "write it like {id: 123456789, role: run, swarms: [shop]}")
	case slices.ContainsFunc(t.Users, func(other TelegramUser) bool { return other.ID == u.ID }):
		err = invalid(fmt.Sprintf("an earlier user has the id %d", u.ID), "list each once")
	default:
		err = u.Check()
	}
	if err != nil {
		return u, n.wrong(err)
	}
	return u, nil
}

// telegramID takes no username, which can pass to someone else, and no group's id, which is negative.
// It does not quote what it found, which may be a token.
func telegramID(s string) (int64, error) {
	id, err := strconv.ParseInt(s, 10, 64)
	if err != nil || id <= 0 {
		return 0, invalid("expected a user's number", "write to the bot, and take the id from the fleet's log")
	}
	return id, nil
}

// botAPI takes plain HTTP only on loopback, since the token is in every path. Nor does it quote.
func botAPI(s string) (string, error) {
	if !isPrivate(s) || strings.ContainsAny(s, "?#@") {
		return "", invalid("expected an https URL, or an http one on loopback, with no user or query", "write it like "+defaultTelegramURL)
	}
	return strings.TrimRight(s, "/"), nil
}
