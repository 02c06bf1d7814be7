package supervisor

import (
	"cmp"
	"context"
	"strings"

	"github.com/overstory-swarm/overstory/fleet/internal/expertise"
	"github.com/overstory-swarm/overstory/fleet/internal/project"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// teach adds to an agent's instructions its profile, and the project's notes.
// A project that has neither costs no call of git.
func (s *Supervisor) teach(ctx context.Context, a agent, spec string, told *swarm.Briefing) error {
	view, _ := s.opts.Project.Last()
	if a.Role == swarm.RoleTriage || view.Canonical == "" {
		return nil
	}
	add := func(part string) {
		if part = strings.TrimSpace(part); part != "" {
			told.Instructions = strings.TrimSpace(told.Instructions) + "\n\n" + part + "\n"
		}
	}
	if name := cmp.Or(a.Profile, view.Config.Project.DefaultProfile); name != "" {
		prompts, err := s.opts.Project.Profiles(ctx, view)
		if err != nil {
			return err
		}
		// To fail here would fail every agent, even the one that is to mend the file.
		if text, err := prompts.Render(name); err != nil {
			s.opts.Log.Warn("an agent goes without its profile", "agent", a.Name, "error", err)
		} else if text != "" {
			add("## Your profile\n\n" + text)
		}
	}
	cfg := view.Config.Expertise
	if !cfg.Enabled {
		return nil
	}
	library, err := s.opts.Project.Expertise(ctx, view)
	if err != nil {
		return err
	}
	if err := s.read(func() error { told.Records = s.recording(a); return nil }); err != nil {
		return err
	}
	text, err := library.Prime(cfg, expertise.Reader{Task: told.Prompt + "\n" + spec, Files: a.Files, Records: told.Records})
	add(text)
	return err
}

// checkProfile reports why a profile that has been asked for cannot be given.
func (s *Supervisor) checkProfile(ctx context.Context, view project.View, name string) error {
	if name == "" {
		return nil
	}
	prompts, err := s.opts.Project.Profiles(ctx, view)
	if err == nil {
		_, err = prompts.Render(name)
	}
	return err
}

// untaught returns what agents are not told, though the configuration asks for it, and why.
func (s *Supervisor) untaught(ctx context.Context, view project.View) (warnings []string) {
	if name := view.Config.Project.DefaultProfile; name != "" {
		prompts, _ := s.opts.Project.Profiles(ctx, view) // checkProfile meets the same error
		warnings = append(warnings, prompts.Warnings...)
		if err := s.checkProfile(ctx, view, name); err != nil {
			warnings = append(warnings, "project.defaultProfile is ignored: "+err.Error())
		}
	}
	if view.Config.Expertise.Enabled {
		library, err := s.opts.Project.Expertise(ctx, view)
		if warnings = append(warnings, library.Warnings...); err != nil {
			warnings = append(warnings, "cannot read the project's notes: "+err.Error())
		}
	}
	return warnings
}
