package overlaystore

import (
	"context"
	"errors"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/progress"
	"stagefs/overlaystore/internal/view"
)

// runCheck runs a commit's check on its merged result, and returns the digest of what was checked.
func (s *Session) runCheck(ctx context.Context, options CommitOptions) (digest string, err error) {
	var trial *Session
	err = s.operate(ctx, func() error {
		if s.branch != nil {
			trial, digest, err = s.branchTrial(ctx, options)
			return err
		}
		planned, thaw, err := s.planCommit(ctx, options, everything)
		if err != nil {
			return err
		}
		thaw()
		if err := s.store.preserve(ctx, planned.outcomes); err != nil {
			return explainLanding("commit", err)
		}
		digest = planned.result.Digest
		trial, err = s.store.create(sessionRecord{Throwaway: true, Roots: s.Roots()}, &view.Transition{Next: planned.merged(), State: s.view.State()})
		return err
	})
	if err != nil {
		return "", err
	}
	progress.Report(ctx, "check", 0, 0)
	err = options.Check(ctx, trial)
	if removal := trial.operate(context.WithoutCancel(ctx), func() error { return s.store.destroy(trial) }); removal != nil {
		err = errors.Join(err, removal)
	}
	return digest, err
}

// merged returns the layer whose view is the real tree after the commit. It also has the session's
// ignored files, since a check needs the dependencies that were installed there.
func (p *commitPlan) merged() *layer.Layer {
	merged := p.Extract(func(it *plan.Item) bool {
		return !p.selected[it] && (it.Class == plan.Ignored && it.Partner == nil || it.Class == plan.GitState && p.landsGit)
	})
	freshenResults(p.outcomes, func(o *plan.Outcome) bool { return !o.Merged })
	for _, o := range p.outcomes {
		if !o.Write && !o.Vacated {
			continue
		}
		if o.Result != nil {
			merged.Nodes[o.Path] = o.Result
		}
		if o.Current != nil {
			merged.Bases[o.Real] = o.Current
		}
		if o.Source != nil {
			merged.Bases[o.Result.Origin] = o.Source
		}
	}
	// Ignored files that need a change which is not being committed are left out.
	for misfit := merged.Normalize(); misfit != ""; misfit = merged.Normalize() {
		for _, it := range p.Below(misfit) {
			delete(merged.Nodes, it.Path)
		}
		delete(merged.Nodes, misfit)
	}
	return merged
}
