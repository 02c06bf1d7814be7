package config

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/overstory-swarm/overstory/fleet/internal/roots"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// A Network is how the fleet reaches the outside.
type Network struct {
	Proxy   string // a URL; "" leaves it to HTTPS_PROXY and HTTP_PROXY
	NoProxy string // hosts to reach directly, separated by commas; "" leaves it to NO_PROXY
	CAFile  string // PEM certificates to trust beside the system's
}

// Transport returns a new transport for the calls that the fleet makes.
// Loopback addresses never go through the proxy.
func (n Network) Transport() (*http.Transport, error) {
	proxies := httpproxy.FromEnvironment()
	if n.Proxy != "" {
		if _, err := proxyURL(n.Proxy); err != nil {
			return nil, err
		}
		proxies.HTTPProxy, proxies.HTTPSProxy = n.Proxy, n.Proxy
	}
	if n.NoProxy != "" {
		proxies.NoProxy = n.NoProxy
	}
	proxyFor := proxies.ProxyFunc()

	t := http.DefaultTransport.(*http.Transport).Clone()
	t.Proxy = func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) }
	t.MaxIdleConnsPerHost = t.MaxIdleConns // most calls go to one provider
	if n.CAFile != "" {
		pool, err := rootsWith(n.CAFile)
		if err != nil {
			return nil, err
		}
		t.TLSClientConfig = &tls.Config{RootCAs: pool}
	}
	return t, nil
}

// ReadCAFile returns the certificates of network.caFile as DER; none if path is "".
func ReadCAFile(path string) ([][]byte, error) {
	if path == "" {
		return nil, nil
	}
	const hint = "name a PEM file with your CA's certificate"
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, swarm.Errorf(swarm.Invalid, "cannot read the CA file: %v", err).WithHint(hint)
	}
	certificates := slices.DeleteFunc(roots.Parse(text), func(der []byte) bool {
		_, err := x509.ParseCertificate(der)
		return err != nil
	})
	if len(certificates) == 0 {
		return nil, swarm.Errorf(swarm.Invalid, "there is no certificate in %q", path).WithHint(hint)
	}
	return certificates, nil
}

func rootsWith(caFile string) (*x509.CertPool, error) {
	extra, err := ReadCAFile(caFile)
	if err != nil {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, swarm.Errorf(swarm.Unavailable, "cannot read the system's certificates: %v", err).
			WithHint("install ca-certificates")
	}
	pool.AppendCertsFromPEM(roots.Encode(extra))
	return pool, nil
}

// proxyURL does not repeat a bad value, which may hold a password.
func proxyURL(s string) (string, error) {
	u, err := url.Parse(s)
	if err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
		return "", invalid("expected the http, https or socks5 URL of a proxy", "write it like http://proxy.example.com:3128")
	}
	return s, nil
}

func (n *Network) readNoProxy(_ reader, value *node) error {
	hosts, err := words(value)
	n.NoProxy = strings.Join(hosts, ",")
	return err
}

// words takes a list, or one text as in NO_PROXY.
func words(value *node) (all []string, _ error) {
	items := []*node{value}
	if value.kind == listKind {
		items = value.children
	}
	for _, item := range items {
		line, err := scalar(item, text)
		if err != nil {
			return nil, err
		}
		all = append(all, strings.Fields(strings.ReplaceAll(line, ",", " "))...)
	}
	return all, nil
}

func (n *Network) readCAFile(r reader, value *node) error {
	if err := file(&n.CAFile)(r, value); err != nil || n.CAFile == "" || r.elsewhere {
		return err
	}
	if _, err := rootsWith(n.CAFile); err != nil {
		return value.wrong(err)
	}
	return nil
}
