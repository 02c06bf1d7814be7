package kube

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// nodePatience is how long a node has to confirm that a pod is gone. One that is lost
// never will, and what may still run there has no credentials left.
const nodePatience = 30 * time.Second

// Stop implements [sandbox.Backend].
func (b *Backend) Stop(ctx context.Context, id string) error {
	return b.stop(ctx, b.template.name(id), map[string]string{})
}

// stop gives a pod a deadline that has passed. Unlike a deletion, that leaves its exit and its log to be read.
func (b *Backend) stop(ctx context.Context, name string, notes map[string]string) error {
	var patch struct {
		Metadata struct {
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			Deadline int `json:"activeDeadlineSeconds"`
		} `json:"spec"`
	}
	patch.Metadata.Annotations, patch.Spec.Deadline = notes, 1
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	err = b.request("PATCH").SetHeader("Content-Type", string(types.MergePatchType)).Name(name).Body(body).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return b.failure("stop a pod", err)
}

// Remove implements [sandbox.Backend]. The workspace goes too.
func (b *Backend) Remove(ctx context.Context, id string) error {
	// With no grace at all, the API server does not wait for the node.
	err := b.delete(ctx, b.template.name(id), 1)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = b.delete(ctx, b.template.name(id), 0)
	}
	return err
}

// delete returns once the mirror has lost the pod.
func (b *Backend) delete(ctx context.Context, name string, graceSeconds int64) error {
	news, stop := b.pods.follow(name)
	defer stop()
	// The mirror may not have heard of it yet, so only the API server can say that there is none.
	pod := &corev1.Pod{}
	err := b.request("DELETE").Name(name).Body(&metav1.DeleteOptions{GracePeriodSeconds: &graceSeconds}).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		pod, err = b.pods.get(name), nil
	} else if err != nil {
		return b.failure("delete a pod", err)
	}
	ctx, cancel := context.WithTimeout(ctx, nodePatience)
	defer cancel()
	for pod != nil && err == nil {
		pod, err = news.next(ctx)
	}
	return err
}
