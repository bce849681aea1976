package server

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"stagefs/control"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

func statusMethods() []method {
	return []method{
		handle("session.status", (*conn).status).alsoInRuns().readOnly().
			asTool("status", "all", "List the session's pending changes. all lists each file of an ignored directory."),
		handle("session.diff", (*conn).diff).alsoInRuns().readOnly().bulky().
			asTool("diff", "paths ignored stat from to",
				"Show the pending changes as a patch, or with stat only their line counts. from and to name steps or checkpoints to compare instead."),
		handle("session.compare", (*conn).compareSessions).readOnly(),
		handle("session.hunks", (*conn).hunks).readOnly(),
	}
}

func (c *conn) status(ctx context.Context, params control.StatusParams) (control.Status, error) {
	session, err := c.sessionToRead(params.Session)
	if session == nil {
		return control.Status{Session: control.DefaultSession, Mode: control.Staged}, err
	}
	look := session.Status
	if c.restricted() {
		look = session.StatusInRun
	} else if params.Uncommitted && session.Branch() != nil {
		look = func(ctx context.Context, _ bool) (overlaystore.Status, error) { return session.Uncommitted(ctx) }
	}
	status, err := look(ctx, params.All)
	if err != nil {
		return control.Status{}, err
	}
	result := control.Status{
		Session: session.Name(), Mode: modeName(session.Immediate()), Revision: status.Revision, Digest: status.Digest,
		TotalBytesPending: status.BytesPending, GitPending: status.GitPending, GitFailure: status.GitFailure,
		Git: wireRepositories(status.Repositories, status.Arrivals), GitObstacles: pathReasons(status.Obstacles),
		Changes: convert(status.Changes, wireChange), Branch: wireBranchStatus(status.Branch),
		Roots: convert(session.Roots(), wireRoot),
	}
	if result.Home, err = c.homeChanges(ctx, session, params.All); err != nil {
		return control.Status{}, err
	}
	if err := pointOutAutoruns(ctx, session, result.Changes); err != nil {
		return control.Status{}, err
	}
	if !status.Oldest.IsZero() {
		result.OldestPendingAgeMS = max(0, time.Since(status.Oldest).Milliseconds())
	}
	return result, nil
}

func wireRepository(r overlaystore.Repository) control.Repository {
	return control.Repository{
		Path: control.Path(r.Path), Branch: r.Branch, NewCommits: r.NewCommits, HeadMoved: r.HeadMoved,
		SwitchedFrom: r.SwitchedFrom, SwitchedTo: r.SwitchedTo, Arrivals: &control.Arrivals{},
	}
}

func wireChange(change overlaystore.Change) control.Change {
	return control.Change{
		Path: control.Path(change.Path), OldPath: control.Path(change.OldPath), Kind: control.ChangeKind(change.Kind),
		BytesAdded: change.BytesAdded, BytesRemoved: change.BytesRemoved,
		Ignored: change.Ignored, EditedMeanwhile: change.EditedMeanwhile,
		Conflict: change.Conflict != "", ConflictReason: change.Conflict,
		Directory: change.Dir, FoldedFiles: change.Folded, Guarded: change.Guarded, HidesNewer: change.HidesNewer,
		Version: change.Version,
	}
}

func (c *conn) diff(ctx context.Context, params control.DiffParams) (control.Diff, error) {
	result := control.Diff{Encoding: control.UTF8}
	share := c.takeHomeShare(params.Session, &params.Paths, nil)
	plain := params.From+params.To+params.Step+params.Commit == "" && !params.Commits
	if wholeHome := share.isRoot(params.Root); share.isNamed() || wholeHome {
		if !plain || len(params.Paths) > 0 || params.Root != "" && !wholeHome {
			return result, invalidf("the home is in no checkpoint, step or other root, so its changes are shown by themselves")
		}
		return c.homeDiff(ctx, share, params)
	}
	if params.Root != "" && (params.Commits || params.Commit+params.Step != "") {
		return result, invalidf("root goes with neither commits nor step")
	}
	selected, err := c.selection(params.Session, params.Paths, params.Ignored)
	if err != nil {
		return result, err
	}
	find := c.sessionToRead
	if len(selected.Paths) > 0 || params.Root != "" || params.From != "" || params.To != "" || params.Step != "" {
		find = c.session // only a session can say that a path names nothing
	}
	session, err := find(params.Session)
	if session == nil {
		return result, err
	}
	if params.Commits || params.Commit != "" {
		patch, err := c.patchOfCommits(ctx, session, selected.Paths, params)
		if err == nil && params.Stream {
			parts := c.streamPatch(ctx)
			for part := range slices.Chunk(patch.Text, 64<<10) {
				_, _ = parts.Write(part) // which never fails
			}
			parts.flush()
			patch.Text = nil
		}
		return encodePatch(patch), err
	}
	if params.Step != "" {
		if params.From != "" || params.To != "" {
			return result, invalidf("step goes with neither from nor to")
		}
		shown, err := c.show(ctx, control.ShowParams{Session: params.Session, Step: params.Step, Paths: params.Paths, Stat: params.Stat, Stream: params.Stream})
		return shown.Diff, err
	}
	if params.To != "" || strings.HasPrefix(params.From, "@") {
		diff, err := session.DiffBetween(ctx, params.From, params.To, selected, c.restricted())
		if err != nil {
			return result, err
		}
		wired, err := c.patchOfRoot(ctx, session, diff.Files, selected, params)
		wired.NotKept = wirePaths(diff.NotKept)
		return wired, err
	}
	var files []overlaystore.FileDiff
	if params.From == "" {
		files, err = session.DiffToCommit(ctx, selected)
	} else {
		files, err = session.DiffSince(ctx, params.From, selected)
	}
	if err == nil && c.restricted() {
		files, err = session.DiffInRun(files, selected)
	}
	if err != nil {
		return result, err
	}
	return c.patchOfRoot(ctx, session, files, selected, params)
}

func (c *conn) wirePatch(ctx context.Context, files []overlaystore.FileDiff, statOnly, stream bool) (control.Diff, error) {
	return c.wirePatchBy(ctx, c.git, files, statOnly, stream)
}

func (c *conn) wirePatchBy(ctx context.Context, maker *gitctl.Workspace, files []overlaystore.FileDiff, statOnly, stream bool) (control.Diff, error) {
	options, parts := gitctl.PatchOptions{StatOnly: statOnly}, c.streamPatch(ctx)
	if stream {
		options.To = parts
	}
	patch, err := maker.Patch(ctx, files, options)
	parts.flush()
	return encodePatch(patch), cmp.Or(err, ctx.Err()) // after a cancel, parts are dropped
}

// streamPatch returns a stream of patch notifications for this call.
func (c *conn) streamPatch(ctx context.Context) *outputStream {
	return &outputStream{send: func(data []byte) {
		part := control.PatchPart{ID: callID(ctx)}
		part.Data, part.Encoding = encodeBytes(data)
		_ = push(ctx, c, "", "patch", part) // a client that has gone cancels the call
	}}
}

func encodePatch(patch gitctl.Patch) control.Diff {
	var result control.Diff
	result.Files = convert(patch.Files, func(file gitctl.FileStat) control.FileStat {
		return control.FileStat{
			Path: control.Path(file.Path), OldPath: control.Path(file.OldPath),
			LinesAdded: file.Added, LinesRemoved: file.Removed, Binary: file.Binary,
		}
	})
	result.Patch, result.Encoding = encodeBytes(patch.Text)
	return result
}
