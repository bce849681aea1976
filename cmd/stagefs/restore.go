package main

import (
	"strings"

	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore ID|NAME [PATH...]",
		Short: "Put the view back to a checkpoint or to just after a step; the real tree is left alone",
		Example: `  stagefs restore tests-pass
  stagefs restore 7 src/api.go
  stagefs restore @14`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params := control.RestoreParams{Session: t.session, Checkpoint: args[0]}
			if params.Paths, err = t.paths(args[1:]); err != nil {
				return err
			}
			result, err := t.Restore(command.Context(), params)
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) {
				if len(result.RestoredPaths) == 0 {
					p.linef("No file differs from %s.", momentName(args[0]))
				} else {
					p.linef("Restored %s; `stagefs undo` takes that back.", count(len(result.RestoredPaths), "path"))
				}
				describeLeftAlone(p, result.KeptPaths, result.Notes)
			})
		},
	}
}

func momentName(id string) string {
	if strings.HasPrefix(id, "@") {
		return "step " + id
	}
	return "checkpoint " + id
}
