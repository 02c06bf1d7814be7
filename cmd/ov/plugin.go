package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/overstory-swarm/overstory/api/client"
	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (a *app) pluginCommand() *cobra.Command {
	return group("plugin", "Give every swarm more skills, roles and workflows", a.pluginInstall(), a.pluginList(), a.pluginUpdate(),
		a.pluginChange("enable NAME", "Offer a plugin again", "enabled", (*client.Client).EnablePlugin),
		a.pluginChange("disable NAME", "Stop offering a plugin, and keep it", "disabled", (*client.Client).DisablePlugin),
		a.pluginChange("remove NAME", "Uninstall a plugin", "removed", (*client.Client).RemovePlugin))
}

type pluginDocument struct {
	envelope
	Plugin swarm.Plugin `json:"plugin"`
}

type pluginsDocument struct {
	envelope
	Plugins []swarm.Plugin `json:"plugins"`
}

func (a *app) pluginInstall() *cobra.Command {
	var from swarm.PluginSource
	cmd := &cobra.Command{
		Use: "install SOURCE", Short: "Install a plugin from owner/repo on GitHub, a git URL or a folder", Args: cobra.ExactArgs(1),
		Example: `  ov plugin install acme/agent-skills
  ov plugin install https://git.example.com/tools.git --ref v2.1.0 --path plugins/review
  ov plugin install ./my-plugin`,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.client()
			// Only its spelling makes it a folder, so that no checkout decides what owner/repo means.
			if from.Source = args[0]; err == nil && (strings.HasPrefix(from.Source, ".") || !strings.ContainsAny(from.Source, "/:")) {
				from.Source, err = filepath.Abs(from.Source)
			}
			if err != nil {
				return err
			}
			req, err := pluginRequest(cmd.Context(), from)
			if err != nil {
				return err
			}
			if req.Upload != nil && req.Upload.Commit != "" {
				a.advise("The folder is a git repository, so it is read as committed at %s.", req.Upload.Version)
			}
			p, err := c.InstallPlugin(cmd.Context(), req)
			if info, statErr := os.Stat(args[0]); err != nil && req.Upload == nil && statErr == nil && info.IsDir() {
				a.advise("For the folder of that name, write ./%s", args[0])
			}
			if err != nil {
				return err
			}
			return a.show(pluginDocument{envelopeOf(cmd, nil), p}, func() {
				a.out.fields("plugin", p.Name, "version", versionOf(p), "skills", strings.Join(p.Skills, "\n"), "roles", strings.Join(p.Roles, "\n"),
					"workflows", strings.Join(p.Workflows, "\n"), "left out", strings.Join(p.LeftOut, "\n"))
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&from.Ref, "ref", "", "a tag, a branch or a commit; by default the highest version tag, or else the default branch")
	flags.StringVar(&from.Path, "path", "", "the plugin's `folder` in the source, if that holds several")
	flags.StringVar(&from.TokenEnv, "token-env", "", "the fleet's `variable` that holds a token for an https source")
	return cmd
}

// pluginRequest sends a folder along, since the fleet may be on another machine.
func pluginRequest(ctx context.Context, from swarm.PluginSource) (swarm.PluginRequest, error) {
	if !filepath.IsAbs(from.Source) {
		return swarm.PluginRequest{PluginSource: from}, nil
	}
	if info, err := os.Stat(from.Source); err != nil || !info.IsDir() {
		return swarm.PluginRequest{}, swarm.Errorf(swarm.NotFound, "this machine has no folder %s", from.Source).WithHint("a source is a folder, owner/repo or a git URL")
	}
	return fleet.ReadPlugin(ctx, from)
}

func versionOf(p swarm.Plugin) string {
	if p.Commit == "" {
		return "files " + short(p.Digest)
	}
	return fmt.Sprintf("%s (%s)", p.Version, short(p.Commit))
}

func (a *app) pluginList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the plugins", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.client()
			if err != nil {
				return err
			}
			all, err := c.Plugins(cmd.Context())
			if err != nil {
				return err
			}
			return a.show(pluginsDocument{envelopeOf(cmd, nil), all}, func() {
				a.list("No plugins. Add one: ov plugin install SOURCE", strings.Fields("PLUGIN VERSION ENABLED SKILLS ROLES WORKFLOWS SOURCE"), each(all, func(p swarm.Plugin) []string {
					return []string{p.Name, versionOf(p), yesOrNo(p.Enabled), fmt.Sprint(len(p.Skills)), fmt.Sprint(len(p.Roles)), fmt.Sprint(len(p.Workflows)), p.Source}
				}))
				for _, p := range all {
					a.showRefusal(p.Name, p.Problems)
				}
			})
		},
	}
}

// showRefusal goes below a table, in which a cell would cut off the next step.
func (a *app) showRefusal(name string, problems []string) {
	if len(problems) > 0 {
		a.out.line("\n%s is refused: %s", name, strings.Join(problems, "\n"))
	}
}

func (a *app) pluginUpdate() *cobra.Command {
	var ref string
	cmd := &cobra.Command{
		Use: "update [NAME]", Short: "Read a plugin from its source again, or all of them", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			newRef := cmd.Flags().Changed("ref")
			if newRef && len(args) == 0 {
				return swarm.Errorf(swarm.Invalid, "--ref is for one plugin").WithHint("name it")
			}
			c, err := a.client()
			if err != nil {
				return err
			}
			all, err := c.Plugins(cmd.Context())
			if len(args) > 0 {
				if all = slices.DeleteFunc(all, func(p swarm.Plugin) bool { return !strings.EqualFold(p.Name, args[0]) }); len(all) == 0 {
					err = cmp.Or[error](err, swarm.Errorf(swarm.NotFound, "there is no plugin %.80q", args[0]).WithHint("ov plugin list shows them"))
				}
			}
			if err != nil {
				return err
			}
			var rows [][]string
			var failures error
			for i, old := range all {
				if newRef {
					old.Ref = ref
				}
				if updated, err := updatePlugin(cmd.Context(), c, old); err != nil {
					failures = errors.Join(failures, fmt.Errorf("%s stays as it was: %w", old.Name, err))
				} else {
					all[i] = updated
				}
				rows = append(rows, []string{old.Name, versionOf(old), versionOf(all[i])})
			}
			return a.show(pluginsDocument{envelopeOf(cmd, failures), all}, func() {
				a.list("No plugins. Add one: ov plugin install SOURCE", []string{"PLUGIN", "WAS", "IS"}, rows)
				if failures != nil {
					a.log.line("%v", failures)
				}
			})
		},
	}
	cmd.Flags().StringVar(&ref, "ref", "", "the tag, branch or commit to follow from now on; '' for the highest version tag")
	return cmd
}

func updatePlugin(ctx context.Context, c *client.Client, p swarm.Plugin) (swarm.Plugin, error) {
	req, err := pluginRequest(ctx, p.PluginSource)
	if err != nil {
		return p, err
	}
	return c.UpdatePlugin(ctx, p.Name, req)
}

func (a *app) pluginChange(use, short, done string, change func(*client.Client, context.Context, string) (swarm.Plugin, error)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.client()
			if err != nil {
				return err
			}
			p, err := change(c, cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.show(pluginDocument{envelopeOf(cmd, nil), p}, func() { a.out.line("%s is %s. Agents at work keep what they have.", p.Name, done) })
		},
	}
}
