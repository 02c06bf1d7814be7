package gateway

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/config"
	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/reasons"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A provider is an account, and what all its agents share.
type provider struct {
	config.Provider
	name     string
	base     url.URL
	prices   []config.Prices // the first to have a model decides
	cooldown cooldown
	health   health
}

func newProvider(name string, account config.Provider, prices config.Prices) (*provider, error) {
	base, err := url.Parse(strings.TrimSuffix(account.BaseURL, "/v1"))
	if err != nil { // it is not quoted, since the URL may hold a password
		return nil, swarm.Errorf(swarm.Invalid, "the base URL of the provider %s is not valid", name).
			WithHint("correct providers.%s.baseUrl in fleet.yaml", name)
	}
	return &provider{Provider: account, name: name, base: *base, prices: []config.Prices{account.Prices, prices, listPrices}}, nil
}

// ownVersion matches a base such as /api/paas/v4 or /v1beta/openai.
var ownVersion = lazyre.New(`/v\d[a-z\d]*(/openai)?$`)

// url returns where a path such as /v1/messages is. A version at the end of the
// base takes the place of the path's.
func (p *provider) url(path, query string) string {
	u := p.base
	if ownVersion().MatchString(u.Path) {
		path = path[1+strings.Index(path[1:], "/"):]
	}
	if u.RawPath != "" {
		u.RawPath += path
	}
	u.Path += path
	u.RawQuery = query
	return u.String()
}

// key reads the key anew. It is "" for a provider that takes none.
func (p *provider) key() (string, error) {
	if p.Key == (config.Secret{}) {
		return "", nil
	}
	key, err := p.Key.Value()
	if err != nil {
		return "", swarm.Errorf(swarm.Invalid, reasons.NoKey+": %v", p.name, err)
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", swarm.Errorf(swarm.Invalid, reasons.MalformedKey+" a line break or another character that no key has", p.name).
			WithHint("%s", p.keyHint())
	}
	return key, nil
}

// sign puts the key, if there is one, where the provider looks for it.
func (p *provider) sign(header http.Header, protocol *protocol, key string) {
	switch {
	case key == "":
	case p.Bearer || protocol.keyHeader == "":
		header.Set("Authorization", "Bearer "+key)
	default:
		header.Set(protocol.keyHeader, key)
	}
}

// keyHint says how to give the provider a better key.
func (p *provider) keyHint() string {
	switch {
	case p.Key.File != "":
		return "put a working key in " + p.Key.File
	case p.Key.Env != "":
		return fmt.Sprintf("correct %s where 'ov serve' runs, and restart it", p.Key.Env)
	}
	return fmt.Sprintf("give it one with providers.%s.authTokenEnv in fleet.yaml", p.name)
}
