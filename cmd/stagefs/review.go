package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"stagefs/cmd/stagefs/internal/review"
	"stagefs/control"
)

func (a *app) reviewCommand() *cobra.Command {
	var atSteps bool
	command := &cobra.Command{
		Use:   "review",
		Short: "Accept or discard the session's changes by file and hunk, on a full screen",
		Example: `  stagefs review
  stagefs -s fix-parser review`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if a.json || !isTerminal(os.Stdin) || !isCapableTerminal(a.stdout) {
				return control.NewError(control.Invalid, "review needs a terminal that can draw a screen, and has no JSON",
					"`stagefs commit -p` and `stagefs discard -p` work anywhere.")
			}
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			report, err := review.Run(command.Context(), review.Options{
				Client: t.Client, Session: t.session, Env: environment(), AtSteps: atSteps,
				Reader: a.readerIn,
				DescribeWentBack: func(session string, reverted bool, result control.RewindResult) string {
					text := page{reader: a.readerIn(session)}
					describeWentBack(&text, reverted, result)
					return text.String()
				},
				DescribeGit: func(session string, status control.Status) string {
					text := page{reader: a.readerIn(session)}
					describeGit(&text, status)
					return text.String()
				},
				DescribeCommit: func(session string, result control.CommitResult) string {
					text := page{reader: a.readerIn(session)}
					describeCommit(&text, result, false)
					return text.String()
				},
			})
			if _, writeErr := io.WriteString(a.stdout, report); err == nil {
				err = writeErr
			}
			return err
		},
	}
	command.Flags().BoolVar(&atSteps, "steps", false, "begin at the timeline of steps")
	return command
}
