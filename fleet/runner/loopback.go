package runner

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/egress"
	"github.com/overstory-swarm/overstory/fleet/internal/link"
)

// offerOnLoopback serves the link on TCP, for programs that know no unix
// sockets. It adds no credential, since process sandboxes share one loopback.
// It calls beforePush ahead of each push that is not the runner's own.
func (c *fleetClient) offerOnLoopback(beforePush func(context.Context)) (url string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, fmt.Errorf("listen on the loopback: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:     loopback{listener.Addr().String(), c.transport, beforePush},
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	go func() { _ = server.Serve(listener) }() // it returns only once closed
	return "http://" + listener.Addr().String(), func() { cancel(); _ = server.Close() }, nil
}

// A loopback passes requests on to the fleet as they came, both those for the
// link and those for its proxy. A program that ignores NO_PROXY asks the proxy
// for the link itself, which is answered here.
type loopback struct {
	address    string
	transport  *http.Transport
	beforePush func(context.Context)
}

func (l loopback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		l.tunnel(w, r)
		return
	}
	if strings.HasSuffix(r.URL.Path, "/git-receive-pack") && r.UserAgent() != userAgent {
		l.beforePush(r.Context())
	}
	// git starts to answer a push while its body is still on the way.
	_ = http.NewResponseController(w).EnableFullDuplex()
	var refused bool
	(&httputil.ReverseProxy{
		Rewrite: l.rewrite,
		ModifyResponse: func(resp *http.Response) error {
			refused = resp.StatusCode >= http.StatusBadRequest
			return keepChallenge(resp)
		},
		Transport:     l.transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // the caller sees the failure
	}).ServeHTTP(w, r)
	// For such a request net/http hangs up at once, and the reset can overtake the reason.
	if refused && r.Header.Get("Expect") != "" {
		pause(r.Context())
	}
}

func (l loopback) rewrite(r *httputil.ProxyRequest) {
	if host := r.In.URL.Host; host != "" && host != l.address {
		r.Out.URL = &url.URL{Opaque: r.In.RequestURI}
		r.Out.Header["Proxy-Authorization"] = r.In.Header["Proxy-Authorization"]
	}
	r.Out.URL.Scheme, r.Out.URL.Host = "http", "fleet"
	// It is answered here. With it the fleet would hang up on a body that it refuses, at times before its reason is read.
	r.Out.Header.Del("Expect")
}

// keepChallenge puts back the header that a proxy drops, as being for one hop.
func keepChallenge(resp *http.Response) error {
	if resp.StatusCode == http.StatusProxyAuthRequired {
		resp.Header.Set("Proxy-Authenticate", link.ProxyChallenge)
	}
	return nil
}

func (l loopback) tunnel(w http.ResponseWriter, r *http.Request) {
	fleet, err := l.transport.DialContext(r.Context(), "", "")
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer fleet.Close()
	take := egress.Accept
	if r.URL.Host != l.address {
		take = egress.Hijack // the fleet answers
		_ = r.Write(fleet)   // or the caller sees it hang up
	}
	if caller, err := take(w); err == nil {
		egress.Splice(r.Context(), caller, fleet)
	}
}
