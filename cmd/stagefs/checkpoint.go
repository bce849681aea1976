package main

import (
	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) checkpointCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "checkpoint [NAME]",
		Short:   "Save the session's state",
		Example: "  stagefs checkpoint tests-pass",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params := control.CheckpointParams{Session: t.session}
			if len(args) == 1 {
				params.Name = args[0]
			}
			entry, err := t.Checkpoint(command.Context(), params)
			if err != nil {
				return err
			}
			return a.report(entry, func(p *page) {
				p.linef("Saved %s as checkpoint %d.", count(entry.Changes, "change"), entry.ID)
			})
		},
	}
}
