package main

import (
	"context"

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
		return a.reportDiff(command.Context(), t, look, func(ctx context.Context, stream bool) (control.Diff, error) {
			params.Stream = stream
			return t.Compare(ctx, params)
		})
	}
	command.Flags().BoolVar(&params.Ignored, "ignored", false, "include their changes to what git ignores")
	return command
}
