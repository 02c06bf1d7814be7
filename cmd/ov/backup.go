package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup [FILE]", Short: "Save the running fleet's records and repositories in one file", Args: cobra.MaximumNArgs(1),
		Long: `Save the running fleet's records and repositories in one file, by default
overstory-TIME.zip. It holds all the swarms' code and mail, and no token or key.
A file that is there is replaced only by a whole backup.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			path := time.Now().UTC().Format("overstory-20060102T150405Z.zip")
			if len(args) > 0 {
				path = args[0]
			}
			manifest, err := a.download(cmd.Context(), path)
			if err != nil {
				return err
			}
			return a.show(struct {
				envelope
				File string `json:"file"`
				fleet.Manifest
			}{envelopeOf(cmd, nil), path, manifest}, func() {
				a.out.line("Saved the fleet in %s (swarms: %d).", path, len(manifest.Swarms))
			})
		},
	}
}

func (a *app) download(ctx context.Context, path string) (none fleet.Manifest, _ error) {
	c, err := a.client()
	if err != nil {
		return none, err
	}
	// A rename would replace a device or a link, and not write to it.
	if info, err := os.Lstat(path); path == "-" || (err == nil && !info.Mode().IsRegular()) {
		return none, swarm.Errorf(swarm.Invalid, "%s is not a plain file", path).WithHint("name the file to write, such as fleet.zip")
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return none, swarm.Errorf(swarm.Invalid, "cannot write %s: %v", path, err).WithHint("name a file in a folder that you can write to")
	}
	defer func() { _ = file.Cleanup() }() // it fails only if the folder has gone
	if err := c.Backup(ctx, file); err != nil {
		return none, err
	}
	// A proxy may end a cut answer as if it were whole.
	manifest, err := fleet.CheckBackup(file.File)
	if err != nil {
		return none, fmt.Errorf("what the fleet sent was not kept: %w", err)
	}
	return manifest, file.CloseAtomicallyReplace()
}

func (a *app) restoreCommand() *cobra.Command {
	var opts fleet.RestoreOptions
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Make a data folder from a backup", Args: cobra.ExactArgs(1),
		Long: `Make a data folder from a backup. The folder must be empty, or not there.
If --config names an external NATS, the backup goes there instead, into an
account that no fleet has used.

A fleet that is started on it carries on with the work that was live, and pushes
to the same remotes. To look at a backup while the original runs, use --paused.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return swarm.Errorf(swarm.Invalid, "%v", err).WithHint("name a file that ov backup wrote")
			}
			defer func() { _ = file.Close() }() // it was only read
			manifest, err := fleet.Restore(cmd.Context(), file, opts)
			if err != nil {
				return fmt.Errorf("cannot restore %s: %w", args[0], err)
			}
			start := "Start it, with your fleet.yaml and keys: ov serve --data " + opts.DataDir
			if manifest.NATS != "" {
				opts.DataDir, start = "", "It is in NATS. Start it with your keys, on a new data folder: ov serve --config "+opts.ConfigFile+" --data DIR"
			}
			return a.show(struct {
				envelope
				Data string `json:"data"`
				fleet.Manifest
			}{envelopeOf(cmd, nil), opts.DataDir, manifest}, func() {
				a.out.line("Restored the fleet as it was at %s (swarms: %d).", manifest.CreatedAt.Local().Format(time.DateTime), len(manifest.Swarms))
				a.advise("%s", start)
			})
		},
	}
	cmd.Flags().StringVar(&opts.DataDir, "data", defaultDataDir(), "the folder to fill (OVERSTORY_DATA)")
	cmd.Flags().StringVar(&opts.ConfigFile, "config", os.Getenv("OVERSTORY_CONFIG"), "the fleet.yaml that it is to run with (OVERSTORY_CONFIG)")
	cmd.Flags().BoolVar(&opts.Paused, "paused", false, "have the fleet start no turn or merge until ov unpause --fleet")
	return cmd
}
