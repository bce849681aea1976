package main

import (
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"stagefs/cmd/stagefs/internal/dashboard"
	"stagefs/control"
)

func (a *app) dashboardCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "dashboard",
		Short: "Watch and manage all sessions, on a live screen",
		Long: `Show every session of the workspace as it changes: its branch and changes,
conflicts, what is running, its ports, and the hosts that it was refused.

From there you can review, compare, sync, commit, open a shell, stop and remove.
Press ? for the keys.`,
		Example: "  stagefs dashboard",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if a.json || !isTerminal(os.Stdin) || !isCapableTerminal(a.stdout) {
				return control.NewError(control.Invalid, "the dashboard needs a terminal that can draw a screen, and has no JSON",
					"`stagefs session list` gives the same facts anywhere.")
			}
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			inSession := func(session string, describe func(*page)) string {
				text := page{reader: a.readerIn(session)}
				describe(&text)
				return text.String()
			}
			return dashboard.Run(command.Context(), dashboard.Options{
				Client: t.Client, Workspace: t.place.Root, Session: t.session, Env: environment(), Reader: a.readerIn,
				Command: func(session string, args ...string) *exec.Cmd {
					return exec.Command(ownPath(), append([]string{"-C", t.place.Root, "-s", session}, args...)...)
				},
				DescribeStatus: func(status control.Status) string {
					return inSession(status.Session, func(p *page) { describeStatus(p, status) })
				},
				DescribeCommit: func(session string, result control.CommitResult) string {
					return inSession(session, func(p *page) { describeCommit(p, result, false) })
				},
				DescribeSync: func(session string, result control.SyncResult) string {
					return inSession(session, func(p *page) { describeSync(p, result) })
				},
			})
		},
	}
}
