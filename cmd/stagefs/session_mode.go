package main

import (
	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) sessionModeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mode staged|immediate",
		Short: "Stage the session's writes, or pass them to the real tree",
		Long: `Switch the mode of a session that has no changes, no run and no lasting mount.

In immediate mode every write goes straight to the real tree. Nothing is staged,
and nothing can be undone.`,
		Example:   "  stagefs -s direct session mode immediate",
		ValidArgs: []string{control.Staged, control.Immediate},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			result, err := t.SetMode(command.Context(), control.SetModeParams{Session: t.session, Mode: args[0]})
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) { describeMode(p, result.Session, result.Mode) })
		},
	}
}

func describeMode(p *page, session, mode string) {
	if mode == control.Immediate {
		p.linef("Session %s is in immediate mode: writes go straight to the real tree, and cannot be undone.", session)
	} else {
		p.linef("Session %s stages its writes.", session)
	}
}
