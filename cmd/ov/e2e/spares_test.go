package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestSparesOnTheEngineAndAcrossAKill(t *testing.T) {
	needEngine(t)
	f := newFleet(t)
	p := f.newProjectWith("shop", `{"sandbox": {"spares": 1}}`)
	p.answerTo("first", "true")
	spare, _, _ := strings.Cut(p.awaitActivity("spare-"), " ")
	p.sling("busy", hold)
	busy := p.held("busy")
	contains(t, f.run("docker", "inspect", p.containers("label=overstory.sandbox=" + spare)[0]), `"NetworkMode": "none"`, `"Running": true`)
	workspaces := f.data + "/swarms/shop/workspaces/"
	equal(t, "its workspace", busy.workspace, workspaces+spare)

	f.server.stop(syscall.SIGKILL)
	check(os.Mkdir(workspaces+"spare-unclaimed", 0o700))
	f.boot()
	busy.release("on")
	p.completed("busy")
	p.landed(p.startRun(fix))
	lacks(t, "the workspaces", f.run("ls", workspaces), "spare-unclaimed")
	contains(t, f.run("ls", workspaces), spare)
}
