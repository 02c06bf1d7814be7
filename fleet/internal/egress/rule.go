package egress

import (
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// presets are the hosts from which each public registry is read.
var presets = map[string][]string{
	"go":     {"proxy.golang.org", "sum.golang.org"},
	"npm":    {"registry.npmjs.org", "registry.yarnpkg.com"},
	"pypi":   {"pypi.org", "files.pythonhosted.org"},
	"crates": {"index.crates.io", "static.crates.io"},
	"maven":  {"repo.maven.apache.org", "repo1.maven.org"},
}

const (
	// maxName is the longest name in the DNS.
	maxName = 253
	// The ports of a Rule that names no single one.
	webPorts, anyPort = 0, -1
)

// validName takes no name that ends in a number: some resolvers and proxies
// read 2130706433 and 0x7f.1 as addresses.
var validName = lazyre.New(`^([a-z0-9_][a-z0-9_-]*\.)*[a-z_][a-z0-9_-]*$`)

// A target is a host and port that a sandbox asks for.
type target struct {
	host string // a name in lower case, or an address
	port int
}

func parseTarget(hostport string) (target, bool) {
	host, digits, err := net.SplitHostPort(hostport)
	port, portOK := parsePort(digits)
	if addr, err := netip.ParseAddr(host); err == nil {
		return target{addr.Unmap().String(), port}, portOK && addr.Zone() == ""
	}
	name, nameOK := parseName(host)
	return target{name, port}, err == nil && portOK && nameOK
}

func parseName(s string) (string, bool) {
	s = strings.TrimSuffix(strings.ToLower(s), ".")
	return s, len(s) <= maxName && validName().MatchString(s)
}

func parsePort(s string) (int, bool) {
	port, err := strconv.ParseUint(s, 10, 16)
	return int(port), err == nil && port > 0
}

func (t target) address() string { return net.JoinHostPort(t.host, strconv.Itoa(t.port)) }

func (t target) onWebPort() bool { return t.port == 80 || t.port == 443 }

// String returns the entry of egress.allow that lets t through.
func (t target) String() string {
	if t.onWebPort() && presets[t.host] == nil {
		return t.host
	}
	return t.address()
}

// A Rule lets sandboxes reach some names or some addresses.
type Rule struct {
	name      string // a name, "*.suffix" or "*"; or
	addresses netip.Prefix
	port      int
}

// ParseRules reads one entry of egress.allow, which may be a preset.
func ParseRules(entry string) ([]Rule, error) {
	if hosts, ok := presets[strings.ToLower(entry)]; ok {
		rules := make([]Rule, len(hosts))
		for i, host := range hosts {
			rules[i].name = host
		}
		return rules, nil
	}
	rule, ok := parseRule(entry)
	if !ok {
		// The entry is not repeated, since a URL may hold a password.
		return nil, swarm.Errorf(swarm.Invalid, "expected a host, an address or a preset").
			WithHint("write it like example.com, *.example.com:8443 or 10.1.0.0/16, with no scheme or path, or use one of %s",
				strings.Join(slices.Sorted(maps.Keys(presets)), ", "))
	}
	return []Rule{rule}, nil
}

func parseRule(entry string) (rule Rule, ok bool) {
	if host, port, err := net.SplitHostPort(entry); err == nil {
		if entry = host; port == "*" {
			rule.port = anyPort
		} else if rule.port, ok = parsePort(port); !ok {
			return rule, false
		}
	}
	if addr, err := netip.ParseAddr(entry); err == nil {
		addr = addr.Unmap()
		rule.addresses = netip.PrefixFrom(addr, addr.BitLen())
		return rule, true
	}
	if prefix, err := netip.ParsePrefix(entry); err == nil {
		rule.addresses = prefix
		return rule, true
	}
	rule.name = strings.TrimSuffix(strings.ToLower(entry), ".")
	_, ok = parseName(strings.TrimPrefix(entry, "*."))
	return rule, ok || entry == "*"
}

// matches reports whether the rule lets a sandbox ask for t.
func (r Rule) matches(t target) bool {
	if r.port != anyPort && r.port != t.port && (r.port != webPorts || !t.onWebPort()) {
		return false
	}
	if addr, err := netip.ParseAddr(t.host); err == nil {
		return r.name == "*" || r.addresses.Contains(addr)
	}
	if suffix, wild := strings.CutPrefix(r.name, "*"); wild {
		return strings.HasSuffix(t.host, suffix)
	}
	return r.name == t.host
}

// lists reports whether the rule lets an allowed name lead to a. Unless the
// rule has a port, that is left to the name's own rule.
func (r Rule) lists(a netip.AddrPort) bool {
	return r.addresses.Contains(a.Addr()) && (r.port == webPorts || r.port == anyPort || r.port == int(a.Port()))
}

// ParseHost reads one entry of egress.hosts.
func ParseHost(name, address string) (string, netip.Addr, error) {
	name, ok := parseName(name)
	addr, err := netip.ParseAddr(address)
	if !ok || err != nil {
		return "", addr, swarm.Errorf(swarm.Invalid, "expected a host's name and its address").
			WithHint("write it like {registry.internal: 10.1.2.3}, with no port")
	}
	return name, addr, nil
}
