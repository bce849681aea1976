package main

import (
	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) discardCommand() *cobra.Command {
	var params control.DiscardParams
	var patch bool
	command := &cobra.Command{
		Use:   "discard [PATH...]",
		Short: "Drop the session's changes",
		Example: `  stagefs discard docs
  stagefs discard -p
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
			if patch {
				params.Select, err = a.pick(command.Context(), t, "discard", params.Paths, func(change control.Change, _ bool) bool {
					return change.Ignored || !params.Ignored
				})
				if err != nil {
					return err
				}
				if len(params.Select) == 0 {
					return a.report(control.DiscardResult{}, func(p *page) { p.linef("Nothing to discard.") })
				}
				params.Paths, params.Ignored = nil, false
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
	command.Flags().BoolVarP(&patch, "patch", "p", false, "choose hunk by hunk; the rest stays staged")
	command.Flags().BoolVar(&params.Ignored, "ignored", false, "drop only what git ignores")
	return command
}
