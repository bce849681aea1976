package main

import (
	"slices"

	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) sessionCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "session",
		Short: "List, make, rename, stop and remove sessions",
		Example: `  stagefs session fork default experiment
  stagefs -s experiment run -- make`,
	}, a.sessionListCommand(), a.sessionNewCommand(), a.sessionForkCommand(), a.sessionRenameCommand(), a.sessionStopCommand(),
		a.sessionRemoveCommand(), a.sessionPruneCommand(), a.sessionModeCommand())
}

// sessionNames accepts n names. An empty one would mean the default session to the daemon.
func sessionNames(n int) cobra.PositionalArgs {
	return cobra.MatchAll(cobra.ExactArgs(n), func(_ *cobra.Command, args []string) error {
		if slices.Contains(args, "") {
			return control.NewError(control.Invalid, "a session's name cannot be empty", "")
		}
		return nil
	})
}

func (a *app) sessionNewCommand() *cobra.Command {
	var params control.CreateParams
	command := &cobra.Command{
		Use:     "new NAME",
		Short:   "Make an empty session",
		Example: "  stagefs session new refactor\n  stagefs session new retry --from main",
		Args:    sessionNames(1),
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params.Session = args[0]
			result, err := t.Create(command.Context(), params)
			if err == nil {
				err = a.showNotices(command.Context(), t)
			}
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) { p.linef("Made session %s.", result.Session) })
		},
	}
	addFromFlags(command, &params.From, &params.Branch)
	return command
}

func (a *app) sessionForkCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "fork FROM TO",
		Short:   "Make a session that starts with another's changes",
		Example: "  stagefs session fork default experiment",
		Args:    sessionNames(2),
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			result, err := t.ForkSession(command.Context(), control.ForkParams{From: args[0], To: args[1]})
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) { p.linef("Made session %s from %s.", result.Session, args[0]) })
		},
	}
}
