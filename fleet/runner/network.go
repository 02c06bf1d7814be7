package runner

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	// proxyUser goes with the token, since most programs send no password without a user.
	proxyUser = "ov"
	// direct is the sandbox's own loopback, where the link and the services are.
	direct     = "localhost,127.0.0.1,::1"
	javaDirect = "localhost|127.*|[::1]"
)

// mavenSettings is written for each sandbox, unless the file is someone else's.
const (
	mavenMark     = "<!-- Written by ov for each sandbox. -->\n"
	mavenSettings = mavenMark + "<settings><proxies>\n%s%s</proxies></settings>\n"
	mavenProxy    = `<proxy><id>ov-%[1]s</id><protocol>%[1]s</protocol><host>%s</host><port>%s</port>
  <username>%s</username><password>%s</password><nonProxyHosts>localhost|127.*</nonProxyHosts></proxy>
`
)

// networkEnv returns the variables that lead programs to the egress proxy, and
// writes the files that they name.
func (r *runner) networkEnv() ([]string, error) {
	address := strings.TrimPrefix(r.url, "http://")
	env := assign("http://"+proxyUser+":"+r.job.Token+"@"+address,
		"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
	env = append(env, assign(direct, "NO_PROXY", "no_proxy")...)
	if r.job.Network.Open {
		env = append(env, nodeEnv()...)
	}

	java, err := r.javaEnv(address)
	if err != nil {
		return nil, err
	}
	trust, err := r.trustEnv()
	return slices.Concat(env, java, trust), err
}

// nodeEnv is for Node's own fetch and http. Node 22 then warns in every process,
// which would fail tests that read stderr, and older ones refuse the option that stops it.
var nodeEnv = sync.OnceValue(func() []string {
	const quiet = "--disable-warning=UNDICI-EHPA"
	env := []string{"NODE_USE_ENV_PROXY=1"}
	if exec.Command("node", quiet, "--version").Run() == nil {
		env = append(env, extend("NODE_OPTIONS", quiet))
	}
	return env
})

// javaEnv is for Gradle and Maven, since Java reads no proxy from the environment.
func (r *runner) javaEnv(address string) ([]string, error) {
	host, port, _ := net.SplitHostPort(address)
	options := []string{"-Dhttp.nonProxyHosts=" + javaDirect, "-Djdk.http.auth.tunneling.disabledSchemes="}
	var proxies []any
	for _, scheme := range []string{"http", "https"} {
		for name, value := range map[string]string{"Host": host, "Port": port, "User": proxyUser, "Password": r.job.Token} {
			options = append(options, fmt.Sprintf("-D%s.proxy%s=%s", scheme, name, value))
		}
		proxies = append(proxies, fmt.Sprintf(mavenProxy, scheme, host, port, proxyUser, r.job.Token))
	}
	env := []string{
		extend("GRADLE_OPTS", options...),
		// Java takes its home from the passwd file.
		extend("MAVEN_OPTS", "-Duser.home="+r.paths.Home),
	}
	path := filepath.Join(r.paths.Home, ".m2", "settings.xml")
	if old, err := os.ReadFile(path); err == nil && !bytes.HasPrefix(old, []byte(mavenMark)) {
		return env, nil
	}
	return env, writeFile(path, fmt.Sprintf(mavenSettings, proxies...))
}

// extend adds options to what the image has in a variable.
func extend(name string, options ...string) string {
	return name + "=" + strings.TrimSpace(os.Getenv(name)+" "+strings.Join(options, " "))
}

func assign(value string, names ...string) (env []string) {
	for _, name := range names {
		env = append(env, name+"="+value)
	}
	return env
}
