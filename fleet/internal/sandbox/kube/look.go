package kube

import (
	"context"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

// List implements [sandbox.Backend].
func (b *Backend) List(ctx context.Context, swarmID string) ([]string, error) {
	// A mirror does not know when it is out of date.
	if err := b.ping(ctx); err != nil {
		return nil, err
	}
	return b.pods.sandboxes(swarmID), nil
}

// Vitals implements [sandbox.Backend]. To ask a kubelet takes rights over the whole of its node.
func (b *Backend) Vitals(_ context.Context, id string) (sandbox.Vitals, error) {
	if b.pods.get(b.template.name(id)) == nil {
		return sandbox.Vitals{}, sandbox.ErrNotFound
	}
	return sandbox.Vitals{}, sandbox.ErrNoVitals
}

// Image implements [sandbox.Backend].
func (b *Backend) Image(_ context.Context, id string) (sandbox.Image, error) {
	pod := b.pods.get(b.template.name(id))
	if pod == nil {
		return sandbox.Image{}, sandbox.ErrNotFound
	}
	image := sandbox.Image{Name: pod.Spec.Containers[0].Image, Digest: statusOf(pod, runner).ImageID}
	if _, digest, pulled := strings.Cut(image.Digest, "@"); pulled {
		image.Digest, image.RepoDigests = digest, []string{strings.TrimPrefix(image.Digest, "docker-pullable://")}
	}
	return image, nil
}
