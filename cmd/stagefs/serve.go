package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"stagefs/control"
	"stagefs/control/daemon"
)

func (a *app) serveCommand() *cobra.Command {
	var (
		stdio   bool
		actions []string
	)
	command := &cobra.Command{
		Use:   "serve --stdio",
		Short: "Offer the control API on standard input and output",
		Long: `Offer the control API on standard input and output, one JSON-RPC message a line.

The host is sent progress, log and output notifications. The end of input
cancels what is still running a second later, and keeps what is staged.`,
		Example: `  echo '{"jsonrpc":"2.0","id":1,"method":"session.status"}' | stagefs serve --stdio
  stagefs serve --stdio --request-permission commit,push`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			a.json = false // standard output carries the API alone
			if !stdio {
				return usageError(command, "serve needs --stdio")
			}
			if command.Flags().Changed("request-permission") && len(actions) == 0 {
				return usageError(command, "--request-permission needs a value that is not empty")
			}
			host := control.HostParams{Notifications: []string{"progress", "log", "output"}, Env: environment(), CancelAtEnd: new(true)}
			host.Skills = true
			for _, action := range actions {
				host.RequestPermission = append(host.RequestPermission, control.Action(action))
			}
			place, err := daemon.Find(a.dir)
			if err != nil {
				return err
			}
			return daemon.Relay(command.Context(), place, cmp.Or(a.session, place.Session), host, os.Stdin, a.stdout)
		},
	}
	command.Flags().BoolVar(&stdio, "stdio", false, "use standard input and output")
	command.Flags().StringSliceVar(&actions, "request-permission", nil, "ask the host before these `ACTIONS`: commit, push, exec, tool")
	return command
}
