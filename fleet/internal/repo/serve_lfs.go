package repo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	lfsObjects   = "/info/lfs/objects/"
	lfsMediaType = "application/vnd.git-lfs+json"
	// maxBatch bounds a request for objects. git-lfs asks for 100 at a time.
	maxBatch = 256 << 10
	// lfsTransfers is how many objects one request fetches at once.
	lfsTransfers = 4
)

// IsLFS reports whether a request is of the Git LFS API.
func IsLFS(req *http.Request) bool { return strings.Contains(req.URL.Path, "/info/lfs/") }

// The messages of the Git LFS batch API.
type (
	lfsObject struct {
		pointer
		Authenticated bool                 `json:"authenticated"`
		Actions       map[string]lfsAction `json:"actions,omitempty"`
		Error         *lfsError            `json:"error,omitempty"`
	}
	lfsAction struct {
		Href string `json:"href"`
	}
	lfsError struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
)

// serveLFS is a Git LFS server. It fetches from the remote what it lacks, and
// keeps what is uploaded, which reaches the remote only with a commit that the
// fleet pushes.
func (r *Repo) serveLFS(w http.ResponseWriter, req *http.Request, access Access) {
	_, name, _ := strings.Cut(req.URL.Path, lfsObjects)
	var failure *lfsError
	switch isObject := validOID().MatchString(name); {
	case req.Method == http.MethodPost && name == "batch":
		failure = r.serveBatch(w, req, access)
	case req.Method == http.MethodGet && isObject:
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeFile(w, req, pointer{OID: name}.in(r.lfsDir()))
	case req.Method == http.MethodPut && isObject:
		if failure = access.refusesObject(req.ContentLength); failure != nil {
			break
		}
		if err := r.putObject(name, req.Body); err != nil {
			failure = &lfsError{http.StatusUnprocessableEntity, err.Error()}
		} else if err := r.storeObject(req.Context(), name); err != nil {
			failure = &lfsError{http.StatusServiceUnavailable, err.Error()}
		}
	default:
		failure = &lfsError{http.StatusNotFound, "only Git LFS objects are served here, and no locks"}
	}
	if failure != nil {
		writeLFS(w, failure.Code, failure)
	}
}

func (r *Repo) serveBatch(w http.ResponseWriter, req *http.Request, access Access) *lfsError {
	var batch struct {
		Operation string
		Objects   []pointer
	}
	err := json.NewDecoder(http.MaxBytesReader(w, req.Body, maxBatch)).Decode(&batch)
	if err != nil || (batch.Operation != "download" && batch.Operation != "upload") {
		return &lfsError{http.StatusUnprocessableEntity, "expected a batch of downloads or uploads"}
	}
	base := cmp.Or(req.Header.Get("X-Forwarded-Proto"), "http") + "://" + req.Host + strings.TrimSuffix(req.URL.EscapedPath(), "batch")
	objects := make([]lfsObject, len(batch.Objects))
	var transfers errgroup.Group
	transfers.SetLimit(lfsTransfers)
	for i, p := range batch.Objects {
		transfers.Go(func() error {
			objects[i] = r.offer(req.Context(), access, batch.Operation, p, base+p.OID)
			return nil
		})
	}
	_ = transfers.Wait() // each object has its own error
	writeLFS(w, http.StatusOK, map[string][]lfsObject{"objects": objects})
	return nil
}

// offer says whether an object can be downloaded from href, or is to be uploaded there.
func (r *Repo) offer(ctx context.Context, access Access, operation string, p pointer, href string) lfsObject {
	object := lfsObject{pointer: p, Authenticated: true}
	switch {
	case !validOID().MatchString(p.OID):
		object.Error = &lfsError{http.StatusUnprocessableEntity, "expected a SHA-256 hash"}
	case operation == "download":
		if err := r.fetchObject(ctx, access.Remote, p); err != nil {
			object.Error = &lfsError{http.StatusNotFound, err.Error()}
		}
	case r.hasObject(p):
		if err := r.storeObject(ctx, p.OID); err != nil {
			object.Error = &lfsError{http.StatusServiceUnavailable, err.Error()}
		}
		return object
	default:
		object.Error = access.refusesObject(p.Size)
	}
	if object.Error == nil {
		object.Actions = map[string]lfsAction{operation: {href}}
	}
	return object
}

// refusesObject returns why an object of that size may not be uploaded, or nil.
func (a Access) refusesObject(size int64) *lfsError {
	switch {
	case len(a.Writable) == 0:
		return &lfsError{http.StatusForbidden, a.Refusal}
	case size < 0:
		return &lfsError{http.StatusLengthRequired, "say the object's size"}
	case a.MaxPush > 0 && size > a.MaxPush:
		return &lfsError{http.StatusRequestEntityTooLarge, fmt.Sprintf("the file is larger than the limit of %d bytes; leave it out, or raise limits.push", a.MaxPush)}
	}
	return nil
}

func writeLFS(w http.ResponseWriter, status int, message any) {
	w.Header().Set("Content-Type", lfsMediaType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(message) // it fails only if the caller has gone
}
