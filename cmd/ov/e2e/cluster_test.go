package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// overlay is an operator's own, as docs/kubernetes.md has it.
const overlay = `resources: [%s]
images: [{name: overstory-swarm, newName: cluster.test/ov, newTag: e2e}]
configMapGenerator: [{name: overstory, namespace: overstory, behavior: replace, files: [fleet.yaml]}]
secretGenerator: [{name: overstory, namespace: overstory, envs: [secrets.env]}]
`

const fleetPods = "--selector=app.kubernetes.io/name=overstory"

const clusterConfig = `defaults:
  runtime: {default: shell}
  sandbox: {spares: 0, kubernetes: {requests: {cpus: 0.01}}}
  git: {tokenEnv: GIT_TOKEN}
`

// A cluster is the one of .ci/with-cluster, and an operator on its node.
type cluster struct {
	*fleet
	node string
}

func newCluster(t *testing.T) cluster {
	node := os.Getenv("OVERSTORY_TEST_NODE")
	if node == "" {
		leaveOut(t, "a Kubernetes cluster, which make test provides")
	}
	u := newUser(t)
	for _, name := range []string{"KUBECONFIG", "OVERSTORY_TEST_CLUSTER", "OVERSTORY_TEST_CACHE"} {
		u = u.with(name + "=" + os.Getenv(name))
	}
	u.run("cluster-image", "cluster.test/ov:e2e", ov)
	return cluster{&fleet{user: u}, node}
}

func (c cluster) kubectl(namespace string, args ...string) string {
	c.t.Helper()
	return c.run(append([]string{"kubectl", "--namespace", namespace}, args...)...)
}

// install applies one of the shipped variants, and returns when the fleet answers at its Service.
func (c cluster) install(variant, config string) {
	c.t.Helper()
	c.write("overlay/kustomization.yaml", fmt.Sprintf(overlay, must(filepath.Rel(c.path("overlay"), filepath.Join(checkout, "compose/kubernetes", variant)))))
	c.write("overlay/fleet.yaml", clusterConfig+config)
	c.write("overlay/secrets.env", "OVERSTORY_TOKEN="+adminToken+"\nGIT_TOKEN="+gitToken+"\nANTHROPIC_API_KEY="+providerKey+"\n")
	c.run("kubectl", "apply", "--warnings-as-errors", "--kustomize", "overlay")
	c.t.Cleanup(func() {
		log := c.kubectl("overstory", "logs", fleetPods, "--prefix", "--tail=-1", "--ignore-errors")
		lacks(c.t, "the fleet's log", log, adminToken, gitToken, providerKey)
		if c.t.Failed() {
			c.t.Log(log, "\n", c.kubectl("overstory", "get", "pods,events"), "\n", c.kubectl("overstory-agents", "get", "pods"))
		}
		c.kubectl("overstory", "delete", "deployment/overstory", "--cascade=foreground")
		c.kubectl("overstory-agents", "delete", "pods", "--all", "--now", "--wait=false")
	})
	c.host = c.kubectl("overstory", "get", "service/overstory", "--output=jsonpath={.spec.clusterIP}")
	c.port = "8080"
	c.api = client.New(c.url(), adminToken)
	c.awaitHealth("answer", func(swarm.Health) bool { return true })
}

// until asks again and again, where neither the cluster nor the fleet has an event.
func (c cluster) until(what string, holds func() bool) {
	c.t.Helper()
	for !holds() {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-c.ctx.Done():
			c.t.Fatal("gave up waiting for " + what)
		}
	}
}

func (c cluster) awaitHealth(what string, holds func(swarm.Health) bool) (health swarm.Health) {
	c.t.Helper()
	c.until("the fleet to "+what, func() bool {
		ctx, cancel := context.WithTimeout(c.ctx, time.Second)
		defer cancel()
		var err error
		health, err = c.api.Health(ctx)
		return err == nil && holds(health)
	})
	return health
}

func (c cluster) checkedNetwork() swarm.Health {
	c.t.Helper()
	return c.awaitHealth("check the network", func(h swarm.Health) bool { return strings.Contains(h.Isolation, "a test pod") })
}

// newProject serves its remote on the node.
func (c cluster) newProject(id, config string) *project {
	c.t.Helper()
	p := c.sample(id)
	try(c.api.AddSwarm(c.ctx, swarm.Request{ID: id, Repo: c.serveGitAt(c.node) + "/" + id + ".git", Config: []byte(config)})).ok(c.t)
	c.t.Cleanup(func() { p.logFeedOfFailure(c.ctx, id) })
	return p
}

