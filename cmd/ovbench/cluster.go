package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	kuberest "k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Both have the same files. The first is the runner's, and a pod of any other gets ov from an init container.
const podImage, otherImage = "cluster.test/ov:bench", "cluster.test/other:bench"

// clusterNode is the address at which pods reach this machine, or "" outside .ci/with-cluster.
func clusterNode() string { return os.Getenv("OVERSTORY_TEST_NODE") }

// A cluster is one fleet's namespace, in the cluster of .ci/with-cluster. Its node has this machine's clock.
type cluster struct {
	namespace string
	api       *http.Client
	pods      string   // their URL
	flags     []string // of ov serve
}

// joinCluster makes a namespace, and images that have the rig's ov.
func (f *fleet) joinCluster(ctx context.Context) error {
	if clusterNode() == "" {
		return errors.New("it needs a cluster; run ovbench under .ci/with-cluster")
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	c := &cluster{namespace: "ovbench-" + strings.ToLower(rand.Text())}
	c.pods = config.Host + "/api/v1/namespaces/" + c.namespace + "/pods"
	if c.api, err = kuberest.HTTPClientFor(config); err != nil {
		return err
	}
	free, err := net.Listen("tcp", clusterNode()+":0")
	if err != nil {
		return err
	}
	c.flags = []string{"--namespace", c.namespace, "--runner-image", podImage, "--link-address", free.Addr().String()}
	f.cluster = c
	f.atClose(func() {
		_, _ = c.kubectl(context.WithoutCancel(ctx), "delete", "namespace", c.namespace, "--wait=false")
	}) // or it ends with the cluster
	_, imageErr := output(exec.CommandContext(ctx, "cluster-image", podImage, f.ov))
	_, otherErr := output(exec.CommandContext(ctx, "cluster-image", otherImage, f.ov))
	_, createErr := c.kubectl(ctx, "create", "namespace", c.namespace)
	_, waitErr := c.kubectl(ctx, "wait", "--for=create", "serviceaccount/default")
	return errors.Join(free.Close(), imageErr, otherErr, createErr, waitErr)
}

func (c *cluster) kubectl(ctx context.Context, args ...string) (string, error) {
	return output(exec.CommandContext(ctx, "kubectl", append(args, "--namespace", c.namespace)...))
}

// awaitPods returns once there are just that many, and the cluster knows that they run. So no sample pays for the removal of another's.
func (c *cluster) awaitPods(ctx context.Context, n int) error {
	return poll(ctx, func() (bool, error) {
		phases, err := c.kubectl(ctx, "get", "pods", "--output=jsonpath={range .items[*]}{.status.phase} {end}")
		return phases == strings.Repeat("Running ", n), err
	})
}

// bareStart returns the milliseconds from creating a pod with no volume, token or limit until its process runs.
func (c *cluster) bareStart(ctx context.Context, withInit bool) (float64, error) {
	pod := corev1.Pod{Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
		Containers: []corev1.Container{{Name: "main", Image: podImage, Command: []string{"sh", "-c", printTime}}},
	}}
	if pod.Name = "bare"; withInit {
		pod.Spec.InitContainers = []corev1.Container{{Name: "init", Image: podImage, Command: []string{"true"}}}
	}
	body, err := json.Marshal(pod)
	if err != nil {
		return 0, err
	}
	// Not with kubectl, whose own start would flatter the figure.
	start := time.Now()
	reply, err := c.api.Post(c.pods, "application/json", bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	if said, _ := io.ReadAll(reply.Body); reply.StatusCode != http.StatusCreated {
		return 0, fmt.Errorf("create a bare pod: %s", said)
	}
	if _, err := c.kubectl(ctx, "wait", "pod/bare", "--for=jsonpath={.status.phase}=Succeeded", "--timeout", stallLimit.String()); err != nil {
		return 0, err
	}
	printed, logErr := c.kubectl(ctx, "logs", "bare", "--container=main")
	_, deleteErr := c.kubectl(ctx, "delete", "pod/bare")
	took, err := untilPrinted(start, printed)
	return took, errors.Join(logErr, deleteErr, err)
}
