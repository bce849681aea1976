package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

func (a *app) sessionRenameCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rename FROM TO",
		Short:   "Give a session another name",
		Example: "  stagefs session rename run-1 retry",
		Args:    sessionNames(2),
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			result, err := t.RenameSession(command.Context(), control.RenameParams{Session: args[0], To: args[1]})
			if err != nil {
				return err
			}
			a.hintSession = result.Session
			return a.report(result, func(p *page) {
				if p.linef("Renamed session %s to %s.", args[0], result.Session); result.Branch != "" && result.Branch != result.Session {
					p.linef("Its branch is still %q; `stagefs commit --branch %q` lands on another.", result.Branch, result.Session)
				}
			})
		},
	}
}

func (a *app) sessionRemoveCommand() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use:     "rm NAME...",
		Short:   "Remove sessions and their history, for good",
		Example: "  stagefs session rm experiment spike",
		Args: func(command *cobra.Command, args []string) error {
			return sessionNames(max(1, len(args)))(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			leaveView()
			if len(args) > 1 {
				return a.removeSessions(command.Context(), t, args, force)
			}
			result, err := t.RemoveSession(command.Context(), control.RemoveParams{Session: args[0], Force: force})
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) { p.linef("Removed session %s.", result.Session) })
		},
	}
	command.Flags().BoolVar(&force, "force", false, "also those with pending changes")
	return command
}

// removeSessions goes on past a session that stays, as rm does, and exits as the first failure would.
func (a *app) removeSessions(ctx context.Context, t *target, names []string, force bool) error {
	var result control.PruneResult
	status := 0
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			continue
		}
		_, err := t.RemoveSession(ctx, control.RemoveParams{Session: name, Force: force})
		if _, stopped := errors.AsType[*interruption](err); stopped {
			return errors.Join(err, a.reportRemoved(result))
		} else if err == nil {
			result.Removed = append(result.Removed, name)
			continue
		}
		result.Kept = append(result.Kept, control.KeptSession{Session: name, Reason: explain(err).Message})
		if failed := a.complain(explain(err)); status == 0 {
			status = failed
		}
	}
	if err := a.reportRemoved(result); err != nil {
		return err
	}
	return exitStatus(status)
}

func (a *app) reportRemoved(result control.PruneResult) error {
	return a.report(result, func(p *page) {
		for _, name := range result.Removed {
			p.linef("Removed session %s.", name)
		}
	})
}

func (a *app) sessionPruneCommand() *cobra.Command {
	var params control.PruneParams
	command := &cobra.Command{
		Use:   "prune",
		Short: "Remove the sessions that have nothing left to land",
		Long: `Remove each session that has nothing left to land and is not in use. Its history
goes with it, and this cannot be undone.

A session also stays if it has leftovers that may exist nowhere else: changes to
ignored files, git's settings or your home, open comments, checkpoints that you
saved, or what a forced commit wrote over.`,
		Example: "  stagefs session prune --dry-run\n  stagefs session prune",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			result, err := t.PruneSessions(command.Context(), params)
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) { describePruned(p, result, params.DryRun) })
		},
	}
	command.Flags().BoolVar(&params.DryRun, "dry-run", false, "say which would go; remove none")
	command.Flags().BoolVar(&params.Leftovers, "leftovers", false, "also remove those that have only leftovers")
	return command
}

func describePruned(p *page, result control.PruneResult, dryRun bool) {
	verb := "Removed"
	if dryRun {
		verb = "Would remove"
	}
	if len(result.Removed) == 0 {
		p.linef("No session to prune.")
	}
	for _, name := range result.Removed {
		p.linef("%s session %s.", verb, name)
	}
	for _, kept := range result.Kept {
		p.linef("Kept %s: %s.", kept.Session, kept.Reason)
	}
	if slices.ContainsFunc(result.Kept, func(kept control.KeptSession) bool { return kept.OnlyLeftovers }) {
		p.linef("`stagefs session prune --leftovers` also removes those that are idle and have no work to land.")
	}
}

func (a *app) sessionStopCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "stop NAME",
		Short:   "End what is running in a session; its changes stay staged",
		Example: "  stagefs session stop retry",
		Args:    sessionNames(1),
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			result, err := t.StopSession(command.Context(), control.SessionParams{Session: args[0]})
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) {
				if len(result.Stopped) == 0 {
					p.linef("Nothing is running in session %s.", result.Session)
				}
				for _, stopped := range result.Stopped {
					p.linef("Stopped %s.", display.OneLine(stopped.Command))
				}
			})
		},
	}
}
