package main

import (
	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) syncCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sync",
		Short: "Merge the real tree's newer edits into the session, or rebase a branch session",
		Example: `  stagefs sync
  stagefs run -- vim src/api.go    # remove the conflict markers
  stagefs commit`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			result, err := t.SyncWith(command.Context(), control.SyncParams{Session: t.session, Env: environment()})
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) { describeSync(p, result) })
		},
	}
}

func describeSync(p *page, result control.SyncResult) {
	if result.Rebase != "" {
		p.section("Conflicts:", result.MarkedPaths)
		p.notes(result.Notes)
		return
	}
	p.section("Merged:", result.MergedPaths)
	p.section("Conflict markers are now in the session's copy; edit them out, then commit:", result.MarkedPaths)
	if len(result.Unmerged) > 0 {
		p.linef("Cannot be merged:")
		p.reasons(result.Unmerged)
		first, which := string(result.Unmerged[0].Path), "it"
		if len(result.Unmerged) > 1 {
			which = "the first"
		}
		p.linef("For %s, `stagefs discard %q` takes the real side, and `stagefs commit --force %[2]q` the session's.", which, first)
	}
	p.notes(result.Notes)
	if p.Len() == 0 {
		p.linef("Nothing to merge.")
	}
}
