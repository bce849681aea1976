package overlaystore

import (
	"cmp"
	"context"

	"stagefs/overlaystore/internal/plan"
)

// git may be missing, may crash, or may refuse a damaged configuration or index. A survey then goes
// on with the answers that it got, so that the user can still look at the session and take changes
// back. Only the operations that rely on those answers are refused.

// noteGitFailure keeps a failure of git in the survey. It fails only if the context has ended.
func (sv *survey) noteGitFailure(ctx context.Context, err error) error {
	sv.gitFailure = cmp.Or(sv.gitFailure, err)
	return ctx.Err()
}

// needGit refuses an operation if git has failed.
func (sv *survey) needGit(operation string) error {
	if sv.gitFailure == nil {
		return nil
	}
	return newError(sv.gitFailure, "Repair git or the repository, and run it again. All is still staged.",
		"%s failed: %v; nothing was changed", operation, sv.gitFailure)
}

// lenientRules are a view's rules whose failures go to a survey.
type lenientRules struct {
	viewRules
	sv *survey
}

func (sv *survey) lenientRules() plan.Rules { return lenientRules{viewRules{sv.session, sv.rules}, sv} }

func (r lenientRules) Ignored(ctx context.Context, paths []string) ([]bool, error) {
	answers, err := r.viewRules.Ignored(ctx, paths)
	return answers, r.sv.noteGitFailure(ctx, err)
}

func (r lenientRules) UntrackedHooks(ctx context.Context, paths []string) ([]bool, error) {
	answers, err := r.viewRules.UntrackedHooks(ctx, paths)
	return answers, r.sv.noteGitFailure(ctx, err)
}
