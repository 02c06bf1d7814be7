package config

import (
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// defaultLifetime is the longest that a job on GitHub's own runners lasts.
const defaultLifetime = swarm.Duration(6 * time.Hour)

// A Trust gives a grant to the jobs whose ID tokens fit it.
type Trust struct {
	Issuer, Audience string
	Claims           map[string]string // patterns, which must all match
	Lifetime         swarm.Duration    // of the token that a job gets in exchange
	swarm.Grant
}

func readTrust(r reader, n *node) (Trust, error) {
	t := Trust{Claims: map[string]string{}, Lifetime: defaultLifetime}
	specific := false
	ks := keys{
		"issuer":   set(fleetLevel, &t.Issuer, issuer),
		"audience": set(fleetLevel, &t.Audience, label),
		"claims": {read: func(_ reader, n *node) (err error) {
			// Not each, which would pass over a claim with no value, and so let more jobs in.
			err = n.expect(mapKind)
			for i := 0; err == nil && i < len(n.children); i++ {
				claim := n.children[i]
				t.Claims[claim.name], err = scalar(claim, label)
				specific = specific || strings.Trim(claim.text, "*") != ""
			}
			return err
		}},
		"role":              set(fleetLevel, &t.Role, tokenRole),
		"swarms":            {read: list(&t.Swarms, readLabel)},
		"branches":          {read: list(&t.Branches, readLabel)},
		"deliver":           {read: list(&t.Deliver, func(_ reader, n *node) (swarm.Deliver, error) { return scalar(n, deliver) })},
		"requestsPerMinute": set(fleetLevel, &t.RequestsPerMinute, count),
		"lifetime":          set(fleetLevel, &t.Lifetime, duration),
	}
	if err := ks.readGrant(r, n); err != nil {
		return t, err
	}
	if t.Issuer == "" || t.Audience == "" || !specific {
		return t, n.wrong(invalid("a rule needs an issuer, an audience and a claim that not every job has",
			"write it like {issuer: https://gitlab.com, audience: overstory, claims: {project_path: web/shop}, role: run, swarms: [shop]}"))
	}
	if err := t.Check(); err != nil {
		return t, n.wrong(err)
	}
	return t, nil
}

// readGrant reads a map that gives rights. It refuses what is passed over elsewhere, since that would lift a limit.
func (ks keys) readGrant(r reader, n *node) error {
	if err := ks.allVital().read(r, n); err != nil {
		return err
	}
	for _, child := range n.children {
		if _, known := ks[child.name]; !known && !strings.HasPrefix(child.name, anchorPrefix) {
			return child.wrong(invalid("there is no such key", "use "+strings.Join(slices.Sorted(maps.Keys(ks)), ", ")))
		}
		if child.kind == listKind && len(child.children) == 0 {
			return child.wrong(invalid("an empty list could mean all or none", "name some, or leave it out"))
		}
	}
	return nil
}

func readLabel(_ reader, n *node) (string, error) { return scalar(n, label) }

func tokenRole(s string) (swarm.TokenRole, error) { return swarm.TokenRole(s), nil }

// isPrivate reports whether nobody can come between the fleet and a URL.
func isPrivate(s string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" && (net.ParseIP(u.Hostname()).IsLoopback() || u.Hostname() == "localhost"))
}

// issuer takes plain HTTP only on loopback, since the keys come that way.
func issuer(s string) (string, error) {
	if !isPrivate(s) {
		return "", unexpected(s, "an https URL", "write it as the tokens' iss claim has it")
	}
	return s, nil
}