// pod returns the swarm's running pod, of which there must be just one.
func (c cluster) pod(p *project) string {
	c.t.Helper()
	c.kubectl("overstory-agents", "wait", "--for=condition=Ready", "pod", "--selector=overstory.swarm="+p.id)
	found := strings.Fields(c.kubectl("overstory-agents", "get", "pods", "--output=name", "--selector=overstory.swarm="+p.id))
	if len(found) != 1 {
		c.t.Fatalf("%s has the pods %v, want one", p.id, found)
	}
	return found[0]
}

// kill deletes a pod whose program is stopped first, and so can neither save nor give up a lease.
func (c cluster) kill(namespace, pod string) {
	c.t.Helper()
	container := c.kubectl(namespace, "get", pod, "--output=jsonpath={.status.containerStatuses[0].containerID}")
	c.run("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=STOP", strings.TrimPrefix(container, "containerd://"))
	c.kubectl(namespace, "delete", pod, "--now", "--wait=false")
}

func (p *project) awaitLine(agent, line string) {
	p.t.Helper()
	p.await(agent, "agent.working")
	for activity, err := range p.FollowActivity(p.ctx, swarm.FeedQuery{Agent: agent}) {
		if try(activity, err).ok(p.t).Text == line {
			return
		}
	}
}

const hostVolume = `{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "data"},
"spec": {"capacity": {"storage": "50Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": %q}}}`

func TestClusterRunsAgentsInPods(t *testing.T) {
	c := newCluster(t)
	c.sh("mkdir -m 777 volume")
	c.run("kubectl", "apply", "--filename", c.write("volume.json", fmt.Sprintf(hostVolume, c.path("volume"))))
	t.Cleanup(func() { c.kubectl("overstory", "delete", "pvc/overstory", "pv/data") })
	providers, asked := c.servePuppetModel()
	c.install("single", providers)
	for name, test := range map[string]func(cluster){
		"a team lands":       testTeamOfPods,
		"a pod is deleted":   testDeletedPod,
		"Claude Code moves":  func(c cluster) { testClaudeMoves(c, asked) },
		"a pod falls silent": testSilentPod,
		"no node fits a pod": testUnschedulablePod,
		"no policy binds":    testOpenNetwork,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own := *c.fleet
			own.user = c.in(t)
			test(cluster{&own, c.node})
		})
	}
}

func testTeamOfPods(c cluster) {
	p := c.newProject("team", "")
	run := p.landed(try(p.StartRun(p.ctx, swarm.RunRequest{Workflow: "team", Prompt: `case $OVERSTORY_TURN in
		1) ov sling add --name adder --prompt "sed -i 's/ - / + /' add.sh" >&2 ;;
		2) ov merge --branch overstory/adder/add >&2 ;;
		*) echo "It has landed, says $(id -un)." ;;
	esac`})).ok(p.t))
	equal(p.t, "the answer", run.Answer, "It has landed, says agent.")
	equal(p.t, "what landed", p.git("show", "main:add.sh"), "echo $(($1 + $2))")
	equal(p.t, "incidents", p.incidents(), nil)
	c.kubectl("overstory-agents", "wait", "--for=delete", "pod", "--selector=overstory.swarm=team")
}

func testDeletedPod(c cluster) {
	c.run("cluster-image", "cluster.test/other:e2e", "/bin/false") // so ov has to be brought in
	p := c.newProject("deleted", `{"agents": {"checkpointInterval": "1s"}, "sandbox": {"image": "cluster.test/other:e2e"}}`)
	run := p.startRun(`if [ -e draft ]; then cat draft ~/session; ` + fix + `else
		echo "its session" >~/session; echo "its draft" >draft; echo holding
		while date +%N >tick; do sleep 0.2; done; fi`)
	run = p.started(run)
	p.awaitLine(run.Agent, "holding")
	saves := map[string]bool{"": true}
	c.until("a checkpoint to have ended, and the next to begin", func() bool {
		saves[p.fleetGit("ls-remote", "fleet", "refs/saves/*")] = true
		return len(saves) > 2
	})
	c.kill("overstory-agents", c.pod(p))

	equal(p.t, "what the next pod found", p.landed(run).Answer, "its draft\nits session")
	equal(p.t, "what landed", p.git("show", "main:draft"), "its draft")
	equal(p.t, "incidents", p.incidents(), []string{"restarted died"})
}

