package server

import (
	"cmp"
	"context"

	"stagefs/control"
	"stagefs/overlaystore"
)

// publish answers session.commit for a branch and no message.
func (c *conn) publish(ctx context.Context, session *overlaystore.Session, params control.CommitParams, env []string) (control.CommitResult, error) {
	var none control.CommitResult
	if params.Paths != nil || params.Select != nil || params.Ignored {
		return none, control.NewError(control.Invalid, "the session's commits go on a branch whole, so there are no paths to choose",
			"Add -m with a message to write the chosen changes as one new commit.")
	}
	options := overlaystore.PublishOptions{Branch: params.Branch, DryRun: params.DryRun, Force: params.Force, Expect: params.Expect}
	if params.Check != "" || !params.DryRun {
		loaded, err := c.loadSettings(env)
		if err != nil {
			return none, err
		}
		check, err := checkUnder(loaded, session, cmp.Or(params.Check, loaded.Check), env)
		if err != nil {
			return none, err
		}
		if check.command != "" {
			options.Check = func(ctx context.Context, fork *overlaystore.Session, commit string) error {
				check.commit = commit
				return c.check(ctx, fork, check)
			}
		}
	}
	ctx, stopProgress := c.reportProgress(ctx)
	defer stopProgress()
	published, err := session.Publish(ctx, options)
	if err != nil {
		return none, err
	}
	result := control.CommitResult{
		Branch: params.Branch, Commit: published.Tip, Digest: published.Digest, CommittedPaths: wirePaths(published.Paths), Notes: published.Notes,
	}
	if len(published.Intent) > 0 {
		result.Git = wireRepositories(nil, []overlaystore.Arrivals{published.Arrivals})
		noteLeftovers(ctx, session, params.DryRun, options.Check != nil, &result)
	}
	return result, nil
}

// resetTo gives a throwaway session the files of a commit.
func (s *Server) resetTo(ctx context.Context, fork *overlaystore.Session, commit string) error {
	view, release := s.gitView(ctx, fork)
	defer release()
	repository, err := view.Find(".")
	if err != nil {
		return err
	}
	return repository.ResetTo(ctx, commit)
}
