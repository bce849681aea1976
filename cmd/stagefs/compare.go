package main

import (
	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) compareCommand() *cobra.Command {
	var params control.CompareParams
	command := &cobra.Command{
		Use:   "compare FROM TO [PATH...]",
		Short: "Show the patch that turns one session's view into another's",
		Example: `  stagefs compare first-try second-try
  stagefs compare first-try second-try src --stat`,
		Args: cobra.MatchAll(cobra.MinimumNArgs(2), func(command *cobra.Command, args []string) error {
			return sessionNames(2)(command, args[:2])
		}),
	}
	look := addListingFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		t, err := a.connect(command.Context())
		if err != nil {
			return err
		}
		params.From, params.To, params.Stat = args[0], args[1], look.stat || look.nameOnly
		if params.Paths, err = t.paths(args[2:]); err != nil {
			return err
		}
		diff, err := t.Compare(command.Context(), params)
		if err != nil {
			return err
		}
		return a.reportDiff(t, look, diff)
	}
	command.Flags().BoolVar(&params.Ignored, "ignored", false, "include their changes to what git ignores")
	return command
}
