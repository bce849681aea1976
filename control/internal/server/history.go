package server

import (
	"context"
	"slices"

	"stagefs/control"
	"stagefs/overlaystore"
)

func historyMethods() []method {
	return []method{
		handle("session.checkpoint", (*conn).checkpoint).alsoInRuns().
			additive().asTool("checkpoint", "name", "Save the session's state, so that its owner can go back to it."),
		handle("session.log", (*conn).log).alsoInRuns().readOnly(),
		handle("session.restore", (*conn).restore),
		handle("session.undo", (*conn).undo),
	}
}

func wireEntry(entry overlaystore.HistoryEntry) control.HistoryEntry {
	return control.HistoryEntry{
		ID: entry.ID, Kind: entry.Kind, Name: entry.Name, Label: entry.Label, After: entry.After,
		Automatic: entry.Automatic, Time: entry.Time, Changes: entry.Changes,
	}
}

func (c *conn) checkpoint(ctx context.Context, params control.CheckpointParams) (control.HistoryEntry, error) {
	name, err := c.sessionName(params.Session)
	if err != nil {
		return control.HistoryEntry{}, err
	}
	session, err := c.store.Ensure(name)
	if err == nil {
		err = refuseImmediate(session, "take a checkpoint")
	}
	if err != nil {
		return control.HistoryEntry{}, err
	}
	entry, err := session.Checkpoint(ctx, overlaystore.CheckpointOptions{Name: params.Name})
	return wireEntry(entry), err
}

func (c *conn) log(_ context.Context, params control.SessionParams) (control.Log, error) {
	session, err := c.sessionToRead(params.Session)
	if session == nil {
		return control.Log{}, err
	}
	return control.Log{Entries: convert(session.Log(), wireEntry)}, nil
}

func (c *conn) restore(ctx context.Context, params control.RestoreParams) (control.RestoreResult, error) {
	if params.Checkpoint == "" {
		return control.RestoreResult{}, invalidf("restore needs the ID or the name of a checkpoint, or the ID of a step")
	}
	paths, err := c.sessionPaths(params.Session, params.Paths)
	if err != nil {
		return control.RestoreResult{}, err
	}
	session, release, err := c.keepStaged(ctx, params.Session, "restore")
	if err != nil {
		return control.RestoreResult{}, err
	}
	defer release()
	if slices.Contains(paths, ".") && slices.ContainsFunc(session.Roots(), func(root overlaystore.Root) bool { return !root.Git }) {
		return control.RestoreResult{}, invalidf("session %s has other roots, so name the paths to restore, or none for all roots", session.Name())
	}
	result, err := session.RestoreTo(ctx, params.Checkpoint, paths)
	return control.RestoreResult{RestoredPaths: wirePaths(result.Paths), KeptPaths: pathReasons(result.Kept), Notes: leftAlone(result)}, err
}

func (c *conn) undo(ctx context.Context, params control.SessionParams) (control.UndoResult, error) {
	session, err := c.session(params.Session)
	if err != nil {
		return control.UndoResult{}, err
	}
	return c.undoWithHome(ctx, session, func() (control.UndoResult, error) { return c.undoInProject(ctx, params) })
}

func (c *conn) undoInProject(ctx context.Context, params control.SessionParams) (control.UndoResult, error) {
	session, release, err := c.keepStaged(ctx, params.Session, "undo")
	if err != nil {
		return control.UndoResult{}, err
	}
	defer release()
	result, err := session.Undo(ctx)
	return control.UndoResult{
		Session: session.Name(), Operation: result.Operation, Branch: result.Branch,
		UndonePaths: wirePaths(result.Paths), MergedPaths: wirePaths(result.Merged), SavedCheckpoint: result.Saved,
	}, err
}
