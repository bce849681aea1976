package main

import (
	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) undoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "undo",
		Short: "Take back the last commit, discard, sync, restore, rewind or revert",
		Example: `  stagefs commit
  stagefs undo    # the real tree is as before, and the changes are staged again`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			result, err := t.Undo(command.Context(), control.SessionParams{Session: t.session})
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) { describeUndo(p, result) })
		},
	}
}

func describeUndo(p *page, result control.UndoResult) {
	if result.Branch != "" {
		p.linef("Took back the commit to the branch %s in session %s.", result.Branch, result.Session)
	} else if len(result.UndonePaths) == 0 {
		p.linef("Took back the %s in session %s.", result.Operation, result.Session)
	} else {
		p.linef("Took back the %s of %s in session %s:", result.Operation, count(len(result.UndonePaths), "change"), result.Session)
		p.allPaths(result.UndonePaths)
	}
	p.section("Merged with later edits:", result.MergedPaths)
	if result.SavedCheckpoint != 0 {
		p.linef("That replaced later work in the session; `stagefs restore %d` brings it back.", result.SavedCheckpoint)
	}
}
