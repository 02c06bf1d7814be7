package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	// startLimit is long enough for a cluster to add a node, and for that to pull a large image.
	startLimit = 15 * time.Minute
	// quotaRetry is how often a pod is offered to a namespace that is full. No watch tells of room.
	quotaRetry = 5 * time.Second
)

// Start implements [sandbox.Backend]. Of a pod that is deleted or evicted on the way, Wait tells.
func (b *Backend) Start(ctx context.Context, spec sandbox.Spec) error {
	limited, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	var reason string
	err := b.start(limited, b.template.pod(spec), func(now string) {
		if now != "" && now != reason {
			if reason = now; spec.Waiting != nil {
				spec.Waiting(reason)
			}
		}
	})
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return swarm.Errorf(swarm.Unavailable, "gave up after %v: %s", startLimit, cmp.Or(reason, "its pod has not started")).
			WithHint("see what the cluster says, with: kubectl --namespace %s get events", b.cluster.Namespace)
	}
	return err
}

// start creates a pod, and returns once its first container has been launched.
func (b *Backend) start(ctx context.Context, pod *corev1.Pod, waiting func(reason string)) error {
	news, stop := b.pods.follow(pod.Name)
	defer stop()
	if err := b.create(ctx, pod, waiting); err != nil {
		return err
	}
	for {
		pod, err := news.next(ctx)
		if err != nil || pod == nil || disruption(pod) != "" {
			return err
		}
		if err := refusal(pod); err != nil {
			return err
		}
		if launched(pod) {
			return nil
		}
		waiting(delay(pod))
	}
}

// create sees each request through even if ctx ends, or the pod might appear after Remove had looked for it.
func (b *Backend) create(ctx context.Context, pod *corev1.Pod, waiting func(reason string)) error {
	for ctx.Err() == nil {
		err := b.request("POST").Body(pod).Do(context.WithoutCancel(ctx)).Error()
		switch {
		case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota"):
			_, why, _ := strings.Cut(err.Error(), "forbidden: ")
			waiting("its pod waits for room in the namespace: " + why)
		case !apierrors.IsConflict(err): // which is a race to count it against a quota
			return b.failure("create a pod", err)
		}
		select {
		case <-time.After(quotaRetry):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// launched reports whether every container has been, or the runner has already ended.
func launched(pod *corev1.Pod) bool {
	all := pod.Status.ContainerStatuses
	return statusOf(pod, runner).State.Terminated != nil ||
		len(all) > 0 && !slices.ContainsFunc(all, func(c corev1.ContainerStatus) bool { return c.State.Waiting != nil })
}

// refusal returns why a pod will never start, or nil.
func refusal(pod *corev1.Pod) error {
	for _, c := range statuses(pod) {
		switch waiting, ended := c.State.Waiting, c.State.Terminated; {
		case waiting != nil && (waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull"):
			return swarm.Errorf(swarm.Invalid, "its pod cannot have the image %s: %s", c.Image, waiting.Message).WithHint("check the image's name")
		case ended != nil && ended.ExitCode != 0 && c.Name == installer:
			return swarm.Errorf(swarm.Unavailable, "the runner could not be copied from %s: %s", c.Image, strings.TrimSpace(cmp.Or(ended.Message, ended.Reason))).
				WithHint("give ov serve the fleet's own image as --runner-image")
		case ended != nil && ended.Reason == "StartError":
			return swarm.Errorf(swarm.Unavailable, "the cluster could not start a container of %s: %s", c.Image, ended.Message)
		}
	}
	return nil
}

// delay returns the cluster's word on what holds a pod up, or "" if it is only on its way.
func delay(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "its pod cannot be scheduled: " + cmp.Or(condition.Message, condition.Reason)
		}
	}
	for _, c := range statuses(pod) {
		if waiting := c.State.Waiting; waiting != nil && waiting.Message != "" {
			return "its pod cannot start: " + waiting.Reason + ": " + waiting.Message
		}
	}
	return ""
}
