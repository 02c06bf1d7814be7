package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// An app is what all commands share: the global flags, and where output goes.
type app struct {
	url, swarmID, project        string
	json, quiet, verbose, timing bool
	savedSwarm                   string // swarmID, while that is only the saved login's, which a checkout's wins over
	parsed                       bool   // the command line was understood, so an error is not one of usage
	acts                         bool   // the command starts or changes something

	out, log *terminal // results, and everything else
}

// execute runs a command line, and returns the status to exit with.
func execute(ctx context.Context, args []string) int {
	a := &app{out: &terminal{w: os.Stdout}, log: &terminal{w: os.Stderr}}
	began, root := time.Now(), a.rootCommand()
	if filepath.Base(os.Args[0]) == "overstory" { // for its help and its completions
		root.Use = "overstory"
	}
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		a.completeNames(root)
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if a.timing {
		defer func() { a.log.line("Done in %v", time.Since(began).Round(time.Millisecond)) }()
	}
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	// A usage error may come before --json has been parsed.
	a.json = a.json || slices.Contains(args, "--json")
	if !a.parsed {
		err = swarm.Errorf(swarm.Invalid, "%s", strings.TrimSpace(err.Error())).WithHint("see %s --help", cmd.CommandPath())
	}
	a.fail(err)
	return 1
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "ov",
		Short:             "Run AI coding agents in containers, and land their work through gates",
		Version:           version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			a.acts = !slices.Contains(lookers, cmd.Name()) && !cmd.Hidden
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			if a.parsed = err == nil; a.parsed {
				err = refuseUnsupported(cmd)
			}
			return err
		},
	}
	root.SetVersionTemplate("ov {{.Version}}\n")
	flags := root.PersistentFlags()
	flags.StringVar(&a.url, "url", os.Getenv("OVERSTORY_URL"), "the fleet's URL (OVERSTORY_URL)")
	flags.StringVarP(&a.swarmID, "swarm", "s", os.Getenv("OVERSTORY_SWARM"), "the swarm, if the fleet has several (OVERSTORY_SWARM)")
	flags.Func("project", "a `folder` in the checkout whose swarm is meant; by default the working one", func(dir string) error {
		if a.project = dir; !flags.Changed("swarm") {
			a.swarmID = "" // a flag wins over a variable
		}
		return nil
	})
	flags.BoolVar(&a.json, "json", false, "print one JSON document")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "print no progress or advice")
	flags.BoolVar(&a.verbose, "verbose", false, "print more")
	flags.BoolVar(&a.timing, "timing", false, "say on standard error how long the command took")

	root.AddCommand(
		a.serveCommand(), a.checkNetworkCommand(), a.demoCommand(), a.loginCommand(), a.tokenCommand(), a.swarmCommand(), a.applyCommand(), a.runCommand(), a.slingCommand(), a.specCommand(),
		a.statusCommand(), a.stopCommand(), a.mailCommand(), a.mergeCommand(), a.costsCommand(), a.scorecardCommand(),
		a.coordinatorCommand(), a.orchestratorCommand(), a.monitorCommand(), a.rolesCommand(), a.workflowCommand(), a.primeCommand(),
		a.groupCommand(), a.nudgeCommand(), a.inspectCommand(), a.watchCommand(), a.worktreeCommand(), a.webhookCommand(),
		a.instructionsCommand(),
		a.doctorCommand(), a.ecosystemCommand(), a.configCommand(),
		a.mcpCommand(), a.runtimesCommand(), a.imagesCommand(), a.versionCommand(),
		a.initCommand(), a.hooksCommand(), a.agentsCommand(), a.waitCommand(), a.cleanCommand(), completionsCommand(),
		a.pauseCommand(), a.unpauseCommand(), a.drainCommand(), a.undrainCommand(), a.backupCommand(), a.restoreCommand(),
	)
	root.AddCommand(a.dashboardCommand(), a.needsCommand(), a.metricsCommand(), a.shellCommand())
	root.AddCommand(a.pluginCommand(), a.skillCommand())
	root.AddCommand(a.scheduleCommand())
	root.AddCommand(a.chatCommand())
	root.AddCommand(a.expertiseCommand())
	root.AddCommand(a.taskCommand())
	root.AddCommand(a.viewCommands()...)
	root.AddCommand(replacedCommands()...)
	return root
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
			return swarm.Errorf(swarm.Invalid, "%s needs a command", cmd.CommandPath()).
				WithHint("add one of %s", strings.Join(each(cmd.Commands(), (*cobra.Command).Name), ", "))
		}
		return cmd.Help()
	}}
	cmd.AddCommand(commands...)
	return cmd
}

const unsupportedKey = "unsupported"

// unsupported declares flags of Overstory's that a command does not have, so
// that they are refused for what they are.
func unsupported(cmd *cobra.Command, hint string, names ...string) {
	for _, name := range names {
		hiddenFlag(cmd, name).Annotations = map[string][]string{unsupportedKey: {hint}}
	}
}

// accepted declares flags of Overstory's that ask for what always happens here.
func accepted(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		hiddenFlag(cmd, name)
	}
}

// hiddenFlag declares a flag that nothing reads. One whose name ends in = takes
// a value, and a comma sets off its letter.
func hiddenFlag(cmd *cobra.Command, name string) *pflag.Flag {
	name, takesValue := strings.CutSuffix(name, "=")
	name, letter, _ := strings.Cut(name, ",")
	if takesValue {
		cmd.Flags().StringP(name, letter, "", "")
	} else {
		cmd.Flags().BoolP(name, letter, false, "")
	}
	flag := cmd.Flags().Lookup(name)
	flag.Hidden = true
	return flag
}

func refuseUnsupported(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if hint, ok := flag.Annotations[unsupportedKey]; ok {
			err = swarm.Errorf(swarm.Unsupported, "--%s is not supported in this version", flag.Name).WithHint("%s", hint[0])
		}
	})
	return err
}
