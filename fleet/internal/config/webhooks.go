package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// maxWebhooks bounds the readers of one swarm's journal.
	maxWebhooks = 20
	// defaultRetryFor outlasts a night's outage.
	defaultRetryFor = swarm.Duration(24 * time.Hour)
)

var validEventPattern = lazyre.New(`^(\*|([a-z_]+|\*)\.([a-z_]+|\*))$`)

// eventTypes are those of a swarm, by their noun. A webhook that names another would stay silent.
var eventTypes = map[string]string{
	"run":      "queued running waiting succeeded failed cancelled",
	"agent":    "queued booting working idle parked stalled saved noted rate_limited rate_limit_ended completed failed stopped cleaned",
	"mail":     "sent read purged",
	"merge":    "queued merging resolving healing reviewing held approved merged failed",
	"pull":     "open merged closed problem",
	"swarm":    "paused unpaused draining undrained",
	"rule":     "accepted",
	"spec":     "written",
	"step":     "waiting approved running succeeded skipped failed cancelled",
	"need":     "dismissed",
	"group":    "changed",
	"watchdog": "noted extended nudged restarted failed",
	"budget":   "warning",
	"routing":  "suggested chosen moved",
	"schedule": "started skipped missed refused",
	"task":     "claimed landed closed failed problem created changed",
	"shell":    "opened closed",
	"egress":   "reached refused",
}

// A Webhook is an endpoint that is sent a swarm's events. A repository has no say in it.
type Webhook struct {
	Name      string // in lower case
	URL       string // or
	SecretURL Secret
	Secret    Secret
	Events    []string // patterns of types
	RetryFor  swarm.Duration
}

// Wants reports whether the webhook is sent events of that type.
func (w Webhook) Wants(eventType string) bool {
	return slices.ContainsFunc(w.Events, func(pattern string) bool {
		matched, _ := path.Match(pattern, eventType) // it was checked when it was read
		return matched
	})
}

// Target returns the webhook's URL, which it reads anew if it is a secret. An error never quotes it.
func (w Webhook) Target() (*url.URL, error) {
	if w.URL != "" {
		return parseWebhookURL(w.URL)
	}
	value, err := w.SecretURL.Value()
	if err != nil {
		return nil, err
	}
	return parseWebhookURL(value)
}

func (s *Swarm) readWebhooks(r reader, n *node) error {
	if err := list(&s.Webhooks, readWebhook)(r, n); err != nil {
		return err
	}
	if len(s.Webhooks) > maxWebhooks {
		return n.wrong(invalid(fmt.Sprintf("there are more than %d webhooks", maxWebhooks), "have one endpoint pass events on to the others"))
	}
	for i, w := range s.Webhooks {
		if slices.ContainsFunc(s.Webhooks[:i], func(other Webhook) bool { return other.Name == w.Name }) {
			return n.children[i].wrong(invalid("two webhooks are named "+w.Name, "give each its own name"))
		}
	}
	return nil
}

func readWebhook(r reader, n *node) (w Webhook, err error) {
	w.RetryFor = defaultRetryFor
	err = keys{
		"name": set(swarmLevel, &w.Name, webhookName),
		"url":  {lowest: swarmLevel, read: w.readURL},
		"secret": {lowest: swarmLevel, read: func(r reader, n *node) (err error) {
			w.Secret, err = readSecret(r, n)
			return err
		}},
		"events":   {lowest: swarmLevel, read: list(&w.Events, readEventPattern)},
		"retryFor": set(swarmLevel, &w.RetryFor, orZero(duration)),
	}.read(r, n)
	if err == nil && (w.Name == "" || (w.URL == "" && w.SecretURL == Secret{}) || w.Secret == Secret{} || len(w.Events) == 0) {
		err = n.wrong(invalid("a webhook needs a name, a url, a secret and events",
			"write it like {name: ci, url: https://ci.example.com/hook, secret: {env: HOOK_SECRET}, events: [run.*]}"))
	}
	return w, err
}

func webhookName(s string) (string, error) {
	return strings.ToLower(s), swarm.CheckName("webhook name", s)
}

// readURL takes a URL, or where to find one that holds a secret.
func (w *Webhook) readURL(r reader, n *node) (err error) {
	if n.kind == mapKind {
		w.SecretURL, err = readSecret(r, n)
		return err
	}
	w.URL, err = scalar(n, func(s string) (string, error) {
		u, err := parseWebhookURL(s)
		if err == nil && (u.User != nil || u.RawQuery != "") {
			err = invalid("the URL has a user, password or query, which the swarm's readers would see",
				"say where to find it, like {env: NAME} or {file: /run/secrets/name}")
		}
		return s, err
	})
	return err
}

func parseWebhookURL(s string) (*url.URL, error) {
	u, err := url.Parse(s)
	if err != nil || len(s) > maxLabel || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, invalid("expected an http or https URL", "write it like https://ci.example.com/hook")
	}
	return u, nil
}

func readEventPattern(_ reader, n *node) (string, error) {
	return scalar(n, func(s string) (string, error) {
		if !validEventPattern().MatchString(s) {
			return "", unexpected(s, "a type of event", `write it like run.failed, run.*, "*.failed" or "*"`)
		}
		for noun, verbs := range eventTypes {
			for verb := range strings.FieldsSeq(verbs) {
				if swarm.Match(s, noun+"."+verb) {
					return s, nil
				}
			}
		}
		noun, _, _ := strings.Cut(s, ".")
		return "", unexpected(s, "a type of event", "use one of: "+cmp.Or(eventTypes[noun], strings.Join(slices.Sorted(maps.Keys(eventTypes)), ".* ")+".*"))
	})
}
