package main

import (
	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) discardCommand() *cobra.Command {
	var params control.DiscardParams
	command := &cobra.Command{
		Use:   "discard [PATH...]",
		Short: "Drop the session's changes",
		Example: `  stagefs discard docs
  stagefs discard --ignored`,
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params.Session = t.session
			if params.Paths, err = t.paths(args); err != nil {
				return err
			}
			result, err := t.Discard(command.Context(), params)
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) {
				if len(result.DiscardedPaths) == 0 {
					p.linef("No changed files to discard.")
				} else {
					p.linef("Discarded %s; `stagefs undo` takes that back.", count(len(result.DiscardedPaths), "change"))
				}
			})
		},
	}
	command.Flags().BoolVar(&params.Ignored, "ignored", false, "drop only what git ignores")
	return command
}
