package overlaystore

import (
	"context"
	"errors"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/progress"
	"stagefs/overlaystore/internal/view"
)

// runCheck runs a commit's check on its merged result, and returns the digest of what was checked.
func (s *Session) runCheck(ctx context.Context, options CommitOptions) (digest string, err error) {
	var trial *Session
	err = s.operate(func() error {
		plan, thaw, err := s.planCommit(ctx, options, everything)
		if err != nil {
			return err
		}
		thaw()
		if err := s.store.preserve(ctx, plan.outcomes); err != nil {
			return explainLanding("commit", err)
		}
		digest = plan.result.Digest
		trial, err = s.store.create(sessionRecord{Throwaway: true}, &view.Transition{Next: plan.merged(), State: s.view.State()})
		return err
	})
	if err != nil {
		return "", err
	}
	progress.Report(ctx, "check", 0, 0)
	err = options.Check(ctx, trial)
	if removal := trial.operate(func() error { return s.store.destroy(trial) }); removal != nil {
		err = errors.Join(err, removal)
	}
	return digest, err
}

// merged returns the layer whose view is the real tree after the commit. It also has the session's
// ignored files, since a check needs the dependencies that were installed there.
func (p *commitPlan) merged() *layer.Layer {
	merged := p.extract(func(it *item) bool {
		return !p.selected[it] && (it.class == ignored && it.partner == nil || it.class == gitState && p.scope.whole)
	})
	freshenResults(p.outcomes, func(o *outcome) bool { return !o.merged })
	for _, o := range p.outcomes {
		if !o.write && !o.Vacated {
			continue
		}
		if o.result != nil {
			merged.Nodes[o.Path] = o.result
		}
		if o.current != nil {
			merged.Bases[o.Real] = o.current
		}
		if o.source != nil {
			merged.Bases[o.result.Origin] = o.source
		}
	}
	// Ignored files that need a change which is not being committed are left out.
	for misfit := merged.Normalize(); misfit != ""; misfit = merged.Normalize() {
		for _, it := range p.below(misfit) {
			delete(merged.Nodes, it.Path)
		}
		delete(merged.Nodes, misfit)
	}
	return merged
}
