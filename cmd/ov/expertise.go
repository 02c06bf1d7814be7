package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func (a *app) expertiseCommand() *cobra.Command {
	return group("expertise", "Record and search what is learnt about the project, in this checkout's .mulch", a.expertiseRecord(), a.expertiseSearch())
}

// inCheckout runs a command that works on the checkout's files.
func (a *app) inCheckout(run func(cmd *cobra.Command, top *os.Root, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.checkout(cmd.Context())
		if err != nil {
			return err
		}
		top, err := os.OpenRoot(c.top)
		if err != nil {
			return err
		}
		defer top.Close()
		return run(cmd, top, args)
	}
}

func (a *app) expertiseRecord() *cobra.Command {
	var note swarm.Note
	cmd := &cobra.Command{
		Use: "record DOMAIN TEXT", Short: "Add a note, which later agents get once it has landed; TEXT may be - for standard input", Args: cobra.ExactArgs(2),
		Example: `  ov expertise record api 'Handlers return errors, and never write them' --files api
  ov expertise record testing 'Run make db first' --type failure --title 'Tests hang with no database'`,
		RunE: a.inCheckout(func(cmd *cobra.Command, top *os.Root, args []string) (err error) {
			note.Domain = args[0]
			if note.Text, err = readBody(args[1]); err != nil {
				return err
			}
			if note, err = a.recordNote(cmd.Context(), top, note); err != nil {
				return err
			}
			return a.show(struct {
				envelope
				Note swarm.Note `json:"note"`
			}{envelopeOf(cmd, nil), note}, func() { a.printNote(note) })
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&note.Type, "type", "", "convention, pattern, failure, decision, reference or guide; by default a convention, or with a title a pattern")
	flags.StringVar(&note.Title, "title", "", "its name, or what failed or was decided; it supersedes a note of the same type and title")
	flags.StringSliceVar(&note.Files, "files", nil, "the files and folders that it is about, from the top, with commas between; by default the whole project")
	flags.StringSliceVar(&note.Tags, "tags", nil, "more words to find it by")
	flags.StringSliceVar(&note.Supersedes, "supersedes", nil, "the ids of the notes that it corrects, which agents then no longer get")
	flags.StringVar(&note.Classification, "classification", "tactical", "how long it will hold: foundational, tactical or observational")
	return cmd
}

// recordNote takes the way that is open to the caller.
func (a *app) recordNote(ctx context.Context, top *os.Root, note swarm.Note) (swarm.Note, error) {
	if !inAgent() {
		note, err := fleet.RecordNote(top, note)
		if err != nil {
			return note, err
		}
		return note, fleet.ListDomain(top, note.Domain)
	}
	s, err := a.swarm(ctx)
	if err != nil {
		return note, err
	}
	switch told, err := s.Briefing(ctx, self()); {
	case err != nil:
		return note, err
	case told.Records == swarm.RecordsInWorktree:
		return fleet.RecordNote(top, note)
	}
	return s.RecordNote(ctx, note) // which says why, if it may not
}

func (a *app) expertiseSearch() *cobra.Command {
	var q swarm.NoteQuery
	var limit uint16
	cmd := &cobra.Command{
		Use: "search [WORD...]", Short: "Show the notes that have any of the words, the best first; with none, all",
		RunE: a.inCheckout(func(cmd *cobra.Command, top *os.Root, args []string) error {
			q.Words = strings.Join(args, " ")
			notes, warnings, err := fleet.SearchNotes(top, q)
			if err != nil {
				return err
			}
			shown := notes[:min(len(notes), cmp.Or(int(limit), len(notes)))]
			return a.show(struct {
				envelope
				Notes    []swarm.Note `json:"notes"`
				Total    int          `json:"total"`
				Warnings []string     `json:"warnings"`
			}{envelopeOf(cmd, nil), shown, len(notes), append([]string{}, warnings...)}, func() {
				for _, warning := range warnings {
					a.log.line("Warning: %s", warning)
				}
				for _, note := range shown {
					a.printNote(note)
				}
				if len(notes) == 0 {
					a.advise("No note fits.")
				} else if len(shown) < len(notes) {
					a.advise("These are %d of %d; --limit 0 shows all.", len(shown), len(notes))
				}
			})
		}),
	}
	cmd.Flags().StringSliceVar(&q.Domains, "domain", nil, "only those in these domains")
	cmd.Flags().StringSliceVar(&q.Files, "files", nil, "leave out those about other files than these files, folders and globs")
	cmd.Flags().Uint16Var(&limit, "limit", 20, "how many at most; 0 for all")
	return cmd
}

func (a *app) printNote(n swarm.Note) {
	a.out.line("%s", strings.TrimSpace(strings.Join([]string{n.ID, n.Domain, n.Type, strings.Join(n.Files, ",")}, "  ")))
	if n.Title != "" {
		a.out.line("  %s:", n.Title)
	}
	a.out.line("  %s", n.Text)
}

func declareProfile(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "profile", "", "a canopy prompt to add to its instructions, and to those of the agents below it")
}
