package fleet

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const telegramPrefix = "telegram."

// Telegram is what a bot needs of its fleet: the operator's settings, and a place for its notes.
type Telegram struct {
	URL       string                 // of the Bot API
	Token     func() (string, error) // reads it anew
	Transport *http.Transport        // the bot's own, with the fleet's proxy and authorities
	Users     map[int64]swarm.Grant

	journal *journal
}

// A memo is nested, so that none of its fields is taken for those of an event.
type memo struct {
	Notes json.RawMessage `json:"notes"`
}

// Telegram returns nil if fleet.yaml has no bot.
func (m *Manager) Telegram() (*Telegram, error) {
	settings := m.config.Telegram
	if settings.Token == (config.Secret{}) {
		return nil, nil
	}
	transport, err := m.config.Network.Transport()
	t := &Telegram{settings.URL, settings.Token.Value, transport, map[int64]swarm.Grant{}, m.journal}
	for _, u := range settings.Users {
		t.Users[u.ID] = u.Grant
	}
	return t, err
}

// Recall returns the JSON that was last kept under a name of letters, digits and hyphens, or nil.
func (t *Telegram) Recall(ctx context.Context, name string) (notes []byte, err error) {
	err = load(ctx, t.journal, telegramPrefix+name, func(m memo) { notes = m.Notes })
	return notes, err
}

// Keep returns once notes are on disk, in the place of the earlier ones.
func (t *Telegram) Keep(ctx context.Context, name string, notes []byte) error {
	before, err := t.journal.stream.End(ctx)
	if err != nil {
		return err
	}
	if err := t.journal.put(telegramPrefix+name, memo{notes}); err != nil {
		return err
	}
	return t.journal.stream.Purge(ctx, telegramPrefix+name, before+1)
}
