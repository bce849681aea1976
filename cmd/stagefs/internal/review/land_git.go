package review

import (
	"context"
	"slices"

	"stagefs/control"
)

// needsName reports whether a commit of everything leaves a change out.
func needsName(change control.Change) bool { return change.Ignored || change.Guarded }

// landsGit reports whether applying the marks takes the git state along. That needs every file: the
// commits could otherwise bring in what was skipped or is to be discarded.
func (s *source) landsGit() bool {
	heldBack := func(change control.Change) bool {
		verdicts := s.marks[change.Path].all()
		return verdicts != accepted && !needsName(change)
	}
	return s.status.GitPending && !s.leaveGit && !slices.ContainsFunc(s.status.Changes, heldBack)
}

// commitWithGit adds the git state to a commit of choices, if the session's status still has the
// digest that was shown. Choices have versions, but the git state has only that.
func commitWithGit(ctx context.Context, client *control.Client, params control.CommitParams, shown string) (control.CommitResult, error) {
	if params.Select == nil {
		params.Expect = shown
		return client.Commit(ctx, params)
	}
	params.Git, params.DryRun = true, true
	planned, err := client.Commit(ctx, params)
	if err != nil {
		return planned, err
	}
	status, err := client.Status(ctx, control.StatusParams{Session: params.Session})
	if err != nil {
		return planned, err
	}
	if status.Digest != shown {
		return planned, control.NewError(control.Conflict, "the session has changed since it was shown; nothing was written", "Look at it again.")
	}
	params.Expect, params.DryRun = planned.Digest, false
	return client.Commit(ctx, params)
}
