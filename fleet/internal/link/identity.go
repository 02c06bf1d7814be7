package link

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"time"
)

// TLSScheme starts the runner's --link where that is HOST:PORT, and not a folder.
const TLSScheme = "tls://"

// serverName is the fleet's in its certificate, whatever address leads to it.
const serverName = "fleet.invalid"

// An Identity is how a fleet proves itself to sandboxes that call it over TCP.
type Identity struct {
	// Cert is the authority, as PEM. It follows from the seed alone, so a
	// sandbox trusts the standbys of the fleet that started it.
	Cert string
	// Server has a certificate whose serial number is new, by which a runner
	// tells that another process has taken over.
	Server *tls.Config
}

// NewIdentity returns the identity of the fleet that has that secret.
func NewIdentity(seed []byte) (Identity, error) {
	keySeed, err := hkdf.Key(sha256.New, seed, nil, "the link's authority", ed25519.SeedSize)
	if err != nil {
		return Identity{}, err
	}
	// No node's clock, and no sandbox's age, is to cut the link.
	from, until := time.Unix(0, 0), time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)
	authorityKey := ed25519.NewKeyFromSeed(keySeed)
	authority := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "overstory link"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	root, err := x509.CreateCertificate(rand.Reader, authority, authority, authorityKey.Public(), authorityKey)
	if err != nil {
		return Identity{}, err
	}
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Identity{}, err
	}
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{ // with no serial number, it gets a random one
		DNSNames: []string{serverName}, NotBefore: from, NotAfter: until,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, authority, public, authorityKey)
	if err != nil {
		return Identity{}, err
	}
	return Identity{
		Cert:   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root})),
		Server: &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}},
	}, nil
}

// Trusting returns the settings of a client that accepts only the fleet whose Identity has that Cert.
func Trusting(cert string) (*tls.Config, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(cert)) {
		return nil, errors.New("the link's certificate is missing, or is not PEM")
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: roots, ServerName: serverName}, nil
}
