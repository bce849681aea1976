package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"stagefs/control"
	"stagefs/control/daemon"
)

// daemonReport is what the daemon commands print. The status is absent when none is running.
type daemonReport struct {
	Running bool `json:"running"`
	*control.DaemonStatus
}

func (a *app) daemonCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "daemon",
		Short:   "Start, stop and inspect the workspace's daemon",
		Long:    "Each workspace has one daemon. Commands start it when they need it, and it exits when it is idle.",
		Example: "  stagefs daemon status",
	}, a.daemonStartCommand(), a.daemonStopCommand(), a.daemonStatusCommand(), a.daemonLogLevelCommand(), a.daemonProfileCommand(), daemonServeCommand())
}

func (a *app) daemonStartCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "start",
		Short:   "Start the daemon, unless it is running",
		Example: "  stagefs daemon start --json | jq -r .socket",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			status, err := t.DaemonStatus(command.Context())
			if err != nil {
				return err
			}
			return a.reportDaemon(&status)
		},
	}
}

func (a *app) daemonStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Say whether the daemon is running, and what it has mounted",
		Example: "  stagefs daemon status --json | jq .pid",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, status, err := a.runningDaemon(command.Context())
			if err != nil {
				return err
			}
			return a.reportDaemon(status)
		},
	}
}

func (a *app) daemonStopCommand() *cobra.Command {
	var params control.StopParams
	command := &cobra.Command{
		Use:     "stop",
		Short:   "Unmount every view and stop the daemon; changes stay staged",
		Example: "  stagefs daemon stop",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			t, status, err := a.runningDaemon(ctx)
			if err != nil {
				return err
			}
			if status == nil {
				return a.reportDaemon(nil)
			}
			leaveView()
			if err := t.Stop(ctx, params); err != nil && !isStopping(err) {
				return err
			}
			if err := daemon.AwaitExit(ctx, t.place, status.PID); err != nil {
				return err
			}
			return a.report(daemonReport{}, func(p *page) { p.linef("Stopped the daemon.") })
		},
	}
	command.Flags().BoolVar(&params.Force, "force", false, "also when programs are using a view; they lose it")
	return command
}

func daemonServeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "serve ROOT",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(_ *cobra.Command, args []string) error { return daemon.Serve(args[0], thisRelease().String()) },
	}
}

// runningDaemon connects without starting a daemon. The status is nil if there is none.
func (a *app) runningDaemon(ctx context.Context) (*target, *control.DaemonStatus, error) {
	place, err := daemon.Find(a.dir)
	if err != nil {
		return nil, nil, err
	}
	conn, err := daemon.Dial(ctx, place)
	if errors.Is(err, daemon.ErrNotRunning) {
		return nil, nil, daemon.ClearDeadMounts(place)
	} else if err != nil {
		return nil, nil, err
	}
	status, err := conn.DaemonStatus(ctx)
	if isStopping(err) {
		return nil, nil, nil
	}
	return &target{Connection: conn, place: place}, &status, err
}

// isStopping recognises a daemon that something else stopped during a call.
func isStopping(err error) bool {
	failure, ok := errors.AsType[*control.Error](err)
	return ok && failure.Kind == control.Cancelled || errors.Is(err, control.ErrDisconnected)
}

func (a *app) reportDaemon(status *control.DaemonStatus) error {
	return a.report(daemonReport{Running: status != nil, DaemonStatus: status}, func(p *page) {
		if status == nil {
			p.linef("The daemon is not running.")
			return
		}
		p.linef("The daemon is running.")
		rows := [][]string{
			{"  workspace", status.Workspace.Display()},
			{"  pid", decimal(status.PID)},
			{"  version", status.Version},
			{"  socket", status.Socket.Display()},
			{"  log", status.Log.Display()},
		}
		for _, mount := range status.Mounts {
			rows = append(rows, []string{"  mount", mount.Path.Display() + " (" + count(mount.Runs, "run") + " in " + mount.Session + ")"})
		}
		p.table(rows)
	})
}
