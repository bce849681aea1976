package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"stagefs/control"
	"stagefs/control/internal/homes"
	"stagefs/control/internal/views"
	"stagefs/overlaystore"
)

// stopPatience outlasts the time that a command is given to end before it is killed.
const stopPatience = 15 * time.Second

func upkeepMethods() []method {
	return []method{
		handle("session.rename", (*conn).renameSession).countsRuns(),
		handle("session.prune", (*conn).pruneSessions).countsRuns(),
		handle("session.stop", (*conn).stopSession).countsRuns(),
	}
}

// whyInUse is empty for a session that no program uses.
func (s *Server) whyInUse(name string) string {
	switch {
	case s.views.Runs(name) > 0 || s.activity.IsHeld(name):
		return "something is running in it"
	case slices.ContainsFunc(s.views.List(), func(mount control.Mount) bool { return mount.Session == name && mount.Lasting }):
		return "it is mounted"
	}
	return ""
}

func (c *conn) renameSession(ctx context.Context, params control.RenameParams) (control.RenameResult, error) {
	result := control.RenameResult{Session: params.To}
	name, err := c.sessionName(params.Session)
	if err != nil {
		return result, err
	}
	session, err := c.store.Session(name)
	if err != nil {
		return result, err
	}
	if why := c.whyInUse(name); why != "" {
		return result, control.NewError(control.Rejected, fmt.Sprintf("session %s cannot be renamed while %s; nothing was changed", name, why),
			fmt.Sprintf("`stagefs session stop %q` ends its runs, and `stagefs unmount` its mount.", name))
	}
	if branch := session.Branch(); branch != nil {
		result.Branch = branch.Branch
	}
	return result, c.views.WithoutMount(ctx, name, func() error {
		return c.views.WithoutMount(ctx, views.HomeOf(name), func() error {
			var recordsErr error
			err := c.homes.Follow(ctx, homes.Move{From: name, To: params.To}, func() error {
				if err := session.Rename(ctx, params.To); err != nil {
					return err
				}
				c.activity.Forget(name)
				recordsErr = errors.Join(c.agents.Rename(name, params.To), c.journal.Rename(name, params.To))
				return nil
			})
			return errors.Join(err, recordsErr)
		})
	})
}

func (c *conn) pruneSessions(ctx context.Context, params control.PruneParams) (result control.PruneResult, err error) {
	for _, name := range c.store.SessionNames() {
		kept, err := c.pruneSession(ctx, name, params)
		switch kept.Session = name; {
		case errors.Is(err, overlaystore.ErrNotFound):
		case ctx.Err() != nil:
			return result, control.NewError(control.Cancelled, fmt.Sprintf("cancelled after removing %d of the sessions", len(result.Removed)), "")
		case err != nil:
			result.Kept = append(result.Kept, control.KeptSession{Session: name, Reason: c.explain(err).Message})
		case kept.Reason != "":
			result.Kept = append(result.Kept, kept)
		default:
			result.Removed = append(result.Removed, name)
		}
	}
	return result, nil
}

// pruneSession gives no reason for a session that goes.
func (c *conn) pruneSession(ctx context.Context, name string, params control.PruneParams) (kept control.KeptSession, err error) {
	session, err := c.store.Session(name)
	if kept.Reason = c.whyInUse(name); kept.Reason != "" || err != nil {
		return kept, err
	}
	if session.Immediate() {
		return control.KeptSession{Reason: "it is in immediate mode"}, nil
	}
	losses, err := c.lossesOf(ctx, session)
	switch {
	case err != nil:
	case losses.Work != "":
		kept.Reason = "it has work to land"
	case len(losses.Leftovers) > 0 && !params.Leftovers:
		kept.Reason, kept.OnlyLeftovers = "it has "+strings.Join(losses.Leftovers, "; "), true
	case !params.DryRun:
		_, err = c.removeSession(ctx, control.RemoveParams{Session: name, Expect: losses.Digest})
	}
	return kept, err
}

func (c *conn) stopSession(ctx context.Context, params control.SessionParams) (control.StopResult, error) {
	session, err := c.sessionToRead(params.Session)
	if session == nil {
		return control.StopResult{Session: control.DefaultSession}, err
	}
	name := session.Name()
	c.agents.StopAll(name) // first, so that a turn ends as a stopped one and not as a failure
	waiting, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	stopped, left := c.activity.Stop(waiting, name)
	endedKept, leftKept := c.views.EndKept(waiting, name)
	asCommand := func(process string) control.RunningCommand { return control.RunningCommand{Command: process} }
	stopped, left = append(stopped, convert(endedKept, asCommand)...), append(left, convert(leftKept, asCommand)...)
	if len(left) > 0 && ctx.Err() == nil {
		return control.StopResult{}, control.NewError(control.Failed,
			fmt.Sprintf("%q was asked to stop, and is still running in session %s; staged work is safe", left[0].Command, name),
			"End it where it was started. If it is suspended there, it stops when it is resumed.")
	}
	return control.StopResult{Session: name, Stopped: stopped}, ctx.Err()
}
