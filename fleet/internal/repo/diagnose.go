package repo

import (
	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	unreachableHint   = "check the address, and that the fleet can reach it (network.proxy, if it needs one)"
	notRepositoryHint = "check the address, and that the fleet's credentials may see it; a path is the top of a repository on the fleet's machine"
)

// causes are the failures that waiting will not cure. The first match wins.
var causes = []struct {
	words      lazyre.Regexp
	what, hint string
}{
	{
		lazyre.New(`Host key verification failed`),
		"has a host key that the fleet does not know",
		"check the key, add it to a file (ssh-keyscan prints it), and name that in git.knownHostsFile",
	},
	{
		lazyre.New(`UNPROTECTED PRIVATE KEY FILE`),
		"cannot be reached with a key that other users can read",
		"run chmod 600 on git.sshKeyFile",
	},
	{
		lazyre.New(`Permission denied \(|Too many authentication failures`),
		"refused the ssh key",
		"set git.sshKeyFile to a key with no passphrase that may read and write the repository",
	},
	{
		lazyre.New(`(code|response|error:) 407`),
		"is behind a proxy that refused the credentials",
		"give the proxy's user and password in network.proxy",
	},
	{
		lazyre.New(`Authentication failed|could not read (Username|Password)|returned error: 40[13]`),
		"refused the credentials",
		"set git.tokenEnv to a variable whose token may read and write the repository",
	},
	{
		lazyre.New(`returned error: 30\d`),
		"redirects to another address",
		"use the address that it redirects to",
	},
	{
		lazyre.New(`(?i)certificate (verif|problem|subject|file)|no alternative certificate|CA cert`),
		"has a certificate that the fleet does not trust",
		"check the host's name, or set network.caFile to the PEM file of the authority that signed it",
	},
	{
		lazyre.New(`(?i)does not appear to be a git repository|not a git repository|is this a git repository|repository.* not (be )?(found|exported)`),
		"is not a git repository",
		notRepositoryHint,
	},
	{
		lazyre.New(`(?i)permission to .* denied|marked as read only|not allowed to push|service not enabled`),
		"does not let the fleet push",
		"give the fleet's token or key the right to write",
	},
	{
		lazyre.New(`setpriv`),
		"belongs to another user, whom the fleet could not become",
		"install setpriv (util-linux), or run the fleet as that user",
	},
}

// diagnose explains a failure to talk to the remote at url.
func diagnose(url, stderr string) error {
	for _, c := range causes {
		if c.words().MatchString(stderr) {
			return swarm.Errorf(swarm.Invalid, "%s %s (%s)", url, c.what, lastWords(stderr)).WithHint("%s", c.hint)
		}
	}
	return swarm.Errorf(swarm.Unavailable, "cannot reach %s (%s)", url, lastWords(stderr)).WithHint(unreachableHint)
}
