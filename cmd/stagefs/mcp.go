package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"stagefs/control"
	"stagefs/control/daemon"
	"stagefs/control/mcp"
)

func (a *app) mcpCommand() *cobra.Command {
	options := mcp.Options{Version: thisRelease().String()}
	var hostTools string
	command := &cobra.Command{
		Use:   "mcp",
		Short: "Offer a session to a model, as an MCP server on standard input and output",
		Example: `  claude mcp add stagefs -- stagefs mcp
  stagefs -s assistant mcp --allow-commit`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			a.json = false // standard output carries the protocol alone
			if hostTools != "" {
				return mcp.JoinHostTools(command.Context(), hostTools)
			}
			place, doubt, err := daemon.FindStripped(a.dir)
			if err != nil {
				return err
			}
			if doubt != "" {
				a.warnf("%s", doubt)
				options.Caveat = "Tell the user: " + doubt + "."
			}
			options.Connect = func(ctx context.Context) (*control.Client, error) {
				conn, err := connectToSession(ctx, place, cmp.Or(a.session, place.Session))
				return conn.Client, err
			}
			conn, err := connectToSession(command.Context(), place, cmp.Or(a.session, place.Session))
			if err != nil {
				return err
			}
			err = ensureSession(command.Context(), conn)
			conn.Close()
			if err != nil {
				return err
			}
			options.Methods = conn.Offers.Methods
			if options.AllowCommit && !slices.Contains(options.Methods, "session.commit") {
				a.warnf("--allow-commit has no effect inside a run, which cannot commit")
			}
			return mcp.Serve(command.Context(), options)
		},
	}
	command.Flags().BoolVar(&options.AllowCommit, "allow-commit", false, "let the model commit to the real tree")
	command.Flags().StringVar(&hostTools, "host-tools", "", "be the server of a turn's host tools, at `SOCKET`")
	command.Flags().Lookup("host-tools").Hidden = true
	return command
}

// connectToSession returns a connection whose calls default to the session and to our environment.
func connectToSession(ctx context.Context, place daemon.Place, session string) (daemon.Connection, error) {
	conn, err := daemon.Connect(ctx, place)
	if err != nil {
		return conn, err
	}
	if session != "" && session != conn.Offers.Session {
		err = conn.UseSession(ctx, session)
	}
	if err == nil && !conn.Offers.Restricted {
		err = conn.ConfigureHost(ctx, control.HostParams{Env: environment()})
	}
	if err != nil {
		conn.Close()
	}
	return conn, err
}

// ensureSession creates the connection's default session, unless it exists.
func ensureSession(ctx context.Context, conn daemon.Connection) error {
	if conn.Offers.Restricted {
		return nil
	}
	_, err := conn.Call(ctx, "session.create", nil)
	if failure, ok := errors.AsType[*control.Error](err); ok && failure.Kind == control.Conflict {
		return nil
	}
	return err
}
