package repo

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// maxNegotiation bounds the part of a request that is held in memory: the ids
// of a fetch, or the refs of a push. It is git-http-backend's own limit.
const maxNegotiation = 10 << 20

// Access is what one caller of Serve may do.
type Access struct {
	Writable []string // the full names of the refs that it may push; none means fetch only
	Refusal  string   // shown when a push names another ref
	Scope    *Scope   // bounds what one of them may change; nil for none
	Saves    bool     // whether refs/saves/* is advertised
	MaxPush  int64    // the size of the largest pack, in bytes; 0 means no limit
	Remote   Remote   // where to get a Git LFS object that the fleet lacks; the zero value is nowhere
}

// Serve answers one request of git's smart HTTP protocol, whose path ends in
// /info/refs, /git-upload-pack or /git-receive-pack, or one of Git LFS. The caller
// has checked who is asking. A push may set the Writable refs to anything, and delete none.
func (r *Repo) Serve(w http.ResponseWriter, req *http.Request, access Access) {
	if IsLFS(req) {
		r.serveLFS(w, req, access)
		return
	}
	service := req.URL.Path[strings.LastIndex(req.URL.Path, "/")+1:]
	method, reply := http.MethodPost, "result"
	advertise := strings.HasSuffix(req.URL.Path, "/info/refs")
	if advertise {
		service, method, reply = req.URL.Query().Get("service"), http.MethodGet, "advertisement"
	}
	if service != "git-upload-pack" && service != "git-receive-pack" {
		http.Error(w, "only git's smart HTTP protocol is served here", http.StatusNotFound)
		return
	}
	if req.Method != method {
		w.Header().Set("Allow", method)
		http.Error(w, "use "+method, http.StatusMethodNotAllowed)
		return
	}
	w.Header().Set("Content-Type", "application/x-"+service+"-"+reply)
	w.Header().Set("Cache-Control", "no-cache")

	pushing := service == "git-receive-pack"
	cmd := r.git(req.Context(), strings.TrimPrefix(service, "git-"), "--stateless-rpc", r.dir).env(configEnv(access.settings()...)...)
	v2 := !pushing && slices.Contains(strings.Split(req.Header.Get("Git-Protocol"), ":"), "version=2")
	if v2 {
		cmd.env("GIT_PROTOCOL=version=2")
	}
	if advertise {
		// Git takes a ref that it is shown for pushed, though the push may have been cut before it was stored.
		if pushing && !r.confirm(req.Context(), w) {
			return
		}
		serveRefs(w, cmd, service, v2)
		return
	}

	var body io.Reader = req.Body
	if encoding := req.Header.Get("Content-Encoding"); encoding == "gzip" || encoding == "x-gzip" {
		var err error
		if body, err = gzip.NewReader(body); err != nil {
			http.Error(w, "the body is not gzip", http.StatusBadRequest)
			return
		}
	}
	if pushing {
		r.servePush(w, cmd, body, access)
	} else {
		serveFetch(w, cmd, body)
	}
}

func (a Access) settings() []setting {
	settings := []setting{
		{"receive.maxInputSize", fmt.Sprint(a.MaxPush)},
		{"receive.denyNonFastForwards", "false"}, // git init turns it on in a shared repository
		// Both ends of a push read each commit that is advertised, and every past agent has left a branch.
		{"receive.hideRefs", headsPrefix + agentsRoot},
		{"receive.hideRefs", mirrorPrefix + agentsRoot},
	}
	if !a.Saves {
		settings = append(settings, setting{"transfer.hideRefs", savesRoot})
	}
	for _, ref := range a.Writable { // git refuses a push to a hidden ref
		settings = append(settings, setting{"receive.hideRefs", "!" + ref})
	}
	return settings
}

func serveRefs(w http.ResponseWriter, cmd *command, service string, v2 bool) {
	cmd.Args = slices.Insert(cmd.Args, 2, "--advertise-refs")
	refs, err := cmd.output()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if !v2 {
		refs = packet("# service="+service+"\n") + flushPacket + refs
	}
	_, _ = io.WriteString(w, refs)
}

func serveFetch(w http.ResponseWriter, cmd *command, body io.Reader) {
	// Read it all first: net/http drops the request's body once the reply begins.
	request, err := io.ReadAll(http.MaxBytesReader(w, io.NopCloser(body), maxNegotiation))
	if err != nil {
		http.Error(w, "cannot read the request: "+err.Error(), http.StatusBadRequest)
		return
	}
	cmd.Stdin, cmd.Stdout = bytes.NewReader(request), w
	if err := cmd.run(); err != nil {
		_, _ = io.WriteString(w, packet("ERR "+err.Error()))
	}
}

// servePush lets git move refs only for a push that access allows, so there is
// no hook that could go missing.
func (r *Repo) servePush(w http.ResponseWriter, cmd *command, body io.Reader, access Access) {
	var head bytes.Buffer
	push, err := readPush(io.TeeReader(io.LimitReader(body, maxNegotiation), &head))
	if err != nil {
		http.Error(w, "cannot read the push: "+err.Error(), http.StatusBadRequest)
		return
	}
	var pack io.Reader
	reason := access.refuses(push)
	if reason == "" {
		pack, reason = r.checkScope(cmd.ctx, push, body, access)
	}
	var report string
	if reason != "" {
		report = push.refusal(reason)
	} else {
		var out tail
		cmd.Stdin, cmd.Stdout = io.MultiReader(&head, pack), &out
		err := cmd.run()
		switch report = out.String(); {
		case strings.Contains(report, packTooLarge):
			report = push.refusal(access.tooLarge())
		case err != nil && report == "":
			report = push.refusal(err.Error())
		}
	}
	// Git reads the reply only after it has sent everything.
	_, _ = io.Copy(io.Discard, body)
	if reason != "" || r.confirm(cmd.ctx, w) {
		_, _ = io.WriteString(w, report)
	}
}

// confirm reports whether the vault has all that was pushed. If not it has answered, so that a runner tries again.
func (r *Repo) confirm(ctx context.Context, w http.ResponseWriter) bool {
	err := r.store(ctx)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
	return err == nil
}

// refuses returns why the push is not allowed, or "" if it is.
func (a Access) refuses(p push) string {
	for _, u := range p.updates {
		if !slices.Contains(a.Writable, u.ref) {
			return cmp.Or(oneLine(a.Refusal), "you may not push to "+u.ref)
		}
		if isZero(u.to) {
			return u.ref + " cannot be deleted"
		}
	}
	return ""
}

// packTooLarge is how git says that.
const packTooLarge = "pack exceeds maximum allowed size"

func (a Access) tooLarge() string {
	return fmt.Sprintf("the push is larger than the limit of %d bytes; leave large files out, or raise limits.push", a.MaxPush)
}
