package sandbox

import "fmt"

// ImageHome is the home folder in a sandbox that runs an image.
const ImageHome = "/home/agent"

// Passwd returns an /etc/passwd in which the user is "agent". That comes first,
// since on a rootless engine it shares root's uid.
func (u User) Passwd() string {
	return fmt.Sprintf("agent:x:%d:%d::%s:/bin/sh\nroot:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", u.UID, u.GID, ImageHome)
}

// Group returns the /etc/group that goes with Passwd.
func (u User) Group() string {
	return fmt.Sprintf("agent:x:%d:\nroot:x:0:\nnogroup:x:65534:\n", u.GID)
}
