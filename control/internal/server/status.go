package server

import (
	"context"
	"encoding/base64"
	"time"
	"unicode/utf8"

	"stagefs/control"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

func statusMethods() []method {
	return []method{
		handle("session.status", (*conn).status).alsoInRuns().readOnly().
			asTool("status", "all", "List the session's pending changes. all lists each file of an ignored directory."),
		handle("session.diff", (*conn).diff).alsoInRuns().readOnly().bulky().
			asTool("diff", "paths ignored stat", "Show the pending changes as a patch, or with stat only their line counts."),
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
	}
	status, err := look(ctx, params.All)
	if err != nil {
		return control.Status{}, err
	}
	result := control.Status{
		Session: session.Name(), Mode: modeName(session.Immediate()), Revision: status.Revision, Digest: status.Digest,
		TotalBytesPending: status.BytesPending, GitPending: status.GitPending, GitFailure: status.GitFailure,
		Git: wireRepositories(status.Repositories, status.Arrivals), GitObstacles: pathReasons(status.Obstacles),
		Changes: convert(status.Changes, wireChange),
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
	selected, err := selection(params.Paths, params.Ignored)
	if err != nil {
		return result, err
	}
	find := c.sessionToRead
	if len(selected.Paths) > 0 || params.From != "" {
		find = c.session // only a session can say that a path names nothing
	}
	session, err := find(params.Session)
	if session == nil {
		return result, err
	}
	if params.Commits || params.Commit != "" {
		patch, err := c.patchOfCommits(ctx, session, selected.Paths, params)
		return encodePatch(patch, params.Stat), err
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
	return c.wirePatch(ctx, files, params.Stat)
}

func (s *Server) wirePatch(ctx context.Context, files []overlaystore.FileDiff, statOnly bool) (control.Diff, error) {
	patch, err := s.git.Patch(ctx, files, gitctl.PatchOptions{StatOnly: statOnly})
	return encodePatch(patch, statOnly), err
}

func encodePatch(patch gitctl.Patch, statOnly bool) control.Diff {
	result := control.Diff{Encoding: control.UTF8}
	result.Files = convert(patch.Files, func(file gitctl.FileStat) control.FileStat {
		return control.FileStat{
			Path: control.Path(file.Path), OldPath: control.Path(file.OldPath),
			LinesAdded: file.Added, LinesRemoved: file.Removed, Binary: file.Binary,
		}
	})
	switch {
	case statOnly:
	case utf8.Valid(patch.Text):
		result.Patch = string(patch.Text)
	default:
		result.Patch, result.Encoding = base64.StdEncoding.EncodeToString(patch.Text), control.Base64
	}
	return result
}
