package runner

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/overstory-swarm/overstory/fleet/internal/link"
	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

// answerLimit is how long a fleet has for a handshake or a pulse. One that is
// frozen keeps its connections open, and its kernel even takes new ones.
const answerLimit = 5 * time.Second

// errOrphaned means that no fleet will ever answer.
var errOrphaned = errors.New("the sandbox has lost its fleet")

// A connector makes one try at a connection to the fleet.
type connector func(context.Context) (net.Conn, error)

// connectorFor takes the runner's --link.
func connectorFor(target string) (connector, error) {
	address, overTLS := strings.CutPrefix(target, link.TLSScheme)
	if !overTLS {
		// From the link's folder the socket's path is short, however long that folder's is.
		return connectToSocket, os.Chdir(target)
	}
	config, err := link.Trusting(os.Getenv(sandbox.LinkCertEnv))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", sandbox.LinkCertEnv, err)
	}
	return (&tlsLink{address: address, config: config}).connect, os.Unsetenv(sandbox.LinkCertEnv)
}

// dial holds a request until the fleet is there to take it.
func (connect connector) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	for {
		conn, err := connect(ctx)
		if err == nil || errors.Is(err, errOrphaned) {
			return conn, err
		}
		if !pause(ctx) {
			return nil, ctx.Err()
		}
	}
}

func connectToSocket(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", link.Socket)
	if err != nil {
		if _, err := os.Getwd(); errors.Is(err, os.ErrNotExist) {
			return nil, fmt.Errorf("%w, whose data folder is gone", errOrphaned)
		}
	}
	return conn, err
}

// A tlsLink leads to whichever of a fleet's processes is behind an address. When that
// is a new one, it hangs up on the old, which may never answer and never hang up.
type tlsLink struct {
	address string
	config  *tls.Config

	complain sync.Once
	mu       sync.Mutex
	serial   string             // of the process that answered last
	tenure   context.Context    // of that process
	depose   context.CancelFunc // ends it
}

func (l *tlsLink) connect(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	conn, err := (&tls.Dialer{Config: l.config}).DialContext(ctx, "tcp", l.address)
	if _, stranger := errors.AsType[*tls.CertificateVerificationError](err); stranger {
		return nil, fmt.Errorf("%w, and something else answers at %s: %w", errOrphaned, l.address, err)
	} else if err != nil {
		l.complain.Do(func() { fmt.Fprintf(os.Stderr, "waiting for the fleet at %s: %v\n", l.address, err) })
		return nil, err
	}
	secure := conn.(*tls.Conn)
	tenure := l.tenureOf(secure.ConnectionState().PeerCertificates[0].SerialNumber.String())
	return tenuredConn{secure, context.AfterFunc(tenure, func() { _ = secure.NetConn().Close() })}, nil
}

func (l *tlsLink) tenureOf(serial string) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if serial != l.serial {
		if l.depose != nil {
			l.depose()
		}
		l.serial = serial
		l.tenure, l.depose = context.WithCancel(context.Background())
	}
	return l.tenure
}

// A tenuredConn is closed when another process takes over.
type tenuredConn struct {
	*tls.Conn
	forget func() bool
}

func (c tenuredConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
