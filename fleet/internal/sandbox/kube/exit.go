package kube

import (
	"cmp"
	"context"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

// maxLog bounds what is read to find a log's end. By default a kubelet keeps no more in one file.
const maxLog = 10 << 20

// Wait implements [sandbox.Backend]. A runner whose pod the cluster took counts as
// killed, however well it took that.
func (b *Backend) Wait(ctx context.Context, id string) (_ sandbox.Exit, err error) {
	name := b.template.name(id)
	news, stop := b.pods.follow(name)
	defer stop()
	for pod := b.pods.get(name); pod != nil; {
		if statusOf(pod, runner).State.Terminated != nil || pod.Status.Phase == corev1.PodFailed {
			return b.exit(ctx, pod), nil
		}
		if lost := lostService(pod); lost != "" && !stopped(pod) {
			if err := b.stop(ctx, name, map[string]string{lostNote: lost}); err != nil {
				return sandbox.Exit{}, err
			}
		}
		if pod, err = news.next(ctx); err != nil {
			return sandbox.Exit{}, err
		}
	}
	return sandbox.Exit{}, sandbox.ErrNotFound
}

func (b *Backend) exit(ctx context.Context, pod *corev1.Pod) sandbox.Exit {
	if why := disruption(pod); why != "" {
		return sandbox.Exit{Code: -1, Log: sandbox.Tail([]byte(why))}
	}
	exit := b.exitOf(ctx, pod, runner)
	if lost := lostService(pod); lost != "" {
		exit.Lost = &sandbox.ServiceExit{Name: pod.Annotations[notePrefix+lost], Exit: b.exitOf(ctx, pod, lost)}
	}
	return exit
}

func (b *Backend) exitOf(ctx context.Context, pod *corev1.Pod, container string) sandbox.Exit {
	ended := statusOf(pod, container).State.Terminated
	if ended == nil {
		return sandbox.Exit{Code: -1, Log: sandbox.Tail([]byte(pod.Status.Message))}
	}
	log, err := b.log(ctx, pod.Name, container)
	if err != nil { // its node may be out of reach
		log = []byte(ended.Message)
	}
	return sandbox.Exit{Code: int(ended.ExitCode), OutOfMemory: ended.Reason == "OOMKilled", Log: sandbox.Tail(log)}
}

func (b *Backend) log(ctx context.Context, pod, container string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	// The kubelet counts lines, and each has a byte at least.
	options := &corev1.PodLogOptions{Container: container, TailLines: new(int64(sandbox.LogSize))}
	stream, err := b.request("GET").Name(pod).SubResource("log").VersionedParams(options, b.parameters).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }()
	return io.ReadAll(io.LimitReader(stream, maxLog))
}

func statusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == container {
			return c
		}
	}
	return corev1.ContainerStatus{}
}

func stopped(pod *corev1.Pod) bool {
	return pod.Spec.ActiveDeadlineSeconds != nil && *pod.Spec.ActiveDeadlineSeconds == 1
}

// disruption says how the cluster took a pod away, or refused it a place on its node. It returns "" if it has not.
func disruption(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
			return "the cluster evicted its pod: " + cmp.Or(condition.Message, condition.Reason)
		}
	}
	switch status := pod.Status; {
	case pod.DeletionTimestamp != nil:
		return "its pod was deleted"
	case status.Phase == corev1.PodFailed && status.Reason != "" && !stopped(pod):
		return "the cluster ended its pod: " + strings.TrimSpace(cmp.Or(status.Message, status.Reason))
	}
	return ""
}

// lostService returns the container of a service that ended by itself, or "".
func lostService(pod *corev1.Pod) string {
	if stopped(pod) || disruption(pod) != "" { // which ends them all
		return pod.Annotations[lostNote]
	}
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name != runner && c.State.Terminated != nil {
			return c.Name
		}
	}
	return ""
}
