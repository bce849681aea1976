package overlaystore

import (
	"context"

	"stagefs/overlaystore/internal/bundle"
	"stagefs/overlaystore/internal/plan"
)

// Status returns the session's net effect. With all set, ignored trees are not folded.
func (s *Session) Status(ctx context.Context, all bool) (status Status, err error) {
	err = s.operate(ctx, func() error {
		y := surveyor{session: s, seals: listed, selects: true}
		if !all {
			y.leavesOut = bundle.Folded
		}
		sv, err := y.unraced(ctx)
		if err != nil {
			return err
		}
		status, err = sv.status(ctx, all)
		return err
	})
	return status, err
}

func (sv *survey) status(ctx context.Context, all bool) (Status, error) {
	if sv.session.branch != nil {
		return sv.branchStatus(ctx, all)
	}
	whole := sv.selectWhole(Selection{}, true)
	outcomes, err := sv.checker().Check(ctx, sv.Survey, whole.selected)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Revision: sv.revision, Digest: plan.Digest(outcomes, sv.git.Digest),
		Repositories: sv.git.Repositories, GitPending: sv.git.Digest != "",
	}
	if sv.gitFailure != nil {
		status.GitFailure = sv.gitFailure.Error()
	}
	status.Obstacles = whole.failures
	if status.Arrivals, err = sv.arrivals(ctx, outcomes); err != nil {
		return Status{}, err
	}
	sv.listChanges(&status, outcomes, all)
	return status, nil
}
