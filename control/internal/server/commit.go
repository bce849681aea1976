package server

import (
	"context"
	"os"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/hunks"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

func commitMethods() []method {
	return []method{
		handle("session.commit", (*conn).commit).
			asksIf(control.ActionExec, holds(func(p control.CommitParams) bool { return p.Check != "" })).
			asksIf(control.ActionCommit, holds(func(p control.CommitParams) bool { return !p.DryRun })).
			// With paths, a model could name what is guarded: git's hooks, and the settings that hold the check.
			asTool("commit", "dry_run expect",
				"Apply the pending changes to the real files, all or nothing. This is not a git commit. expect is a digest from status."),
		handle("session.discard", (*conn).discard),
		handle("session.sync", (*conn).sync),
	}
}

func (c *conn) commit(ctx context.Context, params control.CommitParams) (control.CommitResult, error) {
	if share := c.takeHomeShare(params.Session, &params.Paths, &params.Select); share.isNamed() {
		return c.commitWithHome(ctx, params, share)
	}
	return c.commitInProject(ctx, params, nil)
}

// commitInProject calls begin, if that is set, when it is about to write.
func (c *conn) commitInProject(ctx context.Context, params control.CommitParams, begin func() error) (control.CommitResult, error) {
	var none control.CommitResult
	selected, err := c.selection(params.Session, params.Paths, params.Ignored)
	if err != nil {
		return none, err
	}
	env, err := c.callerEnv(params.Env)
	if err != nil {
		return none, err
	}
	session, err := c.stagedSession(params.Session, "commit")
	if err != nil {
		return none, err
	}
	selected.Paths, err = keepToProject(ctx, session, selected.Paths, func(change overlaystore.Change) bool {
		return !change.Guarded && (params.Ignored || !change.Ignored)
	})
	if err != nil {
		return none, err
	}
	isLive := session.Branch() == nil
	switch {
	case !isLive && params.NoGit:
		return none, invalidf("a branch session lands nothing but git commits, so it cannot leave them staged")
	case !isLive:
	case params.NoGit && (params.Git || params.Branch != ""):
		return none, invalidf("a commit cannot both leave the git state staged and land it")
	case params.Branch == "" && params.Message != "":
		return none, invalidf("a message needs a branch to write the commit on")
	case params.Message != "" && (params.DryRun || params.Force || params.Expect != "" || params.Check != "" || params.Select != nil):
		return none, invalidf("a new commit with a message takes no dry run, force, expected digest, check or select")
	}
	if params.Branch != "" && params.Message == "" && isLive {
		return c.publish(ctx, session, params, env)
	}
	if params.Branch != "" && isLive {
		return c.commitBranch(ctx, session, selected, gitctl.BranchOptions{Name: params.Branch, Message: params.Message, Env: env})
	}
	if err := c.choose(ctx, session, &selected, params.Select, (*hunks.File).With); err != nil {
		return none, err
	}
	options := overlaystore.CommitOptions{Selection: selected, DryRun: params.DryRun, Force: params.Force, Expect: params.Expect}
	options.NoGit, options.WithGit = params.NoGit, params.Git
	options.Message, options.Branch, options.Env = params.Message, params.Branch, env
	if err := c.addCheck(ctx, session, &options, params.Check, env); err != nil {
		return none, err
	}
	if err := beforeWriting(&options, begin); err != nil {
		return none, err
	}
	return commitSession(ctx, session, options)
}

func commitSession(ctx context.Context, session *overlaystore.Session, options overlaystore.CommitOptions) (control.CommitResult, error) {
	committed, err := session.Commit(ctx, options)
	result := wireCommit(committed)
	if err == nil {
		noteLeftovers(ctx, session, options.DryRun, options.Check != nil, &result)
	}
	return result, err
}

func wireCommit(result overlaystore.CommitResult) control.CommitResult {
	wired := control.CommitResult{
		Digest: result.Digest, CommittedPaths: wirePaths(result.Committed), MergedPaths: wirePaths(result.Merged),
		EditedMeanwhilePaths: wirePaths(result.EditedMeanwhile), WentAlongPaths: wirePaths(result.WentAlong),
		SkippedPaths: convert(result.Skipped, func(skipped overlaystore.Failure) control.Path { return control.Path(skipped.Path) }),
		Skipped:      pathReasons(result.Skipped), Notes: result.Notes, Git: wireRepositories(result.Repositories, result.Arrivals),
	}
	if landed := result.Landed; landed != nil {
		wired.Branch, wired.Commit = landed.Branch, landed.Commit
		wired.Landed = &control.LandedBranch{Name: landed.Branch, Created: landed.Created, MadeCommit: landed.MakesCommit, Next: landed.Next}
	}
	return wired
}

func (s *Server) commitBranch(
	ctx context.Context, session *overlaystore.Session, selected overlaystore.Selection, options gitctl.BranchOptions,
) (control.CommitResult, error) {
	files, err := session.Diff(ctx, selected)
	if err != nil {
		return control.CommitResult{}, err
	}
	commit, err := s.git.CommitBranch(ctx, files, options)
	result := control.CommitResult{
		Branch: options.Name, Commit: commit,
		CommittedPaths: convert(files, func(file overlaystore.FileDiff) control.Path { return control.Path(file.Path) }),
	}
	if err == nil {
		noteLeftovers(ctx, session, false, false, &result)
	}
	return result, err
}

// environment returns the caller's environment, or else the daemon's.
func environment(entries []control.Path) ([]string, error) {
	if entries == nil {
		return os.Environ(), nil
	}
	env := make([]string, len(entries))
	for i, entry := range entries {
		env[i] = string(entry)
		if strings.ContainsRune(env[i], 0) {
			return nil, invalidf("env holds a NUL byte")
		}
	}
	return env, nil
}

func (c *conn) discard(ctx context.Context, params control.DiscardParams) (control.DiscardResult, error) {
	everything := params.Paths == nil && params.Select == nil && !params.Ignored
	if share := c.takeHomeShare(params.Session, &params.Paths, &params.Select); share.isNamed() || share.Staged != nil && everything {
		return c.discardWithHome(ctx, params, share)
	}
	return c.discardInProject(ctx, params)
}

func (c *conn) discardInProject(ctx context.Context, params control.DiscardParams) (control.DiscardResult, error) {
	selected, err := c.selection(params.Session, params.Paths, params.Ignored)
	if err != nil {
		return control.DiscardResult{}, err
	}
	session, err := c.stagedSession(params.Session, "discard")
	if err == nil {
		selected.Paths, err = keepToProject(ctx, session, selected.Paths, func(change overlaystore.Change) bool { return change.Ignored || !params.Ignored })
	}
	if err != nil {
		return control.DiscardResult{}, err
	}
	if err := c.choose(ctx, session, &selected, params.Select, (*hunks.File).Without); err != nil {
		return control.DiscardResult{}, err
	}
	discarded, err := session.Discard(ctx, selected)
	return control.DiscardResult{DiscardedPaths: wirePaths(discarded)}, err
}

func (c *conn) sync(ctx context.Context, params control.SyncParams) (control.SyncResult, error) {
	session, err := c.stagedSession(params.Session, "sync")
	if err != nil {
		return control.SyncResult{}, err
	}
	return c.syncWithHome(ctx, session, func() (control.SyncResult, error) { return c.syncInProject(ctx, session, params) })
}

func (c *conn) syncInProject(ctx context.Context, session *overlaystore.Session, params control.SyncParams) (control.SyncResult, error) {
	if session.Branch() != nil {
		env, err := c.callerEnv(params.Env)
		if err != nil {
			return control.SyncResult{}, err
		}
		return c.syncBranch(ctx, session, env)
	}
	result, err := session.Sync(ctx)
	return control.SyncResult{
		MergedPaths: wirePaths(result.Merged), MarkedPaths: wirePaths(result.Marked), Unmerged: pathReasons(result.Kept), Notes: result.Notes,
	}, err
}
