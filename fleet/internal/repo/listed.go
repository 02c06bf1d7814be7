package repo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
)

// A Listing lets a swarm's sandboxes read another repository or, if its URL ends
// in a slash, all that are under it. They read a copy that the fleet keeps, so
// nothing that they send reaches the remote or meets its credential.
type Listing struct {
	URL      string
	TokenEnv string // "" is the swarm's own token, if the server is the same
}

var (
	// plainName has no escapes and no dot segments, so it cannot lead out of a folder.
	plainName = lazyre.New(`^\.?\w[\w.+-]*(/\.?\w[\w.+-]*)*$`)
	// servicePath is what git and git-lfs add to a repository's URL.
	servicePath = lazyre.New(`/+(info/refs|git-upload-pack|git-receive-pack|info/lfs/.*)$`)
)

// TrimService returns the path of the repository that a request of git's is about.
func TrimService(path string) string { return servicePath().ReplaceAllString(path, "") }

// Stem returns what the URLs of the listing start with.
func (l Listing) Stem() string { return strings.TrimSuffix(l.URL, ".git") }

// Spellings returns the stem in each way that a .gitmodules may write it.
func (l Listing) Spellings() []string {
	stem := l.Stem()
	u, err := parseURL(stem)
	switch {
	case err != nil:
		return nil
	case u.Scheme == "file":
		return []string{u.Path, "file://" + u.Path}
	}
	host, path := u.Hostname(), strings.TrimPrefix(u.Path, "/")
	return []string{stem, "https://" + host + "/" + path, "ssh://git@" + host + "/" + path, "git@" + host + ":" + path}
}

// FindListed returns the repository at url, as the closest of the listings that
// cover it has it. It is reached as the swarm's own is.
func FindListed(listings []Listing, own Remote, url string) (found Remote, listed bool) {
	closest := 0
	for _, l := range listings {
		if rest, under := strings.CutPrefix(url, l.Stem()); under && len(l.Stem()) > closest {
			if remote, ok := l.remote(own, rest); ok {
				found, closest = remote, len(l.Stem())
			}
		}
	}
	return found, closest > 0
}

func (l Listing) remote(own Remote, rest string) (_ Remote, listed bool) {
	remote := own
	remote.URL = l.URL
	if l.TokenEnv != "" || !sameServer(l.URL, own.URL) {
		remote.TokenEnv, remote.Tokens = l.TokenEnv, nil
	}
	if !strings.HasSuffix(l.URL, "/") {
		return remote, rest == "" || rest == ".git"
	}
	remote.URL += rest
	if !plainName().MatchString(rest) {
		return remote, false
	}
	// git-lfs adds .git to every name, and forges take either.
	if u, err := parseURL(remote.URL); err == nil && u.Scheme == "file" && !exists(u.Path) {
		if remote.URL = strings.TrimSuffix(remote.URL, ".git"); exists(u.Path + ".git") {
			remote.URL += ".git"
		}
	}
	return remote, true
}

func sameServer(a, b string) bool {
	u, errU := url.Parse(a)
	v, errV := url.Parse(b)
	return errU == nil && errV == nil && u.Scheme == v.Scheme && strings.EqualFold(u.Host, v.Host)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ServeListed is Serve for the copy of a listed repository, which it brings up
// to date at the start of each fetch. It returns an error only if it has
// written nothing.
func (r *Repo) ServeListed(w http.ResponseWriter, req *http.Request, remote Remote) error {
	listed, err := r.openListed(req.Context(), remote)
	if err == nil && strings.HasSuffix(req.URL.Path, "/info/refs") {
		if _, err = listed.Fetch(req.Context(), remote, time.Now()); err == nil {
			err = listed.Tidy(req.Context())
		}
	}
	if err == nil {
		listed.Serve(w, req, Access{Remote: remote, Refusal: "a listed repository is read-only"})
	}
	return err
}

func (r *Repo) openListed(ctx context.Context, remote Remote) (*Repo, error) {
	folder := filepath.Join(r.dir, "listed")
	dir := filepath.Join(folder, fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.TrimSuffix(remote.URL, ".git")))))
	if !exists(dir) {
		// A name that is no repository's leaves nothing on disk.
		c, err := r.connect(remote)
		if err == nil {
			_, _, err = c.run(ctx, r.lookTimeout, "ls-remote", c.uploadPack(), "--", c.url, "HEAD")
		}
		if err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listed[dir] == nil {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
		listed, err := Open(ctx, dir)
		if err != nil {
			return nil, err
		}
		r.listed[dir] = listed
	}
	return r.listed[dir], nil
}
