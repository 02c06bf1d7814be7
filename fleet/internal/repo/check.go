package repo

import (
	"net/url"
	"strings"
	"unicode"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// maxRefPart keeps each part of a ref, with ".lock" added, a legal file name.
const maxRefPart = 250

var (
	// scpForm is ssh's short form, [user@]host:path.
	scpForm = lazyre.New(`^(\w[\w.+-]*@)?(\w[\w.-]*|\[[[:xdigit:]:.]+\]):([^:-].*)`)
	// scpPassword is user:password@host, which git would take for host:path.
	scpPassword = lazyre.New(`^[^/@:]*:[^@]*@`)
	// badRef is what git-check-ref-format(1) forbids.
	badRef   = lazyre.New(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|(^|/)(\.|/|$)|\.lock(/|$)|\.$`)
	commitID = lazyre.New(`^[0-9a-f]{40}$`)
)

// CheckURL reports whether url is a remote that the fleet can use. The error
// never repeats url, which may hold a secret.
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}

// parseURL gives a path the scheme file, and ssh's short form the scheme ssh.
func parseURL(raw string) (*url.URL, error) {
	bad := func(why string) error {
		return swarm.Errorf(swarm.Invalid, "the repository's address %s", why).
			WithHint("use https://host/path, git@host:path, ssh://host/path or an absolute path")
	}
	credentials := swarm.Errorf(swarm.Invalid, "the repository's address has credentials in it").
		WithHint("take them out, put the token in one of the fleet's environment variables, and name that in git.tokenEnv")

	scheme, _, hasScheme := strings.Cut(raw, "://")
	switch {
	case raw == "":
		return nil, bad("is empty")
	case strings.ContainsFunc(raw, unicode.IsControl):
		return nil, bad("has a control character in it")
	case raw[0] == '-':
		return nil, bad("starts with '-'")
	case raw[0] == '/':
		return &url.URL{Scheme: "file", Path: raw}, nil
	case hasScheme:
	case scpPassword().MatchString(raw):
		return nil, credentials
	case scpForm().MatchString(raw):
		parts := scpForm().FindStringSubmatch(raw)
		return &url.URL{Scheme: "ssh", Host: parts[2], Path: parts[3]}, nil
	case !strings.Contains(raw, "::"):
		return nil, bad("is neither a URL nor an absolute path")
	}
	switch scheme {
	case "https", "http", "ssh", "git", "file":
	default:
		return nil, bad("names a transport that is not supported")
	}

	u, err := url.Parse(raw)
	if err != nil {
		if strings.Contains(raw, "@") {
			return nil, credentials // a password that is not escaped
		}
		return nil, bad("is not a valid URL")
	}
	_, hasPassword := u.User.Password()
	switch {
	case hasPassword, u.User != nil && scheme != "ssh": // over https a user name alone is often a token
		return nil, credentials
	case strings.ContainsAny(raw, "?#"):
		return nil, bad("has a query or a fragment")
	case scheme == "file" && (u.Host != "" || u.Path == ""):
		return nil, bad("needs an absolute path after file://")
	case scheme != "file" && u.Hostname() == "":
		return nil, bad("has no host")
	case strings.HasPrefix(u.Host, "-"), strings.HasPrefix(u.User.Username(), "-"):
		return nil, bad("has a host or user that starts with '-'")
	}
	return u, nil
}

// CheckBranch reports whether name is a valid branch name that git takes literally.
func CheckBranch(name string) error {
	if !validRef(name) || name[0] == '-' || name == "HEAD" || name == "@" {
		return swarm.Errorf(swarm.Invalid, "%.100q is not a valid branch name", name).
			WithHint("use a name such as main or release/1.2")
	}
	return nil
}

func checkRef(ref string) error {
	if !validRef(ref) || !strings.HasPrefix(ref, "refs/") {
		return swarm.Errorf(swarm.Invalid, "%.100q is not a full ref name", ref).WithHint("use a name such as refs/heads/main")
	}
	return nil
}

func validRef(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if len(part) > maxRefPart {
			return false
		}
	}
	return !badRef().MatchString(name)
}

// checkCommits guards what moves a ref: to git, an empty or all-zero id means "delete".
func checkCommits(ids ...string) error {
	for _, id := range ids {
		if !commitID().MatchString(id) || isZero(id) {
			return swarm.Errorf(swarm.Invalid, "%.100q is not a commit id", id).WithHint("give all 40 digits")
		}
	}
	return nil
}

func isZero(id string) bool { return strings.Trim(id, "0") == "" }
