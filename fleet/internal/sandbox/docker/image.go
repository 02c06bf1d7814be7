package docker

import (
	"context"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
)

// Image implements [sandbox.Backend].
func (b *Backend) Image(ctx context.Context, id string) (sandbox.Image, error) {
	c, err := b.find(ctx, id)
	if err != nil {
		return sandbox.Image{}, err
	}
	image := sandbox.Image{Name: c.Config.Image, Digest: c.Image}
	if last := b.described.Load(); last != nil && last.Name == image.Name && last.Digest == image.Digest {
		return *last, nil
	}
	// By its id, since the name may already be another image's.
	described, err := b.engine.ImageInspect(ctx, c.Image)
	if err != nil {
		return image, failure("describe an image", err)
	}
	image.RepoDigests = described.RepoDigests
	b.described.Store(&image)
	return image, nil
}
