package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/overstory-swarm/overstory/natsbus"
)

const (
	// defaultReplicas outlast the loss of one server.
	defaultReplicas = 3
	maxReplicas     = 5 // NATS's own bound
)

// NATS names the operator's servers. With no URL the fleet embeds its own.
type NATS struct {
	natsbus.Cluster       // less its secrets
	PasswordEnv, TokenEnv string
}

// External reports whether there are such servers.
func (n NATS) External() bool { return n.URL != "" }

// WithSecrets returns all that it takes to connect.
func (n NATS) WithSecrets() (c natsbus.Cluster, err error) {
	if c = n.Cluster; n.PasswordEnv != "" {
		c.Password, err = Secret{Env: n.PasswordEnv}.Value()
	} else if n.TokenEnv != "" {
		c.Token, err = Secret{Env: n.TokenEnv}.Value()
	}
	return c, err
}

func (n *NATS) key() key {
	known := keys{
		"url":             {read: n.readURL},
		"replicas":        set(fleetLevel, &n.Replicas, replicas),
		"credentialsFile": {read: file(&n.CredentialsFile)},
		"user":            set(fleetLevel, &n.User, label),
		"passwordEnv":     set(fleetLevel, &n.PasswordEnv, envName),
		"tokenEnv":        set(fleetLevel, &n.TokenEnv, envName),
		"caFile":          {read: file(&n.CAFile)},
		"certFile":        {read: file(&n.CertFile)},
		"keyFile":         {read: file(&n.KeyFile)},
	}.allVital()
	return key{vital: true, under: known, read: func(r reader, value *node) error {
		if err := known.read(r, value); err != nil {
			return err
		}
		switch {
		case !n.External() && *n != NATS{}:
			return value.wrong(invalid("nats has no url", "add one, or remove the section to have NATS embedded"))
		case (n.User == "") != (n.PasswordEnv == ""):
			return value.wrong(invalid("user and passwordEnv go together", "set both, or neither"))
		case n.User != "" && n.TokenEnv != "":
			return value.wrong(invalid("there is both a user and a token", "keep the one that the servers know"))
		case (n.CertFile == "") != (n.KeyFile == ""):
			return value.wrong(invalid("certFile and keyFile go together", "set both, or neither"))
		case n.External() && n.Replicas == 0:
			n.Replicas = defaultReplicas
		}
		return nil
	}}
}

// readURL takes a list, or one text with commas.
func (n *NATS) readURL(_ reader, value *node) error {
	urls, err := words(value)
	for _, address := range urls {
		// It is not repeated, since it may hold a password.
		u, err := url.Parse(address)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls"}, u.Scheme) {
			return value.wrong(invalid("expected the URL of a NATS server", "write it like nats://nats.example.com:4222, or with tls://"))
		}
		if u.User != nil {
			return value.wrong(invalid("the URL holds a credential", "use user and passwordEnv, or tokenEnv"))
		}
	}
	n.URL = strings.Join(urls, ",")
	return err
}

func replicas(s string) (int, error) {
	n, err := count(s)
	if err != nil || n > maxReplicas {
		return 0, unexpected(s, "a number of replicas", "use 3 or 5, or 1 for a single server")
	}
	return n, nil
}
