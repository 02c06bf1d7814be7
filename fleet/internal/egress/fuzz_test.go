package egress

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var suggested = regexp.MustCompile(`add (".*") to egress.allow`)

// The entry that a refusal suggests lets that host through, and no other.
func FuzzHost(f *testing.F) {
	f.Add("Example.test.:443", "example.test.evil.test:443")
	f.Add("[::ffff:192.0.2.1]:8443", "192.0.2.1:80")
	f.Add("[2001:db8::1]:80", "0x7f.1:80")
	f.Add("npm:443", "go:80")
	f.Fuzz(func(t *testing.T, asked, another string) {
		to, ok := parseTarget(asked)
		if !ok {
			return
		}
		if again, ok := parseTarget(to.address()); !ok || again != to {
			t.Fatalf("%v is checked, and %v would be dialled", to, again)
		}
		entry, _ := strconv.Unquote(suggested.FindStringSubmatch(Policy{}.checkName(to).Error())[1])
		rules, err := ParseRules(entry)
		policy := Policy{Allow: rules}
		if err != nil || policy.checkName(to) != nil {
			t.Fatalf("%q does not let %v through (%v)", entry, to, err)
		}
		if other, ok := parseTarget(another); ok && len(rules) == 1 && other.host != to.host && policy.checkName(other) == nil || strings.Contains(entry, "*") {
			t.Errorf("%q also lets %v through", entry, other)
		}
	})
}
