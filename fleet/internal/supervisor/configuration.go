package supervisor

import (
	"context"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// Configuration returns the settings that a new run would get.
func (s *Supervisor) Configuration(ctx context.Context) (swarm.Configuration, error) {
	view, fresh, err := s.glance(ctx)
	if err != nil {
		return swarm.Configuration{}, err
	}
	c := swarm.Configuration{Settings: view.Settings(), Warnings: append([]string{}, view.Warnings...)}
	for _, warning := range s.untaught(ctx, view) {
		c.Warnings = append(c.Warnings, s.mask(warning))
	}
	if !fresh {
		c.Warnings = append(c.Warnings, "the remote did not answer, so the repository's layer is as the fleet last saw it; ov doctor says more")
	}
	for i, setting := range c.Settings {
		c.Settings[i].Value = s.maskJSON(setting.Value)
	}
	return c, nil
}