// started waits until a run has its agent.
func (p *project) started(run swarm.Run) swarm.Run {
	p.t.Helper()
	for event, err := range p.FollowEvents(p.ctx, swarm.FeedQuery{Run: run.ID}) {
		if run.Agent = try(event, err).ok(p.t).Agent; run.Agent != "" {
			break
		}
	}
	return run
}

func testUnschedulablePod(c cluster) {
	p := c.newProject("picky", `{"sandbox": {"kubernetes": {"nodeSelector": {"pool": "picky"}}}}`)
	p.sling("waiter", "echo done")
	var agent swarm.Agent
	c.until("a reason", func() bool { agent = try(p.Agent(p.ctx, "waiter", 0)).ok(p.t); return agent.Reason != "" })
	equal(p.t, "its status", agent.Status, swarm.AgentBooting)
	contains(p.t, agent.Reason, "cannot be scheduled", "didn't match Pod's node affinity/selector")

	c.run("kubectl", "label", "nodes", "--all", "pool=picky")
	defer c.run("kubectl", "label", "nodes", "--all", "pool-")
	equal(p.t, "its reason in the end", p.completed("waiter").Reason, "")
}

func testOpenNetwork(c cluster) {
	health := c.checkedNetwork()
	equal(c.t, "whether isolation is weak", health.WeakIsolation, true)
	contains(c.t, health.Isolation, "a test pod reached the API server and another port of the fleet")
}

func TestClusterStandbyAdoptsPods(t *testing.T) {
	c := newCluster(t)
	nats := c.start(natsServer(), "--config", c.write("nats.conf", "max_payload: 8MB\njetstream { store_dir: nats }\nport: -1\nhost: "+c.node))
	c.install("standby", fmt.Sprintf("nats: {url: 'nats://%s', replicas: 1}", nats.await(`client connections on (\S+)`)))
	p := c.newProject("shop", "")
	run := p.started(p.startRun(hold + fix + `echo "$word"`))
	p.awaitLine(run.Agent, "holding")
	pod := c.pod(p)
	c.checkedNetwork()

	c.until("a standby", func() bool {
		return strings.Contains(c.kubectl("overstory", "logs", fleetPods, "--tail=-1", "--ignore-errors"), `"msg":"standing by"`)
	})
	active := c.kubectl("overstory", "get", "endpointslices", "--selector=kubernetes.io/service-name=overstory",
		"--output=jsonpath={.items[*].endpoints[?(@.conditions.ready==true)].targetRef.name}")
	// This also keeps from NATS the pod that will replace the active one, so it is the standby that takes over.
	c.enforcePolicy(c.kubectl("overstory", "get", "pods", "--output=jsonpath={.items[*].status.podIP}"))

	died := time.Now()
	c.kill("overstory", "pod/"+active)
	c.api = client.New(c.url(), adminToken)
	c.awaitHealth("answer again", func(swarm.Health) bool { return true })
	t.Logf("the Service answered again after %v", time.Since(died))
	p.Swarm = c.api.Swarm(p.id)

	// Only the script that was held knows the word.
	c.kubectl("overstory-agents", "exec", pod, "--container=runner", "--", "sh", "-c", "test -p ~/hold && echo adopted >~/hold")
	equal(t, "the answer", p.landed(run).Answer, "holding\nadopted")
	equal(t, "incidents", p.incidents(), nil)
	health := c.checkedNetwork()
	equal(t, "whether isolation is weak, in "+health.Isolation, health.WeakIsolation, false)
}

// enforcePolicy stands in for a network plug-in: all pods but those may open connections only to the link's port.
func (c cluster) enforcePolicy(free string) {
	c.t.Helper()
	pods := net.ParseIP(c.node).Mask(net.CIDRMask(24, 32)).String() + "/24"
	c.sh(`iptables -N POLICY
		for ip in $2; do iptables -A POLICY -s $ip -j RETURN; done
		iptables -A POLICY -s $1 -p tcp --syn ! --dport 7322 -j REJECT
		for chain in INPUT FORWARD; do iptables -I $chain -j POLICY; done`, pods, c.node+" "+free)
	c.t.Cleanup(func() {
		c.sh("for chain in INPUT FORWARD; do iptables -D $chain -j POLICY; done; iptables -F POLICY; iptables -X POLICY")
	})
}
