package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stagefs/control"
	"stagefs/control/daemon"
)

func (a *app) daemonLogLevelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "log-level [error|warn|info|debug|trace]",
		Short: "Show or set how much the daemon logs",
		Long: `Show or set how much the daemon logs, until it stops. debug adds each call of the
API, and trace each FUSE request. STAGEFS_LOG sets the level that a daemon starts with.`,
		Example: `  stagefs daemon log-level trace
  tail -f "$(stagefs daemon log-level --json | jq -r .log)"`,
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{"error", "warn", "info", "debug", "trace"},
		RunE: func(command *cobra.Command, args []string) error {
			client, err := a.reachToDebug(command.Context(), daemon.Connect)
			if err != nil {
				return err
			}
			result, err := client.LogLevel(command.Context(), control.LogLevelParams{Level: control.LogLevel(strings.Join(args, ""))})
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) { p.linef("The daemon logs at level %s, to %s", result.Level, result.Log.Display()) })
		},
	}
}

func (a *app) daemonProfileCommand() *cobra.Command {
	var duration time.Duration
	var output string
	command := &cobra.Command{
		Use:   "profile goroutines|cpu|heap|allocs|mutex|block",
		Short: "Take a goroutine dump or a profile from the running daemon",
		Long: `Take a goroutine dump or a profile from the running daemon, which goes on working.
goroutines prints every stack, also when a mount hangs. The others write a file for
"go tool pprof".`,
		Example: `  stagefs daemon profile goroutines >stacks.txt
  stagefs daemon profile cpu --duration 30s -o /tmp/cpu.pprof`,
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{"goroutines", "cpu", "heap", "allocs", "mutex", "block"},
		RunE: func(command *cobra.Command, args []string) error {
			kind := args[0]
			if duration < time.Millisecond {
				return usageError(command, "--duration needs a positive time, such as 30s")
			}
			if kind != "goroutines" && output == "" && !a.json && isTerminal(a.stdout) {
				return usageError(command, "a profile is binary; name a file for it with -o")
			}
			client, err := a.reachToDebug(command.Context(), daemon.Dial)
			if errors.Is(err, daemon.ErrNotRunning) {
				return control.NewError(control.NotFound, "the daemon is not running, so there is nothing to look at", "")
			} else if err != nil {
				return err
			}
			profile, err := client.Profile(command.Context(), control.ProfileParams{Kind: kind, DurationMS: duration.Milliseconds()})
			switch {
			case err != nil:
			case output != "":
				err = os.WriteFile(a.place.Absolute(output), profile.Data, 0o600)
			case a.json:
				err = a.printJSON(profile)
			default:
				_, err = a.stdout.Write(profile.Data)
			}
			return err
		},
	}
	command.Flags().DurationVar(&duration, "duration", 10*time.Second, "how long to watch for cpu, mutex and block")
	command.Flags().StringVarP(&output, "output", "o", "", "write to `FILE`, not to standard output")
	return command
}

// reachToDebug is connect without the calls that a stuck daemon might not answer.
func (a *app) reachToDebug(ctx context.Context, reach func(context.Context, daemon.Place) (daemon.Connection, error)) (daemon.Connection, error) {
	place, err := daemon.Find(a.dir)
	if err != nil {
		return daemon.Connection{}, err
	}
	a.place = &place
	return reach(ctx, place)
}
